"""A contest as it is played: its leaderboard, a rival's team, and why an entry got what it got."""

from decimal import Decimal
from typing import NamedTuple

from litestar import get
from litestar.response import Stream

from matchday.app import downloads
from matchday.app.calls import PUBLIC, SIGNED_IN, Id, Number, Request, caller, engine
from matchday.audit.explanation import explain
from matchday.contests.entries import Entry
from matchday.contests.templates import MAX_ID, ContestId
from matchday.engine.units import MULTIPLIER_SCALE, from_scaled
from matchday.fields.rivals import RivalTeam
from matchday.matches.match import Match
from matchday.web.forms import query_of
from matchday.web.pages.contests import CONTEST, MATCH, admitted
from matchday.web.rank_chart import rank_chart
from matchday.web.replies import Reply, go, page
from matchday.web.scenes import live_scene, match_scene
from matchday.web.visits import visit_of

BOARD = CONTEST + "/{number:int}"
SHOWN = 20


class Holding(NamedTuple):
    """A player in either of two teams. A multiplier of 0 is a player who is not in that one."""

    player_id: str
    mine: Decimal
    theirs: Decimal


@get(BOARD, opt=PUBLIC)
async def show_board(request: Request, match_id: Id, template_id: Id, number: Number) -> Reply:
    standings, user = engine(request).live.standings, visit_of(request).user
    query, contest = query_of(request), ContestId(template_id, number)
    template = await admitted(request, match_id, template_id)
    scene = await match_scene(request, match_id)
    if (await standings.latest(match_id)).ranks_version is None:
        return go(request, scene["base"])
    own = _own(scene["entries"], contest)
    followed = _chosen(own, query.optional("entry", MAX_ID))
    chart, viewer = None, user.id if user else None
    if user and followed and "around" in query:
        around = await standings.around_me(match_id, contest, user.id, followed.id, SHOWN)
        board = around.leaderboard
    else:
        start = query.optional("start")
        board = await standings.leaderboard(match_id, contest, None, start, SHOWN, viewer)
    live = await live_scene(request, match_id, board.version)
    ranks = {}
    if user and followed:
        history = await standings.history(match_id, user.id, followed.id)
        moments = [each for each in history.moments if each.version <= board.version]
        chart = rank_chart(moments)
        if moments and moments[-1].version == board.version:
            ranks[followed.id] = moments[-1]  # The next version's ranks may not be ready.
    return page(
        request,
        "play/board.html",
        offer=template.offer,
        board=board,
        shown=SHOWN,
        own=own,
        followed=followed,
        chart=chart,
        **scene,
        **live | {"standing": ranks | live["standing"]},
    )


@get(BOARD + "/rivals/{entry_id:int}", opt=SIGNED_IN)
async def compare(
    request: Request, match_id: Id, template_id: Id, number: Number, entry_id: Id
) -> Reply:
    rivals, contest = engine(request).rivals, ContestId(template_id, number)
    scene = await match_scene(request, match_id)
    theirs = await rivals.team(caller(request), match_id, contest, entry_id)
    own = _own(scene["entries"], contest)
    followed = _chosen(own, query_of(request).optional("entry", MAX_ID))
    mine = await rivals.team(caller(request), match_id, contest, followed.id) if followed else None
    holdings = _holdings(scene["match"], mine, theirs)
    live = await live_scene(request, match_id)

    def total(side: str) -> Decimal:
        scores = (live["points"].get(each.player_id, 0) * getattr(each, side) for each in holdings)
        return sum(scores, Decimal(0))

    return page(
        request,
        "play/compare.html",
        board_path=f"{scene['base']}/contests/{template_id}/{number}",
        own=own,
        mine=mine,
        theirs=theirs,
        holdings=holdings,
        totals=(total("mine"), total("theirs")),
        **scene,
        **live,
    )


@get("/entries/{entry_id:int}", opt=SIGNED_IN)
async def show_explanation(request: Request, entry_id: Id) -> Reply:
    matchday = engine(request)
    told = await explain(matchday.resources, matchday.fields, entry_id, caller(request))
    scene = await match_scene(request, told.match_id) | await live_scene(request, told.match_id)
    return page(request, "play/entry.html", told=told, **scene)


@get(f"{MATCH}/bundle", opt=SIGNED_IN)
async def download_bundle(request: Request, match_id: Id) -> Stream:
    return await downloads.bundle(engine(request), match_id)


def _own(entries: list[Entry], contest: ContestId) -> list[Entry]:
    """Those that are in the field."""
    return [
        entry
        for entry in entries
        if (entry.template_id, entry.contest) == contest
        and entry.outcome not in ("left", "overfilled")
    ]


def _chosen(own: list[Entry], entry_id: int) -> Entry | None:
    return min(own, key=lambda entry: entry.id != entry_id, default=None)


def _holdings(match: Match, mine: RivalTeam | None, theirs: RivalTeam) -> list[Holding]:
    weights = [from_scaled(weight, MULTIPLIER_SCALE) for weight in match.team_rules.weights]
    ours, others = (
        dict(zip([player.id for player in team.players], weights, strict=True)) if team else {}
        for team in (mine, theirs)
    )
    none = Decimal(0)
    return [Holding(each, ours.get(each, none), others.get(each, none)) for each in ours | others]


routes = [show_board, compare, show_explanation, download_bundle]
