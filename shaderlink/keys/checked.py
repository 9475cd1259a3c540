"""The declarations that are known to compile. Only those may be left out of a key, or out of a compile.

A *part* is a top-level declaration or a method. A *scope* is a digest of the compiler and its arguments: a declaration
that compiles in one scope may fail in another.
"""

from __future__ import annotations

import threading
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from shaderlink import lookup_lock
from shaderlink.cache.tiers import Cache
from shaderlink.hlsl.slicer.parts import WITNESS_SIZE, Part, WitnessesByFile
from shaderlink.keys.scheme import checked_key

_MAX_PER_FILE = 50_000


class Witness(NamedTuple):
    """The witness of a declaration, and the name of the file under which it is stored."""

    file: str
    digest: bytes


def witness_of(part: Part) -> Witness:
    return Witness(part.file, part.witness)


def _split(witnesses: bytes) -> Iterator[bytes]:
    return (witnesses[start : start + WITNESS_SIZE] for start in range(0, len(witnesses), WITNESS_SIZE))


class Started(NamedTuple):
    """Tells the caller to compile, and to set `finished` afterwards, even if the compile fails."""

    scope: str
    witnesses: frozenset[bytes]
    finished: threading.Event


class Waited:
    """Tells the caller to look again: another compile had some of the same parts, and has just ended."""


class Checked:
    """The witnesses of the declarations that DXC has accepted without a warning.

    They are stored in one cache entry for each file name, whatever the file's folder. Losing an entry costs a check.
    """

    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._lock = threading.Lock()
        self._known: dict[tuple[str, str], dict[bytes, None]] = {}
        self._unsaved: set[tuple[str, str]] = set()
        self._running: list[Started] = []
        self.with_messages: set[bytes] = set()  # The witnesses that this process knows may draw a message.

    def _of_file(self, scope: str, file: str) -> dict[bytes, None]:
        if (known := self._known.get((scope, file))) is None:
            stored = b"".join(self._cache.versions(checked_key(scope, file), bytes))
            known = self._known.setdefault((scope, file), dict.fromkeys(_split(stored)))
        return known

    def has(self, scope: str, witness: Witness) -> bool:
        return witness.digest in self._of_file(scope, witness.file)

    def find_unchecked(self, scope: str, witnesses: WitnessesByFile) -> list[bytes]:
        return [each for file, group in witnesses for each in set(group).difference(self._of_file(scope, file))]

    def unchecked(self, scope: str, parts: Iterable[Part]) -> Iterator[Part]:
        return (each for each in parts if each.witness not in self._of_file(scope, each.file))

    def add(self, scope: str, parts: Iterable[Part], *, in_memory_only: bool = False) -> None:
        new = list(self.unchecked(scope, parts))
        with self._lock:
            for part in new:
                self._known[scope, part.file][part.witness] = None
                if not in_memory_only:
                    self._unsaved.add((scope, part.file))

    def start_or_wait(self, scope: str, parts: Iterable[Part], to_check: Iterable[Part]) -> Started | Waited:
        """Announce a compile of `parts`. If a running compile has any part of `to_check`, wait for it instead."""
        wanted = {each.witness for each in to_check}
        with self._lock:
            self._running = [each for each in self._running if not each.finished.is_set()]
            other = next((each for each in self._running if each.scope == scope and wanted & each.witnesses), None)
            if other is None:
                witnesses = frozenset(each.witness for each in parts)
                self._running.append(mine := Started(scope, witnesses, threading.Event()))
                return mine
        lookup_lock.release()
        other.finished.wait()
        return Waited()

    def save(self) -> None:
        with self._lock:
            unsaved = {where: list(self._known[where]) for where in self._unsaved}
            self._unsaved = set()
        for (scope, file), witnesses in unsaved.items():
            key = checked_key(scope, file)
            merged = list(dict.fromkeys([*_split(self._cache.get_local(key, bytes) or b""), *witnesses]))
            self._cache.put(key, b"".join(merged[-_MAX_PER_FILE:]))
