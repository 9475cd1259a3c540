"""A real scheduler and workers, as separate processes on loopback."""

import contextlib
import json
import os
import subprocess
import sys

import pytest

from shaderlink.run import cluster_worker

from support.tree import (
    COMMAND,
    CRASHING,
    another_dxc,
    dxc,
    free_port,
    is_listening,
    missing,
    permuted,
    run,
    upgrade,
    wait_until,
)

# Counts what the workers fetch from the scheduler.
PRELOAD = """
def dask_setup(scheduler):
    get = scheduler.handlers["get_metadata"]
    def counting(keys, **options):
        print(keys[-1], file=open({log!r}, "a"))
        return get(keys=keys, **options)
    scheduler.handlers["get_metadata"] = counting
"""


class Cluster:
    def __init__(self, stack, folder, hidden):
        self._stack, self._folder, self._hidden = stack, folder, hidden
        self.fetches, port = folder / "fetches", free_port()
        self.address, self.workers = f"tcp://127.0.0.1:{port}", []
        (folder / "preload.py").write_text(PRELOAD.format(log=str(self.fetches)))
        self._start([], "dask_scheduler", "--port", port, "--preload", folder / "preload.py")
        wait_until(lambda: is_listening(port))

    def _start(self, prefix, module, *arguments, env=None):
        command = [
            *prefix,
            sys.executable,
            "-m",
            f"distributed.cli.{module}",
            "--host",
            "127.0.0.1",
            "--no-dashboard",
            "--dashboard-address",
            "127.0.0.1:0",
            *arguments,
        ]
        process = subprocess.Popen(
            list(map(str, command)), cwd=self._folder, env={**os.environ, **(env or {})}, stderr=subprocess.DEVNULL
        )
        self._stack.callback(process.wait)
        self._stack.callback(process.kill)
        return process

    def add(self, **named):
        import distributed

        # In its own mount namespace, where the source folder is empty.
        blind = [
            "unshare",
            "--map-root-user",
            "--mount",
            "sh",
            "-c",
            'mount -t tmpfs none "$0" && exec "$@"',
            self._hidden,
        ]
        if run(*blind, "true", status=None).returncode:
            missing("a working `unshare`")
        for name, env in named.items():
            self.workers.append(
                self._start(blind, "dask_worker", self.address, "--name", name, "--nthreads", 1, "--no-nanny", env=env)
            )
        with distributed.Client(self.address) as client:
            client.wait_for_workers(len(self.workers), timeout=60)


@pytest.fixture
def cluster(tree, tmp_path):
    with contextlib.ExitStack() as stack:
        yield Cluster(stack, tmp_path, tree.root)


def local_compiles(tree):
    return sum(
        each.get("cat") == "Compile" for each in json.loads((tree.root / "trace.json").read_text())["traceEvents"]
    )


def test_remote_compiles_give_local_bytes_through_a_crash_and_a_lost_worker(tree, cluster):
    cluster.add(one={}, two={})
    permuted(tree, 60).edit("a.hlsl", "float4 main", f"#if N == 5\n{CRASHING}#define main other\n#endif\nfloat4 main")
    command = [*COMMAND, "build", "-k", "--out", "out", "--cluster", cluster.address, "--trace", "trace.json"]
    with subprocess.Popen(command, cwd=tree.root, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as build:
        for _ in range(15):
            build.stdout.readline()
        cluster.workers[0].kill()
        output, errors = build.communicate(timeout=200)
    assert (errors, local_compiles(tree)) == ("error: the compiler crashed (SIGSEGV)\n  in a [N=5]\n", 0)
    assert "59 compiled" in output
    fetched = cluster.fetches.read_text().split()
    assert (len(set(fetched)), len(fetched)) == (2, 4), "two files, each once per worker"
    tree.edit("shaderlink.yaml", " 5,", "")
    tree.assert_as_fresh()
    tree.edit("h.hlsli", "float used", "// note\nfloat used")
    report = tree.build()
    assert (report.compiles, report.preprocesses) == (0, 0), "the dependencies that came back are exact"


def test_a_worker_with_another_compiler_is_refused_by_name(tree, cluster, tmp_path):
    cluster.add(odd={"SHADERLINK_DXC": str(another_dxc(tmp_path / "dxc"))})
    assert "worker 'odd'" in permuted(tree, 6).cli("build", "--cluster", cluster.address, status=2).stderr
    cluster.add(good={})
    errors = tree.cli("build", "--cluster", cluster.address, "--trace", "trace.json").stderr
    assert (errors.count("is refused: it has another DXC"), local_compiles(tree)) == (1, 0)
    tree.assert_as_fresh()


def test_another_version_of_shaderlink_is_refused_too():
    assert "another version" in cluster_worker.why_unusable((*cluster_worker._toolchain.get("dxc").digests, "0" * 64))


def test_a_worker_takes_up_a_compiler_that_was_replaced_in_place(tree, cluster, tmp_path, monkeypatch):
    library = another_dxc(tmp_path / "dxc")
    monkeypatch.setenv("SHADERLINK_DXC", str(library))
    cluster.add(one={})
    permuted(tree, 1).cli("build", "--cluster", cluster.address)
    upgrade(library)
    assert tree.cli("build", "--cluster", cluster.address, "--trace", "trace.json").stderr == ""
    assert ("dxc(upgrade)" in dxc().disassemble(tree.output("a.N-0.dxil")), local_compiles(tree)) == (True, 0)
