"""Tests slicing on the user's own code and compiler, by compiling a few originals and comparing the results.

The *allowance* is the time that audits may take, which is a share of the time that slices have saved. If an audit finds
a difference, it puts a *hold* on the cache, which turns level 3 off.
"""

from __future__ import annotations

import contextlib
import random
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from shaderlink.cache.tiers import Cache
from shaderlink.compilers.call import Analysis, Compiled
from shaderlink.compilers.limit import Limit
from shaderlink.diagnostics import BuildError
from shaderlink.files import MISSING, fingerprint
from shaderlink.keys import scheme
from shaderlink.keys.in_flight import InFlight
from shaderlink.keys.query import Audit, Hit, Query, Saving

SHARE_OF_SAVINGS = 0.02
# A difference counts only if this many more compiles repeat it, since DXC's output can vary by itself. A compiler that
# picks one of two results at random passes that about once in 2,000 tries.
REPEATS = 11
HELD = Limit(2, "an audit found a difference", "report it, and upgrade shaderlink once it is mended")

_SECONDS_BETWEEN_QUESTIONS = 60  # A long-lived process asks the shared cache for a hold this often.
_MARGIN = 1.5  # An original often takes longer to compile than its slice suggests.
# The chance of an audit while the allowance is too small for the costliest shader. It spends a little less than is
# earned, so the allowance grows until that shader can be audited too.
_CHANCE_WHILE_SAVING_UP = 1 / 64
# Every result is audited once the allowance would pay for this many audits of the costliest shader.
_AUDITS_IN_RESERVE = 4


class _Account(NamedTuple):
    """The seconds that audits may still take, and the highest cost that was estimated for one audit."""

    seconds: float = 0
    costliest: float = 0


class Allowance:
    """The time that audits may take. It is kept in the local cache, so it carries over between builds."""

    def __init__(self, cache: Cache) -> None:
        self._cache, self._lock = cache, threading.RLock()
        self._stored: _Account | None = None
        # Other builds may be using the allowance too, so we keep only our change, and add it to what is stored.
        self._unsaved = _Account()

    def _read(self) -> _Account:
        return self._cache.get_local(scheme.allowance_key(), _Account) or _Account()

    def _add(self, seconds: float, cost: float = 0) -> None:
        with self._lock:
            self._unsaved = _Account(self._unsaved.seconds + seconds, max(self._unsaved.costliest, cost))

    def _total(self) -> _Account:
        stored = self._stored = self._stored or self._read()
        return _Account(stored.seconds + self._unsaved.seconds, max(stored.costliest, self._unsaved.costliest))

    def draw(self, saving: Saving) -> float | None:
        """Add a share of a saving to the allowance, and decide at random whether to audit this result.

        Returns the seconds that are set aside for the audit, or None for no audit.
        """
        with self._lock:
            self._add(SHARE_OF_SAVINGS * saving.saved, cost := _MARGIN * saving.original)
            seconds, costliest = self._total()
            if not 0 < cost <= seconds:
                return None
            chance = seconds / (_AUDITS_IN_RESERVE * costliest) if seconds >= costliest else _CHANCE_WHILE_SAVING_UP
            if random.SystemRandom().random() >= chance:
                return None
            self.save()  # This reads the allowance again, since another build may have spent it.
            if self._total().seconds < cost:
                return None
            self._add(-cost)
            self.save()
            return cost

    def settle(self, set_aside: float, spent: float) -> None:
        """Correct the allowance once the real cost of an audit is known."""
        self._add(set_aside - spent)

    def save(self) -> None:
        with self._lock:
            self._stored = None
            if self._unsaved != _Account():
                self._stored, self._unsaved = self._total(), _Account()
                self._cache.put_local(scheme.allowance_key(), self._stored)


class Hold:
    """Whether an audit has found a difference with this cache and this code. If so, no result of a slice is used.

    The hold is a separate file in the cache's folder, so that pruning spares it and a stamp can depend on it.
    """

    def __init__(self, cache: Cache, warn: Callable[[str], None]) -> None:
        self._cache, self._warn, self._asking = cache, warn, InFlight()
        self._path = cache.local.mark_path(scheme.hold_key()) if cache.local else None
        self._is_unsaved = False
        self._next_question = 0.0
        self.refresh()

    def refresh(self) -> None:
        self.is_on = self._is_unsaved or (self._path is not None and fingerprint(self._path) != MISSING)

    def fingerprints(self) -> dict[str, int]:
        return {self._path: MISSING} if self._path and not self.is_on else {}

    def fetch_shared(self) -> None:
        """Turn the hold on if a build on another machine has put one on the shared cache."""
        if time.monotonic() < self._next_question or not self._cache.remote:
            return
        with self._asking.locked(key := scheme.hold_key()):
            if time.monotonic() >= self._next_question:
                if finding := self._cache.get(key, str):
                    self._turn_on(finding)
                self._next_question = time.monotonic() + _SECONDS_BETWEEN_QUESTIONS

    def put(self, finding: str) -> None:
        self._turn_on(finding)
        self._cache.put(scheme.hold_key(), finding)

    def _turn_on(self, finding: str) -> None:
        if self.is_on:
            return
        self.is_on = self._is_unsaved = True
        with contextlib.suppress(OSError):  # The other writes to the cache warn if it cannot be written to.
            if self._cache.local:
                self._cache.local.put_mark(scheme.hold_key(), finding.encode(errors="replace"))
                self._is_unsaved = False
        self._warn(
            f"an audit found that {finding}. The compiler's own result is used, every other result that rests on a "
            "slice is made again when it is next asked for, and this cache is held to level 2. If another build system "
            "decides what to compile, have it rebuild all shaders. This is a fault in shaderlink: please report it, "
            "with that shader's sources and the output of 'shaderlink doctor'"
        )


class Difference(NamedTuple):
    """The compiler's result for the original, which differs from ours in the same way on every run."""

    original: Compiled
    what: str


def _aspects(compiled: Compiled) -> dict[str, object]:
    return {
        "another status": compiled.artifact is None,
        "other bytes": compiled.artifact,
        "other messages": compiled.messages,
    }


def audit(query: Query, hit: Hit) -> tuple[Difference | None, float]:
    """Compile the original and compare it with the hit. Returns any difference, and the seconds that this took."""
    analysis, ours = Analysis(hit.paths, hit.limit), _aspects(Compiled(hit.paths, hit.artifact, hit.messages, 0))
    seconds = 0.0
    try:
        original = query.compiler.compile(query.call, analysis, Audit())
        seconds = original.seconds
        differing = {name: value for name, value in _aspects(original).items() if value != ours[name]}
        for _ in range(REPEATS):
            if not differing:
                break
            # DXC's output can depend on memory addresses, which differ from one process to the next.
            again = query.compiler.compile(query.call, analysis, Audit(in_new_process=True))
            seconds += again.seconds
            differing = {name: value for name, value in differing.items() if value == _aspects(again)[name]}
    except BuildError:
        return None, max(seconds, hit.seconds)  # A compiler that was killed, or ran out of time, shows nothing.
    return Difference(original, next(iter(differing))) if differing else None, seconds
