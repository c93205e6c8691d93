"""Importing a tournament's fixtures, all or none. The same files may be imported again."""

from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager, suppress
from datetime import datetime
from typing import Literal

import msgspec

from matchday.engine.errors import Invalid
from matchday.engine.rules import RuleSet
from matchday.infra.database import Connection, Database
from matchday.infra.resources import Resources
from matchday.matches import deadlines
from matchday.matches.match import lock_match
from matchday.matches.publishing import NewMatch, NewPlayer, save_match
from matchday.sports.cells import keyword
from matchday.sports.files import explain
from matchday.sports.fixtures import Fixture
from matchday.sports.players import ROLES

# A match that is `past`, or has `no_players` for a side, is left as it was, published or not.
Result = Literal["created", "updated", "unchanged", "past", "no_players"]


class Imported(msgspec.Struct, frozen=True):
    key: str
    title: str
    deadline: datetime
    players: int
    result: Result


class _Rehearsed(Exception):
    """Rolls a dry run back."""


@asynccontextmanager
async def all_or_nothing(core: Database, *, dry_run: bool) -> AsyncIterator[Connection]:
    """A dry run does the real work, so it meets every refusal that the real run would."""
    with suppress(_Rehearsed):
        async with core.transaction() as connection:
            yield connection
            if dry_run:
                raise _Rehearsed


async def import_fixtures(
    resources: Resources,
    actor_id: int | None,
    tournament: str,
    fixtures: Sequence[Fixture],
    rule_set: RuleSet,
    *,
    dry_run: bool = False,
) -> list[Imported]:
    results, changed = {}, []
    async with all_or_nothing(resources.core, dry_run=dry_run) as connection:
        # Whoever locks several matches does so in the order of their keys.
        for fixture in sorted(fixtures, key=lambda each: each.key):
            new = _new_match(tournament, fixture, rule_set)
            results[fixture.key], match_id = await _import(connection, actor_id, new, rule_set)
            if match_id is not None and not dry_run:
                changed.append(match_id)
    for match_id in changed:
        await deadlines.spread_now(resources, match_id)
    return [results[fixture.key] for fixture in fixtures]


async def _import(
    connection: Connection, actor_id: int | None, new: NewMatch, rule_set: RuleSet
) -> tuple[Imported, int | None]:
    """Return what became of the fixture, and the id of its match if that changed."""
    ((now, match_id, imported_deadline),) = await connection.fetch(
        "SELECT now(), id, imported_deadline FROM (SELECT) one LEFT JOIN matches ON key = $1",
        new.key,
    )
    listed_deadline = new.deadline
    before = await lock_match(connection, match_id) if match_id else None
    if before:
        if before.tournament not in (None, new.tournament):
            raise Invalid(
                "other_tournament", f"The key {new.key} is that of a match in {before.tournament}."
            )
        # A row that has not changed must not undo a deadline that staff have moved for rain.
        deadline = before.deadline if listed_deadline == imported_deadline else listed_deadline
        new = msgspec.structs.replace(
            new, deadline=deadline, max_teams=before.max_teams, max_entries=before.max_entries
        )
    if before.state != "open" if before else new.deadline <= now:
        return Imported(new.key, new.title, new.deadline, len(new.players), "past"), None
    if len({player.side for player in new.players}) < 2:
        return Imported(new.key, new.title, new.deadline, len(new.players), "no_players"), None
    if before and new.deadline != before.deadline and new.deadline <= now:
        raise Invalid(
            "deadline_in_past",
            f"Match {new.key} is open, and this deadline would close it for good.",
        )
    after = await save_match(connection, actor_id, new, rule_set)
    query = "UPDATE matches SET imported_deadline = $2 WHERE id = $1"
    await connection.execute(query, after.id, listed_deadline)
    result: Result = "created" if before is None else "unchanged" if after == before else "updated"
    imported = Imported(after.key, after.title, after.deadline, len(after.players), result)
    return imported, None if after == before else after.id


def _new_match(tournament: str, fixture: Fixture, rule_set: RuleSet) -> NewMatch:
    players = [
        msgspec.structs.asdict(each) | {"role": _role(each.role, rule_set.scoring.roles)}
        for each in fixture.players
    ]
    fields = {
        "key": fixture.key,
        "title": fixture.title,
        "deadline": fixture.deadline,
        "tournament": tournament,
        "players": [{name: each[name] for name in NewPlayer.__struct_fields__} for each in players],
    }
    try:
        return msgspec.convert(fields, NewMatch)
    except msgspec.ValidationError as error:
        raise Invalid("bad_fixture", f"Match {fixture.key}: {explain(error)}.") from None


def _role(written: str, roles: Collection[str]) -> str:
    """The rule set's own spelling. The reader has shortened cricket's roles, so do the same."""
    spellings = {ROLES.get(keyword(role).upper(), keyword(role).upper()): role for role in roles}
    return written if written in roles else spellings.get(keyword(written).upper(), written)
