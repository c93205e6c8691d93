"""Some gameweeks of a simulated season, through the calls that the API makes."""

import asyncio
import secrets
from collections.abc import Callable
from functools import partial

import msgspec
import numpy as np

from matchday.app.matchday import Matchday
from matchday.engine.errors import Breach
from matchday.engine.prizes import Tier
from matchday.engine.season.transfers import Move
from matchday.season import deadlines, rewards, seasons
from matchday.season.actions import Action, Enter, MakeTransfers, Squad
from matchday.season.catalog import Catalog, scope
from matchday.season.importing import import_replies
from matchday.season.standings import Table
from matchday.simulation.crowd import all_at_once, sign_up
from matchday.simulation.season_feed import RULES, Provider
from matchday.sports.rule_sets import shipped_rule_set

GAMEWEEKS = 4
GAMEWEEK_PRIZES = [Tier(1, 1, 50_000), Tier(2, 10, 10_000), Tier(11, 100, 1_000)]
SEASON_PRIZES = [Tier(1, 1, 500_000), Tier(2, 3, 100_000), Tier(4, 20, 10_000)]
SHARE_ACTING = 0.35  # Of the managers, in each gameweek.
SHARE_WITH_CHIP = 0.15  # Of those.
WATCH_SECONDS = 0.02


class Outcome(msgspec.Struct, frozen=True):
    season_id: int
    managers: int
    gameweeks: int
    rewards: int  # Paid in all, in minor units.
    table: Table


def next_move(catalog: Catalog, squad: Squad, slot: int) -> Move | None:
    """Swap the player in this slot for the dearest that can be afforded, from another club."""
    leaving = squad.players[slot]
    role, funds = catalog.roles[leaving.player], squad.bank + leaving.selling_price
    clubs = {catalog.players[owned.player].club for owned in squad.players}
    choices = [
        player
        for player in catalog.players.values()
        if player.role == role and player.club not in clubs and player.price <= funds
    ]
    if not choices:
        return None
    coming = max(choices, key=lambda player: player.price)
    return Move(leaving.player, coming.id, leaving.selling_price, coming.price)


async def play_season(
    matchday: Matchday,
    managers: int,
    seed: int,
    progress: Callable[[str], None],
    show: Callable[[Table], None],
    pause_seconds: float = 0,
) -> Outcome:
    """Needs a worker. Each gameweek is run when half played, and again when it is checked."""
    play, database = matchday.season, matchday.season.database
    provider, chance = Provider(GAMEWEEKS, seed), np.random.default_rng(seed)
    new = seasons.NewSeason(f"demo-{secrets.token_hex(4)}", "The simulated league")
    season_id = await seasons.create_season(matchday.resources, None, new, shipped_rule_set(RULES))
    await seasons.set_gameweek_prizes(database, None, season_id, GAMEWEEK_PRIZES)
    await seasons.set_season_prizes(database, None, season_id, SEASON_PRIZES)
    feed = partial(import_replies, database, None, season_id)
    await feed(provider.replies())

    async def act(user_id: int, action: Action) -> None:
        await play.squads.act(user_id, f"{season_id}-{action.gameweek}", season_id, action)

    async def enter(catalog: Catalog, number: int) -> None:
        players = tuple(squads[number].tolist())
        entry = Enter(
            gameweek=1,
            name=f"Squad {number + 1}",
            players=players,
            prices=tuple(catalog.players[player].price for player in players),
            captain=players[9],
            vice_captain=players[5],
        )
        await act(users[number], entry)

    async def tinker(catalog: Catalog, plan: tuple[int, int, float]) -> None:
        user_id, slot, whim = plan
        squad = await play.squads.squad(user_id, season_id)
        chips = squad.chips_available
        chip = chips[slot % len(chips)] if chips and whim < SHARE_WITH_CHIP else None
        if move := next_move(catalog, squad, slot):
            week, version = squad.gameweek, squad.version
            await act(
                user_id, MakeTransfers(gameweek=week, version=version, moves=(move,), chip=chip)
            )

    async def run(gameweek: int) -> Table:
        await feed(provider.replies(gameweek))
        await run_to_end(matchday, season_id, gameweek)
        show(table := await play.standings.table(season_id, limit=10))
        await asyncio.sleep(pause_seconds)
        return table

    progress(f"{managers:,} managers buy their squads")
    users, squads = await sign_up(matchday, managers, coins=0), provider.draw_squads(managers)
    await all_at_once(range(managers), partial(enter, await play.squads.current(season_id)))
    for gameweek in range(1, GAMEWEEKS + 1):
        if gameweek > 1:
            progress(f"Gameweek {gameweek}: prices move, and managers make transfers")
            provider.move_prices()
            await feed(provider.replies())
            plans = [
                (user_id, int(chance.integers(11)), chance.random())
                for user_id in users
                if chance.random() < SHARE_ACTING
            ]
            await all_at_once(plans, partial(tinker, await play.squads.current(season_id)))
        await deadlines.close_now(database, None, season_id, gameweek)
        progress(f"Gameweek {gameweek}: half played, so ranks are provisional")
        provider.play(gameweek, matches=5)
        await run(gameweek)
        progress(f"Gameweek {gameweek}: checked, so rewards are paid")
        provider.finish(gameweek)
        table = await run(gameweek)
    paid = await rewards.list_rewards(database, season_id, overpaid=False)
    return Outcome(season_id, managers, GAMEWEEKS, sum(each.paid for each in paid), table)


async def run_to_end(matchday: Matchday, season_id: int, gameweek: int) -> None:
    """Do what the cron would, and wait for the gameweek's run."""
    gameweeks = matchday.season.gameweeks
    await gameweeks.consider(season_id)
    subject, database = scope(season_id, gameweek), matchday.season.database
    while (run := await gameweeks.pipeline.latest(database, subject)) and run.state == "running":  # noqa: ASYNC110
        await asyncio.sleep(WATCH_SECONDS)
    if run is None or run.state != "done":
        raise Breach("run_stopped", f"Gameweek {gameweek}'s run did not finish: {run}.")
