"""Forks, signals, closed streams and processes that outlive a build."""

import math
import os
import pickle
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from shaderlink import ConfigError, files
from shaderlink.job import Settings
from shaderlink.run import pool
from shaderlink.run.protocol import Load
from shaderlink.service.service import Service

from support.tree import COMMAND, ONE_SHADER, PIXEL, permuted, run, wait_until


def test_a_config_error_survives_pickling(tree):
    with pytest.raises(ConfigError) as caught:
        tree.configure("one: 1\ntwo: 2").try_build()
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (copy.problems, str(copy)) == (caught.value.problems, str(caught.value))


def test_a_forked_process_has_temporary_names_of_its_own(tmp_path):
    script = """if True:
        import os, sys
        from shaderlink.files import write_atomically
        sys.addaudithook(lambda event, arguments: event == "os.rename" and print(arguments[0], flush=True))
        if child := os.fork():
            os.waitpid(child, 0)
        write_atomically("file", b"")
        """
    assert len(set(run(sys.executable, "-c", script, cwd=tmp_path).stdout.split())) == 2


@pytest.mark.parametrize("closed", [[0, 1], [2], "reader"], ids=str)
def test_a_build_needs_no_one_to_listen(tree, closed):
    permuted(tree, 2).edit("h.hlsli", "return 3;", "float2 w = float4(1, 2, 3, 4); return 3;")
    reading, writing = os.pipe()
    os.close(reading)
    for _ in range(3):  # The last is answered by the stamp.
        options = (
            {"stdout": writing, "stderr": writing}
            if closed == "reader"
            else {"preexec_fn": lambda: list(map(os.close, closed))}
        )
        assert subprocess.run([*COMMAND, "build", "--out", "out"], cwd=tree.root, **options).returncode == 0
    tree.assert_as_dxc()
    assert subprocess.run([*COMMAND, "schema"], stdout=writing).returncode == 141
    os.close(writing)


def test_no_name_steers_a_terminal_or_a_ci_runner(tree):
    name = "x\n::error::forged\n\x1b[2J ##[error]y ##vso[task.complete]\x9b.hlsl"
    tree.configure("shaders: {all: {source: '*.hlsl', profile: ps_6_0}}")
    for value, commands in ((1, [("explain", 0), ("build", 0)]), ("nowhere", [("verify", 1), ("build", 1)])):
        tree.write({name: PIXEL % value})
        for command, status in commands:
            done = tree.cli(command, status=status, env={"GITHUB_ACTIONS": "true"})
            assert "forged" in done.stdout + done.stderr
            assert not re.search(r"^\s*::error::forged|[\x1b\x9b]|##(vso)?\[", done.stdout + done.stderr, re.MULTILINE)


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_inside_a_c_modules_import_ends_the_build_as_any_other_does(tree, sent):
    hook = f"import os, sys\nsys.addaudithook(lambda event, arguments: event == 'import' and arguments[0] == 'datetime' and os.kill(os.getpid(), {int(sent)}))"
    tree.configure(ONE_SHADER, a=PIXEL % 1).write({"hooks/sitecustomize.py": hook})
    environment = {**os.environ, "PYTHONPATH": str(tree.root / "hooks")}
    done = run(
        *COMMAND,
        "build",
        status=130,
        cwd=tree.root,
        env=environment,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert done.stderr == "shaderlink: interrupted\n"


def test_a_worker_that_holds_the_interpreter_ends_with_its_build(tree):
    stuck = """
        import dataclasses, os, pathlib, re, signal
        @dataclasses.dataclass(frozen=True)
        class Stuck:
            def run(self, module):
                signal.alarm(60)
                pathlib.Path(f"{os.getpid()}.pid").touch()
                re.match(r"(a+)+$", "a" * 60 + "b")
        """
    tree.configure(f"pipeline: [stuck.py]\n{ONE_SHADER}", a=PIXEL % 1).write({"stuck.py": stuck})
    with subprocess.Popen([*COMMAND, "build"], cwd=tree.root) as build:
        status = Path("/proc", wait_until(lambda: list(tree.root.glob("*.pid")))[0].stem, "stat")
        build.kill()

    def has_ended():
        try:
            return status.read_text().rpartition(")")[2].split()[0] == "Z"
        except OSError:
            return True

    wait_until(has_ended, 20)


@pytest.mark.parametrize(("lifetime", "processes"), [(math.inf, 1), (0, 3)])
def test_a_worker_that_has_worked_long_gets_a_new_process(tmp_path, monkeypatch, lifetime, processes):
    monkeypatch.setattr(pool, "_BUSY_SECONDS_OF_A_PROCESS", lifetime)
    seen = set()
    with Service(Settings(cache_dir=str(tmp_path), jobs=1), pytest.fail) as service:
        for _ in range(3):
            service.runner.call(Load("dxc"), object)
            with service.runner.pool.worker() as worker:
                seen.add(worker._process.pid)
    assert len(seen) == processes


def test_a_no_op_and_a_builds_own_process_load_only_what_they_need(tree):
    script = "import sys\nfrom shaderlink.cli import main\nmain(['build'])\nprint(*sys.modules, open('/proc/self/maps').read())"
    tree.configure(
        "shaders: {a: {source: a.hlsl, profile: lib_6_x, pipeline: [internalize]}}", a="float f() { return 1; }"
    )
    first = run(sys.executable, "-c", script, cwd=tree.root).stdout
    assert "1 compiled" in first
    assert not re.search("llvmlite|libdxcompiler|libslang", first)
    last = [run(sys.executable, "-c", script, cwd=tree.root).stdout for _ in range(3)][-1]
    assert not {"msgspec", "hashlib", "yaml"}.intersection(last.split())


def test_a_fingerprint_is_not_trusted_while_a_second_edit_could_get_the_same_time(tmp_path, monkeypatch):
    (path := tmp_path / "file").touch()
    changed = path.stat().st_ctime_ns
    for age, is_trusted in ((files.CLOCK_TICK_NS // 2, False), (3 * 10**9, True)):
        monkeypatch.setattr(files.time, "time_ns", lambda age=age: changed + age)
        assert (files.fingerprint(str(path)) != files.UNTRUSTED) == is_trusted
    assert not files.is_unchanged(str(path), files.UNTRUSTED)
