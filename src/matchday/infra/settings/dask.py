"""Settings for sealing, live scoring and final ranking on a Dask cluster."""

import re

from pydantic import BaseModel, Field, field_validator


class DaskSettings(BaseModel):
    dask_scheduler: str | None = None
    # The size of one task. It has no bearing on a field's files, its hash or any result.
    dask_partition_rows: int = Field(1 << 24, ge=1)

    @field_validator("dask_scheduler")
    @classmethod
    def _is_an_address(cls, address: str | None) -> str | None:
        if address and not re.fullmatch(r"((tcp|tls)://)?[^\s/@]+:\d{1,5}", address):
            raise ValueError("it must be like tcp://host:8786")
        return address
