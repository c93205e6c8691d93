"""Gifts from the house to a wallet: coins, and bonus that may expire."""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal, NamedTuple

import msgspec

from matchday.engine.errors import Invalid
from matchday.infra import answers, trail
from matchday.infra.answers import Answer, Ask
from matchday.infra.batching import Batcher
from matchday.infra.database import Database
from matchday.infra.resources import Resources
from matchday.infra.settings.money import COINS
from matchday.infra.statements import read, write
from matchday.users.people import SignedUp
from matchday.wallet.balances import check_currency
from matchday.wallet.ledger import Transfer, announcing, lock_wallets, new_references
from matchday.wallet.requests import Currency, Positive, staff_ask

MAX_LIFE = timedelta(days=3650)


class Grant(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    amount: Positive
    currency: Currency = COINS
    bucket: Literal["bonus", "deposit"] = "deposit"
    expires_at: Annotated[datetime, msgspec.Meta(tz=True)] | None = None  # For bonus.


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
        if grant.expires_at and grant.bucket != "bonus":
            raise Invalid("only_bonus_expires", "Only a grant to the bonus bucket can expire.")
        shard = self._resources.shard_of(ask.user_id)
        return await self._batcher.submit(shard, ask.user_id, _Request(ask, actor_id, grant))

    async def give_as_staff(
        self, actor_id: int, key: str | None, user_id: int, grant: Grant
    ) -> Granted:
        """One person alone can give nothing that could be withdrawn."""
        check_currency(self._resources, grant.currency)
        if grant.currency != COINS and grant.bucket != "bonus":
            raise Invalid("cash_grant", "Cash can be granted only as bonus. Use an adjustment.")
        ask = await staff_ask(self._resources, actor_id, key, user_id, "grant", grant)
        return msgspec.json.decode(await self.give(ask, actor_id, grant), type=Granted)

    async def welcome(self, new: SignedUp) -> None:
        """The sign-up grants. Their keys have a space, so no user's request can take them."""
        settings = self._resources.settings
        expires_at = datetime.now(UTC) + timedelta(days=settings.sign_up_bonus_days)
        bonus = Grant(settings.sign_up_bonus, settings.sign_up_bonus_currency, "bonus", expires_at)
        coins = Grant(settings.sign_up_coins)
        for key, grant in (("sign-up coins", coins), ("sign-up bonus", bonus)):
            if grant.amount:
                await self.give(Ask(new.user_id, key, b"[]"), None, grant)


async def _grant_batch(shard: Database, requests: list[_Request]) -> list[Answer]:
    asks = [request.ask for request in requests]
    async with shard.transaction() as connection:
        wallets = await lock_wallets(connection, [ask.user_id for ask in asks])
        (found,) = await read(connection, answers.stored(asks))
        given = answers.replays(asks, found)
        fresh = [index for index in range(len(asks)) if index not in given]
        references = await new_references(connection, len(fresh))
        transfers, deeds, expiries, now = [], [], [], datetime.now(UTC)
        for index, reference in zip(fresh, references, strict=True):
            (user_id, _, _), actor_id, grant = requests[index]
            if grant.expires_at:
                if not now < grant.expires_at <= now + MAX_LIFE:
                    given[index] = Invalid("bad_expiry", "Bonus expires in the next ten years.")
                    continue
                expiries.append((user_id, reference, grant.expires_at, grant.currency))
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
            announcing("wallet.granted", transfers),
            answers.storing([asks[index] for index in fresh], [given[index] for index in fresh]),
        )
        if expiries:
            await connection.execute(_EXPIRE_LATER, *zip(*expiries, strict=True))
    return [given[index] for index in range(len(asks))]


# A batch has one grant per user, so each wallet is changed once.
_EXPIRE_LATER = """
    WITH given (user_id, reference, expires_at, currency) AS (
        SELECT * FROM unnest($1::bigint[], $2::bigint[], $3::timestamptz[], $4::text[])
    ), recorded AS (
        INSERT INTO expiries SELECT user_id, reference, expires_at FROM given
    )
    UPDATE wallets SET upkeep_at = least(upkeep_at, expires_at) FROM given
    WHERE wallets.user_id = ANY ($1)
        AND (wallets.user_id, wallets.currency) = (given.user_id, given.currency)
"""
