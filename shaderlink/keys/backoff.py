"""Keeps a tree whose slices often draw messages from paying for two compiles each time."""

from __future__ import annotations

_LONGEST_PAUSE = 64


class Backoff:
    """After each failure in a row, twice as many tries are left out. Threads may race here, at the cost of a try."""

    def __init__(self) -> None:
        self._pause = self._left = 0

    def may_try(self) -> bool:
        self._left, is_paused = max(0, self._left - 1), self._left > 0
        return not is_paused

    def note(self, has_succeeded: bool) -> None:
        self._pause = self._left = 0 if has_succeeded else min(2 * self._pause or 2, _LONGEST_PAUSE)
