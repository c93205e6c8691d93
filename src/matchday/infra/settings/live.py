"""Settings for live standings. Each limit holds for one process."""

from pydantic import BaseModel, Field


class LiveSettings(BaseModel):
    live_cache_megabytes: int = Field(512, ge=1)
    stream_clients: int = Field(10_000, ge=0)
    stream_keep_alive_seconds: float = Field(15, gt=0)
