"""python -m benchmarks.chart < results.jsonl > docs/images/ratios.svg"""

import json
import math
import sys

# The ratio that each must reach, and the one that it aims for.
TARGETS = {
    "join": (4, 12),
    "live": (8, 20),
    "ranks": (5, 10),
    "seal": (0.25, 0.6),
    "payout": (20, 100),
    "gameweek": (5, 15),
    "reads": (0.4, 0.8),
    "edits": (3, 8),
}
LEFT, DECADE, ROW = 90, 180, 30  # In pixels. The scale is logarithmic, from 0.1 to 100.


def _x(ratio: float) -> int:
    return round(LEFT + DECADE * math.log10(ratio * 10))


def draw(ratios: dict[str, float]) -> str:
    bottom = ROW * len(ratios) + 10
    shapes = [f'<rect width="680" height="{bottom + 50}" fill="#fff"/>']
    for tick in (0.1, 1, 10, 100):
        shapes.append(f'<path d="M{_x(tick)} 10V{bottom}" stroke="#ddd"/>')
        shapes.append(f'<text x="{_x(tick)}" y="{bottom + 16}" text-anchor="middle">{tick}x</text>')
    for row, (name, ratio) in enumerate(ratios.items()):
        (floor, aim), y = TARGETS[name], ROW * row + 28
        colour = "#17794a" if ratio >= floor else "#b3261e"
        label = _x(min(floor, ratio)) - 12
        shapes += [
            f'<text x="10" y="{y + 4}">{name}</text>',
            f'<path d="M{_x(floor)} {y}H{_x(aim)}" stroke="#c9d3dc" stroke-width="8"/>',
            f'<circle cx="{_x(ratio)}" cy="{y}" r="6" fill="{colour}"/>',
            f'<text x="{label}" y="{y + 4}" text-anchor="end">{ratio:.2g}x</text>',
        ]
    key = "The dot is the measured ratio. The bar runs from the target to the aim."
    shapes.append(f'<text x="{LEFT}" y="{bottom + 40}">{key}</text>')
    size = f'width="680" height="{bottom + 50}" font-family="sans-serif" font-size="13"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', *shapes, "</svg>"])


if __name__ == "__main__":
    print(draw({each["name"]: each["ratio"] for each in map(json.loads, sys.stdin)}))
