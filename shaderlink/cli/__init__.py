"""The command line. Each command is imported only when it runs, because start-up is most of a no-op build."""

from __future__ import annotations

import importlib
import io
import os
import signal
import sys

from shaderlink.cli.arguments import parse
from shaderlink.cli.status import FAILED, INTERRUPTED, WRONG_CALL
from shaderlink.diagnostics import ShaderlinkError, UsageError, as_error


def main(argv: list[str] | None = None) -> int:
    arguments = parse(argv)
    module, _, function = arguments.handler.partition(":")
    try:
        status: int = getattr(importlib.import_module(f"shaderlink.cli.{module}"), function)(arguments)
    except KeyboardInterrupt:
        print("shaderlink: interrupted", file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:
        return FAILED
    except ShaderlinkError as error:
        print(as_error(error), file=sys.stderr)
        return WRONG_CALL if isinstance(error, UsageError) else FAILED
    except OSError as error:
        print(f"error: {error.filename or 'shaderlink'}: {error.strerror or error}", file=sys.stderr)
        return FAILED
    return status


def run() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace", encoding=None if stream.isatty() else "utf-8")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    status = main()
    try:
        sys.stdout.flush()
        sys.stderr.flush()
    finally:
        # All is saved by now. Freeing every object, or waiting for a hung network call, would only cost time.
        os._exit(status)
