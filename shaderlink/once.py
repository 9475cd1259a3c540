"""Computes a costly value once in a process, however many threads ask for it at the same time."""

from __future__ import annotations

import functools
import os
import sys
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

    def renew_lock() -> None:
        """A thread that held the lock at a fork does not exist in the child, and would never release it."""
        nonlocal lock
        lock = threading.Lock()

    if sys.platform != "win32":
        os.register_at_fork(after_in_child=renew_lock)
    return value
