"""What the tests share: a scratch shader tree, and DXC called directly as the reference."""

import atexit
import collections
import contextlib
import functools
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import textwrap
import time
from pathlib import Path

import pytest

import shaderlink
from shaderlink.cache.folder import FolderStore
from shaderlink.cache.statistics import read_statistics
from shaderlink.cache.tiers import Cache
from shaderlink.compilers.dxc.discovery import find as find_dxc
from shaderlink.compilers.dxc.library import Dxc
from shaderlink.compilers.table import COMPILERS
from shaderlink.config.planner import load_plan
from shaderlink.dxil.container import read_parts
from shaderlink.job import Bundle, Job
from shaderlink.linker.describe import as_json, inspection_of
from shaderlink.run.toolchain import Toolchain

from support.oracle import compile_directly
from support.warm_workers import warm_workers

REPOSITORY = Path(__file__).parents[2]
COMMAND = [sys.executable, "-m", "shaderlink"]
PIXEL = "float4 main() : SV_Target { return %s; }\n"
ONE_SHADER = "shaders: {a: {source: a.hlsl, profile: ps_6_0}}\n"
CHAIN = "[internalize, remove-dead, strip-export]"
# Long enough to overflow DXC's stack, and a loop that it takes minutes to unroll.
CRASHING = PIXEL % "+".join(["1.0"] * 200_000)
HANGING = """RWBuffer<float> b;
float4 main(float x : X) : SV_Target {
    [unroll] for (int i = 0; i < 1000; i++) [unroll] for (int j = 0; j < 1000; j++) x = sin(x + b[i * j]);
    return x;
}"""


def missing(what):
    if os.environ.get("CI"):
        pytest.fail(f"{what} is missing; .ci/run installs it")
    pytest.skip(f"{what} is not installed")


def tool(name):
    return shutil.which(name, path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin") or missing(name)


def run(*command, status=0, **options):
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, errors="replace", timeout=300, **options
    )
    assert status is None or done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return result


def read_each(paths, read=Path.read_bytes):
    """What is in these paths. One that a running process has removed since it was listed is left out."""
    found = {}
    for path in paths:
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            found[path] = read(path)
    return found


def state_and_parent(process):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[:2]
    return ["", ""]


def children_of(process):
    return [int(each.name) for each in Path("/proc").glob("[0-9]*") if state_and_parent(each.name)[1] == str(process)]


def servers_under(folder):
    """The process ids of the servers whose cache is in this folder."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            is_server = b"server/start.py\0serve\0" in (process / "cmdline").read_bytes()
            if is_server and os.fsencode(f"SHADERLINK_CACHE_DIR={folder}/") in (process / "environ").read_bytes():
                found.append(int(process.name))
    return found


def counted(cache=None):
    """What has come of the look-ups in a cache so far: the compiles, and the hits at each level."""
    counts = read_statistics(str(cache or os.environ["SHADERLINK_CACHE_DIR"]))
    return collections.Counter({name: round(count) for name, count in counts.items() if "seconds" not in name})


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@functools.cache
def dxc():
    return Dxc(*find_dxc().files)


@functools.cache
def cache_of_compiler_digests():
    """Each test's cache starts as a copy of this folder. Hashing the compilers anew would be a third of a small build."""
    atexit.register(shutil.rmtree, folder := tempfile.mkdtemp())
    toolchain = Toolchain(Cache(FolderStore(folder), None, 2**20, print))
    for name in COMPILERS:
        toolchain.get_if_installed(name)
    return folder


def arguments_of(job):
    """What a user would give DXC for a job."""
    entry = [] if job.profile.startswith("lib_") else ["-E", job.entry]
    folders = [word for folder in job.include_dirs for word in ("-I", folder)]
    defines = [word for name, value in job.defines for word in ("-D", f"{name}={value}")]
    debug = []
    if "pdb" in job.formats:
        debug = ["-Zi"] * {"-Zi", "-Zs"}.isdisjoint(job.args) + ["-Fd", job.outputs["pdb"]]
    elif "-Zi" in job.args and {"-Qembed_debug", "-Qstrip_debug", "-spirv"}.isdisjoint(job.args):
        debug = ["-Qembed_debug"]  # As the program adds it.
    return ["-T", job.profile, *entry, *folders, *defines, *job.args, *debug]


def without_digest(container):
    return container[:4] + container[20:] if container.startswith(b"DXBC") else container


def inspect(container):
    return json.loads(as_json(inspection_of(dxc(), container)))


def linkages(container):
    return {each["name"]: each["linkage"] for each in inspect(container)["functions"]}


def reflection_text(container):
    return dxc().disassemble(read_parts(container)["STAT"])


def another_dxc(folder):
    """The same compiler in other bytes."""
    library = Path(folder, "libdxcompiler.so")
    library.parent.mkdir(parents=True, exist_ok=True)
    library.write_bytes(Path(find_dxc().files[0]).read_bytes() + b"\0")
    return library


def upgrade(library):
    """Replace it with a compiler that writes another name into its output."""
    library.with_name("next").write_bytes(library.read_bytes().replace(b"dxc(private)", b"dxc(upgrade)"))
    library.with_name("next").replace(library)


class Tree:
    def __init__(self, root):
        self.root, self.out = Path(root), Path(root, "out")
        self.root.mkdir(parents=True, exist_ok=True)

    def write(self, files):
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).lstrip("\n").encode())
        return self

    def configure(self, text, **files):
        return self.write({"shaderlink.yaml": text, **{f"{name}.hlsl": content for name, content in files.items()}})

    def edit(self, name, old, new):
        path = self.root / name
        text = path.read_bytes().decode()
        assert old in text
        path.write_bytes(text.replace(old, new).encode())

    def try_build(self, **options):
        with warm_workers(self.root):
            return shaderlink.build(
                self.root / "shaderlink.yaml", **{"out": self.out, "keep_going": True, "jobs": 2, **options}
            )

    def build(self, **options):
        report = self.try_build(**options)
        assert report.ok, [each.messages for each in report.shaders]
        return report

    def failure(self, **options):
        report = self.try_build(**options)
        assert not report.ok
        return "\n".join(each.messages for each in report.shaders if each.status == "failed")

    def cli(self, *arguments, status=0, env=None):
        if arguments[0] in ("build", "explain", "verify"):
            arguments = (arguments[0], "--out", "out", *arguments[1:])
        return run(*COMMAND, *arguments, status=status, cwd=self.root, env={**os.environ, **(env or {})})

    def scons(self, *arguments, status=0):
        return run(sys.executable, "-m", "SCons", "-Q", *arguments, status=status, cwd=self.root)

    def output(self, name="a.dxil"):
        return (self.out / name).read_bytes()

    def outputs(self, folder=None):
        folder = folder or self.out
        files = (path for path in folder.rglob("*") if path.is_file() and ".shaderlink" not in path.parts)
        return {path.relative_to(folder).as_posix(): content for path, content in read_each(files).items()}

    def directly(self, source, *arguments):
        result = compile_directly(self.root, source, *arguments)
        assert result.ok, result.messages
        return without_digest(result.output)

    def assert_as_dxc(self, variant=None):
        """Each binary that no pass or link has touched is what DXC, called directly, makes of the files."""
        plan, outputs = load_plan(str(self.root / "shaderlink.yaml"), variant), self.outputs()
        for job in plan.units:
            if isinstance(job, Job) and job.language == "hlsl" and not job.pipeline:
                expected = self.directly(job.source, *arguments_of(job))
                if "binary" in job.formats:
                    assert without_digest(outputs[job.id]) == expected, job.label
                for bundle in (each for each in plan.units if isinstance(each, Bundle) and job.id in each.members):
                    assert bundle.kind in ("program", "structs") or expected[4:] in outputs[bundle.path], job.label

    def assert_as_fresh(self):
        """As `assert_as_dxc`, and every other output is that of a build that has no cache and trusts no key."""
        self.assert_as_dxc()
        scratch = self.root.with_name(f"{self.root.name}-fresh")
        shutil.rmtree(scratch, ignore_errors=True)
        shutil.copytree(cache_of_compiler_digests(), scratch / "cache")
        self.cli(
            "build", "--out", scratch / "out", "--cache-dir", scratch / "cache", "--cache-level", "1", "--remote", ""
        )
        assert self.outputs() == self.outputs(scratch / "out")

    def copy_to(self, folder):
        shutil.copytree(self.root, folder, ignore=shutil.ignore_patterns("out"), symlinks=True)
        return Tree(folder)


def statuses(report):
    return {each.label: each.status for each in report.shaders}


def compiled(report):
    return sorted(each.label for each in report.shaders if each.status == "compiled")


def permuted(tree, count, extra=""):
    """`count` different shaders over one header."""
    config = f"{extra}\nshaders: {{a: {{source: a.hlsl, profile: ps_6_0, permutations: {{N: {list(range(count))}}}}}}}"
    header = "float used() { return 2; }\nfloat unused() { return 3; }\n"
    return tree.configure(config, a='#include "h.hlsli"\n' + PIXEL % "N * used()").write({"h.hlsli": header})
