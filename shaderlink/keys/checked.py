"""Key level 3: which result belongs to a slice, and which functions outside it are known to compile."""

from __future__ import annotations

import hashlib
import itertools
import threading
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec import Struct, field

from shaderlink import lookup_lock
from shaderlink.cache.tiers import Cache
from shaderlink.hlsl.messages import Anchor
from shaderlink.hlsl.slicing import WITNESS_SIZE, Function, Slice
from shaderlink.keys.manifest import Result
from shaderlink.keys.scheme import checked_functions_key

_MAX_PER_FILE = 50_000
# A macro call that spans lines is all on its first line once preprocessed, so a function may end later than it seems.
_SPAN_SLACK = 8


class SliceRecord(Struct, frozen=True):
    """What is stored under the key of a slice. Its fields are stored by name."""

    result: Result
    unreached: bytes  # A digest of the unreached functions that this very compile accepted.
    with_messages: list[bytes] = field(name="noisy")  # The witnesses of those that may have drawn a message.
    outline: dict[str, bytes]  # A digest of each reached function, by name, to say which one changed.
    only_for: str  # If the messages quote a command line, the manifest's key of the call that had it.


def unreached_digest(sliced: Slice) -> bytes:
    return hashlib.sha256(b"".join(each.witness for each in sliced.functions if not each.is_reached)).digest()


def functions_with_messages(sliced: Slice, messages: str, anchors: list[Anchor] | None) -> list[Function]:
    """Find the functions that a message may be about. These never count as checked."""
    if anchors is None:
        return sliced.functions
    lines: dict[str, list[int]] = {}
    for anchor in anchors:
        lines.setdefault(anchor.location.file, []).append(anchor.location.line)
    starts = sorted((each.span.file, each.span.first) for each in sliced.functions if each.span.file in lines)
    next_start = {this: following[1] for this, following in itertools.pairwise(starts) if this[0] == following[0]}

    def has_message(function: Function) -> bool:
        file, first, last = function.span
        last = max(last, min(last + _SPAN_SLACK, next_start.get((file, first), last + _SPAN_SLACK + 1) - 1))
        # A template's instance draws its messages once, for the first of its users.
        return (function.uses_templates and "instantiation" in messages) or any(
            first <= each <= last for each in lines.get(file, ())
        )

    return list(filter(has_message, sliced.functions)) if anchors else []


class Started(NamedTuple):
    """The caller is to compile, and to set `finished` however that ends."""

    scope: str
    witnesses: frozenset[bytes]
    finished: threading.Event


class Waited:
    """Another compile had some of the same functions, and has ended. The caller is to look again."""


class CheckedFunctions:
    """Functions that DXC accepted without a warning, each as a digest of its code and the declarations it uses.

    They are stored by source file. Losing one costs a compile.
    """

    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._lock = threading.Lock()
        self._known: dict[tuple[str, str], dict[bytes, None]] = {}
        self._unsaved: set[tuple[str, str]] = set()
        self._running: list[Started] = []

    def _of_file(self, scope: str, file: str) -> dict[bytes, None]:
        if (known := self._known.get((scope, file))) is None:
            stored = self._cache.versions(checked_functions_key(scope, file), bytes)
            known = self._known.setdefault((scope, file), dict.fromkeys(each for one in stored for each in _split(one)))
        return known

    def unchecked(self, scope: str, functions: Iterable[Function]) -> list[Function]:
        return [each for each in functions if each.witness not in self._of_file(scope, each.span.file)]

    def add(self, scope: str, functions: Iterable[Function], *, in_memory_only: bool = False) -> None:
        new = self.unchecked(scope, functions)
        with self._lock:
            for function in new:
                self._known.setdefault((scope, function.span.file), {})[function.witness] = None
                if not in_memory_only:
                    self._unsaved.add((scope, function.span.file))

    def start_or_wait(self, scope: str, sliced: Slice, to_check: Iterable[Function]) -> Started | Waited:
        """Announce a compile of `sliced`, unless one under way has any function of `to_check`."""
        wanted = {each.witness for each in to_check}
        with self._lock:
            self._running = [each for each in self._running if not each.finished.is_set()]
            other = next((each for each in self._running if each.scope == scope and wanted & each.witnesses), None)
            if other is None:
                witnesses = frozenset(each.witness for each in sliced.functions)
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
            key = checked_functions_key(scope, file)
            merged = list(dict.fromkeys([*_split(self._cache.get_local(key, bytes) or b""), *witnesses]))
            self._cache.put(key, b"".join(merged[-_MAX_PER_FILE:]))


def _split(stored: bytes) -> Iterator[bytes]:
    return (stored[start : start + WITNESS_SIZE] for start in range(0, len(stored), WITNESS_SIZE))
