"""Makes the second of two equal pieces of work wait for the first, and then find it in the cache."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator

from shaderlink import lookup_lock


class InFlight:
    """The keys whose results are being made right now."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._locked: dict[str, threading.Event] = {}

    @contextlib.contextmanager
    def locked(self, key: str) -> Iterator[None]:
        released = threading.Event()
        while True:
            with self._lock:
                holder = self._locked.setdefault(key, released)
            if holder is released:
                break
            lookup_lock.release()
            holder.wait()
        try:
            yield
        finally:
            with self._lock:
                del self._locked[key]
            released.set()
