"""The ways in that have no config. A build system decides what to compile, and each is given that list of jobs."""

import os
import re
import shlex
import subprocess
from pathlib import Path

from measure import Run, timed
from tools import SCRIPTS, Ninja, arguments_of, for_ninja

from shaderlink.cache.statistics import AUDITS, COMPILES, read_statistics
from shaderlink.job import Job
from shaderlink.run.pool import cpu_count


def _cpu_seconds_of_family(process: str) -> float:
    """Those of a process, of its children that have ended and of those that are running."""
    ticks = 0
    for path in Path("/proc").glob("[0-9]*/stat"):
        try:
            fields = path.read_text().rpartition(")")[2].split()
        except OSError:
            continue
        if process in (path.parent.name, fields[1]):
            ticks += sum(map(int, fields[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


class WayIn:
    """`last` counts the server's CPU time too. The server stays warm from one build to the next."""

    name: str
    has_cache = True
    last: Run

    def __init__(self, root: Path, folder: Path) -> None:
        self.root, self.folder, self.out, self.cache = root, folder, folder / "out", folder / "cache"
        self.out.mkdir(parents=True)
        self._server_seconds: dict[str, float] = {}
        self.compiles = self.audits = 0

    def _server(self, action: str) -> str:
        return timed(SCRIPTS / "shaderlink", "server", action, cwd=self.root, SHADERLINK_CACHE_DIR=self.cache).output

    def _run(self, commands: dict[Path, list[str]]) -> Run:
        raise NotImplementedError

    def build(self, jobs: list[Job]) -> None:
        for job in jobs:
            (self.out / job.id).parent.mkdir(parents=True, exist_ok=True)
            (self.out / job.id).unlink(missing_ok=True)
        counts, seconds = read_statistics(str(self.cache)), sum(self._server_seconds.values())
        run = self._run({self.out / job.id: arguments_of(job) for job in jobs})
        for process in re.findall(r"process (\d+)", self._server("status")):
            self._server_seconds[process] = _cpu_seconds_of_family(process)
        self.last = run._replace(cpu_seconds=run.cpu_seconds + sum(self._server_seconds.values()) - seconds)
        now = read_statistics(str(self.cache))
        self.compiles, self.audits = (round(now[each] - counts[each]) for each in (COMPILES, AUDITS))
        if not self.has_cache:
            self.compiles = len(jobs)

    def close(self) -> None:
        self._server("stop")


class Launcher(WayIn):
    name = "launcher"

    def _run(self, commands: dict[Path, list[str]]) -> Run:
        lines = [
            f"builddir = {for_ninja(self.folder)}",
            "rule dxc",
            f"  command = {SCRIPTS}/shaderlink-dxc -Fo $out $words",
        ]
        for output, words in commands.items():
            lines += [f"build {for_ninja(output)}: dxc", f"  words = {for_ninja(shlex.join(words))}"]
        (self.folder / "build.ninja").write_text("\n".join(lines) + "\n")
        command = ["ninja", "-f", self.folder / "build.ninja", f"-j{cpu_count()}", "-k0"]
        return timed(*command, cwd=self.root, may_fail=True, SHADERLINK_CACHE_DIR=self.cache)


class RealLibrary(WayIn):
    """An engine that loads DXC's library, and compiles on a thread for each core."""

    name, has_cache = "library", False
    threads = cpu_count()

    def __init__(self, root: Path, folder: Path) -> None:
        super().__init__(root, folder)
        self.library = Path(os.environ["DXC_LIBRARY"])

    def _run(self, commands: dict[Path, list[str]]) -> Run:
        lines = ("\t".join(["-Fo", str(output), *words]) + "\n" for output, words in commands.items())
        (self.folder / "list").write_text("".join(lines))
        command = [Ninja.runner, "--list", self.folder / "list", self.threads]
        return timed(*command, cwd=self.root, DXC_LIBRARY=self.library, SHADERLINK_CACHE_DIR=self.cache)


class StandIn(RealLibrary):
    name, has_cache = "stand-in", True

    def __init__(self, root: Path, folder: Path) -> None:
        super().__init__(root, folder)
        subprocess.run([SCRIPTS / "shaderlink", "wrap", self.library, "--out", folder], check=True, capture_output=True)
        self.library = folder / self.library.name
