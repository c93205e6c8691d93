"""The audit trail: who did what. Each database keeps its own, so a record commits with its deed."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from matchday.infra.database import Connection
from matchday.infra.statements import Statement, write


class Deed(NamedTuple):
    actor_id: int | None  # None for Matchday itself, and for an operator at the command line.
    action: str  # Such as "match.abandoned". Its first word says what `subject` is the id of.
    subject: int
    details: object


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
