"""Balances, the statement, withdrawals, and the limits that users set themselves."""

from litestar import get, post

from matchday.app.calls import SIGNED_IN, Id, Request, caller, engine
from matchday.infra.listing import cursor_of
from matchday.infra.settings.money import COINS
from matchday.matches.match import listings_of
from matchday.users.profiles import Declaration, profile_of
from matchday.wallet import limits, verification, withdrawals
from matchday.wallet.balances import balances
from matchday.wallet.limits import NewLimit, NewPause
from matchday.wallet.periods import days
from matchday.wallet.statement import statement
from matchday.wallet.withdrawals import NewWithdrawal
from matchday.web.forms import checked, form_of, query_of
from matchday.web.replies import Reply, go, page
from matchday.web.wording import money

SHOWN = 30


@get("/wallet", opt=SIGNED_IN)
async def show_wallet(request: Request) -> Reply:
    resources, query = engine(request).resources, query_of(request)
    first, last = (query.day(name) if name in query else None for name in ("from", "to"))
    lines = await statement(
        resources,
        caller(request),
        query.text("currency") or COINS,
        days(first, last, query.zone),
        query.optional("before") or None,
        SHOWN,
    )
    match_ids = [line.match_id for line in lines.lines if line.match_id]
    return page(
        request,
        "wallet/wallet.html",
        wallets=await balances(resources, caller(request)),
        statement=lines,
        filters={"currency": lines.currency, "from": first or "", "to": last or ""},
        matches=await listings_of(resources.core, match_ids),
    )


@get("/wallet/withdrawals", opt=SIGNED_IN)
async def show_withdrawals(request: Request) -> Reply:
    resources, user_id = engine(request).resources, caller(request)
    cursor = query_of(request).text("before") or None
    made = await withdrawals.list_withdrawals(
        resources, user_id=user_id, cursor=cursor, limit=SHOWN
    )
    return page(
        request,
        "wallet/withdrawals.html",
        withdrawals=made,
        older=cursor_of(made[-1]) if len(made) == SHOWN else None,
        cancellable=withdrawals.NOT_YET_SENT,
        profile=await profile_of(resources.shard_of(user_id), user_id),
    )


@post("/wallet/withdrawals", opt=SIGNED_IN)
async def withdraw(request: Request) -> Reply:
    """The tax and the payout are shown first."""
    form, resources = await form_of(request), engine(request).resources
    new = checked(NewWithdrawal, amount=form.amount("amount"), currency=form.text("currency"))
    if "agreed" not in form:
        quote = await withdrawals.quote(resources, caller(request), new)
        return page(request, "wallet/quote.html", quote=quote, currency=new.currency)
    made = await withdrawals.request(resources, caller(request), form.key, new)
    message = f"Your withdrawal is in hand. It pays {money(made.payout, made.currency)}."
    return go(request, "/wallet/withdrawals", message)


@post("/wallet/withdrawals/{withdrawal_id:int}/cancel", opt=SIGNED_IN)
async def cancel_withdrawal(request: Request, withdrawal_id: Id) -> Reply:
    key = (await form_of(request)).key
    await withdrawals.cancel(engine(request).resources, caller(request), key, withdrawal_id)
    return go(request, "/wallet/withdrawals", "The money is back in your wallet.")


@post("/wallet/profile", opt=SIGNED_IN)
async def declare_profile(request: Request) -> Reply:
    form = await form_of(request)
    declared = checked(Declaration, region=form.text("region"), born_on=form.day("date_of_birth"))
    await verification.declare(engine(request).resources, caller(request), declared)
    return go(request, "/wallet/withdrawals", "Your details are saved.")


@get("/wallet/limits", opt=SIGNED_IN)
async def show_limits(request: Request) -> Reply:
    user_id = caller(request)
    held = await limits.limits_of(engine(request).resources.shard_of(user_id), user_id)
    return page(request, "wallet/limits.html", held=held, for_good=limits.FOR_GOOD)


@post("/wallet/limits", opt=SIGNED_IN)
async def set_limit(request: Request) -> Reply:
    form, user_id = await form_of(request), caller(request)
    new = checked(
        NewLimit,
        kind=form.text("kind"),
        days=form.integer("days"),
        amount=None if "lift" in form else form.amount("amount"),
        currency=form.text("currency"),
    )
    await limits.set_limit(engine(request).resources, user_id, user_id, new)
    return go(request, "/wallet/limits", "Your limits are saved.")


@post("/wallet/pause", opt=SIGNED_IN)
async def pause(request: Request) -> Reply:
    form, user_id = await form_of(request), caller(request)
    length = None if form.text("days") == "for good" else form.integer("days")
    kind = "time_out" if length in limits.PAUSE_DAYS["time_out"] else "self_exclusion"
    new = checked(NewPause, kind=kind, days=length)
    await limits.pause(engine(request).resources, user_id, user_id, new)
    return go(request, "/wallet/limits", "Your break has begun.")


routes = [
    *(show_wallet, show_withdrawals, withdraw, cancel_withdrawal, declare_profile),
    *(show_limits, set_limit, pause),
]
