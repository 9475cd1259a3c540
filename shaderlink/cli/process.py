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
    # Imports and plans make many lasting objects and few cycles, so frequent collections would only cost time.
    gc.set_threshold(100_000)
    for descriptor, name in enumerate(("stdin", "stdout", "stderr")):
        if (stream := getattr(sys, name)) is None:
            # The stream was closed when the process started. Its descriptor gets the null device, because otherwise the
            # next file to be opened would take that number, and receive what is meant for the stream.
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
    """Import a command's module.

    During the import, Ctrl-C ends the process at once, because a KeyboardInterrupt inside a C module can crash it.
    """
    try:
        replaced = [
            each for each in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(each) is signal.default_int_handler
        ]
        for each in replaced:
            signal.signal(each, _exit_at_once)
    except ValueError:  # This is not the main thread, and only that one gets signals.
        replaced = []
    try:
        return importlib.import_module(f"shaderlink.cli.{name}")
    finally:
        for each in replaced:
            signal.signal(each, signal.default_int_handler)
