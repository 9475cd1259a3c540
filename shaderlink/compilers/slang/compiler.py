"""Slang as one of the compilers that a worker can load."""

from __future__ import annotations

import time

from shaderlink.compilers.base import Read
from shaderlink.compilers.call import Call, Compiled
from shaderlink.compilers.includes import Includes, run_over_files
from shaderlink.compilers.result import Result
from shaderlink.compilers.slang.arguments import writes_spirv
from shaderlink.compilers.slang.library import Export, Slang
from shaderlink.diagnostics import BuildError
from shaderlink.dxil.container import SPIRV_MAGIC
from shaderlink.hlsl.source.slang_names import restore_names
from shaderlink.job import Artifact


def _command_line(call: Call) -> list[str]:
    # Slang has no `lib_6_x`; the profile only tells it which features it may use.
    words = [call.source, "-profile", call.profile.replace("6_x", "6_8")]
    words += [] if call.profile.startswith("lib_") else ["-entry", call.entry]
    words += [f"-I{folder}" for folder in call.include_dirs] + [f"-D{name}={value}" for name, value in call.defines]
    return [*words, *call.args]


class SlangCompiler:
    """Turns a Slang source into HLSL for DXC, or into SPIR-V."""

    def __init__(self, library: Slang) -> None:
        self._library = library

    def compile(self, call: Call, read: Read) -> Compiled:
        started = time.perf_counter()
        exports: list[Export] = []

        def run(includes: Includes) -> Result:
            result, exports[:] = self._library.translate(_command_line(call), includes)
            return result

        result, includes = run_over_files(read, call, run)
        artifact = None
        if result.ok and writes_spirv(call.args):
            if not result.output.startswith(SPIRV_MAGIC):
                raise BuildError(f"Slang produced no SPIR-V with the arguments {' '.join(call.args)}")
            artifact = Artifact(result.output, reflection=result.reflection)
        elif result.ok:
            text, names = restore_names(result.output.decode(errors="replace"), exports)
            artifact = Artifact(text.encode(), exports=tuple(names))
        return Compiled(list(includes.paths), artifact, result.messages, time.perf_counter() - started)


def load(files: tuple[str, ...]) -> SlangCompiler:
    return SlangCompiler(Slang(files[0]))
