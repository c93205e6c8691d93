"""Where each database is: as configured, or else beside core, which defaults to a private one."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Literal
from urllib.parse import urlsplit

from matchday.engine.errors import Invalid
from matchday.infra.servers import private_postgres, private_valkey
from matchday.infra.settings import Settings


@dataclass(frozen=True)
class Location:
    name: str  # Recorded in the database, so that a swapped URL is noticed.
    kind: Literal["core", "shard", "season"]
    url: str


@contextmanager
def with_servers(settings: Settings) -> Iterator[Settings]:
    """Run a private server for each URL that is missing, and fill the URLs in."""
    urls: dict[str, object] = {}
    with ExitStack() as servers:
        if not settings.database_url:
            postgres = servers.enter_context(private_postgres(settings.data_dir))
            urls["database_url"] = postgres.url("matchday")
        if not settings.valkey_url:
            urls["valkey_url"] = servers.enter_context(private_valkey(settings.data_dir)).url
        yield settings.model_copy(update=urls)


def core(settings: Settings) -> Location:
    url = settings.database_url or ""
    if urlsplit(url).scheme not in ("postgresql", "postgres") or not database_name(url):
        raise Invalid("bad_setting", "MATCHDAY_DATABASE_URL must be like postgresql://host/name.")
    return Location("core", "core", url)


def shards(settings: Settings, count: int) -> list[Location]:
    names = [f"shard_{number}" for number in range(count)]
    urls = settings.shard_urls or [_beside_core(settings, name) for name in names]
    return [Location(name, "shard", url) for name, url in zip(names, urls, strict=True)]


def season(settings: Settings) -> Location:
    return Location("season", "season", settings.season_url or _beside_core(settings, "season"))


def database_name(url: str) -> str:
    return urlsplit(url).path.removeprefix("/")


def with_database(url: str, name: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc}/{name}{'?' * bool(parts.query)}{parts.query}"


def _beside_core(settings: Settings, suffix: str) -> str:
    url = core(settings).url
    return with_database(url, f"{database_name(url)}_{suffix}")
