"""Runs the compile that no key could spare, of the slice where that will do, and stores what comes of it."""

from __future__ import annotations

from shaderlink.compilers.call import Analysis, Call, Compiled, CompileError
from shaderlink.diagnostics import BuildError
from shaderlink.hlsl.slicer.parts import Slice
from shaderlink.hlsl.source.messages import anchor
from shaderlink.job import Artifact
from shaderlink.keys import manifest, scheme
from shaderlink.keys.attempt import Attempt
from shaderlink.keys.checked import parts_with_messages
from shaderlink.keys.manifest import Result
from shaderlink.keys.query import Found
from shaderlink.keys.reasons import Miss, changed_files
from shaderlink.keys.slice_record import SliceRecord, among_unreached, unreached_digest


def _run(attempt: Attempt, call: Call, analysis: Analysis, why: str) -> Compiled:
    files = changed_files(attempt.newest.lookups, attempt.files.record(analysis.paths)) if attempt.newest else ""
    if attempt.query.is_dry_run and analysis.slice:
        attempt.checked.add(attempt.scope, analysis.slice.parts, in_memory_only=True)
    return attempt.query.compile(call, analysis, Miss(files, why))


def _run_in_silence(attempt: Attempt, call: Call | None, analysis: Analysis, why: str) -> Compiled | None:
    """Compile a part of the source. None if that draws a message, or may: only the original gives the right one."""
    unreached = (each.witness for each in (analysis.slice.parts if analysis.slice else ()) if not each.is_reached)
    if call is None or not attempt.checked.with_messages.isdisjoint(unreached) or not attempt.backoff.may_try():
        return None
    try:
        compiled = _run(attempt, call, analysis, why)
    except BuildError:
        compiled = None
    attempt.backoff.note(is_silent := bool(compiled and compiled.artifact and not compiled.messages))
    return compiled if is_silent else None


def check(attempt: Attempt, analysis: Analysis, sliced: Slice, why: str) -> bool:
    """Whether DXC accepts the unchecked parts on their own, without a word."""
    if is_accepted := _run_in_silence(attempt, analysis.check, analysis, why) is not None:
        attempt.checked.add(attempt.scope, (each for each in sliced.parts if not each.is_reached))
    return is_accepted


def store_slice(attempt: Attempt, key: str, sliced: Slice, result: Result) -> SliceRecord:
    with_messages = {each.witness for each in parts_with_messages(sliced.parts, result.messages, result.anchors)}
    quotes_command_line = "<built-in>" in result.messages or "<command line>" in result.messages
    record = SliceRecord(
        result,
        unreached_digest(sliced),
        among_unreached(sliced, with_messages),
        sliced.outline,
        only_for=attempt.key if quotes_command_line else "",
    )
    attempt.cache.put(key, record)
    attempt.checked.with_messages.update(with_messages)
    # The entry point is held to other rules than it would be in a shader that does not call it.
    entry = f"function {attempt.call.entry}"
    clean = (each for each in sliced.parts if each.witness not in with_messages and each.label != entry)
    attempt.checked.add(attempt.scope, clean)
    return record


def _store(attempt: Attempt, compiled: Compiled, artifact: Artifact, analysis: Analysis, slice_key: str) -> None:
    anchors = anchor(compiled.messages, attempt.files.texts(compiled.paths))
    result = Result(scheme.artifact_key(artifact), compiled.seconds, compiled.messages, anchors)
    attempt.cache.put(result.artifact, artifact)
    if compiled.paths != analysis.paths:  # The compile read files that the slice does not cover.
        analysis, slice_key = Analysis(compiled.paths, analysis.limit), ""
    if slice_key and analysis.slice:
        store_slice(attempt, slice_key, analysis.slice, result)
    attempt.remember(manifest.new_candidate(attempt.files, analysis, result, slice_key))


def compile_and_store(
    attempt: Attempt, analysis: Analysis, slice_key: str = "", why: str = "", *, may_slice: bool = False
) -> Found:
    """Raises BuildError if the source does not compile."""
    had_messages = attempt.newest and attempt.newest.result.messages
    if may_slice and not had_messages and (compiled := _run_in_silence(attempt, analysis.shorter, analysis, why)):
        compiled.paths = analysis.paths
    else:
        compiled = _run(attempt, attempt.call, analysis, why)
    if compiled.artifact is None:
        raise CompileError(compiled.messages, compiled.status)
    if analysis.limit.level > 0:
        _store(attempt, compiled, compiled.artifact, analysis, slice_key)
    return Found(compiled.artifact, compiled.paths, compiled.messages, compiled.seconds, analysis.limit)
