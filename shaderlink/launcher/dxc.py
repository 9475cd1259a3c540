"""`shaderlink-dxc`: the `dxc` program's command line, through the cache.

It hands its command to the server, and writes the files that it gets back. Starting up is most of what it costs, so it
imports little.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]  # `signal` would import `enum`.
import os
import sys

from shaderlink.program.effects import Effects
from shaderlink.server.client import ask


def _from_server() -> Effects | None:
    try:
        request = map(os.fsencode, ["dxc", os.getcwd(), *sys.argv])
    except OSError:
        return None
    answer = ask(*request)
    return Effects.from_fields(answer[1:]) if answer and answer[0] == b"done" else None


def run() -> None:
    # DXC may run in this process, and Python's own handler would not act on Ctrl-C until DXC returns.
    if _signal.getsignal(_signal.SIGINT) != _signal.SIG_IGN:
        _signal.signal(_signal.SIGINT, _signal.SIG_DFL)
    for stream in filter(None, (sys.stdout, sys.stderr)):
        stream.reconfigure(errors="backslashreplace", encoding=None if stream.isatty() else "utf-8")  # type: ignore[union-attr]
    if (effects := _from_server()) is None:
        from shaderlink.launcher.alone import run_alone

        effects = run_alone(sys.argv)
    effects.apply_and_exit()
