"""Checks that no database has lost what another remembers, as one restored alone would have."""

from matchday.audit.findings import Finding, finding
from matchday.infra.resources import Resources

PAYMENTS_AT_ONCE = 50_000


async def run(resources: Resources) -> list[Finding]:
    lost = await undecided(resources, has_job=False)
    return [
        finding("P2", "Core has the newest user of every database", await _strangers(resources)),
        finding("P2", "Every payment was decided, or has its job", lost),
    ]


async def _strangers(resources: Resources) -> list[str]:
    """Core would issue such an id again, and its new owner would get the old one's wallet."""
    tables = dict.fromkeys(resources.shards, "wallets") | {resources.season: "managers"}
    newest = {
        database.name: await database.fetchval(f"SELECT max(user_id) FROM {table}") or 0
        for database, table in tables.items()
    }
    known = await resources.core.fetchval("SELECT max(id) FROM users") or 0
    return [f"{name}: user {user_id}" for name, user_id in newest.items() if user_id > known]


async def undecided(resources: Resources, *, has_job: bool) -> list[str]:
    """The references of payments that their shards have neither credited nor refused.

    A payment's job ends only after its shard has decided, so core is read first.
    """
    references: list[str] = []
    last_id = 0
    while rows := await resources.core.fetch(
        """
        SELECT id, user_id, reference FROM payments
        WHERE id > $1 AND $3 = ((gateway, reference) IN (
            SELECT job ->> 'gateway', job ->> 'reference' FROM (
                SELECT convert_from(payload, 'UTF8')::json AS job FROM pgqueuer
                WHERE entrypoint = 'PaymentReported'
            ) waiting
        )) ORDER BY id LIMIT $2
        """,
        *(last_id, PAYMENTS_AT_ONCE, has_job),
    ):
        last_id = rows[-1]["id"]
        for shard in resources.shards:
            own = {row[0]: row[2] for row in rows if resources.shard_of(row[1]) is shard}
            query = "SELECT unnest($1::bigint[]) EXCEPT SELECT id FROM deposits WHERE id = ANY ($1)"
            references += [own[row[0]] for row in await shard.fetch(query, list(own))]
    return references
