"""What a check is, and what it finds."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from matchday.infra.database import Database


class Finding(NamedTuple):
    promise: str
    check: str
    breaches: int
    example: str | None


class Query(NamedTuple):
    """A check in one statement, so of one moment. It yields a line of text per breach."""

    promise: str
    check: str
    sql: str


def finding(promise: str, check: str, breaches: Iterable[str]) -> Finding:
    found = list(breaches)
    return Finding(promise, check, len(found), found[0] if found else None)


async def ask(databases: Sequence[Database], query: Query, *arguments: object) -> Finding:
    breaches, example = 0, None
    for database in databases:
        async with database.transaction(
            "SET LOCAL enable_seqscan = on; SET LOCAL work_mem = '64MB'"
        ) as connection:
            ((count, first),) = await connection.fetch(
                f"SELECT count(*), min(breach) FROM ({query.sql}) found (breach)", *arguments
            )
        breaches += count
        example = example or (first and f"{database.name}: {first}")
    return Finding(query.promise, query.check, breaches, example)
