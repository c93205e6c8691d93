"""The latest balls of a match as users see them, and the score of each innings."""

from collections import Counter
from collections.abc import Callable

import msgspec

from matchday.feed.overview import as_scored, order_of_play
from matchday.infra.database import Database
from matchday.sports.cricket import NOT_OUT
from matchday.sports.events import Ball, Result, Wicket

RECENT_BALLS = 30
EXTRAS = {"wides": "wd", "no_balls": "nb", "byes": "b", "leg_byes": "lb", "penalty": "pen"}


class Tick(msgspec.Struct, frozen=True):
    position: str
    innings: int
    over: str  # As a scoreboard has it: "12.3".
    badge: str  # Such as "0", "4", "1wd" or "W".
    text: str
    is_corrected: bool


class InningsScore(msgspec.Struct):
    number: int
    side: str | None = None
    runs: int = 0
    wickets: int = 0
    overs: str = "0.0"
    is_super_over: bool = False


class Ticker(msgspec.Struct, frozen=True):
    version: int  # The points version that these balls give.
    innings: list[InningsScore]
    balls: list[Tick]  # The newest comes first.
    result: Result | None


async def ticker(core: Database, match_id: int) -> Ticker:
    reading, version, *_ = await as_scored(core, match_id)
    players = {player.id: player for player in reading.match.players}

    def name(player_id: str | None) -> str:
        return players[player_id].name if player_id in players else "another player"

    scores: dict[int, InningsScore] = {}
    legal_balls: Counter[tuple[int, int]] = Counter()
    played = []
    for position in sorted(reading.standing, key=order_of_play):
        if not isinstance(ball := reading.standing[position], Ball):
            continue
        played.append((ball, f"{ball.over}.{legal_balls[ball.innings, ball.over] + 1}"))
        legal_balls[ball.innings, ball.over] += not (ball.wides or ball.no_balls)
        bowled = legal_balls[ball.innings, ball.over]
        score = scores.setdefault(ball.innings, InningsScore(ball.innings))
        score.side = players[ball.batter].side if ball.batter in players else score.side
        score.runs += ball.runs + sum(getattr(ball, extra) for extra in EXTRAS)
        score.wickets += sum(wicket.kind not in NOT_OUT for wicket in ball.wickets)
        is_whole = bowled >= (ball.miscounted_over or ball.balls_per_over)
        score.overs = f"{ball.over + 1}.0" if is_whole else f"{ball.over}.{bowled}"
        score.is_super_over = ball.super_over

    def tick(ball: Ball, over: str) -> Tick:
        # A ball that only a scorer has is manual scoring, and corrects nothing.
        report = reading.followed[ball.position]
        overrules = report is reading.rulings and bool(reading.marks_at(ball.position))
        is_corrected = overrules or report.claims[ball.position].logged.revision > 0
        text = f"{name(ball.bowler)} to {name(ball.batter)}: {outcome_in_words(ball, name)}"
        return Tick(ball.position, ball.innings, over, _badge(ball), text, is_corrected)

    result = next((each for each in reading.standing.values() if isinstance(each, Result)), None)
    recent = [tick(*each) for each in reversed(played[-RECENT_BALLS:])]
    return Ticker(version.number, list(scores.values()), recent, result)


def _badge(ball: Ball) -> str:
    parts = ["W"] * any(wicket.kind not in NOT_OUT for wicket in ball.wickets)
    parts += [str(ball.runs)] * bool(ball.runs)
    parts += [f"{runs}{short}" for extra, short in EXTRAS.items() if (runs := getattr(ball, extra))]
    return "+".join(parts) or "0"


def outcome_in_words(ball: Ball, name: Callable[[str | None], str]) -> str:
    parts = [_dismissal(wicket, name) for wicket in ball.wickets]
    if ball.runs in (4, 6) and not ball.non_boundary:
        parts.append("four" if ball.runs == 4 else "six")
    elif ball.runs:
        parts.append(_counted(ball.runs, "run"))
    words = ("wide", "no-ball", "bye", "leg bye", "penalty run")
    for extra, word in zip(EXTRAS, words, strict=True):
        if runs := getattr(ball, extra):
            parts.append(_counted(runs, word))
    return ", ".join(parts) or "no run"


def _dismissal(wicket: Wicket, name: Callable[[str | None], str]) -> str:
    by = f" by {' and '.join(map(name, wicket.fielders))}" if wicket.fielders else ""
    return f"{name(wicket.player)} {wicket.kind.replace('_', ' ')}{by}"


def _counted(count: int, word: str) -> str:
    return f"{count} {word}{'s' * (count > 1)}"
