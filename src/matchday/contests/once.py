"""Stored answers for a request that has a transaction to itself."""

from collections.abc import Awaitable, Callable

import msgspec

from matchday.engine.errors import Conflict, Forbidden, Invalid, NotFound
from matchday.infra import answers
from matchday.infra.answers import Answer, Ask
from matchday.infra.database import Connection
from matchday.infra.statements import read, write


async def answer_once(
    connection: Connection, ask: Ask, act: Callable[[], Awaitable[object]]
) -> Answer:
    """The user must be locked. A refusal is stored too, so `act` refuses before it writes."""
    (found,) = await read(connection, answers.stored([ask]))
    if replayed := answers.replays([ask], found):
        return replayed[0]
    answer: Answer
    try:
        answer = msgspec.json.encode(await act())
    except (Conflict, Forbidden, Invalid, NotFound) as refusal:
        answer = refusal
    await write(connection, answers.storing([ask], [answer]))
    return answer


def given(answer: Answer) -> bytes:
    """Call this after the commit, since raising a refusal would roll back the record of it."""
    if isinstance(answer, bytes):
        return answer
    raise answer
