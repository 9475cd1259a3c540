"""Decides in what order units are worked on, and on which threads."""

from __future__ import annotations

import collections
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from shaderlink import lookup_lock
from shaderlink.builder.folder.keeper import MayBeReadError
from shaderlink.job import Job, Unit
from shaderlink.service.context import NeedsCheckError, Turn
from shaderlink.service.service import Service

_PATIENCE_AFTER_INTERRUPT = 0.5

T = TypeVar("T")


def stages(units: Iterable[Unit]) -> list[list[Unit]]:
    """Group the units so that each link or bundle is in a later stage than the units that it is made of.

    In `units`, each must already come after the units that it is made of.
    """
    depths: dict[str, int] = {}
    found: list[list[Unit]] = [[]]
    for unit in units:
        depth = 0
        if not isinstance(unit, Job):
            depth = depths[unit.id] = 1 + max((depths.get(member, 0) for member in unit.members), default=0)
            found += [[] for _ in range(depth + 1 - len(found))]
        found[depth].append(unit)
    return found


class Threads:
    """Runs one step for each of many items, on threads that mostly wait for a worker or for the network."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self.stop = threading.Event()  # No step starts after this is set.
        self.is_interrupted = False

    def run(self, step: Callable[[T], None], items: Sequence[T]) -> None:
        """Start the items in order. An exception in a step stops the rest, and is raised here."""
        queue, one_at_a_time = collections.deque(items), threading.Lock()
        errors: list[BaseException] = []

        def drain() -> None:
            try:
                while not self.stop.is_set():
                    with lookup_lock.taken(one_at_a_time):
                        try:
                            item = queue.popleft()
                        except IndexError:
                            return
                        step(item)
            except BaseException as error:
                errors.append(error)
                self.stop.set()

        count = min(len(items), self._service.thread_count()) if items else 0
        threads = [threading.Thread(target=drain, daemon=True) for _ in range(count)]
        try:
            for thread in threads:
                thread.start()
            for thread in threads:
                while thread.is_alive():
                    thread.join(0.2)  # An endless wait would not see Ctrl-C on Windows.
        except BaseException:
            self._abandon(threads)
            raise
        if errors:
            raise errors[0]

    def run_in_turns(self, step: Callable[[T, Turn], None], items: Sequence[T]) -> None:
        """Like `run`, but a step may put its item off, which then gets a second turn after all the others.

        A step does so by raising NeedsCheckError, since another shader's compile may supply the check, or
        MayBeReadError, since only the other shaders can show whether a file is one of their sources.
        """
        second_turns: dict[int, Turn] = {}

        def take_first_turn(index: int) -> None:
            try:
                step(items[index], Turn(is_last=len(items) == 1))
            except NeedsCheckError as error:
                second_turns[index] = Turn(waiting=error.waiting)
            except MayBeReadError:
                second_turns[index] = Turn()

        self.run(take_first_turn, range(len(items)))
        self.run(lambda index: step(items[index], second_turns[index]), sorted(second_turns))

    def _abandon(self, threads: list[threading.Thread]) -> None:
        self.is_interrupted = True
        self.stop.set()
        self._service.runner.pool.kill()
        deadline = time.monotonic() + _PATIENCE_AFTER_INTERRUPT
        while any(thread.is_alive() for thread in threads) and time.monotonic() < deadline:
            time.sleep(0.005)
