"""Wires feeds."""

from collections.abc import Mapping
from functools import partial

from matchday.feed.finality import WindowPassed, end_window
from matchday.feed.rescoring import Rescore, rescore
from matchday.feed.ticker import Ticker, ticker
from matchday.infra.cache import Cache
from matchday.infra.database import Database
from matchday.infra.jobs import Duties
from matchday.infra.resources import Resources

CACHED_TICKERS = 200
TICKER_SECONDS = 2  # Changes also arrive by push.


class Feeds:
    def __init__(self, resources: Resources) -> None:
        self._resources = resources
        self.tickers: Cache[int, Ticker] = Cache(
            partial(ticker, resources.core), CACHED_TICKERS, TICKER_SECONDS
        )
        resources.valkey.on("points", self.tickers.forget)

    def add_duties(self, duties: Mapping[Database, Duties]) -> None:
        duties[self._resources.core].handlers |= {
            WindowPassed: partial(end_window, self._resources),
            Rescore: lambda job: rescore(self._resources, job.match_id),
        }
