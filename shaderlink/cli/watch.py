"""`shaderlink watch`."""

from __future__ import annotations

import functools
import json
import os
import sys
from argparse import Namespace

from shaderlink.builder import watch as loop
from shaderlink.builder.messages import format_messages, messages_of
from shaderlink.builder.report import Outcome, Report
from shaderlink.cli import console
from shaderlink.cli.inputs import load
from shaderlink.diagnostics import UsageError, as_error, for_log, say
from shaderlink.files import absolute_path


class Printer:
    """Prints the progress of `watch`. It uses `print`, which raises on a closed pipe, so that `watch` then ends."""

    def __init__(self, arguments: Namespace) -> None:
        self._out, self._prints_json = arguments.out, arguments.json

    def expect(self, count: int) -> None:
        pass

    def finished(self, outcome: Outcome) -> None:
        if self._prints_json:
            for output in outcome.written:
                path = absolute_path(os.path.join(self._out, output))
                line = {"name": outcome.name, "defines": outcome.defines, "output": output, "path": path}
                print(json.dumps(line), flush=True)
        elif outcome.status != "unchanged":
            print(for_log(f"{outcome.status} {outcome.label}: {outcome.reason}"), flush=True)

    def built(self, report: Report, root: str) -> None:
        say(format_messages(messages_of(report, root)), sys.stderr)
        print(console.closing_line(report), end="", file=sys.stderr if self._prints_json else sys.stdout, flush=True)

    def cannot_build(self, error: UsageError) -> None:
        say(f"{as_error(error)}\n", sys.stderr)


def watch(arguments: Namespace) -> int:
    loop.watch(functools.partial(load, arguments), arguments.config, arguments.out, Printer(arguments))
