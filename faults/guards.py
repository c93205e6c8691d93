"""Guards that a run can take away, to show that the checker notices.

They are removed in the run's own processes and databases. The product has no switch for any.
"""

from contextlib import suppress
from typing import NamedTuple

from faults.clients.crowd import Strand
from matchday.infra.barrier import Gate, as_gate
from matchday.infra.database import Connection, Database


class Guard(NamedTuple):
    promise: str  # The one that must be reported broken.
    symptom: str  # A pattern for that report.
    strand: Strand  # A round without the guard has only this play, and only these faults.
    faults: tuple[str, ...]
    patches: tuple[tuple[str, object], ...] = ()
    shard_sql: tuple[str, ...] = ()
    strikes: int = 1  # How many faults make the breach all but certain.


async def _commit_and_hope(_: Database, connection: Connection) -> None:
    with suppress(Exception):
        await connection.execute("COMMIT")


def _always_open(found: tuple[bool, bool, int] | None) -> Gate:
    return as_gate(found)._replace(is_open=True)


GUARDS = {
    "unknown_commit": Guard(
        "P2",
        "The sum of the transfers",
        "payments",
        ("lose_commit",),
        (("matchday.infra.database.Database._commit", _commit_and_hope),),
        strikes=10,
    ),
    "stored_answers": Guard(
        "P3",
        "was told .*, and then",
        "payments",
        ("lose_commit_reply",),
        (("matchday.infra.answers.storing", lambda *_: None),),
    ),
    "deadline_gate": Guard(
        "P4",
        "sent after the close, and was accepted",
        "seasons",
        ("fire_crons_twice",),
        (("matchday.infra.barrier.as_gate", _always_open),),
    ),
    "overfill_repair": Guard(
        "P5",
        r"has \d+ in \d+ spots",
        "matches",
        ("rewind_valkey",),
        (("matchday.contests.overfill.excess", lambda *_: {}),),
        strikes=3,
    ),
    "one_outcome": Guard(
        "P7",
        r"The transfer \('refund'.* is \d",
        "matches",
        ("lose_commit_reply",),
        shard_sql=(
            "ALTER TABLE outcomes DROP CONSTRAINT one_outcome",
            "ALTER TABLE ledger DROP CONSTRAINT ledger_key",
        ),
    ),
    "reward_record": Guard(
        "P8",
        "was paid [1-9]",
        "seasons",
        ("fire_crons_twice",),
        shard_sql=(
            "CREATE FUNCTION forget() RETURNS trigger LANGUAGE plpgsql "
            "AS 'BEGIN NEW.paid = 0; NEW.owed = 0; RETURN NEW; END'",
            "CREATE TRIGGER forget BEFORE INSERT ON rewards_paid "
            "FOR EACH ROW EXECUTE FUNCTION forget()",
        ),
    ),
}
