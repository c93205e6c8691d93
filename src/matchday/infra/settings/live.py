"""Settings for live standings."""

from pydantic import BaseModel


class LiveSettings(BaseModel):
    pass
