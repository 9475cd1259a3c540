"""Finding DXC, refusing what is not one, and surviving it."""

import contextlib
import ctypes.util
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from shaderlink import UsageError
from shaderlink.compilers import discovery
from shaderlink.compilers.dxc.discovery import find as find_dxc
from shaderlink.compilers.libraries import is_library_name

from support.tree import (
    COMMAND,
    CRASHING,
    HANGING,
    ONE_SHADER,
    PIXEL,
    another_dxc,
    missing,
    run,
    statuses,
    tool,
    wait_until,
)

TWO = "shaders: {bad: {source: bad.hlsl, profile: ps_6_0}, good: {source: good.hlsl, profile: ps_6_0}}\n"


def test_doctor(tree):
    lines = [line.split(None, 1) for line in tree.cli("doctor").stdout.splitlines()]
    facts = dict(lines)
    assert "libdxcompiler" in facts["DXC"]
    assert (facts["version"][:2], facts["links"], facts["signs"].split(";")[0] in ("yes", "no")) == ("1.", "yes", True)


def test_the_users_dxc_comes_first(tmp_path, monkeypatch):
    for home in ("named", "path", "sdk"):
        for name in ("bin/dxc", "lib/libdxcompiler.so"):
            (tmp_path / home / name).parent.mkdir(parents=True)
            (tmp_path / home / name).touch()
    (tmp_path / "named/lib/libdxil.so").touch()
    monkeypatch.delenv("SHADERLINK_DXC", raising=False)
    settings = [("VULKAN_SDK", "sdk", ""), ("PATH", "path", "bin")]
    settings += [("SHADERLINK_DXC", "named", each) for each in ("", "bin/dxc", "lib/libdxcompiler.so")]
    for variable, home, below in settings:
        monkeypatch.setenv(variable, str(tmp_path / home / below))
        assert find_dxc().files[0] == str(tmp_path / home / "lib/libdxcompiler.so")
    assert find_dxc().files[1] == str(tmp_path / "named/lib/libdxil.so")


def test_with_no_dxc_the_error_says_how_to_get_one(monkeypatch):
    monkeypatch.setattr(discovery, "IMPORT_PATH", [])
    for name in ("PATH", "VULKAN_SDK", "SHADERLINK_DXC"):
        monkeypatch.setenv(name, "")
    with pytest.raises(UsageError, match=r"no DXC was found.*extra 'dxc'.*SHADERLINK_DXC"):
        find_dxc()


def test_an_altered_embedded_compiler_is_not_loaded(tree, tmp_path):
    library = another_dxc(tmp_path / "packages/compushady/backends")
    library.rename(library.with_name("libdxcompiler_x86_64.so"))
    (tmp_path / "packages/compushady/__init__.py").touch()
    environment = {"PYTHONPATH": str(tmp_path / "packages"), "SHADERLINK_DXC": "", "PATH": "", "VULKAN_SDK": ""}
    assert (
        "not the expected ade5a6ed"
        in tree.configure(ONE_SHADER, a=PIXEL % 1).cli("build", status=2, env=environment).stderr
    )


def test_foreign_libraries_are_refused(tree):
    tree.configure(ONE_SHADER, a=PIXEL % 1).write(
        {"text.so": "words", "abort.c": "#include <stdlib.h>\n__attribute__((constructor)) void f(void) { abort(); }"}
    )
    run(tool("cc"), "-shared", "-fPIC", "abort.c", "-o", "abort.so", cwd=tree.root)
    ctypes.CDLL(ctypes.util.find_library("m"))
    libm = next(
        line.split()[-1]
        for line in Path("/proc/self/maps").read_text().splitlines()
        if "/libm." in line or "/libm-" in line
    )
    cases = {
        "text.so": "cannot be loaded",
        libm: "is not a DXC library",
        "abort.so": "on loading, the compiler crashed",
        "none": "does not exist",
    }
    for library, expected in cases.items():
        assert expected in tree.cli("build", status=2, env={"SHADERLINK_DXC": library}).stderr


def test_an_old_dxc_is_refused(tree):
    library = os.environ.get("OLD_DXC") or missing("a DXC of the 1.6 era, named by OLD_DXC,")
    assert (
        "old DXC"
        in tree.configure(ONE_SHADER, a=PIXEL % 1).cli("build", status=2, env={"SHADERLINK_DXC": library}).stderr
    )


def test_a_pinned_version(tree):
    facts = dict(line.split(None, 1) for line in tree.cli("doctor").stdout.splitlines())
    for good in (facts["version"], facts["version"][:3], f"sha256:{facts['sha256']}"):
        assert tree.configure(f"dxc_version: {good}\n{ONE_SHADER}", a=PIXEL % 1).build().ok
    for bad in ("1.5", facts["version"][:-1], "sha256:00"):
        assert f"pins DXC {bad}" in tree.configure(f"dxc_version: {bad}\n{ONE_SHADER}").cli("build", status=2).stderr


@pytest.mark.parametrize(
    ("source", "expected"), [(CRASHING, "crashed (SIGSEGV)"), (HANGING, "timed out after 3 s")], ids=["crash", "hang"]
)
def test_a_crash_or_a_hang_fails_that_shader_alone(tree, source, expected):
    report = tree.configure(f"timeout: {3 if source is HANGING else 100}\n{TWO}", bad=source, good=PIXEL % 1).try_build(
        jobs=1
    )
    assert statuses(report) == {"bad": "failed", "good": "compiled"}
    assert expected in report.shaders[0].messages


def processes_in(group):
    found = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            state, _, its_group = path.read_text().rpartition(")")[2].split()[:3]
            found += [path.parent.name] if int(its_group) == group and state != "Z" else []
    return found


@pytest.mark.parametrize("how", ["terminal", "interrupt", "kill", "scons"])
def test_stopping_leaves_no_process_and_no_partial_file(tree, how):
    script = 'import shaderlink\nEnvironment(tools=[shaderlink.scons.generate]).Shaders("out", "shaderlink.yaml")'
    tree.configure(TWO, bad=HANGING, good=PIXEL % 1).write({"SConstruct": script})
    ours = [*COMMAND, "build", "--out", "out", "-j2", "--report", "report.json"]
    build = subprocess.Popen(
        [sys.executable, "-m", "SCons", "-j2"] if how == "scons" else ours,
        cwd=tree.root,
        start_new_session=True,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    wait_until((tree.out / "good.dxil").exists)
    (os.killpg if how in ("terminal", "scons") else os.kill)(
        build.pid, signal.SIGKILL if how == "kill" else signal.SIGINT
    )
    errors = build.communicate(timeout=30)[1]
    wait_until(lambda: not processes_in(build.pid), 30)
    assert list(tree.outputs()) == ["good.dxil"]
    assert b"Traceback" not in errors
    if how in ("terminal", "interrupt"):
        assert (build.returncode, errors) == (130, b"shaderlink: interrupted\n")
        assert json.loads((tree.root / "report.json").read_text())["errors"] == ["error: interrupted"]


def test_ctrl_c_ends_a_worker_that_is_still_starting_without_a_traceback(tree):
    """Python runs `sitecustomize` before any of our code."""
    tree.configure(ONE_SHADER, a=PIXEL % 1)
    interrupt = "import os, signal\nif 'SHADERLINK_IMPORT_PATH' in os.environ:\n    os.killpg(0, signal.SIGINT)\n"
    tree.write({"hooks/sitecustomize.py": interrupt})
    done = run(
        *COMMAND,
        "build",
        status=130,
        cwd=tree.root,
        env={**os.environ, "PYTHONPATH": str(tree.root / "hooks")},
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert done.stderr == "shaderlink: interrupted\n"


@pytest.mark.parametrize(("content", "expected"), [(b"words", "cannot be loaded"), (None, "has no DxcCreateInstance")])
def test_a_validator_that_does_not_load_is_named(tree, tmp_path, content, expected):
    validator = another_dxc(tmp_path / "dxc").with_name("libdxil.so")
    if content:
        validator.write_bytes(content)
    else:
        run(tool("cc"), "-shared", "-x", "c", os.devnull, "-o", validator)
    errors = (
        tree.configure(ONE_SHADER, a=PIXEL % 1)
        .cli("build", status=2, env={"SHADERLINK_DXC": str(validator.parent)})
        .stderr
    )
    assert errors.startswith(f"error: DXC's validator {validator} ")
    assert expected in errors


@pytest.mark.parametrize(
    ("platform", "names"),
    [
        ("linux", ["libslang-compiler.so", "libslang-compiler.so.0.2026.12", "libslang-compiler-2026.12.so"]),
        ("darwin", ["libslang-compiler.dylib", "libslang-compiler.0.2026.12.dylib"]),
        ("win32", ["slang-compiler.dll", "Slang-Compiler.DLL"]),
    ],
)
def test_a_library_is_found_under_each_platforms_names(platform, names):
    assert all(is_library_name(name, "slang-compiler", platform) for name in names)
    assert not any(is_library_name(name, "slang", platform) for name in names)
    assert not any(is_library_name(f"{name}.debug", "slang-compiler", platform) for name in names)
