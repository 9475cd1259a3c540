"""Puts a time limit on calls that could otherwise hang, as in DNS or on a network drive.

The calls run on daemon threads, because a hung thread of an executor would keep the process from exiting.
"""

from __future__ import annotations

import queue
import signal
import sys
import threading
from collections.abc import Callable
from typing import Any, TypeVar

THREAD_NAME = "shaderlink remote cache"

T = TypeVar("T")


class _Helper:
    """A thread that runs one call at a time, and is left behind if a call hangs."""

    def __init__(self) -> None:
        self.calls: queue.SimpleQueue[Callable[[], Any] | None] = queue.SimpleQueue()
        self.answers: queue.SimpleQueue[tuple[Any, Exception | None]] = queue.SimpleQueue()
        threading.Thread(target=self._serve, name=THREAD_NAME, daemon=True).start()

    def _serve(self) -> None:
        if sys.platform != "win32":
            # A server that hangs up on an upload causes SIGPIPE. If DXC is loaded, its handler would end the process.
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGPIPE])
        while function := self.calls.get():
            try:
                self.answers.put((function(), None))
            except Exception as error:
                self.answers.put((None, error))


class BoundedCalls:
    """Runs each call on a helper thread, and waits for it no longer than the time-out."""

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._idle: list[_Helper] = []
        self._all: list[_Helper] = []

    def call(self, function: Callable[[], T]) -> T:
        """Return the function's result or raise its exception. Raises TimeoutError if it takes too long."""
        try:
            helper = self._idle.pop()
        except IndexError:
            self._all.append(helper := _Helper())
        helper.calls.put(function)
        result: T
        try:
            result, error = helper.answers.get(timeout=self._timeout)
        except queue.Empty:
            raise TimeoutError from None
        self._idle.append(helper)
        if error:
            raise error
        return result

    def close(self) -> None:
        for helper in self._all:
            helper.calls.put(None)
