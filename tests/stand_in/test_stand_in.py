"""`shaderlink wrap`. An engine in C++ calls the stand-in and the real library, and must see the same from both."""

import contextlib
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from shaderlink.compilers.dxc.discovery import find as find_dxc

from support.stand_in_calls import EITHER, FILES, PASSED_ON, SERVED, call
from support.tree import (
    COMMAND,
    CRASHING,
    HANGING,
    PIXEL,
    REPOSITORY,
    Tree,
    counted,
    run,
    servers_under,
    tool,
    wait_until,
)

NAME = "libdxcompiler.so"
# DXC's own objects have no type information.
ADDRESSES = "-g -fsanitize=address,undefined -fno-sanitize=vptr -fno-sanitize-recover=all"
THREADS = "-g -fsanitize=thread"


def wrapped(folder, flags):
    (folder / "real").mkdir()
    (folder / "real" / NAME).symlink_to(find_dxc().files[0])
    environment = os.environ | {"CFLAGS": f"{flags} -Wall -Wextra -Werror", "CC": "gcc"}
    run(*COMMAND, "wrap", folder / "real" / NAME, "--out", folder / "stand in", env=environment)
    run(
        tool("g++"),
        *flags.split(),
        REPOSITORY / "tests/support/calling_engine.cpp",
        "-o",
        folder / "engine",
        "-pthread",
        "-ldl",
    )
    return folder


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    return wrapped(tmp_path_factory.mktemp("stand-in"), ADDRESSES)


@pytest.fixture
def packed(tree, monkeypatch):
    monkeypatch.setenv("ASAN_OPTIONS", "new_delete_type_mismatch=0")  # DXC itself does that.
    return Tree(tree.root / "packed").write(FILES)


def seen(built, packed, calls, library="stand in", threads=1, **environment):
    command = [built / "engine", built / library / NAME, threads]
    done = run(*command, input="\n".join(calls), cwd=packed.root.parent, env=os.environ | environment)
    return done.stdout.split("end\n")[:-1]


def assert_as_real(built, packed, calls, **options):
    """Returns what the cache has counted meanwhile."""
    before = counted()
    for line, ours, theirs in zip(
        calls, seen(built, packed, calls, **options), seen(built, packed, calls, "real"), strict=True
    ):
        assert ours == theirs, line
    return counted() - before


@contextlib.contextmanager
def running_engine(built, packed):
    """Yields a function that makes one call."""
    command = [built / "engine", built / "stand in" / NAME, "0"]
    with subprocess.Popen(
        command, cwd=packed.root.parent, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as engine:

        def make(line):
            print(line, file=engine.stdin, flush=True)
            return "".join(iter(engine.stdout.readline, "end\n"))

        yield make
    assert engine.returncode == 0


def test_a_miss_and_a_hit_give_all_that_the_real_library_gives(built, packed):
    assert assert_as_real(built, packed, SERVED)["compiles"] > len(SERVED) / 2
    again = assert_as_real(built, packed, SERVED)
    assert (again["compiles"], again["hits at level 1"]) == (0, len(SERVED) + 1)  # One call has another inside it.


def test_what_cannot_be_served_goes_to_the_real_library(built, packed):
    for _ in range(2):
        assert_as_real(built, packed, PASSED_ON + EITHER)
    assert "passed   2 from the stand-in to the real library: the argument -P" in run(*COMMAND, "cache", "stats").stdout


@pytest.mark.parametrize(
    ("file", "old", "new", "expected"),
    [
        ("inc/h.hlsli", "float used", "// A note.\nfloat used", {"hits at level 2": 2}),
        ("warns.hlsl", "float2 cut", "\n\nfloat2 cut", {"hits at level 1": 1, "hits at level 2": 1}),
        ("inc/h.hlsli", "return 3", "return 4", {"compiles": 1, "hits at level 3": 2}),
        ("common.hlsli", "return 2", "return 5", {"compiles": 2}),
        ("inc/h.hlsli", '"optional.hlsli"', '"other.hlsli"', {"hits at level 3": 2}),
        (
            "inc/h.hlsli",
            '#include "../common.hlsli"',
            "float common() { return 2; }",
            {"hits at level 3": 1, "compiles": 1},
        ),
    ],
)
def test_after_an_edit_the_handler_sees_the_calls_of_todays_source(built, packed, file, old, new, expected):
    calls = [call(), call(file="warns.hlsl")]
    assert_as_real(built, packed, calls[::-1])
    packed.edit(file, old, new)
    assert assert_as_real(built, packed, calls) == expected


def test_at_level_four_an_engine_gets_todays_container_with_the_pdb_of_one_compile(built, packed):
    calls, before = [call("-Zi", "-Qstrip_debug", "-Fd", "a.pdb"), call("-Zs", "-Fo", "a.dxil")], counted()
    first = seen(built, packed, calls, SHADERLINK_CACHE_LEVEL="4")
    assert first == seen(built, packed, calls, "real")
    packed.edit("inc/h.hlsli", "float unused() { return 3; }", "// A note.")
    assert seen(built, packed, calls, SHADERLINK_CACHE_LEVEL="4") == first
    assert counted() - before == {"compiles": 2, "hits at level 4": 2}
    assert assert_as_real(built, packed, calls)["compiles"] == 2


def test_a_file_that_now_hides_another_is_seen(built, packed):
    assert_as_real(built, packed, [call()])
    packed.write({"h.hlsli": "#pragma once\nfloat used() { return 8; }"})
    assert assert_as_real(built, packed, [call()]) == {"compiles": 1}


def test_sources_that_share_a_name_are_all_remembered(built, packed):
    packed.write({f"{each}.hlsl": PIXEL % each for each in range(20)})
    calls = [f"current\tplain\t0\t{each}.hlsl\t-T\tps_6_0\t-Zs" for each in range(20)]
    assert [assert_as_real(built, packed, calls) for _ in range(2)][1]["compiles"] == 0


def test_a_fault_of_our_own_leaves_the_compile_to_the_real_library(built, packed, tmp_path):
    shutil.copytree(REPOSITORY / "shaderlink", tmp_path / "package/shaderlink")
    Tree(tmp_path / "package/shaderlink").edit("compilers/dxc/analyze.py", "Slicer(text,", "Slicer(1 / 0,")
    run(*COMMAND, "wrap", built / "real" / NAME, "--out", tmp_path / "faulty", cwd=tmp_path / "package")
    counts = assert_as_real(built, packed, [call()], library=tmp_path / "faulty")
    assert counts == {"not served: shaderlink met an error of its own": 1}


def descriptors_of(process):
    return sorted(str(each.readlink()) for each in Path(f"/proc/{int(process)}/fd").iterdir())


def test_an_engine_that_unloads_the_library_keeps_its_one_connection(built, packed):
    with running_engine(built, packed) as make:
        expected = make(call())
        before = descriptors_of(process := make("reload"))
        assert (make(call()), descriptors_of(process)) == (expected, before)


def test_a_forked_child_keeps_its_own_files(built, packed):
    with running_engine(built, packed) as make:
        expected = make(call())
        before = descriptors_of(child := make("detach")).count(os.devnull)
        assert (make(call()), descriptors_of(child).count(os.devnull)) == (expected, before)


def test_many_threads(packed, tmp_path):
    calls = [call(f"-DN={each % 6}", interface=["current", "old"][each % 2]) for each in range(48)]
    # The sanitizer cannot place its memory if the system spreads addresses too widely.
    (built := wrapped(tmp_path, THREADS)).joinpath("engine").rename(built / "sanitized")
    (built / "engine").write_text(f'#!/bin/sh\nexec {tool("setarch")} -R {built}/sanitized "$@"')
    (built / "engine").chmod(0o755)
    assert assert_as_real(built, packed, calls, threads=16)["compiles"] <= 6
    assert len(servers_under(tmp_path)) == 1


def test_a_server_that_has_ended_or_is_stuck_costs_no_result(built, packed, tmp_path):
    (expected,) = seen(built, packed, [call()], "real")
    with running_engine(built, packed) as make:
        make("tick")  # Signals now interrupt every wait.
        assert make(call()) == expected
        for how in (signal.SIGKILL, signal.SIGSTOP):
            (server,) = servers_under(tmp_path)
            os.kill(server, how)
            assert make(call()) == expected
    assert counted()["hits at level 1"] == 2


def test_a_slow_handler_holds_no_worker_and_is_asked_once(built, packed):
    assert_as_real(built, packed, [call(handler="slow")])


def test_a_crash_and_a_time_out_fail_one_shader(built, packed):
    packed.write({"crashes.hlsl": CRASHING, "hangs.hlsl": HANGING})
    calls = [call(file="crashes.hlsl"), call(file="hangs.hlsl"), call()]
    crashed, hung, last = seen(built, packed, calls, SHADERLINK_TIMEOUT="3")
    assert ("errors error: the compiler crashed" in crashed, "timed out after 3 s" in hung) == (True, True)
    assert [last] == seen(built, packed, [call()], "real")


def test_without_a_server_or_without_shaderlink_the_real_library_compiles(built, packed, tmp_path):
    assert assert_as_real(built, packed, [call()], SHADERLINK_SERVER="0") == {}
    assert assert_as_real(built, packed, [call()], PYTHONHOME=str(tmp_path)) == {}  # Python does not start.
    shutil.copytree(REPOSITORY / "shaderlink", tmp_path / "package/shaderlink")
    run(*COMMAND, "wrap", built / "real" / NAME, "--out", tmp_path / "orphan", cwd=tmp_path / "package")
    shutil.rmtree(tmp_path / "package")
    assert assert_as_real(built, packed, [call()], library=tmp_path / "orphan", PATH="") == {}
    assert not servers_under(tmp_path)
    on_path = os.path.dirname(COMMAND[0])
    assert assert_as_real(built, packed, [call()], library=tmp_path / "orphan", PATH=on_path) == {"compiles": 1}


def test_a_stand_in_is_never_taken_for_the_compiler(built, tree, tmp_path):
    folder = shutil.copytree(built / "real", tmp_path / "dxc")
    for _ in range(2):  # In place, and then over a stand-in.
        run(*COMMAND, "wrap", folder / NAME, "--out", folder)
        assert sorted(os.listdir(folder)) == ["libdxcompiler-real.so", NAME]
    (folder / "dxc").write_text("#!/bin/sh\n")
    tree.configure("shaders: {a: {source: a.hlsl, profile: ps_6_0}}", a=PIXEL % 1)
    for environment in (
        {"SHADERLINK_DXC": str(folder / NAME)},
        {"PATH": str(folder)},
        {"LD_LIBRARY_PATH": str(folder)},
    ):
        assert "libdxcompiler-real.so" in tree.cli("doctor", env=environment).stdout
    tree.cli("build", env=environment)
    tree.assert_as_dxc()
    (folder / "libdxcompiler-real.so").unlink()
    assert "libdxcompiler-real.so" in tree.cli("build", env=environment, status=2).stderr


@pytest.mark.parametrize(
    ("library", "environment", "said"),
    [
        ("absent.so", {}, "absent.so is not a file"),
        ("text.so", {}, "cannot be loaded as a DXC library"),
        ("text.dll", {}, "is not a DXC library"),
        (NAME, {"CC": "no-such-cc"}, "CC names no-such-cc"),
        (NAME, {"CC": "", "PATH": ""}, "wrap needs a C compiler"),
        (NAME, {"CFLAGS": "--nonsense"}, "could not build the stand-in"),
    ],
)
def test_a_wrong_call_of_wrap_writes_nothing(tree, library, environment, said):
    tree.write({"text.so": "text", "text.dll": "text"}).root.joinpath(NAME).symlink_to(find_dxc().files[0])
    assert said in tree.cli("wrap", library, "--out", "out", env=environment, status=2).stderr
    assert not tree.out.exists()


def test_a_c_compiler_for_another_architecture_is_refused(tree):
    tool("x86_64-w64-mingw32-gcc")
    for_arm64 = b"MZ".ljust(60, b"\0") + b"\x40\0\0\0PE\0\0\x64\xaaDxcCreateInstance"
    said = tree.write({"arm.dll": for_arm64}).cli("wrap", "arm.dll", "--out", "out", env={"CC": ""}, status=2).stderr
    assert "builds for x64, but arm.dll is for arm64" in said
    assert not tree.out.exists()


def test_the_server_ends_though_an_engine_keeps_its_connection(built, packed, tmp_path):
    with running_engine(built, packed) as make:
        make(call())
        assert run(*COMMAND, "server", "stop").stdout.startswith("stopped")
        wait_until(lambda: not servers_under(tmp_path))
