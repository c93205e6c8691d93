import html
import importlib
import pkgutil
import re
from urllib.parse import urljoin

import pytest

from matchday.api import routes
from matchday.users.people import Role
from matchday.web import console
from tests.web.browsing import sign_in
from tests.web.console_scene import SETTINGS, Day

# A handler is held to the API route of its own name, or else to the one named here.
COUNTERPARTS = {
    "ask_to_abandon": "get_match_stakes",
    "ask_to_cancel": "get_contest_stakes",
    "ask_to_close": "close_match",
    "find_entry": "explain_entry",
    "preview_template": "save_template",
    "show_event": "score_events",
    "show_feed": "get_side_by_side",
    "show_gameweek": "get_gameweek_run",
    "show_match": "get_fill",
    "show_matches": "get_glance",
    "show_new_match": "save_match",
    "show_new_template": "save_template",
    "show_publishing": "import_tournament",
    "show_report": "get_report",
    "show_runs": "list_runs",
    "show_season": "get_season_rewards",
    "show_seasons": "get_season_rewards",
    "show_settlement": "get_settlement",
}


def handlers(package):
    modules = (f"{package.__name__}.{each.name}" for each in pkgutil.iter_modules(package.__path__))
    return {
        route.handler_name: route
        for module in map(importlib.import_module, modules)
        for route in getattr(module, "routes", ())
    }


def test_each_page_and_action_needs_the_roles_of_its_api_route():
    api, pages = handlers(routes), handlers(console)
    del pages["show_glance"]  # It sends on those whom `get_glance` refuses, as the next test sees.
    for name, handler in pages.items():
        assert set(handler.opt["access"]) == set(api[COUNTERPARTS.get(name, name)].opt["access"]), (
            name
        )


@pytest.mark.parametrize("overrides", [SETTINGS])
async def test_each_role_is_offered_only_what_it_may_use(world, worker, client):
    day = await Day().set_up(world)
    actions = {
        re.sub(r"\{.*?\}", "N", f"/console{path}"): set(handler.opt["access"])
        for handler in handlers(console).values()
        for path in handler.paths
        if "POST" in handler.http_methods
    }
    reached, broken = {}, []
    for role in Role:
        sign_in(client, world.matchday, await world.staff(role))
        waiting, reached[role] = ["/console"], set()
        while waiting:
            path = waiting.pop()
            # Every match and gameweek is in another state. Of the rest, one of a kind will do.
            kind = re.sub(
                rf"(?<=users/)(?!{day.player})\d+|(?<=entries/)\d+|(?<==)[^&]*", "N", path
            )
            if kind in reached[role]:
                continue
            reached[role].add(kind)
            response = await client.get(path, follow_redirects=True)
            broken += [(role, path, response.status_code)] * (response.status_code != 200)
            assert "<img src=x>" not in response.text, path
            for action in re.findall(r'method="post" action="(/console.*?)"', response.text):
                allowed = actions[re.sub(r"\d+", "N", action)]
                assert role in {Role.admin, *allowed}, (role, action)
            links = re.findall(r'<a [^>]*href="((?:/console|\?).*?)"', response.text)
            waiting += [urljoin(response.url.path, html.unescape(link)) for link in links]
            if kind == "/console/users":  # A search leads to someone who has played.
                waiting.append(f"/console/users/{day.player}")
    assert broken == []
    assert reached[Role.payments] == {
        "/console",
        "/console/withdrawals",
        "/console/withdrawals?state=N",
    }
    assert {"/console/report", "/console/publish", "/console/entries/N"} <= reached[Role.admin]

    sign_in(client, world.matchday, await world.staff("compliance"))
    assert (await client.get("/console")).headers["location"] == "/console/users"
    sign_in(client, world.matchday, (await world.users(1))[0])
    assert (await client.get("/console")).status_code == 403
