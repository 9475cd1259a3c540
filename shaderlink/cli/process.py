"""The standard streams and signals of the command's own process."""

from __future__ import annotations

import gc
import importlib
import io
import os
import signal
import sys
from types import ModuleType

from shaderlink.cli.status import INTERRUPTED
from shaderlink.diagnostics import say


def prepare() -> None:
    gc.set_threshold(100_000)  # Imports and plans make many objects that stay, and few cycles.
    for descriptor, name in enumerate(("stdin", "stdout", "stderr")):
        if (stream := getattr(sys, name)) is None:
            # It was closed. Fill its place, or the next file to be opened would get what is meant for it.
            nowhere = os.open(os.devnull, os.O_RDWR)
            os.set_inheritable(nowhere, nowhere == descriptor)
            setattr(sys, name, stream := os.fdopen(nowhere, "w" if descriptor else "r"))
        if descriptor and isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace", encoding=None if stream.isatty() else "utf-8")
    signal.signal(signal.SIGTERM, signal.default_int_handler)


def _exit_at_once(*_: object) -> None:
    say("shaderlink: interrupted\n", sys.stderr)
    os._exit(INTERRUPTED)


def import_command(name: str) -> ModuleType:
    """Import a command's module. Ctrl-C exits at once meanwhile, since an exception in a C module can crash."""
    try:
        taken = [
            each for each in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(each) is signal.default_int_handler
        ]
        for each in taken:
            signal.signal(each, _exit_at_once)
    except ValueError:  # Not the main thread, which alone gets signals.
        taken = []
    try:
        return importlib.import_module(f"shaderlink.cli.{name}")
    finally:
        for each in taken:
            signal.signal(each, signal.default_int_handler)
