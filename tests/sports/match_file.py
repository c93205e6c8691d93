"""A made-up match of a few balls, in Cricsheet's format."""

import json

OTTERS = ["Opener", "Partner", "Hitter"]
HERONS = ["Seamer", "Keeper", "Opener (2)", "Impact"]


def delivery(batter="Opener", runs=0, extras=None, **more):
    extra = sum((extras or {}).values())
    return {
        "batter": batter,
        "bowler": "Seamer",
        "non_striker": "Partner",
        "runs": {"batter": runs, "extras": extra, "total": runs + extra},
        **({"extras": extras} if extras else {}),
        **more,
    }


def match_document():
    ids = ["o1", "o2", "o3", "h1", "h2", "h3", "h4", "s1"]
    fielders = [{"name": "Twelfth", "substitute": True}, {"name": "Keeper"}]
    deliveries = [
        delivery(runs=4),
        delivery(extras={"wides": 1}),
        delivery(
            runs=1, wickets=[{"player_out": "Partner", "kind": "run out", "fielders": fielders}]
        ),
        delivery(
            wickets=[{"player_out": "Opener", "kind": "caught and bowled"}],
            replacements={"match": [{"in": "Impact", "out": "Opener (2)", "team": "Herons"}]},
        ),
    ]
    return {
        "info": {
            "teams": ["Otters", "Herons"],
            "dates": ["2026-05-01"],
            "match_type": "T20",
            "overs": 20,
            "balls_per_over": 6,
            "players": {"Otters": list(OTTERS), "Herons": list(HERONS)},
            "registry": {"people": dict(zip([*OTTERS, *HERONS, "Twelfth"], ids, strict=True))},
            "outcome": {"winner": "Herons"},
        },
        "innings": [{"team": "Otters", "overs": [{"over": 0, "deliveries": deliveries}]}],
    }


def write_match(folder, document=None):
    path = folder / "77.json"
    path.write_text(json.dumps(document or match_document(), indent=1), encoding="utf-8")
    return path
