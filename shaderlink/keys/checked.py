"""The declarations that are known to compile. Only those may be left out of a key, or out of a compile."""

from __future__ import annotations

import itertools
import re
import threading
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from shaderlink import lookup_lock
from shaderlink.cache.tiers import Cache
from shaderlink.hlsl.slicer.parts import Part, WitnessesByFile, is_function, split_witnesses
from shaderlink.hlsl.source.messages import Anchor
from shaderlink.keys.scheme import checked_key

_MAX_PER_FILE = 50_000
# A macro call that spans lines is all on its first line once preprocessed, so a part may end later than it seems.
_SPAN_SLACK = 8
_WITHOUT_A_LINE = re.compile(r"^warning: ", re.MULTILINE)


def parts_with_messages(parts: Sequence[Part], messages: str, anchors: list[Anchor] | None) -> list[Part]:
    """Find the parts that a message may be about. These never count as checked."""
    if anchors is None:
        return list(parts)
    lines: dict[str, list[int]] = {}
    for anchor in anchors:
        lines.setdefault(anchor.location.file, []).append(anchor.location.line)
    starts = sorted((each.span.file, each.span.first) for each in parts if each.span.file in lines)
    next_start = {this: following[1] for this, following in itertools.pairwise(starts) if this[0] == following[0]}
    is_anywhere = _WITHOUT_A_LINE.search(messages)

    def has_message(part: Part) -> bool:
        file, first, last = part.span
        last = max(last, min(last + _SPAN_SLACK, next_start.get((file, first), last + _SPAN_SLACK + 1) - 1))
        return (
            any(first <= each <= last for each in lines.get(file, ()))
            # A template's instance draws its messages once, for the first of its users.
            or (part.uses_templates and "instantiation" in messages)
            # A message without a line comes from generating code, which DXC does for no unreached function.
            or bool(is_anywhere and not is_function(part.label))
        )

    return list(filter(has_message, parts)) if messages else []


class Started(NamedTuple):
    """The caller is to compile, and to set `finished` however that ends."""

    scope: str
    witnesses: frozenset[bytes]
    finished: threading.Event


class Waited:
    """Another compile had some of the same parts, and has ended. The caller is to look again."""


class Checked:
    """Declarations that DXC accepted without a warning, each as its witness.

    They are stored by source file. Losing one costs a check.
    """

    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._lock = threading.Lock()
        self._known: dict[tuple[str, str], dict[bytes, None]] = {}
        self._unsaved: set[tuple[str, str]] = set()
        self._running: list[Started] = []
        self.with_messages: set[bytes] = set()  # Witnesses that may have drawn one in this process.

    def _of_file(self, scope: str, file: str) -> dict[bytes, None]:
        if (known := self._known.get((scope, file))) is None:
            stored = b"".join(self._cache.versions(checked_key(scope, file), bytes))
            known = self._known.setdefault((scope, file), dict.fromkeys(split_witnesses(stored)))
        return known

    def has(self, scope: str, file: str, witness: bytes) -> bool:
        return witness in self._of_file(scope, file)

    def find_unchecked(self, scope: str, witnesses: WitnessesByFile) -> list[bytes]:
        return [each for file, group in witnesses for each in set(group).difference(self._of_file(scope, file))]

    def unchecked(self, scope: str, parts: Iterable[Part]) -> Iterator[Part]:
        return (each for each in parts if not self.has(scope, each.span.file, each.witness))

    def add(self, scope: str, parts: Iterable[Part], *, in_memory_only: bool = False) -> None:
        new = list(self.unchecked(scope, parts))
        with self._lock:
            for part in new:
                self._known[scope, part.span.file][part.witness] = None
                if not in_memory_only:
                    self._unsaved.add((scope, part.span.file))

    def start_or_wait(self, scope: str, parts: Iterable[Part], to_check: Iterable[Part]) -> Started | Waited:
        """Announce a compile of `parts`, unless one under way has any part of `to_check`."""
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
            merged = list(dict.fromkeys([*split_witnesses(self._cache.get_local(key, bytes) or b""), *witnesses]))
            self._cache.put(key, b"".join(merged[-_MAX_PER_FILE:]))
