"""What a shared cache's back end can do, and how it fails."""

from __future__ import annotations

from typing import Protocol


class RefusedEntryError(OSError):
    """The store works, but will not take this entry however often it is sent."""


class Store(Protocol):
    """Entries by key, wherever they are kept. A failure is an OSError, and a ConnectionError is worth another try."""

    def has(self, key: str) -> bool: ...
    def get(self, key: str) -> bytes | None: ...
    def put(self, key: str, entry: bytes) -> None: ...
