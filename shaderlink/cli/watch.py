"""`shaderlink watch`."""

from __future__ import annotations

import functools
import json
import os
import sys
from argparse import Namespace

from shaderlink.builder import watch as loop
from shaderlink.builder.messages import format_messages, gather, messages_of
from shaderlink.builder.report import Outcome, Report, outcomes_of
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

    def _about_file(self, outcome: Outcome, output: str) -> dict[str, object]:
        path = absolute_path(os.path.join(self._out, output))
        return {"name": outcome.name, "defines": outcome.defines, "output": output, "path": path}

    def finished(self, outcome: Outcome) -> None:
        if self._prints_json:
            for output in outcome.written:
                print(json.dumps(self._about_file(outcome, output)), flush=True)
        elif outcome.status != "unchanged":
            print(for_log(f"{outcome.status} {outcome.label}: {outcome.reason}"), flush=True)

    def built(self, report: Report, root: str) -> None:
        say(format_messages(messages_of(report, root)), sys.stderr)
        print(console.closing_line(report), end="", file=sys.stderr if self._prints_json else sys.stdout, flush=True)

    def cannot_build(self, error: UsageError, *, is_repeated: bool) -> None:
        if not is_repeated:
            say(f"{as_error(error)}\n", sys.stderr)


class Events(Printer):
    """Prints the lines of `--events`. A round has one `started`, then its files and failures, then one `finished`."""

    def __init__(self, arguments: Namespace) -> None:
        super().__init__(arguments)
        self._prints_json, self._is_in_round = True, False

    def _tell(self, event: str, **fields: object) -> None:
        self._start()
        self._is_in_round = event != "finished"
        print(json.dumps({"event": event, **fields}), flush=True)

    def _start(self) -> None:
        if not self._is_in_round:
            self._is_in_round = True
            self._tell("started")

    def expect(self, count: int) -> None:
        self._start()

    def finished(self, outcome: Outcome) -> None:
        for output in outcome.written:
            self._tell("written", **self._about_file(outcome, output))

    def built(self, report: Report, root: str) -> None:
        for outcome in (each for each in outcomes_of(report) if each.status == "failed"):
            messages = "\n".join(each.text for each in gather([(outcome.label, outcome.messages)], root))
            self._tell("failed", name=outcome.name, defines=outcome.defines, messages=messages)
        self._tell("finished", ok=report.ok)
        super().built(report, root)

    def cannot_build(self, error: UsageError, *, is_repeated: bool) -> None:
        if self._is_in_round or not is_repeated:
            self._tell("failed", name="", defines={}, messages=as_error(error))
            self._tell("finished", ok=False)
        super().cannot_build(error, is_repeated=is_repeated)


def watch(arguments: Namespace) -> int:
    audience = Events(arguments) if arguments.events else Printer(arguments)
    loop.watch(functools.partial(load, arguments), arguments.config, arguments.out, audience, arguments.only)
