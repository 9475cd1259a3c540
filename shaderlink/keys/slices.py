"""Cache levels 3 and 4: a result is reused for any source with the same slice, once the rest of it is known to compile.

A *part* is a top-level declaration or a method. A *scope* is a digest of the compiler and its arguments. A file's
*shape* is a digest of it that ignores comments and the amount of white space.
"""

from __future__ import annotations

from typing import NamedTuple

from msgspec import Struct

from shaderlink.cache.entry import key_of
from shaderlink.cache.tiers import Cache
from shaderlink.compilers.call import Analysis, Call, Compiled, CompileError
from shaderlink.compilers.limit import HIGHEST_LEVEL, SLICE_LEVEL
from shaderlink.diagnostics import BuildError
from shaderlink.hlsl.slicer.parts import Part, Slice, file_name
from shaderlink.hlsl.source.messages import clean_path, replay, without_places
from shaderlink.keys import scheme
from shaderlink.keys.checked import Checked, Waited, Witness, witness_of
from shaderlink.keys.manifest import Candidate, Manifest, Origin, Result, new_candidate, new_result
from shaderlink.keys.query import Hit, Query, Saving
from shaderlink.keys.reasons import changed_declarations, to_check
from shaderlink.keys.replay import Place, Source

_LONGEST_PAUSE = 64
_MOST_RECORDS = 16  # Sources with the same slice may draw different warnings, and each set of them needs a record.


class SliceRecord(Struct, frozen=True):
    """A result of one slice, and what it takes to give its messages again. A slice's key leads to a list of these."""

    result: Result
    digests_by_label: dict[str, bytes]  # One for each declaration in the slice, to tell the user which one changed.
    all_witnesses: bytes  # A digest of the whole source that gave the result, unreached code included.
    is_silent: bool  # The result has no messages but those that each analysis gives anew.
    # The other fields are set only for a result that is not silent.
    same_code: str = ""  # A digest of the call and of the shapes of its files.
    files: list[str] = []  # The paths of those files. Another checkout may have them in other folders.
    places: list[Place] | None = None  # This is None if the messages can be reused only under an equal `same_code`.
    with_messages: list[Witness] = []  # The parts that may have drawn the messages, in order.
    # If the messages quote the command line, this is the manifest key of the only call that they fit.
    only_for: str = ""

    def replaces(self, other: SliceRecord) -> bool:
        """Whether `other` is of no more use once this record is stored."""
        if other.result.artifact != self.result.artifact:
            return True  # The compiler varies, or an audit has found the other one wrong.
        applies_as_widely = self.places is not None or self.same_code == other.same_code
        return applies_as_widely and (self.with_messages, self.only_for) == (other.with_messages, other.only_for)


class NeedsCheck(NamedTuple):
    """A result that can be used once some declarations are checked. Keep this small: thousands of shaders may wait."""

    candidate: Candidate
    saving: Saving
    unchecked: list[Witness]


class Backoff:
    """Stops compiling slices for a while if they keep drawing messages, since each such shader compiles twice.

    After each failure in a row, twice as many tries are left out. There is no lock, as a race costs only one try.
    """

    def __init__(self) -> None:
        self._pause = self._left = 0

    def may_try(self) -> bool:
        is_paused = self._left > 0
        self._left = max(0, self._left - 1)
        return not is_paused

    def note(self, has_succeeded: bool) -> None:
        self._pause = self._left = 0 if has_succeeded else min(2 * self._pause or 2, _LONGEST_PAUSE)


class Shared(NamedTuple):
    """What all queries have in common."""

    cache: Cache
    checked: Checked
    backoff: Backoff


def store(
    cache: Cache,
    query: Query,
    manifest: Manifest,
    analysis: Analysis,
    compiled: Compiled,
    slice_key: str = "",
    origin: Origin = Origin.ORIGINAL,
) -> Hit:
    """Store the compile of an original in its manifest. Raises CompileError if it failed."""
    if compiled.artifact is None:
        raise CompileError(compiled.messages, compiled.status)
    if compiled.paths != analysis.paths:  # The compile read files that the analysis does not cover.
        analysis, slice_key = Analysis(compiled.paths, analysis.limit), ""
    if analysis.limit.level > 0:
        result = _store_artifact(cache, query, compiled)
        manifest.remember(new_candidate(query, analysis, result, slice_key, origin))
    return Hit(compiled.artifact, compiled.paths, compiled.messages, compiled.seconds, analysis.limit)


def _store_artifact(cache: Cache, query: Query, compiled: Compiled) -> Result:
    assert compiled.artifact
    cache.put(key := scheme.artifact_key(compiled.artifact), compiled.artifact)
    return new_result(key, compiled.seconds, compiled.messages, query.files.texts(compiled.paths))


def reuse(checked: Checked, scope: str, manifest: Manifest, waiting: NeedsCheck) -> Hit | None:
    """Use a result that was waiting for a check. None if the check is still missing, or the artifact is gone."""
    candidate = waiting.candidate
    is_checked = all(checked.has(scope, each) for each in waiting.unchecked)
    if not (is_checked and (hit := manifest.hit(candidate, candidate.result.messages))):
        return None
    manifest.remember(candidate)
    return hit._replace(saving=waiting.saving, level=HIGHEST_LEVEL if hit.is_equivalent else SLICE_LEVEL)


class BySlice:
    """The work on one query whose source has been sliced."""

    def __init__(self, shared: Shared, scope: str, query: Query, manifest: Manifest, analysis: Analysis) -> None:
        assert analysis.slice
        self._cache, self._checked, self._backoff = shared
        self._scope, self._query, self._manifest, self._analysis = scope, query, manifest, analysis
        self._slice: Slice = analysis.slice
        self._texts = query.files.texts(analysis.paths)
        self._source = Source(self._slice, self._texts, query.traits.defines)
        self._outside = [each for each in self._slice.parts if not each.is_in_slice]
        messages = without_places(analysis.messages, self._texts)
        code = (self._slice.digest, analysis.macro_values, messages)
        self.key = scheme.slice_key(scope, query.call, query.traits, code, is_for_level_four=query.allows_equivalent)
        self._origin = Origin.EQUIVALENT_SLICE if query.allows_equivalent else Origin.EXACT_SLICE

    def get(self) -> Hit | NeedsCheck:
        """Reuse the slice's result, after a check if need be, or else compile."""
        records = self._cache.get(self.key, list[SliceRecord]) or []
        found = list(map(self._recall, records))
        # Prefer a record that needs no check. Failing that, only the newest is worth a check, since the code that an
        # older record lacks has drawn a message before.
        recalled = next((each for each in found if each and not each.unchecked), found[0] if found else None)
        while True:
            if recalled and (hit := reuse(self._checked, self._scope, self._manifest, recalled)):
                return hit
            unchecked = self._parts_to_check(recalled) if recalled else []
            if recalled and unchecked and not self._query.may_check:
                return recalled
            start = self._checked.start_or_wait(self._scope, self._slice.parts, unchecked)
            if isinstance(start, Waited):
                continue  # Another thread's compile may have checked our parts.
            try:
                why = self._why(bool(records), recalled, unchecked)
                if not unchecked:  # There is no stored result that a check would make usable.
                    return self._compile_slice(why) or self._compile_original(why)
                if not self._check(why):
                    return self._compile_original(why)
                # The check has passed, so the next round reuses the stored result.
            finally:
                start.finished.set()

    # Whether a stored result can be used.

    def _same_code(self) -> str:
        shapes = [(file_name(path), text.shape) for path, text in self._texts.items()]
        return key_of(self._query.traits.defines, self._slice.all_witnesses, shapes)

    def _messages_for_the_same_code(self, record: SliceRecord) -> str | None:
        """The record's messages for files that have the same shapes as before, but may lie in other folders."""
        spellings: dict[str, set[str]] = {}
        for each in self._slice.includes:
            spellings.setdefault(clean_path(each.span.file), set()).add(each.span.file)
        moved = {
            then: spellings.get(now, set()) for then, now in zip(record.files, self._texts, strict=True) if then != now
        }
        if any(len(each) != 1 for each in moved.values()):
            return None
        return replay(
            record.result.messages, record.result.anchors, self._texts, {then: min(now) for then, now in moved.items()}
        )

    def _has_same_parts_with_messages(self, record: SliceRecord) -> bool:
        """Whether this source has the parts that may have drawn the record's messages, in the same order.

        A part that some later compile accepted without a message was not their cause, so this source may lack it.
        """
        wanted = {each.digest for each in record.with_messages}
        now = [each.witness for each in self._slice.parts if each.witness in wanted]
        present = set(now)
        then = (
            each for each in record.with_messages if each.digest in present or not self._checked.has(self._scope, each)
        )
        return now == [each.digest for each in then]

    def _messages_of(self, record: SliceRecord) -> str | None:
        """The record's messages as the compiler would give them for this source. None if that is not certain."""
        if record.is_silent:
            return self._analysis.messages
        if record.only_for not in ("", self._manifest.key):
            return None
        if record.same_code == self._same_code() and (messages := self._messages_for_the_same_code(record)):
            return messages
        if record.places is None:
            return None
        has_same_causes = self._has_same_parts_with_messages(record)
        return self._source.replay(record.result.messages, record.places) if has_same_causes else None

    def _recall(self, record: SliceRecord) -> NeedsCheck | None:
        """The record's result with the parts that it needs checked, if any. None if its messages cannot be reused."""
        self._checked.with_messages.update(known := {each.digest for each in record.with_messages})
        if (messages := self._messages_of(record)) is None:
            return None
        outside = () if record.all_witnesses == self._slice.all_witnesses else self._outside
        seconds = record.result.seconds
        result = new_result(record.result.artifact, seconds, messages, self._texts)
        return NeedsCheck(
            new_candidate(self._query, self._analysis, result, self.key, self._origin),
            Saving(seconds, seconds + self._analysis.seconds_cut),
            [witness_of(each) for each in self._checked.unchecked(self._scope, outside) if each.witness not in known],
        )

    def _parts_to_check(self, recalled: NeedsCheck) -> list[Part]:
        wanted = {each.digest for each in recalled.unchecked}
        return [each for each in self._checked.unchecked(self._scope, self._outside) if each.witness in wanted]

    def _digests_by_label(self) -> dict[str, bytes]:
        digests_by_label: dict[str, bytes] = {}
        for part in (each for each in self._slice.parts if each.is_in_slice):
            digests_by_label[part.label] = digests_by_label.get(part.label, b"") + part.digest
        return digests_by_label

    def _why(self, has_record: bool, recalled: NeedsCheck | None, unchecked: list[Part]) -> str:
        """Why a compile is needed, in the words that the report puts in brackets."""
        if unchecked:
            return to_check(each.label for each in unchecked)
        if has_record:
            return "its cache entry is gone" if recalled else "its warnings may differ"
        newest = self._manifest.newest
        earlier = self._cache.get_local(newest.slice_key, list[SliceRecord]) if newest and newest.slice_key else None
        return changed_declarations(earlier[0].digests_by_label, self._digests_by_label()) if earlier else ""

    # The compiles.

    def _run(self, call: Call, why: str) -> Compiled:
        if self._query.is_dry_run:
            self._checked.add(self._scope, self._slice.parts, in_memory_only=True)
        return self._query.compiler.compile(call, self._analysis, self._manifest.miss(self._analysis.paths, why))

    def _run_in_silence(self, call: Call | None, why: str) -> Compiled | None:
        """Compile a slice or a check. Returns None if DXC says anything that the analysis lacks, or is likely to.

        The line numbers in its messages would not be those of the source, so the caller then compiles the original.
        """
        may_draw_one = not self._checked.with_messages.isdisjoint(each.witness for each in self._outside)
        if call is None or may_draw_one or not self._backoff.may_try():
            return None
        try:
            compiled = self._run(call, why)
        except BuildError:
            compiled = None
        is_silent = bool(compiled and compiled.artifact and self._analysis.messages.endswith(compiled.messages))
        self._backoff.note(is_silent)
        return compiled if is_silent else None

    def _check(self, why: str) -> bool:
        """Whether DXC accepts the unchecked parts on their own, without any message."""
        if is_accepted := self._run_in_silence(self._analysis.check, why) is not None:
            self._checked.add(self._scope, self._outside)
        return is_accepted

    def _compile_slice(self, why: str) -> Hit | None:
        """Compile the slice, and store its result. None if the original must be compiled instead."""
        analysis, newest = self._analysis, self._manifest.newest
        if newest and newest.result.messages:
            return None  # The shader drew a message last time, and will probably do so again.
        if not (compiled := self._run_in_silence(analysis.slice_call, why)):
            return None
        assert compiled.artifact
        self._store_record(result := _store_artifact(self._cache, self._query, compiled))
        self._manifest.remember(new_candidate(self._query, analysis, result, self.key, self._origin))
        saving = Saving(analysis.seconds_cut, compiled.seconds + analysis.seconds_cut)
        hit = Hit(compiled.artifact, analysis.paths, "", compiled.seconds, analysis.limit, True, saving)
        return hit._replace(is_equivalent=self._query.allows_equivalent)

    def _compile_original(self, why: str) -> Hit:
        return self.store_original(self._run(self._query.call, why))

    # What is stored.

    def store_original(self, compiled: Compiled, origin: Origin = Origin.ORIGINAL) -> Hit:
        """Raises CompileError if the compile failed."""
        hit = store(self._cache, self._query, self._manifest, self._analysis, compiled, self.key, origin)
        if (newest := self._manifest.newest) and newest.slice_key:
            self._store_record(newest.result)
        return hit

    def _record_with_messages(self, result: Result) -> SliceRecord:
        messages, with_messages = result.messages, self._slice.parts
        if (places := self._source.places(messages)) is not None:
            with_messages = self._source.parts_with_messages(messages, places)
            # A replay onto this very source must change nothing. It would, if the messages spelled a file's path
            # otherwise than the preprocessed text does.
            places = places if self._source.replay(messages, places) == messages else None
        quotes_command_line = "<built-in>" in messages or "<command line>" in messages
        return SliceRecord(
            result,
            self._digests_by_label(),
            self._slice.all_witnesses,
            is_silent=False,
            same_code=self._same_code(),
            files=list(self._texts),
            places=places,
            with_messages=list(map(witness_of, with_messages)),
            only_for=self._manifest.key if quotes_command_line else "",
        )

    def _store_record(self, result: Result) -> None:
        if result.messages == self._analysis.messages:
            record = SliceRecord(result, self._digests_by_label(), self._slice.all_witnesses, is_silent=True)
        else:
            record = self._record_with_messages(result)
        others = (
            each for each in self._cache.get_local(self.key, list[SliceRecord]) or [] if not record.replaces(each)
        )
        self._cache.put(self.key, [record, *others][:_MOST_RECORDS])
        self._checked.with_messages.update(with_messages := {each.digest for each in record.with_messages})
        # The entry point does not count as checked, because DXC applies other rules to it than to the same function in
        # a shader where it is unreached.
        entry = f"function {self._query.call.entry}"
        accepted = (each for each in self._slice.parts if each.witness not in with_messages and each.label != entry)
        self._checked.add(self._scope, accepted)
