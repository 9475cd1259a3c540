"""The cache: typed values by key, from this machine first and then from the team."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, TypeVar

from shaderlink.cache.entry import is_whole, key_of, seal, unseal
from shaderlink.cache.folder import FolderStore

if TYPE_CHECKING:
    from shaderlink.cache.remote import Remote

_MEMORY_LIMIT = 256 * 2**20
_MAX_OWED = 100_000
_CATCH_UP_BATCH = 256  # So many entries are held in memory at once.

T = TypeVar("T")


class Cache:
    """Values by key, in a local store and a shared one. Either may be absent."""

    def __init__(
        self, local: FolderStore | None, remote: Remote | None, limit: int, warn: Callable[[str], None]
    ) -> None:
        self.local, self.remote = local, remote
        self._limit, self._warn = limit, warn
        self._lock = threading.Lock()
        self._written = 0
        # What a full or read-only disk refused is still good for the rest of this build.
        self._unsaved: dict[str, bytes] = {}
        self._unsaved_size = 0

    def get_local(self, key: str, kind: type[T]) -> T | None:
        return unseal(key, self._read(key), kind)

    def put_local(self, key: str, value: object) -> None:
        self._write(key, seal(key, value))

    def put_unsealed(self, key: str, data: bytes) -> None:
        """Store a local file that has a format and a checksum of its own."""
        self._write(key, data)

    def _read(self, key: str) -> bytes | None:
        return self._unsaved.get(key) or (self.local.get(key) if self.local else None)

    def _write(self, key: str, entry: bytes) -> None:
        if self.local is None:
            return
        try:
            self.local.put(key, entry)
        except OSError as error:
            self._warn(f"cannot write to the cache in {self.local.folder}: {error.strerror}; going on without saving")
            with self._lock:
                if self._unsaved_size < _MEMORY_LIMIT:
                    self._unsaved[key] = entry
                    self._unsaved_size += len(entry)
        else:
            with self._lock:
                self._unsaved.pop(key, None)
                self._written += len(entry)

    def versions(self, key: str, kind: type[T]) -> Iterator[T]:
        """The local value, then the remote one, which is fetched only if the caller goes on to it."""
        entry = self._read(key)
        if entry and (local := unseal(key, entry, kind)) is not None:
            if self.remote:
                self.remote.upload(key, entry, only_if_missing=True)
            yield local
        else:
            local = None
        if self.remote and (entry := self.remote.get(key)) and (shared := unseal(key, entry, kind)) is not None:
            if local is None:
                self._write(key, entry)
            yield shared

    def get(self, key: str, kind: type[T]) -> T | None:
        return next(self.versions(key, kind), None)

    def put(self, key: str, value: object) -> None:
        entry = seal(key, value)
        self._write(key, entry)
        if self.remote:
            self.remote.upload(key, entry)

    def _finish_uploads(self, remote: Remote) -> None:
        """What a failing remote did not take is noted, and sent by the next build that it answers."""
        unsent, note = remote.flush(), key_of("owed", remote.name)
        if not (unsent or remote.is_taking_uploads):
            return
        before = self.get_local(note, dict[str, bool]) or {}
        owed = list(before.items())
        while owed and remote.is_taking_uploads:
            batch, owed = owed[:_CATCH_UP_BATCH], owed[_CATCH_UP_BATCH:]
            for key, only_if_missing in batch:
                if (entry := self._read(key)) and is_whole(key, entry):
                    remote.upload(key, entry, only_if_missing=only_if_missing)
            unsent |= remote.flush()
        after = dict(owed[-_MAX_OWED:])
        after |= {key: only_if_missing and before.get(key, True) for key, only_if_missing in unsent.items()}
        if after != before:
            self.put_local(note, after)

    def flush(self) -> None:
        """Wait for uploads and keep to the size limit."""
        if self.remote:
            self._finish_uploads(self.remote)
        with self._lock:
            written, self._written = self._written, 0
        if self.local and written:
            self.local.account(written, self._limit)
