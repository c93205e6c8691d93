"""The audit trail: who did what. Each database keeps its own, so a record commits with its deed."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

import msgspec

from matchday.infra import listing
from matchday.infra.database import Connection, Database
from matchday.infra.statements import Statement, write

MAX_DATABASES = 100  # A record's id ends in its database's number, in two digits.


class Deed(NamedTuple):
    actor_id: int | None  # None for Matchday itself, and for an operator at the command line.
    action: str  # Such as "match.abandoned". Its first word says what `subject` is the id of.
    subject: int
    details: object


class Record(msgspec.Struct, frozen=True):
    id: int
    created_at: datetime
    actor_id: int | None
    action: str
    subject: int
    details: Any


def recording(deeds: Sequence[Deed]) -> Statement | None:
    if not deeds:
        return None
    *columns, details = zip(*deeds, strict=True)
    return Statement(
        """
        INSERT INTO audit_trail (actor_id, action, subject, details)
        SELECT * FROM unnest($1::bigint[], $2::text[], $3::bigint[], $4::json[])
        """,
        (*columns, [msgspec.json.encode(each).decode() for each in details]),
    )


async def record(
    connection: Connection, actor_id: int | None, action: str, subject: int, **details: object
) -> None:
    await write(connection, recording([Deed(actor_id, action, subject, details)]))


async def read_trail(
    databases: Sequence[Database],
    *,
    actor_id: int | None = None,
    action: str | None = None,
    subject: int | None = None,
    cursor: str | None = None,
    limit: int = 50,
) -> list[Record]:
    """Every database's records as one list, newest first. `action` may be just its first word."""
    selects = {
        database: f"""
            SELECT id * {MAX_DATABASES} + {number} AS id, created_at, actor_id, action, subject,
                details, split_part(action, '.', 1) AS family
            FROM audit_trail
        """
        for number, database in enumerate(databases)
    }
    column = "action" if action and "." in action else "family"
    wanted = {"actor_id": actor_id, "subject": subject, column: action}
    return [
        Record(row[0], row[1], row[2], row[3], row[4], msgspec.json.decode(row["details"]))
        for row in await listing.merged(selects, wanted, cursor, limit)
    ]
