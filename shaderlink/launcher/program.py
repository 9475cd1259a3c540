"""Does what the `dxc` program would, for a command that no receipt answers."""

from __future__ import annotations

import os
import sys

from shaderlink.compilers.call import CompileError
from shaderlink.compilers.result import INVALID_ARGUMENT
from shaderlink.config.settings import resolve_settings
from shaderlink.diagnostics import BuildError, as_error
from shaderlink.hlsl.source.messages import clean_path
from shaderlink.job import Artifact, Settings
from shaderlink.launcher.command_line import CommandLine
from shaderlink.launcher.effects import Effects, ProgramError
from shaderlink.launcher.outputs import add_messages, add_outputs
from shaderlink.launcher.receipt import Receipt
from shaderlink.service.context import Context, Tally
from shaderlink.service.service import Service
from shaderlink.sources.disk import DiskFiles
from shaderlink.sources.snapshot import Snapshot
from shaderlink.writers.base import Write

_NEED_NO_PROFILE = ("help", "version", "dumpbin", "P", "Po")
_NOT_COMPILES = (*_NEED_NO_PROFILE, "link", "M", "MD", "MF", "ast-dump", "ast-dump-implicit", "Odump")
_EMBEDS_DEBUG_INFORMATION = (
    "warning: no output provided for debug - embedding PDB in shader container.  Use -Qembed_debug to silence this "
    "warning."
)
_SMALLEST_SOURCE = 4


def _compile(service: Service, command: CommandLine, files: Snapshot, tally: Tally) -> Effects:
    if (source := files.look(clean_path(command.source))).text is None:
        raise ProgramError(source.lookup.problem or f"cannot read {command.source}: No such file or directory")
    if len(source.text.data) < _SMALLEST_SOURCE:
        raise ProgramError(f"error code {INVALID_ARGUMENT:#x}. {command.source} is empty, or too short for a shader.")
    (call, warning), steps = command.call(), service.steps(Context(command.source, files), tally)
    effects = Effects([], errors=f"{warning}\n" if warning else "")
    if "-Qembed_debug" in call.args and not command.has("Qembed_debug"):
        steps.warn(_EMBEDS_DEBUG_INFORMATION)
    try:
        artifact = steps.compile(call)
    except BuildError as error:
        effects.status = (error if isinstance(error, CompileError) else CompileError("")).status
        if effects.status == INVALID_ARGUMENT:
            raise ProgramError(str(error)) from None
        add_messages(
            effects, command, tally.printed(str(error) if isinstance(error, CompileError) else as_error(error))
        )
        return effects
    add_messages(effects, command, tally.printed())
    add_outputs(effects, command, artifact, lambda: steps.derive(Write("llvm", Artifact(artifact.binary))).binary)
    return effects


def _leave_receipt(service: Service, receipt: Receipt, files: Snapshot, tally: Tally, effects: Effects) -> None:
    # What the compile looked for by a relative path is looked for that way again, in whichever folder the command runs.
    skipped = {path: 0 if os.path.isabs(path) else len(os.path.join(files.root, "")) for path in tally.paths_looked_up}
    digests: dict[str, bytes | None] = {}
    for path, start in skipped.items():
        file = files.look(path)
        digests.update((each[start:] or ".", file.text.digest if file.text else None) for each in file.evidence)
    names = {name.casefold() for path in tally.paths_looked_up for name in path.split("/")}
    encoded = receipt.encode(service.toolchain.evidence() | service.hold_evidence(), digests, names, effects)
    if encoded and Snapshot(DiskFiles(files.root)).record(tally.paths_looked_up) == files.record(tally.paths_looked_up):
        service.cache.put_unsealed(receipt.key, encoded)


def run_program(words: list[str], receipt: Receipt) -> Effects:
    if sys.platform == "linux":
        os.environ["LC_ALL"] = "C.UTF-8"  # DXC converts paths through the locale.
    command = CommandLine(words)
    if not command.has("help", "version"):
        _ = command.source
    if not (command.profile or command.has(*_NEED_NO_PROFILE)):
        raise ProgramError("Target profile argument is missing")
    if command.has("Vn") and not command.has("Fh"):
        raise ProgramError("Cannot specify a header variable name when not writing a header.")
    files, tally = Snapshot(DiskFiles(os.getcwd())), Tally()
    # A build script that asks for the version hides what is printed, and must not use up the first build's notice.
    use_cache = not command.has("help", "version")
    with Service(resolve_settings(Settings(), {"cluster": ""}), use_cache=use_cache, in_process=True) as service:
        for warning in command.warnings:
            service.warn(warning)
        if command.has(*_NOT_COMPILES):
            from shaderlink.launcher.uncached import run_uncached

            return run_uncached(command, service.toolchain)
        effects = _compile(service, command, files, tally)
        service.flush()  # A receipt would keep an upload that failed from being tried again.
        if not (effects.status or service.warnings or tally.limit.level == 0):
            _leave_receipt(service, receipt, files, tally, effects)
    return effects
