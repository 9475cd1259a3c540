"""Lets one thread at a time look a shader up in the cache.

A look-up is Python broken by dozens of short system calls. At each of them, threads that run side by side pass the
interpreter lock around, which doubles the cost of a restore. So they take turns instead, and a thread must let go of
its turn before it waits for anything slow or for another thread.
"""

from __future__ import annotations

import contextlib
import sys
import threading
from collections.abc import Iterator

# On Windows a virus scanner holds up every new file, so overlapping them is worth more.
_IS_WORTHWHILE = sys.platform != "win32"


class _Held(threading.local):
    turn: threading.Lock | None = None


_held = _Held()


def _take(turn: threading.Lock | None) -> None:
    if turn and _IS_WORTHWHILE:
        turn.acquire()
        _held.turn = turn


def release() -> None:
    """For the rest of the `taken` block: what feeds a compiler must not queue behind look-ups."""
    if turn := _held.turn:
        _held.turn = None
        turn.release()


@contextlib.contextmanager
def taken(turn: threading.Lock) -> Iterator[None]:
    _take(turn)
    try:
        yield
    finally:
        release()


@contextlib.contextmanager
def paused() -> Iterator[None]:
    turn = _held.turn
    release()
    try:
        yield
    finally:
        _take(turn)
