"""Remembers the uploads that have not reached a shared cache, in two entries of the local cache.

owed    = {key: only_if_missing}     The next build that gets an answer from the shared cache sends these again.
refused = {key: seconds since 1970}  These were given up at that time, and are not offered again for a day.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from shaderlink.cache.entry import is_whole, key_of, seal, unseal

if TYPE_CHECKING:
    from shaderlink.cache.remote import Remote

_MAX_NOTED = 100_000
_CATCH_UP_BATCH = 256  # This many entries are in memory at once.
_REFUSAL_SECONDS = 24 * 3600  # The server's settings may have been changed by then.


class Backlog:
    """The entries that must still be sent to one shared cache, and those that it has refused."""

    def __init__(
        self, remote: Remote, read: Callable[[str], bytes | None], write: Callable[[str, bytes], None]
    ) -> None:
        """`read` and `write` are those of the local cache."""
        self._remote, self._read, self._write = remote, read, write
        self._owed_note, self._refused_note = key_of("owed", remote.name), key_of("refused", remote.name)
        self._refused = self._recent_refusals()

    def _recent_refusals(self) -> dict[str, float]:
        noted = unseal(self._refused_note, self._read(self._refused_note), dict[str, float]) or {}
        return {key: when for key, when in noted.items() if abs(time.time() - when) < _REFUSAL_SECONDS}

    def offer(self, key: str, entry: bytes) -> None:
        """Upload an entry that was found locally, if the shared cache lacks it."""
        if time.time() - self._refused.get(key, 0) > _REFUSAL_SECONDS:
            self._remote.upload(key, entry, only_if_missing=True)

    def flush(self) -> None:
        """Wait for this build's uploads, send what is owed, and note what is left."""
        remote = self._remote
        uploads = remote.flush()
        if not (uploads.unsent or remote.is_taking_uploads):
            return
        before = unseal(self._owed_note, self._read(self._owed_note), dict[str, bool]) or {}
        waiting = [(key, only_if_missing) for key, only_if_missing in before.items() if key not in uploads.unsent]
        while waiting and remote.is_taking_uploads:
            batch, waiting = waiting[:_CATCH_UP_BATCH], waiting[_CATCH_UP_BATCH:]
            for key, only_if_missing in batch:
                if (entry := self._read(key)) and is_whole(key, entry):
                    remote.upload(key, entry, only_if_missing=only_if_missing)
            uploads.add(remote.flush())
        # A server need not say that it will never take an entry: it may hang up, or be too slow for one so large. So
        # an owed entry that fails again while others arrive is dropped too. If none arrives, the server is at fault.
        dropped = uploads.refused | (uploads.failed & before.keys() if uploads.has_any_arrived else set())
        after = dict(waiting[-_MAX_NOTED:])
        for key in uploads.unsent.keys() - dropped:
            after[key] = uploads.unsent[key] and before.get(key, True)
        if after != before:
            self._write(self._owed_note, seal(self._owed_note, after))
        if dropped:
            refused = self._recent_refusals() | dict.fromkeys(dropped, time.time())
            self._refused = dict(list(refused.items())[-_MAX_NOTED:])
            self._write(self._refused_note, seal(self._refused_note, self._refused))
