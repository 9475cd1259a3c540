"""What the `dxc` program does besides compiling. None of it goes through the cache."""

from __future__ import annotations

import os
import sys

from msgspec import structs

from shaderlink import __version__
from shaderlink.compilers.base import ServedFile
from shaderlink.compilers.call import Call
from shaderlink.compilers.dxc.compile import validate_and_sign
from shaderlink.compilers.dxc.invocation import run_dxc, text_of
from shaderlink.compilers.dxc.library import Dxc
from shaderlink.compilers.result import Result
from shaderlink.dxil.container import MAGIC, SPIRV_MAGIC
from shaderlink.files import read_bytes
from shaderlink.job import Artifact, Profile
from shaderlink.program.command_line import CommandLine
from shaderlink.program.effects import Effects, ProgramError
from shaderlink.program.outputs import add_messages, add_outputs, add_text
from shaderlink.run.toolchain import Toolchain
from shaderlink.sources.disk import DiskFiles
from shaderlink.sources.snapshot import Snapshot

_CONTAINER_EDITS = ("setprivate", "setrootsignature", "Qstrip_priv", "Qstrip_rootsignature")
_HELP = """OVERVIEW: shaderlink-dxc {version} takes the command line of dxc, and compiles through shaderlink's cache.

USAGE: shaderlink-dxc [PATH/TO/dxc] [options] <input>

The options are those of `dxc -help`. The library of the dxc that is named first compiles, or else the one that
`shaderlink doctor` shows. SHADERLINK_CACHE_DIR names the cache, and SHADERLINK_REMOTE a shared one.
"""


def _run(dxc: Dxc, call: Call, *extra: str) -> tuple[Result, bytes]:
    """The result, and the text that it gives in place of a container."""
    files = Snapshot(DiskFiles(os.curdir))
    result, _ = run_dxc(dxc, call, lambda path: ServedFile(files.serve(path), files.look(path).text), *extra)
    return result, text_of(result)


def _beside_source(command: CommandLine, extension: str) -> str:
    return (command.source.rpartition(".")[0] or command.source) + extension


def _preprocess(dxc: Dxc, command: CommandLine) -> Effects:
    """The program exits with 0 here even if the preprocessor fails."""
    effects, ignored = Effects([]), ("Fo", "Fh", "Fe", "Fre", "Frs", "Fsh")
    if command.has(*ignored):
        effects.errors = "dxc warning : Warning: compiler options ignored with Preprocess.\n"
    call, _ = command.call("P", "Po", "Fi", "Zi", "Zs", *ignored)
    result, text = _run(dxc, structs.replace(call, profile=call.profile or "lib_6_3"), *dxc.preprocess_only)
    if result.messages and not (result.ok and command.has("no-warnings")):
        effects.errors += f"{result.messages}\n\n"
    if result.ok:
        add_text(effects, command, command.preprocessed or _beside_source(command, ".i"), text)
    return effects


def _report(dxc: Dxc, command: CommandLine) -> Effects:
    """List the dependencies, or dump the syntax tree or the passes. No object is written."""
    call, _ = command.call()
    result, text = _run(dxc, call, *(("-Fo", command.value("Fo")) if command.has("Fo") else ()))
    add_messages(effects := Effects([], status=result.status), command, result.messages)
    if result.ok and command.has("MD", "MF"):
        add_text(effects, command, command.value("MF") or _beside_source(command, ".d"), text)
    elif result.ok:
        effects.output = f"{text.decode(errors='replace')}\n"
    return effects


def _from_container(dxc: Dxc, command: CommandLine) -> Effects:
    refused = (*_CONTAINER_EDITS, *(("Qstrip_debug", "Qstrip_reflect") if command.has("dumpbin") else ()), "Fd")
    for name in filter(command.has, refused):
        raise ProgramError(f"shaderlink-dxc does not take -{name} with -dumpbin or -link; call dxc itself for this")
    if command.has("dumpbin"):
        if not (binary := read_bytes(command.source)).startswith((MAGIC, SPIRV_MAGIC, b"BC", b"DXIL", b"Microsoft")):
            raise ProgramError(f"{command.source} is not a DXIL container, a PDB or bitcode")
    else:
        libraries = {name: read_bytes(name) for name in command.source.split(";")}
        entry = "" if Profile(command.profile).is_library else command.entry
        if not (result := dxc.link(libraries, entry, command.profile, command.words_without())).ok:
            return Effects([], output=f"Link failed:\n{result.messages}\n", status=1)
        is_validated = not command.has("Vd") and command.profile != "lib_6_x"
        binary = validate_and_sign(dxc, result.output) if is_validated else result.output
    effects = Effects([])
    add_outputs(effects, command, Artifact(binary), lambda: dxc.disassemble(binary).encode(errors="surrogateescape"))
    return effects


def run_uncached(command: CommandLine, toolchain: Toolchain) -> Effects:
    if command.has("help"):
        return Effects([], _HELP.format(version=__version__))
    dxc = Dxc(*(files := toolchain.get("dxc").files))
    if command.has("version"):
        major, minor, _, commits = [*dxc.version().split("."), "0", "0", "0"][:4]
        name = "dxcompiler.dll" if sys.platform == "win32" else "libdxcompiler.so"
        return Effects([], f"{name}: {major}.{minor}({commits}-shaderlink {__version__}); {files[0]}\n")
    if command.has("dumpbin", "link"):
        return _from_container(dxc, command)
    return _preprocess(dxc, command) if command.has("P", "Po") else _report(dxc, command)
