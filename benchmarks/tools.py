"""The contestants. Each builds one config into a folder of its own; `build` returns the wall time."""

import multiprocessing
import os
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

from shaderlink.compilers.discovery import find_dxc
from shaderlink.compilers.dxc import Dxc
from shaderlink.config.planner import load_plan
from shaderlink.engine.pool import cpu_count
from shaderlink.job import Job

SCRIPTS = Path(sys.executable).parent


def timed(*command: object, cwd: Path) -> tuple[float, float]:
    """Seconds, and the peak memory of its largest process in MB."""
    started = time.perf_counter()
    environment = {**os.environ, "DXC_LIBRARY": find_dxc().files[0]}
    process = subprocess.Popen(list(map(str, command)), cwd=cwd, env=environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {shlex.join(map(str, command))}")
    return time.perf_counter() - started, usage.ru_maxrss / 1024


def jobs_of(config: Path) -> list[Job]:
    return [unit for unit in load_plan(str(config)).units if isinstance(unit, Job) and unit.language == "hlsl"]


def arguments_of(job: Job) -> list[str]:
    entry = [] if job.profile.startswith("lib") else ["-E", job.entry]
    folders, defines = (f"-I{each}" for each in job.include_dirs), (f"-D{name}={value}" for name, value in job.defines)
    return ["-T", job.profile, *entry, *folders, *defines, *job.args, job.source]


class Tool:
    def __init__(self, config: Path, folder: Path) -> None:
        self.config, self.root, self.folder = config, config.parent, folder
        self.reset()

    def reset(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir(parents=True)

    def build(self) -> float:
        raise NotImplementedError


class Shaderlink(Tool):
    def command(self, *extra: object, verb: str = "build") -> list[object]:
        return [
            SCRIPTS / "shaderlink",
            verb,
            self.config,
            "--out",
            self.folder / "out",
            "--cache-dir",
            self.folder / "cache",
            *extra,
        ]

    def build(self, *extra: object) -> float:
        return timed(*self.command(*extra), cwd=self.root)[0]


def _compile_share(root: Path, jobs: list[Job], position: "multiprocessing.sharedctypes.Synchronized[int]") -> None:
    dxc = Dxc(*find_dxc().files)

    def include(name: str) -> bytes | None:
        return (root / name).read_bytes() if (root / name).is_file() else None

    while True:
        with position.get_lock():
            index, position.value = position.value, position.value + 1
        if index >= len(jobs):
            return
        assert dxc.compile((root / jobs[index].source).read_bytes(), arguments_of(jobs[index]), include).ok


class BareDxc(Tool):
    """The library calls alone, in forked processes: no start-up, keys, signing or writing."""

    def build(self) -> float:
        context = multiprocessing.get_context("fork")
        arguments = (self.root, jobs_of(self.config), context.Value("i", 0))
        started = time.perf_counter()
        workers = [context.Process(target=_compile_share, args=arguments) for _ in range(cpu_count())]
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join()
            assert worker.exitcode == 0
        return time.perf_counter() - started


class Ninja(Tool):
    runner: Path

    def reset(self) -> None:
        super().reset()
        lines = [f"builddir = {self.folder}", "rule dxc", f"  command = {self.runner} -Fo $out -MF $out.d $arguments"]
        lines += ["  depfile = $out.d", "  deps = gcc"]
        for job in jobs_of(self.config):
            lines += [
                f"build {self.folder / job.id}: dxc {job.source}",
                f"  arguments = {shlex.join(arguments_of(job))}",
            ]
        (self.folder / "build.ninja").write_text("\n".join(lines) + "\n")

    def build(self) -> float:
        return timed("ninja", "-f", self.folder / "build.ninja", f"-j{cpu_count()}", cwd=self.root)[0]


class ShaderMake(Tool):
    program: Path

    def reset(self) -> None:
        super().reset()
        jobs, lines = jobs_of(self.config), []
        for index, job in enumerate(jobs):
            stage, _, model = job.profile.partition("_")
            defines = " ".join(f"-D {name}={value}" for name, value in job.defines)
            lines.append(f"{job.source} -T {stage} -m {model} -E {job.entry} -s _{index} {defines}")
        (self.folder / "shaders.cfg").write_text("\n".join(lines) + "\n")
        self._options = [word for each in jobs[0].include_dirs for word in ("-I", self.root / each)]
        self._options += ["-X", " ".join(jobs[0].args)] if jobs[0].args else []

    def build(self) -> float:
        places = ["-c", self.folder / "shaders.cfg", "-o", self.folder / "out", "--sourceDir", self.root]
        return timed(
            self.program, "-p", "DXIL", "-b", "--compiler", Ninja.runner, *places, *self._options, cwd=self.root
        )[0]
