"""In what order units are worked on, and on which threads."""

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
    """Each unit is in a later stage than its members, which must come before it."""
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
    """Runs one step for each of many items. Its threads mostly wait, for a worker or for the network."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self.stop = threading.Event()  # Once it is set, nothing new is started.
        self.is_interrupted = False

    def run(self, step: Callable[[T], None], items: Sequence[T]) -> None:
        """Starts the items in order. An exception in a step stops the rest and is raised here."""
        queue, turn = collections.deque(items), threading.Lock()
        errors: list[BaseException] = []

        def drain() -> None:
            try:
                while not self.stop.is_set():
                    with lookup_lock.taken(turn):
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
        """As `run`, but an item that is better done after the others gets a second turn."""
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
