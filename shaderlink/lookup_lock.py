"""Lets one thread at a time look a shader up in the cache.

Finding a shader there is Python code with dozens of short system calls. At each of those, threads that run side by side
hand the GIL to each other, which doubles the time that a build from the cache takes. So the threads take this lock in
turn. A thread must release it before it waits for anything slow, or for another thread.
"""

from __future__ import annotations

import contextlib
import sys
import threading
from collections.abc import Iterator

# On Windows a virus scanner delays every new file, and overlapping those delays saves more than the lock would.
_IS_WORTHWHILE = sys.platform != "win32"


class _Held(threading.local):
    """The look-up lock, if this thread holds it."""

    lock: threading.Lock | None = None


_held = _Held()


def _take(lock: threading.Lock | None) -> None:
    if lock and _IS_WORTHWHILE:
        lock.acquire()
        _held.lock = lock


def release() -> None:
    """Release the look-up lock. Call this before any wait, or the other threads stall."""
    if lock := _held.lock:
        _held.lock = None
        lock.release()


@contextlib.contextmanager
def taken(lock: threading.Lock) -> Iterator[None]:
    """Hold the look-up lock for this block, or until `release`."""
    _take(lock)
    try:
        yield
    finally:
        release()


@contextlib.contextmanager
def paused() -> Iterator[None]:
    """Release the look-up lock for this block, and take it again afterwards."""
    lock = _held.lock
    release()
    try:
        yield
    finally:
        _take(lock)
