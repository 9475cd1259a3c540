"""Runs a compile, and signs what DXC has validated."""

from __future__ import annotations

import time

from shaderlink.compilers.arguments import parse
from shaderlink.compilers.base import Read
from shaderlink.compilers.call import Call, Compiled
from shaderlink.compilers.dxc.invocation import run_dxc, text_of
from shaderlink.compilers.dxc.library import Dxc
from shaderlink.compilers.result import Result
from shaderlink.diagnostics import BuildError
from shaderlink.dxil.container import MAGIC, SPIRV_MAGIC, read_parts
from shaderlink.dxil.digest import is_signed, sign
from shaderlink.job import Artifact


def validate_and_sign(dxc: Dxc, container: bytes) -> bytes:
    verdict = dxc.validate(container)
    if not verdict.ok:
        raise BuildError(verdict.messages)
    return sign(verdict.output)


def stripped_reflection(result: Result) -> bytes:
    """The STAT part that DXC hands over separately, if the container lacks it."""
    blob = result.reflection
    if not blob or "STAT" in read_parts(result.output):
        return b""
    if blob.startswith(b"DXBC"):
        return read_parts(blob).get("STAT", b"")
    # Otherwise the blob is a bare part: four bytes of name, four of size, and the content.
    return blob[8 : 8 + int.from_bytes(blob[4:8], "little")]


def artifact_of(dxc: Dxc, call: Call, result: Result) -> Artifact:
    if call.purpose == "engine":
        return Artifact(result.output)
    if call.purpose == "preprocess":
        return Artifact(text_of(result))
    if call.purpose == "exports":
        from shaderlink.ir import Module

        functions = Module(dxc.disassemble(result.output)).functions
        return Artifact(exports=tuple(sorted(each.name for each in functions if each.is_visible)))
    arguments = parse(call.profile, call.args)
    if not result.output.startswith(SPIRV_MAGIC if arguments.is_spirv else MAGIC):
        raise BuildError(f"DXC produced no shader with the arguments {' '.join(call.args)}")
    if arguments.is_spirv:
        return Artifact(result.output)
    binary = result.output
    if arguments.is_validated:
        # DXC validates as part of the compile, unless an argument that we do not know has turned validation off.
        was_validated = not arguments.has_unknown or arguments.profile.is_root_signature or is_signed(binary)
        binary = sign(binary) if was_validated else validate_and_sign(dxc, binary)
    extras = tuple(
        (name, sign(data) if name == "Frs" and arguments.is_validated else data)
        for name, data in result.extras
        if data and arguments.has(name)
    )
    return Artifact(binary, result.pdb, stripped_reflection(result), extras=extras)


def compile_source(dxc: Dxc, call: Call, read: Read) -> Compiled:
    started = time.perf_counter()
    result, includes = run_dxc(dxc, call, read, *(dxc.preprocess_only if call.purpose == "preprocess" else ()))
    artifact = artifact_of(dxc, call, result) if result.ok else None
    return Compiled(list(includes.paths), artifact, result.messages, time.perf_counter() - started, result.status)
