"""Settings for season play."""

from pydantic import BaseModel


class SeasonSettings(BaseModel):
    pass
