"""Slang as one of the compilers that a worker can load."""

from __future__ import annotations

import time

from shaderlink.compilers.base import Read
from shaderlink.compilers.call import Call, Compiled
from shaderlink.compilers.includes import Includes, run_over_files
from shaderlink.compilers.result import Result
from shaderlink.compilers.slang.arguments import NO_PAYLOAD_QUALIFIERS, split_entry_name, writes_spirv
from shaderlink.compilers.slang.entry_names import with_entry_name
from shaderlink.compilers.slang.library import Export, Slang
from shaderlink.diagnostics import BuildError
from shaderlink.dxil.container import SPIRV_MAGIC
from shaderlink.hlsl.source.slang_names import restore_names
from shaderlink.job import Artifact, Profile


def _command_line(call: Call, library: Slang) -> list[str]:
    # Slang has no `lib_6_x`; the profile only tells it which features it may use.
    words = [call.source, "-profile", call.profile.replace("lib_6_x", library.newest_library_profile)]
    if not Profile(call.profile).is_library:
        words += ["-entry", call.entry]
    words += [f"-I{folder}" for folder in call.include_dirs] + [f"-D{name}={value}" for name, value in call.defines]
    return [*words, *split_entry_name(call.args)[1]]


class SlangCompiler:
    """Turns a Slang source into HLSL for DXC, or into SPIR-V."""

    def __init__(self, library: Slang) -> None:
        self._library = library

    def compile(self, call: Call, read: Read) -> Compiled:
        started = time.perf_counter()
        exports: list[Export] = []

        def run(includes: Includes) -> Result:
            result, exports[:] = self._library.translate(_command_line(call, self._library), includes)
            return result

        result, includes = run_over_files(read, call, run)
        artifact = None
        if result.ok and writes_spirv(call.args):
            if not result.output.startswith(SPIRV_MAGIC):
                raise BuildError(f"Slang produced no SPIR-V with the arguments {' '.join(call.args)}")
            name, _ = split_entry_name(call.args)
            module = with_entry_name(result.output, name) if name else result.output
            artifact = Artifact(module, reflection=result.reflection)
        elif result.ok:
            text, names = restore_names(result.output.decode(errors="replace"), exports)
            extras = () if self._library.writes_payload_qualifiers else (NO_PAYLOAD_QUALIFIERS,)
            artifact = Artifact(text.encode(), exports=tuple(names), extras=extras)
        return Compiled(list(includes.paths), artifact, result.messages, time.perf_counter() - started)


def load(files: tuple[str, ...]) -> SlangCompiler:
    return SlangCompiler(Slang(*files))
