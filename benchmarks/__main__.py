"""python -m benchmarks NAME [--quick] [--seed N] [--json]"""

import argparse
import importlib
import json
import sys

from benchmarks.result import Result

NAMES = ["join", "live", "ranks", "seal", "payout", "gameweek", "reads", "edits"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("name", choices=NAMES)
    parser.add_argument("--quick", action="store_true", help="a smaller run, within 45 seconds")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--json", action="store_true", help="end with one line of JSON")
    options = parser.parse_args()

    benchmark = importlib.import_module(f"benchmarks.{options.name}")
    result: Result = benchmark.run(options.quick, options.seed)
    for name, value in result.details.items():
        print(f"{name}: {value}", file=sys.stderr if options.json else sys.stdout)
    figures = {"ours": result.ours, "baseline": result.baseline, "ratio": result.ratio}
    if options.json:
        rounded = {name: round(figure, 2) for name, figure in figures.items()}
        print(json.dumps({"name": options.name, "unit": result.unit, **rounded}))
    else:
        print(
            f"{options.name}: {result.ours:,.1f} {result.unit} "
            f"against {result.baseline:,.1f}, or {result.ratio:.1f}x"
        )


if __name__ == "__main__":
    main()
