"""Settings for sealing, live scoring and final ranking on a Dask cluster."""

from pydantic import BaseModel, Field


class DaskSettings(BaseModel):
    dask_scheduler: str | None = Field(None, pattern=r"^((tcp|tls)://)?[^\s/@]+:\d{1,5}$")
    # The size of one task. It has no bearing on a field's files, its hash or any result.
    dask_partition_rows: int = Field(1 << 24, ge=1)
