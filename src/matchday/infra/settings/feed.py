"""Settings for feeds."""

from pydantic import BaseModel, Field


class FeedSettings(BaseModel):
    correction_window_seconds: float = Field(1800, ge=0)
