"""What every page about one match or one season shows, gathered for its template."""

from contextlib import suppress
from decimal import Decimal
from typing import Any

from matchday.app.calls import Request, engine
from matchday.contests.entries import entries_of
from matchday.engine.errors import NotFound
from matchday.engine.season.rules import Chip
from matchday.fields.sealed import seal_of
from matchday.matches.calendar import phase_of, sides_of
from matchday.season.managers import manager_of
from matchday.teams.reading import teams_of
from matchday.web.visits import visit_of

CHIP_NAMES = {
    Chip.wildcard: "Wildcard",
    Chip.free_hit: "Free hit",
    Chip.bench_boost: "Bench boost",
    Chip.triple_captain: "Triple captain",
}


async def match_scene(request: Request, match_id: int) -> dict[str, Any]:
    """The match, and the visitor's own teams and entries in it."""
    matchday, user = engine(request), visit_of(request).user
    match = await matchday.matches.get(match_id)
    teams = await teams_of(matchday.resources, match, user.id) if user else []
    return {
        "match": match,
        "base": f"/matches/{match_id}",
        "phase": phase_of(match),
        "sides": sides_of(match),
        "players": {player.id: player for player in match.players},
        "teams": teams,
        "entries": await entries_of(matchday.resources, match_id, user.id)
        if user and teams
        else [],
    }


async def live_scene(request: Request, match_id: int, version: int | None = None) -> dict[str, Any]:
    """The score, and the points and the visitor's standings of one version: by default the newest.

    Standings of any other version are left out.
    """
    matchday, user = engine(request), visit_of(request).user
    standings = matchday.live.standings
    latest = await standings.latest(match_id)
    is_sealed, is_paid, mine = latest.ranks_version is not None, False, None
    if is_sealed and user:
        mine = await standings.my_teams(match_id, user.id)
    if version is None:
        version = mine.version if mine else latest.points_version
    if latest.is_final or latest.is_abandoned:
        with suppress(NotFound):
            is_paid = (await matchday.settling.progress(match_id)).state == "done"
    points = await standings.points(match_id, version)
    is_current = mine is not None and mine.version == version
    return {
        "latest": latest,
        "is_sealed": is_sealed,
        "is_paid": is_paid,
        "seal": await seal_of(matchday.resources.core, match_id) if is_paid else None,
        "ticker": await matchday.feeds.tickers.get(match_id),
        "scorers": points.players,
        "points": {each.player_id: each.points for each in points.players},
        "zero": Decimal(0),
        "standing": {each.entry_id: each for each in mine.entries} if mine and is_current else {},
    }


async def season_scene(request: Request, season_id: int) -> dict[str, Any]:
    """The season, and the visitor as a manager in it, if they are one."""
    play, me = engine(request).season, None
    catalog = await play.squads.current(season_id)
    if user := visit_of(request).user:
        with suppress(NotFound):
            me = await manager_of(play.database, season_id, user.id)
    return {
        "season": catalog,
        "base": f"/seasons/{season_id}",
        "me": me,
        "closed": [number for number, week in catalog.gameweeks.items() if week.closed],
        "chip_names": CHIP_NAMES,
    }
