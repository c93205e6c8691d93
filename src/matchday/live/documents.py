"""Answers that many readers share, encoded once."""

from hashlib import sha256
from typing import NamedTuple

OVERHEAD_BYTES = 600  # What Python spends on a cached value and its key, however small they are.


class Document(NamedTuple):
    body: bytes  # JSON.
    digest: str

    @classmethod
    def of(cls, body: bytes) -> "Document":
        return cls(body, sha256(body).hexdigest()[:24])

    def weight(self) -> int:
        return len(self.body) + OVERHEAD_BYTES
