"""Key level 3: a result holds for any source with the same slice, once the rest of that source is known to compile."""

from __future__ import annotations

from msgspec import structs

from shaderlink.compilers.call import Analysis
from shaderlink.hlsl.slicer.parts import Part, Slice
from shaderlink.hlsl.source.messages import without_line_numbers
from shaderlink.keys import manifest, scheme
from shaderlink.keys.attempt import Attempt
from shaderlink.keys.checked import Started
from shaderlink.keys.compiling import check, compile_and_store, store_slice
from shaderlink.keys.query import Deferred, Found
from shaderlink.keys.reasons import changed_declarations, to_check
from shaderlink.keys.slice_record import SliceRecord, among_unreached, unreached_digest


def _key_of(attempt: Attempt, analysis: Analysis, digest: bytes) -> str:
    messages = without_line_numbers(analysis.messages)
    return scheme.slice_key(attempt.scope, attempt.call, digest, analysis.macro_values, messages)


def _record_of(attempt: Attempt, analysis: Analysis, sliced: Slice, key: str) -> SliceRecord | None:
    """What is stored for this slice, by this version or an earlier one."""
    if not sliced.earlier_digest:
        return attempt.cache.get(key, SliceRecord)
    earlier_key = _key_of(attempt, analysis, sliced.earlier_digest)
    for each in (each for each in attempt.manifest if each.slice_key == earlier_key):
        # A result that came from these very files has checked them.
        if (messages := manifest.match_files(each, attempt.call, attempt.files, analysis.paths)) is not None:
            return store_slice(attempt, key, sliced, attempt.replayed(each.result, messages, analysis.paths))
    return attempt.cache.get(key, SliceRecord) or attempt.cache.get(earlier_key, SliceRecord)


def _unchecked(attempt: Attempt, record: SliceRecord, sliced: Slice) -> list[Part] | None:
    """The unreached parts that no compile has accepted yet. None if the record's messages no longer apply."""
    if record.unreached == unreached_digest(sliced):
        return []
    if not record.has_messages_of(sliced):
        return None
    known = set(record.with_messages)
    unreached = (each for each in sliced.parts if not each.is_reached and each.witness not in known)
    return list(attempt.checked.unchecked(attempt.scope, unreached))


def _reuse(attempt: Attempt, record: SliceRecord, messages: str, analysis: Analysis, key: str) -> Found | None:
    result = attempt.replayed(record.result, messages, analysis.paths)
    candidate = manifest.new_candidate(attempt.files, analysis, result, key)
    if found := attempt.found(candidate, messages):
        attempt.remember(candidate)
    return found


def _trimmed(analysis: Analysis, sliced: Slice, record: SliceRecord) -> Analysis:
    """Only what it takes to reuse a record, once the unreached parts are checked."""
    parts = [each for each in sliced.parts if not each.is_reached]
    unreached = b"".join(among_unreached(sliced, {each.witness for each in parts}.union(record.with_messages)))
    kept = structs.replace(sliced, parts=parts, unreached=unreached, outline={})
    return structs.replace(analysis, slice=kept, shorter=None, check=None, opening=None, opening_outline=b"")


def _why(attempt: Attempt, sliced: Slice, record: SliceRecord | None, unchecked: list[Part] | None) -> str:
    if unchecked:
        return to_check(each.label for each in unchecked)
    if record:
        return "its warnings may differ" if unchecked is None else "its cache entry is gone"
    earlier = attempt.cache.get_local(attempt.newest.slice_key, SliceRecord) if attempt.newest else None
    return changed_declarations(earlier.outline, sliced.outline) if earlier else ""


def by_slice(attempt: Attempt, analysis: Analysis, sliced: Slice) -> Found | Deferred:
    """Hold the slice's key until the result is stored, so that a shader with the same slice waits for it."""
    with attempt.in_flight.hold(key := _key_of(attempt, analysis, sliced.digest)):
        record, messages = _record_of(attempt, analysis, sliced, key), None
        if record and record.only_for in ("", attempt.key):
            messages = record.result.messages_for(attempt.files.texts(analysis.paths))
            attempt.checked.with_messages.update(record.with_messages)
        while True:
            unchecked = None
            if record and messages is not None:
                unchecked = _unchecked(attempt, record, sliced)
                if unchecked == [] and (found := _reuse(attempt, record, messages, analysis, key)):
                    return found
                if unchecked and attempt.query.may_defer:
                    return Deferred(_trimmed(analysis, sliced, record))
            if analysis is attempt.query.deferred:
                analysis = attempt.analyze()
                assert analysis.slice
                sliced = analysis.slice
            elif isinstance(
                turn := attempt.checked.start_or_wait(attempt.scope, sliced.parts, unchecked or ()), Started
            ):
                try:
                    why = _why(attempt, sliced, record, unchecked)
                    if not (unchecked and check(attempt, analysis, sliced, why)):
                        return compile_and_store(attempt, analysis, key, why, may_slice=not unchecked)
                finally:
                    turn.finished.set()
