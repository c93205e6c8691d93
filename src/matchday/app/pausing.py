"""Pausing money, and resuming it once the audit passes.

The databases themselves refuse during a pause, so no path can forget to ask. Core is paused first
and resumed last: while any database is paused, core says so.
"""

from datetime import datetime
from typing import NamedTuple

from matchday.app.backup.loose_ends import close_gates
from matchday.audit.auditing import run_audit
from matchday.engine.errors import Breach, Unavailable
from matchday.infra import trail
from matchday.infra.database import Database, Reader
from matchday.infra.resources import Resources
from matchday.wallet.requests import stated

TRIES = 5  # Switching waits for writers, and can lose a deadlock to one.


class MoneyPause(NamedTuple):
    since: datetime
    reason: str


async def pause_of(database: Reader) -> MoneyPause | None:
    row = await database.fetchrow("SELECT since, reason FROM money_pause")
    return MoneyPause(*row) if row else None


async def pause_money(resources: Resources, actor_id: int | None, reason: str) -> None:
    """When this returns, nothing that a pause stops is still in flight."""
    reason = stated(reason)
    async with resources.core.transaction() as connection:
        await trail.record(connection, actor_id, "money.paused", 0, reason=reason)
    failures = []
    for database in resources.databases:
        try:
            await _switch(database, reason)
        except Unavailable:
            failures.append(database.name)  # One that is down must not keep the others running.
    if failures:
        raise Unavailable("not_all_paused", f"Not paused yet: {', '.join(failures)}. Try again.")


async def resume_money(resources: Resources, actor_id: int | None) -> int:
    """Run the audit, resume if it passes, and return the number of its checks."""
    await close_gates(resources)
    findings = await run_audit(resources)
    if failed := [each for each in findings if each.breaches]:
        raise Breach(
            "audit_failed",
            f"Money stays paused: {len(failed)} of {len(findings)} checks found a breach. "
            f'The first is "{failed[0].check}", at {failed[0].example}. Run `matchday audit`.',
        )
    for database in reversed(resources.databases):
        await _switch(database, None)
    async with resources.core.transaction() as connection:
        await trail.record(connection, actor_id, "money.resumed", 0, checks=len(findings))
    for database in resources.databases:
        # Jobs that the pause refused are waiting longer each time.
        await database.fetch(
            "UPDATE pgqueuer SET execute_after = now() WHERE status = 'queued' AND attempts > 0"
        )
    return len(findings)


async def _switch(database: Database, reason: str | None) -> None:
    for tries_left in reversed(range(TRIES)):
        try:
            async with database.transaction() as connection:
                if reason is None:
                    await connection.execute("DELETE FROM money_pause")
                else:
                    query = "INSERT INTO money_pause (reason) VALUES ($1) ON CONFLICT DO NOTHING"
                    await connection.execute(query, reason)
                await connection.execute("CALL switch_pause($1)", reason is not None)
            return
        except Unavailable:
            if not tries_left:
                raise
