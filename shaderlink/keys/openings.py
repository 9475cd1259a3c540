"""Shows without preprocessing that an edit to a shader's opening header cannot matter to it.

What this stores stays on this machine, since it only saves a run of the preprocessor.
"""

from __future__ import annotations

from collections.abc import Mapping

import msgspec
from msgspec import Raw, Struct

from shaderlink.cache.tiers import Cache
from shaderlink.compilers.call import Call, Traits
from shaderlink.hlsl.opening import Edit, Opening, Outline, edit_between, identity_of
from shaderlink.hlsl.parts import Slice
from shaderlink.hlsl.source_text import SourceText
from shaderlink.keys import scheme


class Baseline(Struct, frozen=True):
    """A shader's opening when it was last preprocessed, and the key of that header's outline."""

    opening: Opening
    outline: str


def outline_key(scope: str, call: Call, traits: Traits, opening: Opening, texts: Mapping[str, SourceText]) -> str:
    """The key under which any shader that opens alike leaves its outline. It is empty if there can be none."""
    identity = identity_of(opening, texts, traits.defines)
    return scheme.outline_key(scope, call, identity) if identity else ""


class Openings:
    """The stored baselines and outlines, and the edits between those that one build has looked at."""

    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._stored: set[str] = set()
        self._edits: dict[tuple[str, str], Edit | None] = {}
        self.tried: set[str] = set()  # The outlines for which a shader has been preprocessed.

    def _store(self, key: str, encoded: bytes) -> None:
        if key not in self._stored:
            self._cache.put_local(key, Raw(encoded))
            self._stored.add(key)

    def remember(self, key: str, sliced: Slice) -> str:
        """Store an outline under `key`, and a baseline that refers to it. Returns the key of the baseline."""
        assert sliced.opening
        self._store(key, sliced.opening_outline)
        baseline = msgspec.msgpack.encode(Baseline(sliced.opening, key))
        self._store(baseline_key := scheme.baseline_key(baseline), baseline)
        return baseline_key

    def baseline(self, key: str) -> Baseline | None:
        return self._cache.get_local(key, Baseline)

    def has_outline(self, key: str) -> bool:
        return key in self._stored or self._cache.has_local(key)

    def edit(self, old_key: str, new_key: str) -> Edit | None:
        """None if either outline is missing, or if the edit may matter to any shader."""
        if (old_key, new_key) not in self._edits:
            old, new = (self._cache.get_local(each, Outline) for each in (old_key, new_key))
            self._edits[old_key, new_key] = edit_between(old, new) if old and new else None
        return self._edits[old_key, new_key]

    def forget(self) -> None:
        """The cache may be pruned between builds."""
        self._stored, self._edits, self.tried = set(), {}, set()
