"""Progress and the closing line: a bar on a terminal, plain lines in a log."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

from shaderlink.builder.build import Listener
from shaderlink.builder.report import Outcome, Report
from shaderlink.diagnostics import for_log, say

if TYPE_CHECKING:
    from rich.progress import Progress


class _Lines:
    def __init__(self) -> None:
        self._done = self._total = 0

    def expect(self, count: int) -> None:
        self._total += count

    def finished(self, outcome: Outcome) -> None:
        self._done += 1
        if outcome.status != "unchanged":
            line = f"[{self._done}/{max(self._done, self._total)}] {outcome.status} {outcome.label}: {outcome.reason}"
            say(f"{line}\n", sys.stdout)


class _Bar:
    def __init__(self) -> None:
        self.progress: Progress | None = None
        self._total = 0

    def expect(self, count: int) -> None:
        if self.progress is None:  # only now, since importing rich takes longer than a small build
            from rich import progress

            label = progress.TextColumn("{task.description}", markup=False)
            columns = (
                progress.BarColumn(),
                progress.MofNCompleteColumn(),
                progress.TimeRemainingColumn(),
                "left",
                label,
            )
            self.progress = progress.Progress(*columns, transient=True)
            self._task = self.progress.add_task("")
            self.progress.start()
        self._total += count
        self.progress.update(self._task, total=self._total)

    def finished(self, outcome: Outcome) -> None:
        if self.progress:
            self.progress.update(self._task, advance=1, description=for_log(outcome.label[:50]))
            if outcome.status == "failed":
                self.progress.console.print(
                    for_log(f"failed {outcome.label}"), markup=False, highlight=False, style="red"
                )


@contextlib.contextmanager
def progress(is_quiet: bool) -> Iterator[Listener | None]:
    if is_quiet or not sys.stdout.isatty():
        yield None if is_quiet else _Lines()
        return
    bar = _Bar()
    try:
        yield bar
    finally:
        if bar.progress:
            bar.progress.stop()


def closing_line(report: Report) -> str:
    statuses = [each.status for each in report.shaders] + [
        each.status for each in report.bundles if each.status == "failed"
    ]
    counts = [f"{statuses.count(status)} {status}" for status in ("compiled", "cached", "unchanged")]
    extras = {"failed": statuses.count("failed"), "not attempted": report.not_attempted, "removed": len(report.removed)}
    counts += [f"{count} {what}" for what, count in extras.items() if count]
    return f"{', '.join(counts)} in {report.seconds:.2f} s; saved {report.seconds_saved:.1f} s of compiling\n"


def no_op_line(report: Report) -> str:
    """What the build after this one prints, if nothing changes."""
    saved = sum(each.seconds for each in report.shaders)
    return f"0 compiled, 0 cached, {len(report.shaders)} unchanged; saved {saved:.1f} s of compiling\n"
