"""The storm of team edits at the toss, over HTTP on 256 connections."""

from itertools import cycle

import msgspec
import numpy as np

from benchmarks import load, rig, rivalry
from benchmarks.result import Result, require
from matchday.app.matchday import Matchday
from matchday.simulation import crowd
from matchday.simulation.teams import draw_lineups
from matchday.teams.picks import decode

USERS = 100_000
LINEUPS = 10_000


def run(quick: bool, seed: int) -> Result:
    seconds, chance = 3 if quick else 10, np.random.default_rng(seed)
    fixture = rig.fixture(seed)
    lineups = [row.tobytes() for row in draw_lineups(fixture, LINEUPS, chance)]
    details: dict[str, float | str] = {}

    async def prepare(matchday: Matchday) -> list[list[bytes]]:
        """Every user has a team in two matches, one for each side, and a request to change it."""
        user_ids, sides = await crowd.sign_up(matchday, USERS, 0), []
        order = chance.permutation(user_ids).tolist()
        for key in ("ours", "baseline"):
            sides.append(await requests_for(matchday, key, order))
        return sides

    async def requests_for(matchday: Matchday, key: str, user_ids: list[int]) -> list[bytes]:
        match = await crowd.publish(matchday, fixture, key)
        picks = [decode(match, lineup) for lineup in lineups]
        await crowd.all_at_once(
            user_ids, lambda each: matchday.teams.save(each, match.id, 1, picks[0])
        )
        return [
            load.request(
                "PUT",
                f"/v1/matches/{match.id}/teams/1",
                msgspec.json.encode(picks[each % LINEUPS]),
                {"Authorization": f"Bearer {matchday.tokens.issue(each).token}"},
            )
            for each in user_ids
        ]

    async def were_stored(matchday: Matchday) -> None:
        query = "SELECT match_id, user_id, lineup FROM teams WHERE lineup <> $1"
        edited = await matchday.resources.shards[0].fetch(query, lineups[0])
        require(len({row[0] for row in edited}) == 2, "one side stored nothing")
        require(all(row[2] == lineups[row[1] % LINEUPS] for row in edited), "a team is wrong")

    with rig.installation() as settings:
        ours, theirs = rig.within(settings, prepare)
        with rivalry.ours(settings) as port:
            waiting = cycle(ours)
            rivalry.rush(port, waiting, 204, rivalry.WARM_UP_SECONDS)
            measured = rivalry.rush(port, waiting, 204, seconds)
            details["ours"] = rivalry.describe(measured)
        baseline = rivalry.usual(settings, cycle(theirs), 204, seconds, quick, details)
        rig.within(settings, were_stored)
        rig.audit(settings)
    ratio = measured.per_second / baseline.per_second
    return Result("edits/s", measured.per_second, baseline.per_second, ratio, details)
