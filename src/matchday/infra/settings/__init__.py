"""Everything an operator can configure. Each field is an environment variable, MATCHDAY_<NAME>."""

from decimal import Decimal
from pathlib import Path
from typing import Any, Self

import platformdirs
from pydantic import Field, ValidationError, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from matchday.engine.errors import Invalid
from matchday.infra.settings.cluster import ClusterSettings
from matchday.infra.settings.dask import DaskSettings
from matchday.infra.settings.feed import FeedSettings
from matchday.infra.settings.lists import Listed
from matchday.infra.settings.live import LiveSettings
from matchday.infra.settings.money import MoneySettings
from matchday.infra.settings.operations import OperationsSettings
from matchday.infra.settings.retention import RetentionSettings
from matchday.infra.settings.season import SeasonSettings

MAX_SHARDS = 64  # An entry's id keeps six bits for its shard.


class Settings(
    BaseSettings,
    ClusterSettings,
    OperationsSettings,
    MoneySettings,
    RetentionSettings,
    FeedSettings,
    LiveSettings,
    SeasonSettings,
    DaskSettings,
):
    model_config = SettingsConfigDict(env_prefix="MATCHDAY_", env_ignore_empty=True, frozen=True)

    data_dir: Path = Field(default_factory=lambda: platformdirs.user_data_path("matchday"))

    # URLs can hold passwords, so they stay out of repr.
    database_url: str | None = Field(None, repr=False)
    shard_urls: Listed = Field([], repr=False, max_length=MAX_SHARDS)
    season_url: str | None = Field(None, repr=False)
    valkey_url: str | None = Field(None, repr=False)
    store_url: str | None = Field(None, repr=False)
    shards: int | None = Field(None, ge=1, le=MAX_SHARDS)
    pool_size: int = Field(10, ge=2)

    job_concurrency: int = Field(4, ge=2)
    job_takeover_seconds: float = Field(30, gt=0)

    approval_above: int | None = Field(None, ge=0)

    private_rake_percent: Decimal = Field(Decimal(10), ge=0, le=50, decimal_places=2)
    private_contests_per_user: int = Field(20, ge=0)  # In one match. 0 turns them off.
    private_max_fee: int = Field(1_000_000, ge=0)  # In minor units.

    sign_up: bool = True
    session_days: int = Field(30, ge=1, le=3650)
    jwks_url: str | None = None
    jwt_issuer: str | None = None
    jwt_audience: str | None = None
    jwt_algorithm: str = Field("RS256", pattern=r"^((RS|PS|ES)(256|384|512)|EdDSA)$")

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if self.jwks_url and not (self.jwt_issuer and self.jwt_audience):
            raise ValueError(
                "MATCHDAY_JWKS_URL needs MATCHDAY_JWT_ISSUER and MATCHDAY_JWT_AUDIENCE"
            )
        if self.shard_urls and self.shards not in (None, len(self.shard_urls)):
            raise ValueError("MATCHDAY_SHARDS disagrees with the number of MATCHDAY_SHARD_URLS")
        return self


def load_settings(**overrides: Any) -> Settings:
    """Read the environment. An override of None leaves the environment's value alone."""
    try:
        return Settings(**{name: value for name, value in overrides.items() if value is not None})
    except ValidationError as error:
        fault = error.errors(include_input=False)[0]
        name = f"MATCHDAY_{str(fault['loc'][0]).upper()}: " if fault["loc"] else ""
        raise Invalid("bad_setting", f"{name}{fault['msg']}.") from None
