"""What the events of every sport have in common."""

import msgspec

from matchday.engine.scoring import Name

__all__ = ["Name", "Payload", "PlayerId"]

PlayerId = Name  # The provider's id. Two players can share a name, and one can change theirs.


class Payload(
    msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True, tag_field="type"
):
    """One thing that happened. Each kind has a `position`, the stable key of what it describes."""
