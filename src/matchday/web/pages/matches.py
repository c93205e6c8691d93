"""The lists of matches, and the page of one: its lobby, and then its play and results."""

from litestar import get

from matchday.app.calls import PUBLIC, SIGNED_IN, Id, Request, caller, engine
from matchday.contests.history import my_matches
from matchday.contests.private import private_templates_of
from matchday.contests.templates import MAX_ID
from matchday.matches.calendar import Phase, billings
from matchday.web.forms import query_of
from matchday.web.replies import Reply, page
from matchday.web.scenes import live_scene, match_scene
from matchday.web.visits import visit_of

SHOWN = 12
PHASES: tuple[Phase, ...] = ("live", "upcoming", "finished")


@get("/", opt=PUBLIC)
async def show_matches(request: Request) -> Reply:
    query, core = query_of(request), engine(request).resources.core
    start = query.optional("start")
    wanted = [phase for phase in PHASES if query.text("phase") in ("", phase)]
    lists = {phase: await billings(core, phase, start, SHOWN + 1) for phase in wanted}
    return page(request, "play/matches.html", lists=lists, start=start, shown=SHOWN)


@get("/my-matches", opt=SIGNED_IN)
async def show_my_matches(request: Request) -> Reply:
    before = query_of(request).optional("before", MAX_ID) or None
    played = await my_matches(engine(request).resources, caller(request), before, SHOWN + 1)
    return page(request, "play/my_matches.html", played=played, shown=SHOWN)


@get("/matches/{match_id:int}", opt=PUBLIC)
async def show_match(request: Request, match_id: Id) -> Reply:
    matchday, scene = engine(request), await match_scene(request, match_id)
    stalls = await matchday.lobby.of(match_id)
    if user := visit_of(request).user:
        own = await private_templates_of(matchday.resources, match_id, user.id)
        stalls = [*await matchday.lobby.stalls(match_id, own), *stalls]
    if scene["phase"] == "upcoming":
        return page(request, "play/lobby.html", stalls=stalls, **scene)
    ids = {entry.template_id for entry in scene["entries"]}
    offers = {each: (await matchday.templates.get(each)).offer for each in ids}
    live = await live_scene(request, match_id)
    return page(request, "play/live.html", stalls=stalls, offers=offers, **scene, **live)


@get("/matches/{match_id:int}/rules", opt=PUBLIC)
async def show_rules(request: Request, match_id: Id) -> Reply:
    return page(request, "play/rules.html", **await match_scene(request, match_id))


routes = [show_matches, show_my_matches, show_match, show_rules]
