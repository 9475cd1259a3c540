"""Compiles through the cache what a command of the `dxc` program asks for."""

from __future__ import annotations

from shaderlink.compilers.call import CompileError
from shaderlink.compilers.dxc.program import EMBEDS_DEBUG_INFORMATION
from shaderlink.compilers.result import INVALID_ARGUMENT
from shaderlink.diagnostics import BuildError, as_error
from shaderlink.hlsl.source.messages import clean_path
from shaderlink.job import Artifact
from shaderlink.program.command_line import CommandLine
from shaderlink.program.effects import Effects, ProgramError
from shaderlink.program.outputs import add_messages, add_outputs
from shaderlink.service.context import Context, Tally
from shaderlink.service.service import Service
from shaderlink.writers.table import request_for

_SMALLEST_SOURCE = 4


def compile_command(service: Service, command: CommandLine, context: Context) -> Effects:
    if (source := context.files.look(clean_path(command.source))).text is None:
        raise ProgramError(source.lookup.problem or f"cannot read {command.source}: No such file or directory")
    if len(source.text.data) < _SMALLEST_SOURCE:
        raise ProgramError(f"error code {INVALID_ARGUMENT:#x}. {command.source} is empty, or too short for a shader.")
    (call, warning), steps = command.call(), service.steps(context, tally := Tally())
    effects = Effects([], errors=f"{warning}\n" if warning else "")
    if "-Qembed_debug" in call.args and not command.has("Qembed_debug"):
        steps.warn(EMBEDS_DEBUG_INFORMATION)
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
    add_outputs(effects, command, artifact, lambda: steps.derive(request_for("llvm", Artifact(artifact.binary))).binary)
    return effects
