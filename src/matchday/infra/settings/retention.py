"""How long records are kept that nothing needs for good."""

from pydantic import BaseModel, Field


class RetentionSettings(BaseModel):
    # For this long, a repeated request gets its first answer.
    keep_answers_days: int = Field(30, ge=1, le=36_500)
    # Finished jobs' logs, finished runs' chunks, and the rows of discarded plans.
    keep_work_days: int = Field(7, ge=1, le=36_500)
