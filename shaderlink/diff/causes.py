"""Puts into words why a shader has changed, as docs/why.md does for a build."""

from __future__ import annotations

from msgspec import structs

from shaderlink.builder.changes import changed_settings
from shaderlink.cache.entry import key_of
from shaderlink.compilers.call import Analysis, Call, Depth
from shaderlink.compilers.dxc.program import as_the_program
from shaderlink.diagnostics import first_few
from shaderlink.diff.debug import without_debug
from shaderlink.diff.side import Side
from shaderlink.job import Job, Link
from shaderlink.keys import scheme
from shaderlink.keys.manifest import Candidate
from shaderlink.keys.reasons import changed_declarations, changed_files
from shaderlink.keys.slices import SliceRecord
from shaderlink.run.protocol import Analyze
from shaderlink.run.runner import RunInputs
from shaderlink.run.tool import own_code
from shaderlink.service.context import Context
from shaderlink.sources.snapshot import Change

_SLICES_ONLY = Depth(2)  # At this cache level, an analysis has the slice but no text to compile.

Declarations = dict[str, bytes]  # A digest of each declaration that a shader reaches, by its label.


def _as_the_build_stored(side: Side, job: Job, call: Call) -> Declarations | None:
    cache, compiler = side.service.cache, side.service.toolchain.get("dxc")
    lookups, level = set(side.built[job.id].lookups), side.service.settings.cache_level
    for candidate in cache.get_local(scheme.manifest_key(compiler.digests, level, call), list[Candidate]) or []:
        is_ours = candidate.slice_key and not candidate.is_for_level_four and lookups.issuperset(candidate.lookups)
        if is_ours and (records := cache.get(candidate.slice_key, list[SliceRecord])):
            return records[0].digests_by_label
    return None


def _declarations(side: Side, job: Job) -> Declarations:
    """This is empty if the source cannot be sliced."""
    service, compiler = side.service, side.service.toolchain.get("dxc")
    profile, words, _ = as_the_program(job.profile, without_debug(job).args)
    call = Call("dxc", job.source, profile, job.entry, job.defines, job.include_dirs, words)
    key = key_of("declarations", own_code().digests, compiler.digests, call, side.built[job.id].lookups)
    found = _as_the_build_stored(side, job, call) or service.cache.get_local(key, Declarations)
    if found is None:
        context, found = Context(job.label, side.files), {}
        inputs = RunInputs(compiler, side.files, context.stop, job.label)
        sliced = service.runner.run(Analyze(call, _SLICES_ONLY), Analysis, inputs, lambda _: []).slice
        for part in (each for each in (sliced.parts if sliced else ()) if each.is_in_slice):
            found[part.label] = found.get(part.label, b"") + part.digest
        service.cache.put_local(key, found)
    return found


def _is_sliced(job: Job) -> bool:
    return job.language == "hlsl" and job.target != "dxbc"


def _in_the_code(before: Side, old: Job | Link, after: Side, new: Job | Link) -> str:
    if not (isinstance(old, Job) and isinstance(new, Job) and _is_sliced(old) and _is_sliced(new)):
        return ""
    then, now = _declarations(before, old), _declarations(after, new)
    return changed_declarations(then, now) if then and now and then != now else ""


def _changed_files(before: Side, old: Job | Link, after: Side, new: Job | Link) -> str:
    """A path that only today's side looks up is mostly read because another file changed, so it is the last resort."""
    changes = before.files.changes_since(after.built[new.id].lookups)
    edits = [Change(then, now) for now, then in changes if structs.replace(then, same_as=now.same_as) != now]
    read_then = {each.path for each in before.built[old.id].lookups}
    return changed_files([each for each in edits if each.now.path in read_then] or edits)


def _changed_inputs(before: Side, old: Job | Link, after: Side, new: Job | Link) -> str:
    if not (isinstance(old, Link) and isinstance(new, Link)):
        return ""
    then = {each.name: before.built[each.unit].artifact for each in old.inputs if each.unit}
    now = {each.name: after.built[each.unit].artifact for each in new.inputs if each.unit}
    names = [name for name, artifact in now.items() if then.get(name, artifact) != artifact]
    return f"its input{'s' if names[1:] else ''} {first_few(names)} changed" if names else ""


def _definition(shader: Job | Link) -> Job | Link:
    """The shader without what only names or limits its outputs, or says where its passes lie."""
    shader = structs.replace(
        shader, stem="", extension="", header_variable="", formats=(), suffixes=(), permutation=(), budget=()
    )
    pipeline = tuple(structs.replace(each, folder="") for each in shader.pipeline)
    shader = structs.replace(shader, keeps_reflection=False, pipeline=pipeline)
    if isinstance(shader, Job):
        return shader
    return structs.replace(shader, inputs=tuple(structs.replace(each, unit="") for each in shader.inputs))


def reason_for(before: Side, old: Job | Link, after: Side, new: Job | Link) -> str:
    pair, then, now = (before, old, after, new), _definition(old), _definition(new)
    causes = (changed_settings(then, now) if then != now else "", _changed_inputs(*pair), _changed_files(*pair))
    cause = "; ".join(filter(None, causes)) or after.built[new.id].limit.why or "the compiler's output varies"
    return f"{cause} ({detail})" if (detail := _in_the_code(*pair)) else cause
