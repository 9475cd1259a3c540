"""Shows without preprocessing that an edit to a shader's opening header cannot matter to it.

What this stores stays on this machine, since it only saves a run of the preprocessor.
"""

from __future__ import annotations

from collections.abc import Mapping

import msgspec
from msgspec import Struct

from shaderlink.cache.tiers import Cache
from shaderlink.compilers.call import Traits
from shaderlink.hlsl.slicer.opening import Opening, identity_of
from shaderlink.hlsl.source.text import SourceText
from shaderlink.keys import scheme

_KEPT_OUTLINES = 256


class Baseline(Struct, frozen=True):
    """A shader's opening when it was last preprocessed, and the key of that header's outline."""

    opening: Opening
    outline: str


def outline_key(scope: str, traits: Traits, opening: Opening, texts: Mapping[str, SourceText]) -> str:
    """The key under which any shader that opens alike leaves its outline. It is empty if there can be none."""
    identity = identity_of(opening, texts, traits.defines)
    return scheme.outline_key(scope, identity) if identity else ""


class Openings:
    """The stored baselines and outlines."""

    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self.forget()

    def forget(self) -> None:
        """Call this between builds, since the cache may be pruned."""
        self._stored: set[str] = set()
        self._outlines: dict[str, bytes] = {}
        self.tried: set[str] = set()  # The keys of the outlines for which a shader has been preprocessed.

    def _store(self, key: str, encoded: bytes) -> None:
        if key not in self._stored:
            self._cache.put_local(key, encoded)
            self._stored.add(key)

    def remember(self, key: str, opening: Opening, outline: bytes) -> str:
        """Store an outline under `key`, and a baseline that refers to it. Returns the key of the baseline."""
        self._store(key, outline)
        baseline = msgspec.msgpack.encode(Baseline(opening, key))
        self._store(baseline_key := scheme.baseline_key(baseline), baseline)
        return baseline_key

    def baseline(self, key: str) -> Baseline | None:
        encoded = self._cache.get_local(key, bytes)
        return msgspec.msgpack.decode(encoded, type=Baseline) if encoded else None

    def outline(self, key: str) -> bytes | None:
        if key not in self._outlines and (stored := self._cache.get_local(key, bytes)):
            if len(self._outlines) >= _KEPT_OUTLINES:
                self._outlines = {}
            self._outlines[key] = stored
        return self._outlines.get(key)
