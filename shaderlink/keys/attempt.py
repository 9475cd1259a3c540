"""One query on its way through the cache levels: its keys, its manifest, and the steps that every level takes."""

from __future__ import annotations

import functools
from collections.abc import Collection
from typing import NamedTuple

from msgspec import structs

from shaderlink.cache.tiers import Cache
from shaderlink.compilers.call import Analysis, Question
from shaderlink.hlsl.slicer.opening import Opening
from shaderlink.hlsl.source import messages as dxc_messages
from shaderlink.job import Artifact
from shaderlink.keys import manifest, scheme
from shaderlink.keys.backoff import Backoff
from shaderlink.keys.checked import Checked
from shaderlink.keys.in_flight import InFlight
from shaderlink.keys.manifest import Candidate, Manifest, Result
from shaderlink.keys.openings import Openings, outline_key
from shaderlink.keys.query import Found, Query


class Shared(NamedTuple):
    """What all queries have in common."""

    cache: Cache
    checked: Checked
    openings: Openings
    in_flight: InFlight
    backoff: Backoff
    highest_level: int


class Attempt:
    """The state of one query. `manifest` is filled as the stored versions are read, newest candidate first."""

    def __init__(self, shared: Shared, query: Query) -> None:
        self.cache, self.checked, self.openings, self.in_flight, self.backoff, highest_level = shared
        self.query, self.call, self.files = query, query.call, query.files
        self.level = min(highest_level, query.traits.limit.level)
        self.key = scheme.manifest_key(query.compiler, self.level, query.call)
        self.scope = scheme.scope_key(query.compiler, query.traits)
        self.manifest: Manifest = []

    @property
    def newest(self) -> Candidate | None:
        return self.manifest[0] if self.manifest else None

    def analyze(self, baseline: tuple[Opening, bytes] | None = None) -> Analysis:
        if not self.query.traits.has_analysis:
            return Analysis([])
        is_from_before = self.newest is not None and self.newest.revision < manifest.REVISION
        find_unchecked = functools.partial(self.checked.find_unchecked, self.scope)
        analysis = self.query.analyze(Question(self.level, is_from_before, baseline), find_unchecked)
        if (opening := analysis.opening) and self.call.text is None:
            texts = self.files.texts(opening.files)
            if key := outline_key(self.scope, self.query.traits, opening, texts):
                analysis.baseline = self.openings.remember(key, opening, analysis.opening_outline)
        return analysis

    def find_in(self, candidates: Manifest, known_paths: Collection[str] = ()) -> Found | None:
        for candidate in candidates:
            messages = manifest.match(candidate, self.call, self.files, known_paths)
            if messages is not None and (found := self.found(candidate, messages)):
                return found
        return None

    def found(self, candidate: Candidate, messages: str) -> Found | None:
        """None if the cache has lost the candidate's artifact."""
        if (artifact := self.cache.get(candidate.result.artifact, Artifact, scheme.artifact_key)) is None:
            return None
        paths = [each.path for each in candidate.lookups]
        return Found(artifact, paths, messages, candidate.result.seconds, candidate.limit)

    def replayed(self, result: Result, messages: str, paths: list[str]) -> Result:
        """The result with its messages as they read today."""
        anchors = dxc_messages.anchor(messages, self.files.texts(paths))
        return structs.replace(result, messages=messages, anchors=anchors)

    def remember(self, candidate: Candidate) -> None:
        if not self.query.is_dry_run:
            self.cache.put(self.key, manifest.with_candidate(self.manifest, candidate))
