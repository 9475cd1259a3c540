"""Timing a command, and printing a row of the table."""

import os
import shlex
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple


class Run(NamedTuple):
    seconds: float
    megabytes: float  # the peak of its largest process
    output: str
    cpu_seconds: float  # Those of all its processes.


def timed(*command: object, cwd: Path, may_fail: bool = False, **variables: object) -> Run:
    words, environment = list(map(str, command)), os.environ | {name: str(each) for name, each in variables.items()}
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        started = time.perf_counter()
        process = subprocess.Popen(words, cwd=cwd, stdout=log, stderr=log, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        log.seek(0)
        output = log.read()
    if status and not may_fail:
        raise SystemExit(f"{output}failed with status {os.waitstatus_to_exitcode(status)}: {shlex.join(words)}")
    return Run(seconds, usage.ru_maxrss / 1024, output, usage.ru_utime + usage.ru_stime)


def spread(times: list[float]) -> str:
    return f"{statistics.median(times):.3f} s ({min(times):.3f} to {max(times):.3f})"


def row(title: str, runs: dict[str, Callable[[], float]], rounds: int, before: Callable[[], object] = bool) -> float:
    """Runs each contestant in turn, `rounds` times, and returns the median of the first."""
    times: dict[str, list[float]] = {name: [] for name in runs}
    for index in range(rounds):
        before()
        for name in reversed(runs) if index % 2 else runs:  # so that a drifting machine favours none
            os.sync()
            times[name].append(runs[name]())
    ours = statistics.median(next(iter(times.values())))
    print(f"{title}, {rounds} rounds")
    for name, each in times.items():
        print(f"  {name:17}{spread(each):36}{statistics.median(each) / ours:.3f}x", flush=True)
    return ours
