"""`python -m faults`. It exits with 1 if a promise was broken, or anything else went wrong."""

import asyncio
import signal
import sys
from argparse import ArgumentParser
from pathlib import Path

import msgspec

from faults.guards import GUARDS
from faults.report import Report, as_text, report_of, total
from faults.rig.installation import running_servers
from faults.rounds import Plan, Played, play


def main() -> None:
    parser = ArgumentParser("python -m faults", description="Play one round under faults.")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--faults", type=int, default=100, help="how many, at least")
    parser.add_argument("--gameweeks", type=int, default=3, help="in each season")
    parser.add_argument("--without", choices=GUARDS, help="a guard to take away")
    parser.add_argument("--sentinel", action="store_true", help="have a Sentinel fail Valkey over")
    parser.add_argument("--patience", type=float, default=120, help="seconds allowed for recovery")
    parser.add_argument("--report", type=Path, help="save the report here, as JSON")
    parser.add_argument("--log", type=Path, help="save the logs of Matchday's processes here")
    parser.add_argument("--total", type=Path, nargs="+", help="only add up these saved reports")
    asked = parser.parse_args()
    if asked.total:
        report = total(
            [msgspec.json.decode(each.read_bytes(), type=Report) for each in asked.total]
        )
    else:
        plan = Plan(asked.seed, asked.faults, asked.gameweeks, asked.without, asked.patience)
        played = asyncio.run(_play_until_stopped(plan, asked.sentinel))
        if asked.log:
            asked.log.write_text("".join(played.log))
        report = report_of(played)
    if asked.report:
        asked.report.write_bytes(msgspec.json.encode(report))
    print(as_text(report))
    sys.exit(not report.is_clean)


async def _play_until_stopped(plan: Plan, with_sentinel: bool) -> Played:
    """A `kill` or a closed terminal also stops the servers and removes the folder."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: signal.raise_signal(signal.SIGINT))
    async with running_servers(with_sentinel=with_sentinel) as servers:
        return await play(servers, plan)


if __name__ == "__main__":
    main()
