"""The command line. Each command is imported only when it runs, because start-up is most of a no-op build."""

from __future__ import annotations

import os
import sys
from argparse import Namespace

from shaderlink.cli.arguments import parse
from shaderlink.cli.process import import_command, prepare
from shaderlink.cli.status import FAILED, INTERRUPTED, READER_GONE, WRONG_CALL
from shaderlink.diagnostics import ShaderlinkError, UsageError, as_error, say


def main(argv: list[str] | None = None) -> int:
    return _status_of(parse(argv))


def _status_of(arguments: Namespace) -> int:
    module, _, function = arguments.handler.partition(":")
    try:
        if arguments.cmake:
            import_command("cmake").read_lists(arguments)
        status: int = getattr(import_command(module), function)(arguments)
    except KeyboardInterrupt:
        say("shaderlink: interrupted\n", sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:
        return READER_GONE
    except ShaderlinkError as error:
        say(f"{as_error(error)}\n", sys.stderr)
        return WRONG_CALL if isinstance(error, UsageError) else FAILED
    except OSError as error:
        say(f"error: {error.filename or 'shaderlink'}: {error.strerror or error}\n", sys.stderr)
        return FAILED
    return status


def run() -> None:
    prepare()
    finish(main())


def run_command(arguments: Namespace, highest_status: int) -> None:
    """Run a command that is already parsed, and exit. An exit status above `highest_status` is lowered to that."""
    prepare()
    finish(min(_status_of(arguments), highest_status))


def finish(status: int) -> None:
    """Flush the standard streams and end the process at once."""
    try:
        sys.stdout.flush()
        sys.stderr.flush()
    except OSError as error:  # The command's output was lost, so it must not report success.
        status = status or (READER_GONE if isinstance(error, BrokenPipeError) else FAILED)
    finally:
        # Every file is written by now. A normal exit would only spend time on freeing objects, or on waiting for a
        # network call that hangs.
        os._exit(status)
