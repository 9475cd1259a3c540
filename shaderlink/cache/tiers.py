"""The cache: typed values by key, from the local store first and then from the shared one."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, TypeVar

from shaderlink.cache.backlog import Backlog
from shaderlink.cache.containers import has_damaged_container
from shaderlink.cache.entry import seal, unseal
from shaderlink.cache.folder import FolderStore
from shaderlink.cache.statistics import Statistics

if TYPE_CHECKING:
    from shaderlink.cache.remote import Remote

_MEMORY_LIMIT = 256 * 2**20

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
        # Entries that could not be written, as to a full disk, are kept here for the rest of this process.
        self._unsaved: dict[str, bytes] = {}
        self._unsaved_size = 0
        self.statistics = Statistics(local.folder if local else None)
        self._backlog = Backlog(remote, self._read, self._write) if remote else None

    def get_local(self, key: str, kind: type[T]) -> T | None:
        return unseal(key, self._read(key), kind)

    def put_local(self, key: str, value: object) -> None:
        self._write(key, seal(key, value))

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

    def versions(self, key: str, kind: type[T], key_for: Callable[[T], str] | None = None) -> Iterator[T]:
        """Yield the local value, and then the shared one, which is fetched only if the caller goes on to it.

        `key_for` is for a value whose key is a digest of its content. A value that does not match its key counts as
        damaged: it is passed over, and is not copied from one store to the other.
        """

        def undamaged(entry: bytes) -> T | None:
            value = unseal(key, entry, kind)
            is_damaged = value is None or (key_for and key_for(value) != key) or has_damaged_container(value)
            return None if is_damaged else value

        entry = self._read(key)
        if entry and (local := undamaged(entry)) is not None:
            if self._backlog:
                self._backlog.offer(key, entry)
            yield local
        else:
            local = None
        if self.remote and (entry := self.remote.get(key)) and (shared := undamaged(entry)) is not None:
            if local is None:
                self._write(key, entry)
            yield shared

    def get(self, key: str, kind: type[T], key_for: Callable[[T], str] | None = None) -> T | None:
        return next(self.versions(key, kind, key_for), None)

    def put(self, key: str, value: object) -> None:
        entry = seal(key, value)
        self._write(key, entry)
        if self.remote:
            self.remote.upload(key, entry)

    def flush(self) -> None:
        """Wait for uploads and keep to the size limit."""
        self.statistics.save()
        if self._backlog:
            self._backlog.flush()
        with self._lock:
            written, self._written = self._written, 0
        if self.local and written:
            self.local.account(written, self._limit)
