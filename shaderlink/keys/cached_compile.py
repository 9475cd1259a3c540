"""Gets the result of one call by the cheapest key that holds, and compiles when none does."""

from __future__ import annotations

import functools
from collections.abc import Collection
from typing import NamedTuple

from msgspec import structs

from shaderlink.cache.tiers import Cache
from shaderlink.compilers.call import Analysis, Call, Compiled, Question
from shaderlink.diagnostics import BuildError
from shaderlink.hlsl import messages as dxc_messages
from shaderlink.hlsl.opening import Opening, edit_between, has_same_directives
from shaderlink.hlsl.parts import Part, Slice
from shaderlink.job import Artifact
from shaderlink.keys import first_release, manifest, scheme
from shaderlink.keys.checked import Checked, Started, parts_with_messages
from shaderlink.keys.in_flight import InFlight
from shaderlink.keys.manifest import Candidate, Manifest, Result
from shaderlink.keys.openings import Openings, outline_key
from shaderlink.keys.query import Deferred, Found, Query
from shaderlink.keys.reasons import Miss, changed_declarations, changed_files, to_check
from shaderlink.keys.slice_record import SliceRecord, among_unreached, unreached_digest


class Shared(NamedTuple):
    """What all queries have in common."""

    cache: Cache
    checked: Checked
    openings: Openings
    in_flight: InFlight
    highest_level: int


class CachedCompile:
    """One query on its way through the levels.

    It holds the manifest's key, and then the slice's, from the look-up until the result is stored. So an equal query
    in another thread waits, and then finds that result.
    """

    def __init__(self, shared: Shared, query: Query) -> None:
        self._cache, self._checked, self._openings, self._in_flight, highest_level = shared
        self._query, self._call, self._files = query, query.call, query.files
        self._level = min(highest_level, query.traits.limit.level)
        self._key = scheme.manifest_key(query.compiler, self._level, query.call)
        self._scope = scheme.scope_key(query.compiler, query.traits)
        self._manifest: Manifest = []

    def run(self) -> Found | Deferred:
        with self._in_flight.hold(self._key):
            for stored in self._cache.versions(self._key, Manifest):
                self._manifest += stored
                if found := self._find_in(stored):
                    return found
            if not self._manifest and (found := self._find_at_level_one()):
                return found
            analysis = self._query.deferred or self._by_opening() or self._analyze()
            if not isinstance(analysis, Analysis):
                return analysis
            if found := self._find_in(self._manifest, known_paths=set(analysis.paths)):
                return found
            if min(self._level, analysis.limit.level) < 3 or analysis.slice is None:
                return self._compile(analysis)
            slice_key = self._slice_key(analysis, analysis.slice.digest)
            with self._in_flight.hold(slice_key):
                return self._by_slice(analysis, slice_key)

    def _analyze(self, baseline: tuple[Opening, bytes] | None = None) -> Analysis:
        if not self._query.traits.has_analysis:
            return Analysis([])
        is_from_before = bool(self._manifest) and self._manifest[0].revision < manifest.REVISION
        find_unchecked = functools.partial(self._checked.find_unchecked, self._scope)
        analysis = self._query.analyze(Question(self._level, is_from_before, baseline), find_unchecked)
        if (opening := analysis.opening) and self._call.text is None:
            texts = self._files.texts(opening.files)
            if key := outline_key(self._scope, self._query.traits, opening, texts):
                analysis.baseline = self._openings.remember(key, opening, analysis.opening_outline)
        return analysis

    # Levels 1 and 2.

    def _find_in(self, candidates: Manifest, known_paths: Collection[str] = ()) -> Found | None:
        for candidate in candidates:
            messages = manifest.match(candidate, self._call, self._files, known_paths)
            if messages is not None and (found := self._found(candidate, messages)):
                return found
        return None

    def _found(self, candidate: Candidate, messages: str) -> Found | None:
        if (artifact := self._cache.get(candidate.result.artifact, Artifact)) is None:
            return None
        paths = [each.path for each in candidate.lookups]
        return Found(artifact, paths, messages, candidate.result.seconds, candidate.limit)

    def _find_at_level_one(self) -> Found | None:
        """The first release held a call to level 1 for each argument that it did not know, and stored it so."""
        if self._level == 1 or not first_release.may_not_have_known(self._call):
            return None
        key = scheme.manifest_key(self._query.compiler, 1, self._call)
        return next(filter(None, map(self._find_in, self._cache.versions(key, Manifest))), None)

    def _remember(self, candidate: Candidate) -> None:
        if not self._query.is_dry_run:
            self._cache.put(self._key, manifest.with_candidate(self._manifest, candidate))

    def _replayed(self, result: Result, messages: str, paths: list[str]) -> Result:
        anchors = dxc_messages.anchor(messages, self._files.texts(paths))
        return structs.replace(result, messages=messages, anchors=anchors)

    # Level 3, from the outline that another shader made of the same opening header.

    def _by_opening(self) -> Found | Deferred | Analysis | None:
        """The first shader to need an outline is preprocessed for it. That gives its analysis if the edit matters."""
        newest = self._manifest[0] if self._manifest else None
        if not (newest and newest.baseline and (baseline := self._openings.baseline(newest.baseline))):
            return None
        opening, texts = baseline.opening, self._files.texts(baseline.opening.files)
        edited = {each.path for each in newest.lookups if each.path in texts and texts[each.path].digest != each.digest}
        if len(texts) < len(opening.files) or not has_same_directives(opening, texts, edited):
            return None
        messages = manifest.match_files(newest, self._call, self._files, opening.files, despite=edited)
        if messages is None or not (key := outline_key(self._scope, self._query.traits, opening, texts)):
            return None
        if (old := self._openings.outline(baseline.outline)) is None:
            return None
        with self._in_flight.hold(key):
            if not (self._openings.outline(key) or key in self._openings.tried):
                self._openings.tried.add(key)
                if (analysis := self._analyze((opening, old))).slice or not analysis.opening:
                    return analysis
        edit = edit_between(old, new) if (new := self._openings.outline(key)) else None
        if edit is None or edit.may_matter_to(opening):
            return None
        if not all(self._checked.has(self._scope, each.file, each.witness) for each in edit.entries):
            return Deferred(None) if self._query.may_defer else None
        if found := self._found(newest, messages):
            result = self._replayed(newest.result, messages, found.paths)
            self._remember(manifest.after_edit(newest, self._files, result, edit.layout_files))
        return found

    # Level 3, from the slice.

    def _slice_key(self, analysis: Analysis, digest: bytes) -> str:
        messages = dxc_messages.without_line_numbers(analysis.messages)
        return scheme.slice_key(self._scope, self._call, digest, analysis.macro_values, messages)

    def _earlier_record(self, analysis: Analysis, sliced: Slice, slice_key: str) -> SliceRecord | None:
        """What an earlier version stored for this slice. If it came from these very files, it has checked them."""
        earlier_key = self._slice_key(analysis, sliced.earlier_digest)
        for each in (each for each in self._manifest if each.slice_key == earlier_key):
            messages = manifest.match_files(each, self._call, self._files, analysis.paths)
            if messages is not None:
                return self._remember_slice(slice_key, sliced, self._replayed(each.result, messages, analysis.paths))
        return self._cache.get(earlier_key, SliceRecord)

    def _unchecked(self, record: SliceRecord, sliced: Slice) -> list[Part] | None:
        """The unreached parts that no compile has accepted yet. None if the record's messages no longer apply."""
        if record.unreached == unreached_digest(sliced):
            return []
        if not record.has_messages_of(sliced):
            return None
        known = set(record.with_messages)
        unreached = (each for each in sliced.parts if not each.is_reached and each.witness not in known)
        return list(self._checked.unchecked(self._scope, unreached))

    def _reuse(self, record: SliceRecord, messages: str, analysis: Analysis, slice_key: str) -> Found | None:
        result = self._replayed(record.result, messages, analysis.paths)
        candidate = manifest.new_candidate(self._files, analysis, result, slice_key)
        if found := self._found(candidate, messages):
            self._remember(candidate)
        return found

    def _by_slice(self, analysis: Analysis, slice_key: str) -> Found | Deferred:
        assert analysis.slice
        record, messages = self._cache.get(slice_key, SliceRecord), None
        if analysis.slice.earlier_digest and (record is None or analysis.slice.earlier_digest == analysis.slice.digest):
            record = self._earlier_record(analysis, analysis.slice, slice_key)
        is_trimmed = analysis is self._query.deferred
        if record and record.only_for in ("", self._key):
            messages = record.result.messages_for(self._files.texts(analysis.paths))
            self._checked.with_messages.update(record.with_messages)
        while True:
            sliced, unchecked = analysis.slice, None
            assert sliced
            if record and messages is not None:
                unchecked = self._unchecked(record, sliced)
                if unchecked == [] and (found := self._reuse(record, messages, analysis, slice_key)):
                    return found
                if unchecked and self._query.may_defer:
                    return Deferred(_trimmed(analysis, sliced, record))
            if is_trimmed:
                analysis, is_trimmed = self._analyze(), False
            elif isinstance(turn := self._checked.start_or_wait(self._scope, sliced.parts, unchecked or ()), Started):
                try:
                    why = self._why(sliced, record, unchecked)
                    if not (unchecked and self._check(analysis, sliced, why)):
                        return self._compile(analysis, slice_key, why, may_slice=not unchecked)
                finally:
                    turn.finished.set()

    def _why(self, sliced: Slice, record: SliceRecord | None, unchecked: list[Part] | None) -> str:
        if unchecked:
            return to_check(each.label for each in unchecked)
        if record:
            return "its warnings may differ" if unchecked is None else "its cache entry is gone"
        earlier = self._cache.get_local(self._manifest[0].slice_key, SliceRecord) if self._manifest else None
        return changed_declarations(earlier.outline, sliced.outline) if earlier else ""

    # The compile.

    def _run(self, call: Call, analysis: Analysis, why: str) -> Compiled:
        newest = self._manifest[0].lookups if self._manifest else ()
        miss = Miss(changed_files(newest, self._files.record(analysis.paths)) if newest else "", why)
        if self._query.is_dry_run and analysis.slice:
            self._checked.add(self._scope, analysis.slice.parts, in_memory_only=True)
        return self._query.compile(call, analysis, miss)

    def _run_in_silence(self, call: Call | None, analysis: Analysis, why: str) -> Compiled | None:
        """Compile a part of the source. None if that draws a message, or may: only the original gives the right one."""
        parts = analysis.slice.parts if analysis.slice else ()
        if call is None or any(each.witness in self._checked.with_messages for each in parts if not each.is_reached):
            return None
        try:
            compiled = self._run(call, analysis, why)
        except BuildError:
            return None
        return compiled if compiled.artifact and not compiled.messages else None

    def _check(self, analysis: Analysis, sliced: Slice, why: str) -> bool:
        if is_accepted := self._run_in_silence(analysis.check, analysis, why) is not None:
            self._checked.add(self._scope, (each for each in sliced.parts if not each.is_reached))
        return is_accepted

    def _compile(self, analysis: Analysis, slice_key: str = "", why: str = "", *, may_slice: bool = False) -> Found:
        may_slice &= not (self._manifest and self._manifest[0].result.messages)
        if compiled := self._run_in_silence(analysis.shorter if may_slice else None, analysis, why):
            compiled.paths = analysis.paths
        else:
            compiled = self._run(self._call, analysis, why)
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
        self._remember(manifest.new_candidate(self._files, analysis, result, slice_key))

    def _remember_slice(self, slice_key: str, sliced: Slice, result: Result) -> SliceRecord:
        with_messages = {each.witness for each in parts_with_messages(sliced.parts, result.messages, result.anchors)}
        quotes_command_line = "<built-in>" in result.messages or "<command line>" in result.messages
        record = SliceRecord(
            result,
            unreached_digest(sliced),
            among_unreached(sliced, with_messages),
            sliced.outline,
            only_for=self._key if quotes_command_line else "",
        )
        self._cache.put(slice_key, record)
        self._checked.with_messages.update(with_messages)
        # The entry point is held to other rules than it would be in a shader that does not call it.
        entry = f"function {self._call.entry}"
        self._checked.add(
            self._scope, (each for each in sliced.parts if each.witness not in with_messages and each.label != entry)
        )
        return record


def _trimmed(analysis: Analysis, sliced: Slice, record: SliceRecord) -> Analysis:
    """Only what it takes to reuse a record, once the unreached parts are checked."""
    parts = [each for each in sliced.parts if not each.is_reached]
    in_question = {each.witness for each in parts}.union(record.with_messages)
    kept = Slice(sliced.digest, parts, b"".join(among_unreached(sliced, in_question)), {}, sliced.layout_files)
    return structs.replace(analysis, slice=kept, shorter=None, check=None)
