"""Gifts from the house to a wallet."""

from typing import Annotated, Literal, NamedTuple

import msgspec

from matchday.engine.units import MAX_AMOUNT
from matchday.infra import answers, trail
from matchday.infra.answers import Answer, Ask
from matchday.infra.batching import Batcher
from matchday.infra.database import Database
from matchday.infra.resources import Resources
from matchday.infra.settings.money import COINS
from matchday.infra.statements import read, write
from matchday.wallet.balances import check_currency
from matchday.wallet.ledger import Transfer, lock_wallets


class Grant(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    amount: Annotated[int, msgspec.Meta(gt=0, le=MAX_AMOUNT)]
    currency: str = COINS
    bucket: Literal["bonus", "deposit"] = "deposit"


class Granted(msgspec.Struct, frozen=True):
    reference: int


class _Request(NamedTuple):
    ask: Ask
    actor_id: int | None
    grant: Grant


class Grants:
    def __init__(self, resources: Resources) -> None:
        self._resources = resources
        self._batcher: Batcher[Database, _Request, bytes] = Batcher(_grant_batch)

    async def give(self, ask: Ask, actor_id: int | None, grant: Grant) -> bytes:
        """Credit the user of `ask`, and answer with the JSON of `Granted`."""
        check_currency(self._resources, grant.currency)
        shard = self._resources.shard_of(ask.user_id)
        return await self._batcher.submit(shard, ask.user_id, _Request(ask, actor_id, grant))


async def _grant_batch(shard: Database, requests: list[_Request]) -> list[Answer]:
    asks = [request.ask for request in requests]
    async with shard.transaction() as connection:
        wallets = await lock_wallets(connection, [ask.user_id for ask in asks])
        (found,) = await read(connection, answers.stored(asks))
        given = answers.replays(asks, found)
        fresh = [index for index in range(len(asks)) if index not in given]
        references = await connection.fetch(
            "SELECT nextval('ledger_references') FROM generate_series(1, $1)", len(fresh)
        )
        transfers, deeds = [], []
        for index, (reference,) in zip(fresh, references, strict=True):
            (user_id, _, _), actor_id, grant = requests[index]
            transfers.append(
                Transfer(
                    user_id, "grant", reference, "house", grant.bucket, grant.amount, grant.currency
                )
            )
            deeds.append(trail.Deed(actor_id, "wallet.granted", user_id, grant))
            given[index] = msgspec.json.encode(Granted(reference))
        await write(
            connection,
            wallets.posting(transfers),
            trail.recording(deeds),
            answers.storing([asks[index] for index in fresh], [given[index] for index in fresh]),
        )
    return [given[index] for index in range(len(asks))]
