"""Does a command's work in the launcher's own process, because no server has done it."""

from __future__ import annotations

import gc
import os
import sys
import threading

from shaderlink.compilers.result import FAILED
from shaderlink.config.settings import resolve_settings
from shaderlink.diagnostics import ShaderlinkError
from shaderlink.job import Settings
from shaderlink.program.command_line import CommandLine
from shaderlink.program.compiling import compile_command
from shaderlink.program.effects import Effects
from shaderlink.program.named_compiler import take_compiler
from shaderlink.service.context import Context
from shaderlink.service.service import Service
from shaderlink.sources.disk import DiskFiles
from shaderlink.sources.snapshot import Snapshot


def _end_after(seconds: float) -> threading.Timer:
    """DXC runs in this process, and nothing but the end of the process can stop it."""
    message = f"error: the compiler timed out after {seconds:g} s and was stopped\n\n"
    timer = threading.Timer(seconds, Effects([], errors=message, status=FAILED).apply_and_exit)
    timer.daemon = True
    timer.start()
    return timer


def _run(words: list[str], folder: str) -> Effects:
    dxc, arguments = take_compiler(words[0], words[1:], folder)
    command, settings = CommandLine(arguments, folder), resolve_settings(Settings(), {"cluster": ""})
    # With the cache, a script that asks for the version would use up a compiler's one-time notice, and hide it.
    with Service(settings, use_cache=not command.has("help", "version"), in_process=True, dxc=dxc) as service:
        for warning in command.warnings:
            service.warn(warning)
        timer = _end_after(settings.timeout)
        try:
            if command.is_a_compile:
                return compile_command(service, command, Context(command.source, Snapshot(DiskFiles(folder))))
            from shaderlink.program.uncached import run_uncached

            return run_uncached(command, service.toolchain)
        finally:
            timer.cancel()


def _current_folder() -> str:
    try:
        return os.getcwd()
    except FileNotFoundError:  # It has been removed. A command with absolute paths still works, as it does with `dxc`.
        return os.curdir


def run_alone(words: list[str]) -> Effects:
    """`words` starts with the launcher's own path."""
    gc.disable()
    if sys.platform == "linux":
        os.environ["LC_ALL"] = "C.UTF-8"  # DXC converts paths through the locale.
    try:
        return _run(words, _current_folder())
    except ShaderlinkError as error:
        message = str(error)
    except OSError as error:
        message = f"cannot read {error.filename}: {error.strerror}"
    (effects := Effects([])).fail(message)
    return effects
