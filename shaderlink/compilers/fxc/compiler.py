"""FXC as one of the compilers that a worker can load."""

from __future__ import annotations

import time

from shaderlink.compilers.arguments import parse
from shaderlink.compilers.base import Read, ServedFile
from shaderlink.compilers.call import Analysis, Call, Compiled, Depth
from shaderlink.compilers.fxc.analyze import analyze
from shaderlink.compilers.fxc.arguments import compile_flags, strip_flags
from shaderlink.compilers.fxc.invocation import has_pragma_once, run_fxc
from shaderlink.compilers.fxc.library import Fxc, Source
from shaderlink.compilers.includes import Includes
from shaderlink.compilers.limit import SLICE_LEVEL
from shaderlink.compilers.result import Result
from shaderlink.diagnostics import BuildError
from shaderlink.dxil.container import debug_name_part, read_parts, write_parts
from shaderlink.dxil.digest import sign
from shaderlink.hlsl.slicer.parts import FindUnchecked
from shaderlink.job import Artifact

_TRIAL = b"""
#define SCALE(x) ((x) * 1.00000012)
cbuffer Frame { float4x4 m; float3 unused; };%s
Texture2D image; SamplerState near;%s
float4 main(float2 uv : UV) : SV_Target {%s return SCALE(mul(m,%s image.Sample(near, uv))); }
"""


def _no_files(path: str) -> ServedFile:
    raise BuildError(f"the trial of FXC asked for '{path}'")


class FxcCompiler:
    """Compiles HLSL to DXBC. Writers use its `library` too."""

    def __init__(self, library: Fxc) -> None:
        self.library = library

    def analyze(self, call: Call, read: Read, depth: Depth, find_unchecked: FindUnchecked) -> Analysis:
        return analyze(self.library, call, read) if depth.level >= SLICE_LEVEL else Analysis([])

    def slices_soundly(self, *, with_debug_information: bool) -> bool:
        """For FXC a slice is the whole text without comments and layout, so try whether those leave a trace."""
        texts = (_TRIAL % ((each,) * 4) for each in (b"", b" /* a\n b */ // c\n\n"))
        first, second = (
            self.compile(Call("fxc", "trial", "ps_5_0", "main", (), (), (), each), _no_files) for each in texts
        )
        return first.artifact is not None and first.artifact == second.artifact

    def _artifact(self, call: Call, container: bytes) -> Artifact:
        arguments, parts = parse(call.profile, call.args), read_parts(container)
        if (name := "".join(arguments.values("Fd")[-1:])) and not name.endswith("/"):
            container = sign(write_parts(parts | {"ILDN": debug_name_part(name)}))
        binary = self.library.strip(container, flags) if (flags := strip_flags(arguments)) else container
        # FXC reads reflection only from a whole container, so the unstripped one is kept for the writers.
        return Artifact(binary, parts.get("SPDB", b""), container if arguments.has("Qstrip_reflect") else b"")

    def compile(self, call: Call, read: Read) -> Compiled:
        started, arguments = time.perf_counter(), parse(call.profile, call.args)

        def run(source: Source) -> Result:
            return self.library.compile(
                source, "" if arguments.profile.is_library else call.entry, call.profile, compile_flags(arguments)
            )

        result = run_fxc(call, includes := Includes(read, call), run)
        # FXC ignores `#pragma once`, so a header that was written for DXC may have been included twice.
        if not result.ok and has_pragma_once(includes):
            result = run_fxc(call, again := Includes(read, call), run, honours_pragma_once=True)
            includes.paths |= again.paths
        artifact = self._artifact(call, result.output) if result.ok else None
        return Compiled(list(includes.paths), artifact, result.messages, time.perf_counter() - started, result.status)


def load(files: tuple[str, ...]) -> FxcCompiler:
    return FxcCompiler(Fxc(*files))
