"""The contestants. Each builds one config into a folder of its own; `build` returns the wall time."""

import compileall
import multiprocessing
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measure import Run, timed

import shaderlink
from shaderlink.builder.folder.ledger import Ledger
from shaderlink.builder.stamp import state_path
from shaderlink.compilers.dxc.discovery import find as find_dxc
from shaderlink.compilers.dxc.library import Dxc
from shaderlink.config.planner import load_plan
from shaderlink.job import Job
from shaderlink.run.pool import cpu_count

SCRIPTS = Path(sys.executable).parent


def set_aside(folder: Path) -> None:
    """In place of deleting it, after which some file systems create files slowly for a while."""
    if folder.exists():
        folder.rename(Path(tempfile.mkdtemp(dir=folder.parent), "old"))


def prepare(scratch: Path) -> None:
    # As `pip install` does. An editable install may have no bytecode, and would compile itself at every start.
    compileall.compile_dir(Path(shaderlink.__file__).parent, quiet=1)
    os.environ["DXC_LIBRARY"], Ninja.runner = find_dxc().files[0], scratch / "runner"
    source = Path(__file__).with_name("runner.c")
    subprocess.run(["cc", "-O2", "-std=gnu11", source, "-o", Ninja.runner, "-ldl", "-pthread"], check=True)


def jobs_of(config: Path) -> list[Job]:
    return [unit for unit in load_plan(str(config)).units if isinstance(unit, Job) and unit.language == "hlsl"]


def arguments_of(job: Job) -> list[str]:
    entry = [] if job.profile.startswith("lib") else ["-E", job.entry]
    folders, defines = (f"-I{each}" for each in job.include_dirs), (f"-D{name}={value}" for name, value in job.defines)
    debug = ["-Zi", "-Fd", job.outputs["pdb"]] if "pdb" in job.formats else []
    return ["-T", job.profile, *entry, *folders, *defines, *job.args, *debug, job.source]


class Tool:
    name: str
    last: Run
    keeps_going = False

    def __init__(self, config: Path, folder: Path) -> None:
        self.config, self.root, self.folder = config, config.parent, folder
        self.reset()

    def reset(self) -> None:
        set_aside(self.folder)
        self.folder.mkdir(parents=True)

    def build(self) -> float:
        raise NotImplementedError


class Shaderlink(Tool):
    name = "shaderlink"

    @property
    def out(self) -> Path:
        return self.folder / "out"

    def command(self, *extra: object, verb: str = "build") -> list[object]:
        places = ["--out", self.out, "--cache-dir", self.folder / "cache"]
        return [SCRIPTS / "shaderlink", verb, self.config, *places, *extra]

    def build(self, *extra: object) -> float:
        self.last = timed(*self.command(*extra, *["-k"] * self.keeps_going), cwd=self.root, may_fail=self.keeps_going)
        return self.last.seconds

    @property
    def compiles(self) -> int:
        return int(re.findall(r"^(\d+) compiled, ", self.last.output, re.MULTILINE)[-1])

    def compile_seconds(self) -> dict[str, float]:
        """By output, how long its compile took inside the worker."""
        ledger = Ledger(state_path(str(self.out), str(self.config)))
        return {output: record.seconds for output, record in ledger.records.items()}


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

    name = "bare DXC"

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


def for_ninja(text: object) -> str:
    return re.sub(r"[$ :]", r"$\g<0>", str(text))


class Ninja(Tool):
    name = "ninja"
    runner: Path

    def reset(self) -> None:
        super().reset()
        self.configure()

    def configure(self) -> None:
        lines = [
            f"builddir = {for_ninja(self.folder)}",
            "rule dxc",
            f"  command = {self.runner} -Fo $out -MF $out.d $arguments",
        ]
        lines += ["  depfile = $out.d", "  deps = gcc"]
        for job in jobs_of(self.config):
            lines += [
                f"build {for_ninja(self.folder / job.id)}: dxc {for_ninja(job.source)}",
                f"  arguments = {for_ninja(shlex.join(arguments_of(job)))}",
            ]
        (self.folder / "build.ninja").write_text("\n".join(lines) + "\n")

    def build(self) -> float:
        words = ["-f", self.folder / "build.ninja", f"-j{cpu_count()}", f"-k{0 if self.keeps_going else 1}"]
        self.last = timed("ninja", *words, cwd=self.root, may_fail=self.keeps_going)
        return self.last.seconds

    @property
    def compiles(self) -> int:
        return len(re.findall(r"\[\d+/\d+\] ", self.last.output))

    def attempted(self) -> set[str]:
        """The outputs that the last build ran a command for."""
        paths = re.findall(r"\[\d+/\d+\] \S+ -Fo (.*?) -MF ", self.last.output)
        return {Path(shlex.split(each)[0]).relative_to(self.folder).as_posix() for each in paths}

    @property
    def failed(self) -> set[str]:
        paths = re.findall(r"^FAILED: (?:\[code=\d+\] )?(.*?) *$", self.last.output, re.MULTILINE)
        return {Path(each).relative_to(self.folder).as_posix() for each in paths}

    def compile_seconds(self) -> dict[str, float]:
        """By output, how long its latest command took."""
        rows = (line.split("\t") for line in (self.folder / ".ninja_log").read_text().splitlines()[1:])
        return {
            Path(output).relative_to(self.folder).as_posix(): (int(end) - int(start)) / 1000
            for start, end, _, output, _ in rows
        }


class ShaderMake(Tool):
    name = "ShaderMake"
    program: Path
    extra_arguments: list[str]

    def reset(self) -> None:
        super().reset()
        jobs, lines = jobs_of(self.config), []
        if len({(job.include_dirs, job.args) for job in jobs}) > 1:
            raise SystemExit("ShaderMake takes one set of include folders and arguments, and this config has several")
        for index, job in enumerate(jobs):
            stage, _, model = job.profile.partition("_")
            defines = " ".join(f"-D {name}={value}" for name, value in job.defines)
            lines.append(f'"{job.source}" -T {stage} -m {model} -E {job.entry} -s _{index} {defines}')
        (self.folder / "shaders.cfg").write_text("\n".join(lines) + "\n")
        self._options = [word for each in jobs[0].include_dirs for word in ("-I", self.root / each)]
        self._options += ["-X", " ".join(jobs[0].args)] if jobs[0].args else []

    def build(self) -> float:
        places = ["-c", self.folder / "shaders.cfg", "-o", self.folder / "out", "--sourceDir", self.root]
        return timed(
            self.program,
            "-p",
            "DXIL",
            "-b",
            "--compiler",
            Ninja.runner,
            *places,
            *self._options,
            *self.extra_arguments,
            cwd=self.root,
        ).seconds
