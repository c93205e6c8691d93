"""Settings for running processes: logs, metrics, draining, and the capacity plan."""

from typing import Literal

from pydantic import BaseModel, Field


class OperationsSettings(BaseModel):
    log_level: Literal["info", "warning", "error"] = "warning"  # Info adds every request.
    log_format: Literal["json", "text"] | None = None  # By default, text only on a terminal.

    metrics_host: str = "127.0.0.1"
    metrics_port: int | None = Field(None, ge=1, le=65535)

    drain_seconds: int = Field(0, ge=0, le=600)  # For a load balancer to notice a stopping process.
    max_connections: int = Field(20_000, ge=1)  # To one process, streams included.

    capacity_lead_minutes: int = Field(60, ge=1, le=1_440)
    capacity_match_hours: float = Field(4, gt=0, le=24)
    capacity_entries: int = Field(100_000, ge=1)  # In a regular match, until one has been played.
    capacity_speed: float = Field(1, ge=0.01, le=100)  # Of your cores, against the measured ones.
