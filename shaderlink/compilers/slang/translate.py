"""Runs Slang, which turns a source into HLSL for DXC, or into SPIR-V."""

from __future__ import annotations

import time

from shaderlink.compilers.call import Compiled
from shaderlink.compilers.includes import Includes, run_over_files
from shaderlink.compilers.result import Result
from shaderlink.compilers.slang.arguments import writes_spirv
from shaderlink.compilers.slang.library import Export
from shaderlink.diagnostics import BuildError
from shaderlink.dxil.container import SPIRV_MAGIC
from shaderlink.hlsl.slang_names import restore_names
from shaderlink.job import Artifact
from shaderlink.run.protocol import Compile
from shaderlink.run.worker_state import Session


def translate(session: Session, request: Compile) -> Compiled:
    call, slang, started = request.call, session.slang, time.perf_counter()
    # Slang has no `lib_6_x`; the profile only tells it which features it may use.
    arguments = [call.source, "-profile", call.profile.replace("6_x", "6_8")]
    arguments += [] if call.profile.startswith("lib_") else ["-entry", call.entry]
    arguments += [f"-I{folder}" for folder in call.include_dirs] + [f"-D{name}={value}" for name, value in call.defines]
    exports: list[Export] = []

    def run(includes: Includes) -> Result:
        result, exports[:] = slang.translate([*arguments, *call.args], includes)
        return result

    result, includes = run_over_files(session, call, run)
    artifact = None
    if result.ok and writes_spirv(call.args):
        if not result.output.startswith(SPIRV_MAGIC):
            raise BuildError(f"Slang produced no SPIR-V with the arguments {' '.join(call.args)}")
        artifact = Artifact(result.output)
    elif result.ok:
        text, names = restore_names(result.output.decode(errors="replace"), exports)
        artifact = Artifact(text.encode(), exports=tuple(names))
    return Compiled(list(includes.paths), artifact, result.messages, time.perf_counter() - started)
