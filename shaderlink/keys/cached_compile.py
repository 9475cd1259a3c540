"""Gets the result of one call by the cheapest key that holds, and compiles when none does."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import NamedTuple

from msgspec import structs

from shaderlink.cache.tiers import Cache
from shaderlink.compilers.call import Analysis, Call, Compiled, Traits
from shaderlink.compilers.limit import Limit
from shaderlink.diagnostics import BuildError, listed
from shaderlink.hlsl import messages as dxc_messages
from shaderlink.hlsl.slicing import Function, Slice
from shaderlink.job import Artifact
from shaderlink.keys import first_release, manifest, scheme
from shaderlink.keys.checked import CheckedFunctions, SliceRecord, Started, functions_with_messages, unreached_digest
from shaderlink.keys.in_flight import InFlight
from shaderlink.keys.manifest import Manifest, Result
from shaderlink.keys.reasons import Miss, changed_files, changed_functions
from shaderlink.sources.snapshot import Snapshot


class Query(NamedTuple):
    """A call whose result is wanted, and the means to make it."""

    call: Call
    traits: Traits
    compiler: scheme.Digests
    files: Snapshot
    analyze: Callable[[int], Analysis]  # It takes the highest level that is wanted.
    compile: Callable[[Analysis, Miss], Compiled]
    is_dry_run: bool = False  # Nothing is stored, and `compile` raises.
    may_defer: bool = False
    deferred: Analysis | None = None  # What an earlier try left in its Deferred.


class Found(NamedTuple):
    """The result of a call, from the cache or from a compile."""

    artifact: Artifact
    paths: list[str]
    messages: str
    seconds: float
    limit: Limit  # The limit that its source sets.


class Deferred(NamedTuple):
    """Only uncalled functions have changed. Ask again later, since another shader's compile may check them."""

    analysis: Analysis  # It holds only the functions in question, because thousands of shaders may wait.


class CachedCompile:
    """One query on its way through the levels.

    It holds the manifest's key, and then the slice's, from the look-up until the result is stored. So an equal query
    in another thread waits, and then finds that result.
    """

    def __init__(
        self, cache: Cache, checked: CheckedFunctions, in_flight: InFlight, highest_level: int, query: Query
    ) -> None:
        self._cache, self._checked, self._in_flight = cache, checked, in_flight
        self._query, self._call, self._files = query, query.call, query.files
        self._level = min(highest_level, query.traits.limit.level)
        self._key = scheme.manifest_key(query.compiler, self._level, query.call)
        self._scope = scheme.scope_key(query.compiler, query.traits)
        self._manifest: Manifest = []

    def run(self) -> Found | Deferred:
        query = self._query
        with self._in_flight.hold(self._key):
            for stored in self._cache.versions(self._key, Manifest):
                self._manifest += stored
                if found := self._find_in(stored):
                    return found
            if not self._manifest and (found := self._find_at_level_one()):
                return found
            analysis = query.deferred or (query.analyze(self._level) if query.traits.has_analysis else Analysis([]))
            if found := self._find_in(self._manifest, known_paths=set(analysis.paths)):
                return found
            if min(self._level, analysis.limit.level) < 3 or analysis.slice is None:
                return self._compile(analysis)
            slice_key = self._slice_key(analysis, analysis.slice)
            with self._in_flight.hold(slice_key):
                return self._by_slice(analysis, slice_key)

    # Levels 1 and 2.

    def _find_in(self, candidates: Manifest, known_paths: Collection[str] = ()) -> Found | None:
        for candidate in candidates:
            messages = manifest.match(candidate, self._call, self._files, known_paths)
            if messages is not None and (artifact := self._cache.get(candidate.result.artifact, Artifact)):
                paths = [each.path for each in candidate.lookups]
                return Found(artifact, paths, messages, candidate.result.seconds, candidate.limit)
        return None

    def _find_at_level_one(self) -> Found | None:
        """The first release held a call to level 1 for each argument that it did not know, and stored it so."""
        if self._level == 1 or not first_release.may_not_have_known(self._call):
            return None
        key = scheme.manifest_key(self._query.compiler, 1, self._call)
        return next(filter(None, map(self._find_in, self._cache.versions(key, Manifest))), None)

    def _remember(self, analysis: Analysis, result: Result, slice_key: str) -> None:
        if not self._query.is_dry_run:
            candidate = manifest.new_candidate(self._files, analysis, result, slice_key)
            self._cache.put(self._key, manifest.with_candidate(self._manifest, candidate))

    # Level 3.

    def _slice_key(self, analysis: Analysis, sliced: Slice) -> str:
        messages = dxc_messages.without_line_numbers(analysis.messages)
        return scheme.slice_key(self._scope, self._call, sliced.digest, analysis.macro_values, messages)

    def _unchecked(self, record: SliceRecord, sliced: Slice) -> list[Function] | None:
        """The unreached functions that no compile has accepted yet. None if the record's messages no longer apply."""
        if record.unreached == unreached_digest(sliced):
            return []
        unreached, known = [each for each in sliced.functions if not each.is_reached], set(record.with_messages)
        if [each.witness for each in unreached if each.witness in known] != record.with_messages:
            return None
        return self._checked.unchecked(self._scope, (each for each in unreached if each.witness not in known))

    def _reuse(self, record: SliceRecord, messages: str, analysis: Analysis, slice_key: str) -> Found | None:
        if (artifact := self._cache.get(record.result.artifact, Artifact)) is None:
            return None
        anchors = dxc_messages.anchor(messages, self._files.texts(analysis.paths))
        self._remember(analysis, structs.replace(record.result, messages=messages, anchors=anchors), slice_key)
        return Found(artifact, analysis.paths, messages, record.result.seconds, analysis.limit)

    def _by_slice(self, analysis: Analysis, slice_key: str) -> Found | Deferred:
        record, messages = self._cache.get(slice_key, SliceRecord), None
        is_trimmed = self._query.deferred is not None
        if record and record.only_for in ("", self._key):
            messages = record.result.messages_for(self._files.texts(analysis.paths))
        while True:
            sliced, unchecked = analysis.slice, None
            assert sliced
            if record and messages is not None:
                unchecked = self._unchecked(record, sliced)
                if unchecked == [] and (found := self._reuse(record, messages, analysis, slice_key)):
                    return found
                if unchecked and self._query.may_defer:
                    needed = {each.witness for each in unchecked}.union(record.with_messages)
                    functions = [each for each in sliced.functions if each.witness in needed]
                    return Deferred(structs.replace(analysis, slice=sliced._replace(functions=functions)))
            if is_trimmed:
                analysis, is_trimmed = self._query.analyze(self._level), False
            elif isinstance(turn := self._checked.start_or_wait(self._scope, sliced, unchecked or ()), Started):
                try:
                    return self._compile(analysis, slice_key, self._why(sliced, record, unchecked))
                finally:
                    turn.finished.set()

    def _why(self, sliced: Slice, record: SliceRecord | None, unchecked: list[Function] | None) -> str:
        if unchecked:
            return f"to check {listed('function', (each.name for each in unchecked))}, which it does not call"
        if record:
            return "its warnings may differ" if unchecked is None else "its cache entry is gone"
        earlier = self._cache.get_local(self._manifest[0].slice_key, SliceRecord) if self._manifest else None
        return changed_functions(earlier.outline, sliced.outline) if earlier else ""

    # The compile.

    def _compile(self, analysis: Analysis, slice_key: str = "", why: str = "") -> Found:
        newest = self._manifest[0].lookups if self._manifest else ()
        miss = Miss(changed_files(newest, self._files.record(analysis.paths)) if newest else "", why)
        if self._query.is_dry_run and analysis.slice:
            self._checked.add(self._scope, analysis.slice.functions, in_memory_only=True)
        compiled = self._query.compile(analysis, miss)
        if compiled.artifact is None:
            raise BuildError(compiled.messages)
        if analysis.limit.level > 0:
            self._store(compiled, compiled.artifact, analysis, slice_key)
        return Found(compiled.artifact, compiled.paths, compiled.messages, compiled.seconds, analysis.limit)

    def _store(self, compiled: Compiled, artifact: Artifact, analysis: Analysis, slice_key: str) -> None:
        anchors = dxc_messages.anchor(compiled.messages, self._files.texts(compiled.paths))
        result = Result(scheme.artifact_key(artifact), compiled.seconds, compiled.messages, anchors)
        self._cache.put(result.artifact, artifact)
        if compiled.paths != analysis.paths:  # The compile read files that the slice does not cover.
            analysis, slice_key = Analysis(compiled.paths, analysis.limit), ""
        if slice_key and analysis.slice:
            self._remember_slice(slice_key, analysis.slice, result)
        self._remember(analysis, result, slice_key)

    def _remember_slice(self, slice_key: str, sliced: Slice, result: Result) -> None:
        with_messages = functions_with_messages(sliced, result.messages, result.anchors)
        quotes_command_line = "<built-in>" in result.messages or "<command line>" in result.messages
        record = SliceRecord(
            result,
            unreached_digest(sliced),
            [each.witness for each in with_messages if not each.is_reached],
            sliced.outline,
            only_for=self._key if quotes_command_line else "",
        )
        self._cache.put(slice_key, record)
        # The entry point is held to other rules than it would be in a shader that does not call it.
        excluded = {each.witness for each in with_messages}
        clean = (each for each in sliced.functions if each.witness not in excluded and each.name != self._call.entry)
        self._checked.add(self._scope, clean)
