"""One process's Matchday: its resources, and the features that keep state in memory."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from matchday.app.events import Events
from matchday.app.feeds import Feeds
from matchday.app.live import Live
from matchday.app.money import Money
from matchday.app.season import SeasonPlay
from matchday.app.vitals import Vitals
from matchday.audit.glance import Glances
from matchday.contests.cancelling import Cancellations
from matchday.contests.joining import Joins
from matchday.contests.lobby import Lobby
from matchday.contests.reconciler import Reconciler
from matchday.contests.templates import template_cache
from matchday.fields.rivals import Rivals
from matchday.fields.sealed import field_cache, seal_of
from matchday.fields.sealing import Sealing
from matchday.infra.resources import Resources, open_resources
from matchday.infra.settings import Settings
from matchday.matches.match import match_cache
from matchday.settlement.settling import Settling
from matchday.teams.editing import TeamEditor
from matchday.teams.selections import selection_cache
from matchday.users.identity import Identity
from matchday.users.tokens import Tokens


class Matchday:
    def __init__(self, resources: Resources, tokens: Tokens) -> None:
        self.resources = resources
        self.tokens = tokens
        self.vitals = Vitals(resources)
        self.identity = Identity(resources, tokens)
        self.money = Money(resources)
        self.matches = match_cache(resources)
        self.templates = template_cache(resources)
        self.teams = TeamEditor(resources, self.matches)
        self.reconciler = Reconciler(resources)
        self.joins = Joins(resources, self.matches, self.templates, self.reconciler)
        self.lobby = Lobby(resources, self.matches, self.reconciler)
        self.cancellations = Cancellations(resources, self.reconciler, seal_of)
        self.selections = selection_cache(resources, self.matches)
        self.fields = field_cache(resources)
        self.rivals = Rivals(resources, self.fields)
        self.sealing = Sealing(resources, self.fields)
        self.feeds = Feeds(resources)
        self.live = Live(resources, self.matches, self.fields)
        self.settling = Settling(resources, self.fields)
        self.season = SeasonPlay(resources)
        self.events = Events(resources)
        self.match_pipelines = [self.sealing.pipeline, self.settling.pipeline]
        self.pipelines = [*self.match_pipelines, *self.season.pipelines]
        self.glances = Glances(resources, self.matches, self.lobby, self.pipelines)


@asynccontextmanager
async def open_matchday(settings: Settings) -> AsyncIterator[Matchday]:
    """`settings` names its servers: see `locations.with_servers`."""
    async with open_resources(settings) as resources:
        matchday = Matchday(resources, await Tokens.load(resources))
        try:
            yield matchday
        finally:
            await matchday.joins.batcher.drain()
            await matchday.teams.batcher.drain()
            await matchday.events.webhooks.stop()
