"""A manager's squad: buying it, picking the eleven, transfers and chips."""

from typing import Any

from litestar import get, post

from matchday.app.calls import PUBLIC, SIGNED_IN, Request, SmallId, caller, engine
from matchday.engine.errors import Invalid
from matchday.engine.season.squads import Market, line_up, listings
from matchday.engine.season.transfers import Move
from matchday.season.actions import Action, Enter, MakeTransfers, SetChip, SetPicks
from matchday.season.managers import transfers_of
from matchday.season.seasons import list_seasons
from matchday.web.forms import Form, checked, form_of, query_of
from matchday.web.replies import Reply, go, page
from matchday.web.scenes import CHIP_NAMES, season_scene
from matchday.web.wording import plural

SEASON = "/seasons/{season_id:int}"


@get("/seasons", opt=PUBLIC)
async def show_seasons(request: Request) -> Reply:
    seasons = await list_seasons(engine(request).season.reader)
    if len(seasons) == 1:
        return go(request, f"/seasons/{seasons[0].id}")
    return page(request, "season/seasons.html", seasons=seasons)


@get(SEASON, opt=SIGNED_IN)
async def show_squad(request: Request, season_id: SmallId) -> Reply:
    scene = await season_scene(request, season_id)
    if scene["me"] is None:
        onward = query_of(request).text("next") or scene["base"]
        return page(request, "season/enter.html", onward=onward, **scene)
    squad = await engine(request).season.squads.squad(caller(request), season_id)
    return page(request, "season/squad.html", squad=squad, **scene)


@post(SEASON, opt=SIGNED_IN)
async def enter(request: Request, season_id: SmallId) -> Reply:
    form, catalog = await form_of(request), await engine(request).season.squads.current(season_id)
    prices = _priced(form, "players")
    picks = line_up(catalog.rules, catalog.market, list(prices))
    action = checked(
        Enter,
        gameweek=form.integer("gameweek"),
        name=form.text("name"),
        players=picks.players,
        prices=[prices[player] for player in picks.players],
        captain=picks.captain,
        vice_captain=picks.vice_captain,
    )
    await _act(request, season_id, form, action)
    return go(request, form.text("next"), "Your squad is in. Your dearest eleven start.")


@post(f"{SEASON}/picks", opt=SIGNED_IN)
async def set_picks(request: Request, season_id: SmallId) -> Reply:
    form = await form_of(request)
    armbands = {name: form.integer(name) for name in ("captain", "vice_captain")}
    action = checked(SetPicks, players=form.integers("players"), **armbands, **_seen(form))
    await _act(request, season_id, form, action)
    return go(request, f"/seasons/{season_id}", "Your eleven is saved.")


@post(f"{SEASON}/chip", opt=SIGNED_IN)
async def set_chip(request: Request, season_id: SmallId) -> Reply:
    form = await form_of(request)
    action = checked(SetChip, chip=form.text("chip") or None, **_seen(form))
    await _act(request, season_id, form, action)
    message = f"{CHIP_NAMES[action.chip]} is on." if action.chip else "The chip is taken back."
    return go(request, f"/seasons/{season_id}", message)


@get(f"{SEASON}/transfers", opt=SIGNED_IN)
async def show_transfers(request: Request, season_id: SmallId) -> Reply:
    play, scene = engine(request).season, await season_scene(request, season_id)
    if scene["me"] is None:
        return go(request, scene["base"])
    squad = await play.squads.squad(caller(request), season_id)
    return page(
        request,
        "season/transfers.html",
        squad=squad,
        owned={each.player: each.selling_price for each in squad.players},
        history=await transfers_of(play.database, scene["season"], squad.manager, is_own=True),
        **scene,
    )


@post(f"{SEASON}/transfers", opt=SIGNED_IN)
async def make_transfers(request: Request, season_id: SmallId) -> Reply:
    form, catalog = await form_of(request), await engine(request).season.squads.current(season_id)
    moves = _moves(catalog.market, _priced(form, "owned"), _priced(form, "players"))
    await _act(request, season_id, form, checked(MakeTransfers, moves=moves, **_seen(form)))
    return go(request, f"/seasons/{season_id}", f"You have made {plural(len(moves), 'transfer')}.")


def _seen(form: Form) -> dict[str, Any]:
    """What the manager was looking at, so that a stale page cannot change a newer squad."""
    return {"gameweek": form.integer("gameweek"), "version": form.integer("version")}


def _priced(form: Form, name: str) -> dict[int, int]:
    """Each value is PLAYER:PRICE, with the price that was shown."""
    try:
        pairs = [value.split(":") for value in form.texts(name)]
        return {int(player): int(price) for player, price in pairs}
    except ValueError:
        raise Invalid("bad_form", "The players could not be read. Reload the page.") from None


def _moves(market: Market, before: dict[int, int], after: dict[int, int]) -> list[Move]:
    def by_role(players: set[int]) -> list[int]:
        roles = (listing.role for listing in listings(market, list(players)))
        return [player for _, player in sorted(zip(roles, players, strict=True))]

    sold, bought = by_role(before.keys() - after.keys()), by_role(after.keys() - before.keys())
    if not sold or len(sold) != len(bought):
        raise Invalid("no_transfers", "Remove a player, and pick another in their place.")
    return [Move(old, new, before[old], after[new]) for old, new in zip(sold, bought, strict=True)]


async def _act(request: Request, season_id: int, form: Form, action: Action) -> None:
    await engine(request).season.squads.act(caller(request), form.key, season_id, action)


routes = [show_seasons, show_squad, enter, set_picks, set_chip, show_transfers, make_transfers]
