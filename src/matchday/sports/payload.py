"""What the events of every sport have in common."""

from typing import Annotated

import msgspec

MAX_NAME_LENGTH = 100
# Control characters are refused: PostgreSQL cannot store a NUL, and the rest steer terminals.
Name = Annotated[str, msgspec.Meta(max_length=MAX_NAME_LENGTH, pattern=r"^[^\x00-\x1f\x7f]+\Z")]
PlayerId = Name


class Payload(
    msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True, tag_field="type"
):
    """One thing that happened. Each kind has a `position`, the stable key of what it describes."""
