"""Gets the result of one Call by the cheapest key that holds, and compiles when none does."""

from __future__ import annotations

from collections.abc import Collection

from msgspec import structs

from shaderlink.compilers.call import Analysis, Call
from shaderlink.compilers.dxc.arguments import parse
from shaderlink.diagnostics import BuildError
from shaderlink.hlsl import messages as dxc_messages
from shaderlink.hlsl.slicing import Function, Slice
from shaderlink.job import Artifact
from shaderlink.keys import first_release, manifest, scheme
from shaderlink.keys.checked import SliceRecord, noisy_functions, unreached_digest
from shaderlink.keys.manifest import Manifest, Result
from shaderlink.keys.reasons import changed_files, changed_functions, listed
from shaderlink.run.protocol import Analyze
from shaderlink.service.context import Attempt, DeferredError, WouldRunError
from shaderlink.service.service import Engine


class CachedCompile:
    def __init__(self, engine: Engine, call: Call, attempt: Attempt) -> None:
        self._engine, self._call, self._attempt = engine, call, attempt
        self._cache, self._snapshot = engine.cache, attempt.snapshot
        self._level = (
            1 if call.tool == "slang" else min(engine.settings.cache_level, parse(call.profile, call.args).limit.level)
        )
        self._compiler = engine.toolchain.get("slang" if call.tool == "slang" else "dxc").digests
        self._key = scheme.manifest_key(self._compiler, self._level, call)
        self._scope = scheme.scope_key(self._compiler, call)
        self._manifest: Manifest = []

    def run(self) -> Artifact:
        with self._engine.claims.hold(self._key):
            for stored in self._cache.versions(self._key, Manifest):
                self._manifest += stored
                if found := self._find_in(stored):
                    return found
            if not self._manifest and (found := self._find_at_level_one()):
                return found
            analysis = self._attempt.deferred or self._analyze()
            if found := self._find_in(self._manifest, known_paths=set(analysis.paths)):
                return found
            if min(self._level, analysis.limit.level) < 3 or analysis.slice is None:
                return self._compile(analysis, "")
            slice_key = self._slice_key(analysis, analysis.slice)
            with self._engine.claims.hold(slice_key):
                return self._by_slice(analysis, slice_key)

    def _analyze(self) -> Analysis:
        if self._call.tool == "slang":
            return Analysis([])
        self._attempt.preprocesses += 1
        return self._engine.call(Analyze(self._call, self._level), Analysis, self._attempt)

    def _accept(self, result: Result, paths: Collection[str], messages: str) -> Artifact | None:
        artifact = self._cache.get(result.artifact, Artifact)
        if artifact:
            self._note(paths, messages, result.seconds)
        return artifact

    def _note(self, paths: Collection[str], messages: str, seconds: float) -> None:
        self._attempt.paths.update(dict.fromkeys(paths))
        self._attempt.seconds += seconds
        if self._call.tool != "exports":  # whose warnings repeat the compile's
            self._attempt.messages.append(messages)

    # Levels 1 and 2.

    def _find_in(self, candidates: Manifest, known_paths: Collection[str] = ()) -> Artifact | None:
        for candidate in candidates:
            messages = manifest.match(candidate, self._call, self._snapshot, known_paths)
            paths = [each.path for each in candidate.lookups]
            if messages is not None and (artifact := self._accept(candidate.result, paths, messages)):
                return artifact
        return None

    def _find_at_level_one(self) -> Artifact | None:
        """The first release held a call to level 1 for each argument that it did not know, and stored it so."""
        if self._level == 1 or not first_release.may_not_have_known(self._call):
            return None
        key = scheme.manifest_key(self._compiler, 1, self._call)
        return next(filter(None, map(self._find_in, self._cache.versions(key, Manifest))), None)

    def _remember(self, paths: list[str], analysis: Analysis, result: Result, slice_key: str) -> None:
        if not self._attempt.is_dry_run:
            candidate = manifest.new_candidate(self._snapshot, paths, analysis, result, slice_key)
            self._cache.put(self._key, manifest.with_candidate(self._manifest, candidate))

    # Levels 3 and 4.

    def _slice_key(self, analysis: Analysis, sliced: Slice) -> str:
        messages = dxc_messages.without_line_numbers(analysis.messages)
        return scheme.slice_key(self._scope, self._call, sliced.digest, analysis.macro_values, messages)

    def _unchecked(self, record: SliceRecord, sliced: Slice) -> list[Function] | None:
        """The unreached functions that no compile has accepted yet. None if the record's messages no longer apply."""
        if record.unreached == unreached_digest(sliced):
            return []
        unreached, noisy = [each for each in sliced.functions if not each.is_reached], set(record.noisy)
        if [each.witness for each in unreached if each.witness in noisy] != record.noisy:
            return None
        return self._engine.proofs.unproven(self._scope, (each for each in unreached if each.witness not in noisy))

    def _reuse(self, record: SliceRecord, messages: str, analysis: Analysis, slice_key: str) -> Artifact | None:
        artifact = self._accept(record.result, analysis.paths, messages)
        if artifact:
            anchors = dxc_messages.anchor(messages, self._snapshot.texts(analysis.paths))
            result = structs.replace(record.result, messages=messages, anchors=anchors)
            self._remember(analysis.paths, analysis, result, slice_key)
        return artifact

    def _by_slice(self, analysis: Analysis, slice_key: str) -> Artifact:
        attempt, record, messages = self._attempt, self._cache.get(slice_key, SliceRecord), None
        is_trimmed, attempt.deferred = attempt.deferred is not None, None
        if record and record.only_for in ("", self._key):
            messages = record.result.messages_for(self._snapshot.texts(analysis.paths))
        while True:
            sliced, unchecked = analysis.slice, None
            assert sliced
            if record and messages is not None:
                unchecked = self._unchecked(record, sliced)
                if unchecked == [] and (artifact := self._reuse(record, messages, analysis, slice_key)):
                    return artifact
                if unchecked and attempt.may_defer:
                    # Thousands may wait, so keep only what the second look needs.
                    needed = {each.witness for each in unchecked}.union(record.noisy)
                    functions = [each for each in sliced.functions if each.witness in needed]
                    attempt.deferred = structs.replace(analysis, slice=sliced._replace(functions=functions))
                    raise DeferredError
            if is_trimmed:
                analysis, is_trimmed = self._analyze(), False
            elif finished := self._engine.proofs.begin_compile(self._scope, sliced, unchecked or ()):
                try:
                    attempt.detail = self._why(sliced, record, unchecked)
                    return self._compile(analysis, slice_key)
                finally:
                    finished.set()

    def _why(self, sliced: Slice, record: SliceRecord | None, unchecked: list[Function] | None) -> str:
        if unchecked:
            return f"to check {listed('function', (each.name for each in unchecked))}, which it does not call"
        if record:
            return "its warnings may differ" if unchecked is None else "its cache entry is gone"
        earlier = self._cache.get_local(self._manifest[0].slice_key, SliceRecord) if self._manifest else None
        return changed_functions(earlier.outline, sliced.outline) if earlier else ""

    # The compile.

    def _compile(self, analysis: Analysis, slice_key: str) -> Artifact:
        attempt, call = self._attempt, self._call
        attempt.did_main_work |= call.tool == "dxc"
        if self._manifest and analysis.paths:
            attempt.files_changed = changed_files(self._manifest[0].lookups, self._snapshot.record(analysis.paths))
        if attempt.is_dry_run:
            if analysis.slice:
                self._engine.proofs.add(self._scope, analysis.slice.functions, is_pretence=True)
            raise WouldRunError
        compiled = self._engine.compile(call, analysis.paths, attempt)
        if compiled.artifact is None:
            raise BuildError(compiled.messages)
        self._note(compiled.paths, compiled.messages, compiled.seconds)
        if analysis.limit.level == 0:
            attempt.is_volatile = True
            return compiled.artifact
        anchors = dxc_messages.anchor(compiled.messages, self._snapshot.texts(compiled.paths))
        result = Result(scheme.artifact_key(compiled.artifact), compiled.seconds, compiled.messages, anchors)
        self._cache.put(result.artifact, compiled.artifact)
        if compiled.paths != analysis.paths:  # the compile read what the preprocessor did not
            analysis, slice_key = Analysis(compiled.paths), ""
        if slice_key and analysis.slice:
            self._remember_slice(slice_key, analysis.slice, result)
        self._remember(compiled.paths, analysis, result, slice_key)
        return compiled.artifact

    def _remember_slice(self, slice_key: str, sliced: Slice, result: Result) -> None:
        noisy = noisy_functions(sliced, result.messages, result.anchors)
        quotes_command_line = "<built-in>" in result.messages or "<command line>" in result.messages
        unreached_noisy = [each.witness for each in noisy if not each.is_reached]
        only_for = self._key if quotes_command_line else ""
        self._cache.put(
            slice_key, SliceRecord(result, unreached_digest(sliced), unreached_noisy, sliced.outline, only_for)
        )
        # The entry point is held to other rules than it would be in a shader that does not call it.
        excluded = {each.witness for each in noisy}
        clean = (each for each in sliced.functions if each.witness not in excluded and each.name != self._call.entry)
        self._engine.proofs.add(self._scope, clean)
