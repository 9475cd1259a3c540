"""`shaderlink-dxc`: the `dxc` program's command line, through the cache."""

from __future__ import annotations

import gc
import io
import os
import signal
import sys

from shaderlink.diagnostics import ShaderlinkError
from shaderlink.launcher.effects import Effects
from shaderlink.launcher.named_compiler import take_compiler
from shaderlink.launcher.receipt import Receipt


def effects_of(words: list[str]) -> Effects:
    try:
        words = take_compiler(sys.argv[0], words)
        if effects := (receipt := Receipt(words)).effects_if_current():
            return effects
        from shaderlink.launcher.program import run_program

        return run_program(words, receipt)
    except ShaderlinkError as error:
        message = str(error)
    except OSError as error:
        message = f"cannot read {error.filename}: {error.strerror}"
    (effects := Effects([])).fail(message)
    return effects


def run() -> None:
    gc.disable()
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # DXC runs in this process, where Python would not see Ctrl-C.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace", encoding=None if stream.isatty() else "utf-8")
    status = effects_of(sys.argv[1:]).apply()
    # All is saved by now. An HRESULT is the status on Windows, and its low byte elsewhere.
    os._exit(status - (status >> 31 << 32) if sys.platform == "win32" else status & 0xFF or int(bool(status)))
