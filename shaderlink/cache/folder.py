"""A store of plain files, which any number of builds may share: every write is an atomic rename.

<folder>/v1/<first two digits>/<key>    an entry; its mtime is when it was last used
<folder>/v1/mark-<key>                  a note whose presence matters, and which only `clear` removes
<folder>/v1/usage                       byte counts, one a line, whose sum estimates the total
"""

from __future__ import annotations

import contextlib
import glob
import os
import re
import time
from typing import NamedTuple

from shaderlink.cache.entry import MAX_ENTRY_BYTES
from shaderlink.cache.location import entries_folder, entry_path
from shaderlink.files import is_temporary, read_bytes, remove_if_present, write_atomically

_ENTRY_NAME = re.compile(r"[0-9a-f]{64}")
_LEFTOVER_AGE = 3600
_MAX_USAGE_LINES = 1000
_FILL_AFTER_PRUNING = 0.9  # Pruning goes down to this share of the limit, so that the next build need not prune again.


class Stored(NamedTuple):
    """One entry's file, with its size and the time of its last use."""

    path: str
    size: int
    used: float


class FolderStore:
    """Entries as files in a folder."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self._entries = entries_folder(folder)
        self._usage = os.path.join(self._entries, "usage")

    def _path(self, key: str) -> str:
        return entry_path(self.folder, key)

    def has(self, key: str) -> bool:
        return os.path.exists(self._path(key))

    def get(self, key: str) -> bytes | None:
        path = self._path(key)
        try:
            entry = read_bytes(path, MAX_ENTRY_BYTES)
        except OSError:
            return None
        with contextlib.suppress(OSError):
            os.utime(path)
        return entry

    def put(self, key: str, entry: bytes) -> None:
        write_atomically(self._path(key), entry)

    def mark_path(self, key: str) -> str:
        return os.path.join(self._entries, f"mark-{key}")

    def put_mark(self, key: str, note: bytes) -> None:
        write_atomically(self.mark_path(key), note)

    def clear(self) -> list[Stored]:
        removed = self.prune(-1)
        for path in glob.glob(os.path.join(glob.escape(self._entries), "mark-*")):
            remove_if_present(path)
        return removed

    def entries(self) -> list[Stored]:
        """List our entries, and delete the temporary files that killed writers left."""
        found, now = [], time.time()
        for shard in range(256):
            with contextlib.suppress(OSError), os.scandir(os.path.join(self._entries, f"{shard:02x}")) as files:
                for file in files:
                    with contextlib.suppress(OSError):
                        status = file.stat()
                        if _ENTRY_NAME.fullmatch(file.name):
                            found.append(Stored(file.path, status.st_size, status.st_mtime))
                        elif is_temporary(file.name) and now - status.st_mtime > _LEFTOVER_AGE:
                            os.unlink(file.path)
        return found

    def prune(self, limit: int) -> list[Stored]:
        """Remove the least recently used entries until the rest fit. Age alone never evicts."""
        entries, latest = self.entries(), time.time() + 60
        total, removed = sum(entry.size for entry in entries), []
        if total > limit:
            # A cache that CI has restored may have one mtime throughout, even a future one. Large entries then go
            # first: a large entry is the result of one compile, whereas the small ones are needed to find results.
            for entry in sorted(entries, key=lambda each: (each.used if each.used < latest else 0, -each.size)):
                if total <= limit * _FILL_AFTER_PRUNING:
                    break
                if remove_if_present(entry.path):
                    total -= entry.size
                    removed.append(entry)
        with contextlib.suppress(OSError):
            write_atomically(self._usage, b"%d\n" % total)
        return removed

    def account(self, written: int, limit: int) -> None:
        """Add a build's bytes to the estimate of the total. Only if that passes the limit is the folder scanned."""
        try:
            total = written + sum(counts := list(map(int, read_bytes(self._usage).split())))
            # The lines are merged into one. A line that another build adds meanwhile is lost until the next scan.
            if len(counts) > _MAX_USAGE_LINES:
                write_atomically(self._usage, b"%d\n" % total)
            else:
                with open(self._usage, "ab") as file:
                    file.write(b"%d\n" % written)
        except (OSError, ValueError):
            total = limit + 1
        if total > limit:
            self.prune(limit)
