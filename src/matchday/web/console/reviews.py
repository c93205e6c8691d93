"""The withdrawals and adjustments that wait for a decision."""

from collections.abc import Sequence
from typing import get_args

from litestar import get, post

from matchday.app.calls import Id, Request, caller, engine
from matchday.infra.listing import cursor_of
from matchday.users.people import names_of
from matchday.wallet import adjustments, withdrawals
from matchday.wallet.adjustments import Adjustment, NewAdjustment
from matchday.wallet.withdrawals import Withdrawal
from matchday.web.console.access import FINANCE, HELPERS, PAYERS
from matchday.web.console.inputs import query_of
from matchday.web.forms import checked, form_of
from matchday.web.replies import Reply, back, go, page
from matchday.web.wording import money, words

PAGE_SIZE = 25


@get("/withdrawals", opt=PAYERS)
async def list_withdrawals(request: Request) -> Reply:
    query, states = query_of(request), get_args(withdrawals.State)
    state = next((each for each in states if each == query.text("state")), states[0])
    found = await withdrawals.list_withdrawals(
        engine(request).resources, state=state, cursor=query.text("after") or None, limit=PAGE_SIZE
    )
    staff = [each.reviewed_by for each in found]
    return await _queue(request, "withdrawals", found, staff, state, states)


@post("/withdrawals/{withdrawal_id:int}/approve", opt=FINANCE)
async def approve_withdrawal(request: Request, withdrawal_id: Id) -> Reply:
    form, resources = await form_of(request), engine(request).resources
    held = await withdrawals.approve(resources, caller(request), form.key, withdrawal_id)
    return back(request, f"Approved: {money(held.payout, held.currency)} will be sent.")


@post("/withdrawals/{withdrawal_id:int}/reject", opt=FINANCE)
async def reject_withdrawal(request: Request, withdrawal_id: Id) -> Reply:
    form, resources = await form_of(request), engine(request).resources
    reason = form.text("reason")
    held = await withdrawals.reject(resources, caller(request), form.key, withdrawal_id, reason)
    return back(request, f"Rejected: {money(held.amount, held.currency)} is back in the wallet.")


@get("/adjustments", opt=HELPERS)
async def list_adjustments(request: Request) -> Reply:
    query, states = query_of(request), get_args(adjustments.State)
    state = next((each for each in states if each == query.text("state")), states[0])
    found = await adjustments.list_adjustments(
        engine(request).resources, state=state, cursor=query.text("after") or None, limit=PAGE_SIZE
    )
    staff = [user_id for each in found for user_id in (each.proposed_by, each.decided_by)]
    return await _queue(request, "adjustments", found, staff, state, states)


@post("/users/{user_id:int}/adjustments", opt=HELPERS)
async def propose_adjustment(request: Request, user_id: Id) -> Reply:
    form = await form_of(request)
    new = checked(
        NewAdjustment,
        **{name: form.text(name) for name in ("account", "reason", "currency")},
        amount=form.amount("amount") * (-1 if form.text("direction") == "take" else 1),
    )
    await adjustments.propose(engine(request).resources, caller(request), form.key, user_id, new)
    return go(request, "/console/adjustments", "Proposed. A second person must approve it.")


@post("/adjustments/{adjustment_id:int}/approve", opt=FINANCE)
async def approve_adjustment(request: Request, adjustment_id: Id) -> Reply:
    form, resources = await form_of(request), engine(request).resources
    await adjustments.approve(resources, caller(request), form.key, adjustment_id)
    return back(request, "Approved: the money has moved.")


@post("/adjustments/{adjustment_id:int}/reject", opt=FINANCE)
async def reject_adjustment(request: Request, adjustment_id: Id) -> Reply:
    form, resources = await form_of(request), engine(request).resources
    await adjustments.reject(
        resources, caller(request), form.key, adjustment_id, form.text("reason")
    )
    return back(request, "Rejected: no money has moved.")


async def _queue(
    request: Request,
    name: str,
    items: Sequence[Withdrawal | Adjustment],
    staff: Sequence[int | None],
    state: str,
    states: Sequence[str],
) -> Reply:
    named = {*filter(None, staff), *(each.user_id for each in items)}
    return page(
        request,
        f"console/{name}.html",
        items=items,
        names=await names_of(engine(request).resources.core, named),
        state=state,
        tabs=[(each, "To review" if each == "review" else words(each)) for each in states],
        after=cursor_of(items[-1]) if len(items) == PAGE_SIZE else None,
    )


routes = [
    *(list_withdrawals, approve_withdrawal, reject_withdrawal),
    *(list_adjustments, propose_adjustment, approve_adjustment, reject_adjustment),
]
