"""Progress and the closing line: a bar on a terminal, plain lines in a log."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

from shaderlink.builder.build import Listener
from shaderlink.builder.report import Outcome, Report, labels_by_limit
from shaderlink.compilers.limit import describe_limit
from shaderlink.diagnostics import counted, first_few, for_log, say

if TYPE_CHECKING:
    from rich.progress import Progress

_SECONDS_WORTH_TELLING = 0.5
_LONG_BUILD_SECONDS = 3  # The slowest shaders are named if the compile times add up to this.
_MOST_AXIS_LINES = 3
# For each of DXC's errors that a change to the config can fix, a piece of its text and the hint to print.
_HINTS = {
    "' file not found": "if that file exists, add its folder to 'include_dirs' in the config",
    "missing entry point definition": "if the function is not called main, name it under 'entry' in the config",
}


class _Lines:
    """Shows progress as one line for each unit."""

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
    """Shows progress as a bar."""

    def __init__(self) -> None:
        self.progress: Progress | None = None
        self._total = 0

    def expect(self, count: int) -> None:
        # Importing rich takes longer than a small build, so it is put off until there is something to show.
        if self.progress is None:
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


def hints_for(errors: str) -> str:
    return "".join(f"hint: {hint}\n" for words, hint in _HINTS.items() if words in errors)


def limit_lines(report: Report) -> list[str]:
    lines = []
    for limit, labels in labels_by_limit(report).items():
        who = f"{first_few(labels)} {'are' if labels[1:] else 'is'}"
        lines.append(f"{who} held to cache level {limit.level} ({describe_limit(limit)})")
    return lines


def _savings(report: Report, seconds: float, seconds_avoidable: float = 0) -> str:
    """The end of the closing line: the time saved, and the first cause of a lower cache level."""
    limits, about_level_four = limit_lines(report), _about_level_four(report, seconds_avoidable)
    more = [f"`shaderlink explain` names {counted(len(limits) - 1, 'more cause')}"] if limits[1:] else []
    return for_log("; ".join([f"saved {seconds:.1f} s of compiling", *about_level_four, *limits[:1], *more])) + "\n"


def _about_level_four(report: Report, seconds_avoidable: float) -> list[str]:
    if seconds_avoidable >= _SECONDS_WORTH_TELLING:
        return [f"--cache-level 4 would have spared {seconds_avoidable:.1f} s more"]
    count = sum(each.equivalent for each in report.shaders)
    return [f"{count} equivalent (cache level 4)"] if count else []


def _slowest(report: Report) -> str:
    compiled = sorted((each for each in report.shaders if each.status == "compiled"), key=lambda each: -each.seconds)
    if sum(each.seconds for each in compiled) < _LONG_BUILD_SECONDS:
        return ""
    return for_log("slowest: " + ", ".join(f"{each.label} {each.seconds:.1f} s" for each in compiled[:3])) + "\n"


def _unused_axes(report: Report) -> str:
    """One line for each of the first few sets of axes, with the shaders in which they change nothing."""
    names: dict[tuple[str, ...], list[str]] = {}
    for name, axes in report.unused_axes.items():
        names.setdefault(tuple(axes), []).append(name)
    lines = [
        f"the {'axes' if axes[1:] else 'axis'} {', '.join(axes)} {'change' if axes[1:] else 'changes'} nothing in "
        + first_few(shaders)
        for axes, shaders in names.items()
    ]
    if more := sum(map(len, list(names.values())[_MOST_AXIS_LINES:])):
        lines[_MOST_AXIS_LINES:] = [f"--report lists such axes of {counted(more, 'more shader')}"]
    return for_log("".join(f"{each}\n" for each in lines))


def closing_line(report: Report) -> str:
    statuses = [each.status for each in report.shaders]
    statuses += [each.status for each in report.bundles if each.status == "failed"]
    counts = [f"{statuses.count(status)} {status}" for status in ("compiled", "cached", "unchanged")]
    extras = {"failed": statuses.count("failed"), "not attempted": report.not_attempted, "removed": len(report.removed)}
    counts += [f"{count} {what}" for what, count in extras.items() if count]
    notes = _slowest(report) + _unused_axes(report)
    savings = _savings(report, report.seconds_saved, report.seconds_avoidable)
    return f"{notes}{', '.join(counts)} in {report.seconds:.2f} s; {savings}"


def no_op_line(report: Report) -> str:
    """What the build after this one prints, if nothing changes."""
    saved = sum(each.seconds for each in report.shaders)
    return f"{_unused_axes(report)}0 compiled, 0 cached, {len(report.shaders)} unchanged; {_savings(report, saved)}"
