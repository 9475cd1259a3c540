"""Computes a costly value once in a process, however many threads ask for it at the same time."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def once(function: Callable[[], T]) -> Callable[[], T]:
    """With `functools.cache` alone, every thread that asks before the first has finished would do the work again."""
    cached, lock = functools.cache(function), threading.Lock()

    @functools.wraps(function)
    def value() -> T:
        with lock:
            return cached()

    return value
