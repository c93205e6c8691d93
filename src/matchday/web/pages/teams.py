"""A user's teams, and the builder."""

from litestar import get, post

from matchday.app.calls import SIGNED_IN, Id, Number, Request, caller, engine
from matchday.engine.errors import Conflict
from matchday.matches.match import deadline_passed
from matchday.teams.picks import Picks, encode
from matchday.teams.reading import teams_of
from matchday.web.forms import checked, form_of, query_of
from matchday.web.replies import Reply, go, page
from matchday.web.scenes import match_scene

TEAMS = "/matches/{match_id:int}/teams"


@get(TEAMS, opt=SIGNED_IN)
async def show_teams(request: Request, match_id: Id) -> Reply:
    return page(request, "play/teams.html", **await match_scene(request, match_id))


@get([f"{TEAMS}/new", TEAMS + "/{number:int}"], opt=SIGNED_IN)
async def show_builder(request: Request, match_id: Id) -> Reply:
    scene, query = await match_scene(request, match_id), query_of(request)
    if scene["phase"] != "upcoming":
        raise deadline_passed()
    saved = {team.number: team.picks for team in scene["teams"]}
    free = [number for number in range(1, scene["match"].max_teams + 1) if number not in saved]
    number = request.path_params.get("number") or next(iter(free), None)
    if number not in (*saved, *free):
        raise Conflict("team_number", f"You can have {scene['match'].max_teams} teams in a match.")
    shares = (await engine(request).selections.get(match_id)).players
    return page(
        request,
        "play/builder.html",
        number=number,
        is_new=number in free,
        picks=saved.get(number) or saved.get(query.optional("copy")),
        shares={each.player_id: each.selected_pct for each in shares},
        onward=query.text("next") or scene["base"],
        **scene,
    )


@post(TEAMS + "/{number:int}", opt=SIGNED_IN)
async def save_team(request: Request, match_id: Id, number: Number) -> Reply:
    form, matchday = await form_of(request), engine(request)
    picks = checked(
        Picks,
        players=form.texts("players"),
        captain=form.text("captain"),
        vice_captain=form.text("vice_captain"),
        backups=[each for each in form.texts("backups") if each],
    )
    if "is_new" in form:
        await _refuse_overwriting(request, match_id, number, picks)
    await matchday.teams.save(caller(request), match_id, number, picks, form.key)
    return go(request, form.text("next"), f"Team {number} is saved.")


async def _refuse_overwriting(request: Request, match_id: int, number: int, picks: Picks) -> None:
    """Two tabs may each be building "the next" team. The same one sent twice is no clash."""
    match = await engine(request).matches.get(match_id)
    for team in await teams_of(engine(request).resources, match, caller(request)):
        if team.number == number and encode(match, team.picks) != encode(match, picks):
            raise Conflict(
                "team_exists", f"You have saved another team {number} since this page was opened."
            )


routes = [show_teams, show_builder, save_team]
