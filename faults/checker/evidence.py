"""P4 and P9: the sealed field is the entries, and the bundle alone gives what was paid."""

import hashlib
import io
import json
import zipfile
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any

import pyarrow as pa

from faults.checker import rules
from faults.checker.findings import Breach, differences
from faults.checker.matches import Contest, matches
from faults.checker.stored import Stored
from faults.history import History

Read = Callable[[str], bytes]
Field = dict[Contest, list[tuple[int, Sequence[str]]]]  # Entries and lineups, in order of joining.

UNREADABLE = (KeyError, ValueError, zipfile.BadZipFile)


def fields(history: History, stored: Stored) -> Iterator[Breach]:
    for match in matches(history, stored):
        prefix = f"fields/{match.id}/"
        files = {name.removeprefix(prefix): content for name, content in stored.files.items()}
        due = {
            contest: [(row["id"], match.lineup_of(row)) for row in rows]
            for contest, rows in match.contests.items()
        }
        for call in match.history.accepted("seal"):
            try:
                _, field = _read_field(files.__getitem__, call.body["field"]["hash"])
            except UNREADABLE as error:
                yield Breach("P10", f"The field of match {match.id} is lost: {error!r}.")
            else:
                yield from differences("P4", "The sealed contest", due, field)


def bundles(history: History, stored: Stored) -> Iterator[Breach]:
    for call in history.accepted("seal"):
        match_id = call.about["match"]
        try:
            archive = zipfile.ZipFile(io.BytesIO(stored.files[f"bundles/match-{match_id}.zip"]))
            recomputed, listed = _recompute(archive.read, call.body["field"]["hash"])
        except UNREADABLE as error:
            yield Breach("P9", f"The bundle of match {match_id} cannot be read: {error!r}.")
            continue
        paid = {
            row["entry_id"]: row["amount"]
            for row in stored.rows("outcomes", match_id=match_id)
            if row["entry_id"] in recomputed
        }
        yield from differences("P9", "In its bundle, entry", recomputed, listed)
        amounts = {entry: result.amount for entry, result in recomputed.items()}
        yield from differences("P9", "By its bundle, the payout of entry", amounts, paid)


def _recompute(read: Read, field_hash: str) -> tuple[dict[int, rules.Result], dict[int, Any]]:
    """What follows from the bundle's field and stats, and what it lists."""
    index = json.loads(read("bundle.json"))
    terms, field = _read_field(read, field_hash)
    facts = json.loads(_hashed(read, index["facts"], ".json"))
    points = {line["player"]: rules.player_points(line["stats"]) for line in facts["stat_lines"]}
    verdict = facts["verdict"]
    recomputed: dict[int, rules.Result] = {}
    for contest, entries in field.items():
        scores = {entry: rules.score(lineup, points) for entry, lineup in entries}
        is_called_off = verdict["is_abandoned"] or list(contest) in verdict["cancelled"]
        recomputed |= rules.settle(terms[str(contest[0])], scores, is_called_off=is_called_off)
    listed = [(row["score"], row["rank"], row["amount"]) for row in _rows(read, index["payouts"])]
    return recomputed, dict(zip(recomputed, listed, strict=True))


def _read_field(read: Read, field_hash: str) -> tuple[dict[str, Any], Field]:
    manifest = json.loads(_hashed(read, field_hash, ".json"))
    players = [player["id"] for player in manifest["header"]["players"]]
    lineups = [[players[n] for n in row["players"]] for row in _rows(read, manifest["lineups"])]
    entries = ((r["entry_id"], lineups[r["lineup"]]) for r in _rows(read, manifest["entries"]))
    return manifest["header"]["terms"], {
        (row["template_id"], row["number"]): list(islice(entries, row["entries"]))
        for row in _rows(read, manifest["contests"])
    }


def _rows(read: Read, hashes: Sequence[str]) -> list[dict[str, Any]]:
    tables = [pa.ipc.open_file(_hashed(read, each, ".arrow")).read_all() for each in hashes]
    return [row for table in tables for row in table.to_pylist()]


def _hashed(read: Read, name: str, suffix: str) -> bytes:
    content = read(name + suffix)
    if hashlib.sha256(content).hexdigest() != name:
        raise ValueError(f"{name}{suffix} does not match its hash")
    return content
