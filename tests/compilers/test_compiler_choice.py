"""The user's DXC is used, or the user is told. The reference for a program's library is the system's own loader."""

import json
import os
import shutil
import struct
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from shaderlink import UsageError
from shaderlink.compilers import discovery, loader
from shaderlink.compilers.dxc.discovery import find as find_dxc

from support.tree import ONE_SHADER, PIXEL, REPOSITORY, another_dxc, dxc, run, tool, upgrade

LAUNCHER = Path(sys.executable).with_name("shaderlink-dxc")
COMPILE = ("-T", "ps_6_0", "a.hlsl", "-Fo", "a.dxil")
ELF_FOR_X86 = b"\x7fELF\1\1\1" + bytes(9) + struct.pack("<HHI", 3, 3, 1) + bytes(100)
PRINTS_ITS_LIBRARY = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
int main(void) { Dl_info found; dladdr(dlsym(RTLD_DEFAULT, "DxcCreateInstance"), &found); puts(found.dli_fname); }
"""


@pytest.fixture(autouse=True)
def no_other_dxc(monkeypatch):
    for name in ("SHADERLINK_DXC", "VULKAN_SDK", "LD_LIBRARY_PATH"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="module")
def pinned(tmp_path_factory):
    """A DXC that writes a name of its own into each shader."""
    upgrade(library := another_dxc(tmp_path_factory.mktemp("pinned")))
    return library


@pytest.fixture
def project(tree):
    return tree.configure(ONE_SHADER, a=PIXEL % 1)


def install(tree, library, program, folders, *linker_words):
    """Put the library into each folder, and link a program to it as `dxc` is linked."""
    for folder in (*folders, os.path.dirname(program)):
        (tree.root / folder).mkdir(parents=True, exist_ok=True)
    for folder in folders:
        os.link(library, tree.root / folder / library.name)
    linking = ("-Wl,--no-as-needed", f"-L{library.parent}", "-ldxcompiler", *linker_words)
    run(tool("cc"), "-x", "c", "-", "-o", tree.root / program, *linking, input=PRINTS_ITS_LIBRARY)
    return tree.root / program


def launch(tree, *words, status=0, program=LAUNCHER, **variables):
    return run(program, *words, status=status, cwd=tree.root, env={**os.environ, **variables})


def is_by_pinned(path):
    return "dxc(upgrade)" in dxc().disassemble(path.read_bytes())


@pytest.mark.parametrize(
    "library_path", ["", "foreign:given", "foreign;given", "foreign::given", "$ORIGIN/../../given"]
)
@pytest.mark.parametrize("tags", ["enable", "disable"], ids=["RUNPATH", "RPATH"])
def test_a_programs_library_is_the_one_that_its_loader_takes(tree, pinned, monkeypatch, tags, library_path):
    own_folders = f"-Wl,--{tags}-new-dtags,-rpath,$ORIGIN/../../absent:$ORIGIN/../../foreign:${{ORIGIN}}/../../own"
    program = install(tree, pinned, "sdk/bin/dxc", [".", "own", "given", "sdk/bin", "sdk/lib"], own_folders)
    tree.write({"foreign/libdxcompiler.so": ELF_FOR_X86})
    (link := tree.root / "dxc").symlink_to(program)
    monkeypatch.chdir(tree.root)
    monkeypatch.setenv("LD_LIBRARY_PATH", library_path)
    monkeypatch.setenv("SHADERLINK_DXC", str(link))
    assert Path(find_dxc().files[0]).resolve() == Path(run(link).stdout.strip()).resolve()


@pytest.mark.parametrize("setting", ["", 'LD_LIBRARY_PATH="${0%/*}/../lib:$LD_LIBRARY_PATH"'])
def test_so_is_that_of_a_script_around_the_program(tree, pinned, monkeypatch, setting):
    program = install(tree, pinned, "vendor/bin/dxc-3.7", ["vendor/lib", "sdk"])
    (script := program.with_name("dxc")).write_text(f"#!/bin/sh\n{setting} {program}\n")
    script.chmod(0o755)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tree.root / "sdk"))
    monkeypatch.setenv("SHADERLINK_DXC", str(script))
    assert Path(find_dxc().files[0]) == Path(run(script).stdout.strip()).resolve()


def test_a_library_that_only_ldconfig_knows(tree, pinned, monkeypatch):
    program = install(tree, pinned, "programs/bin/dxc", ["registered"])
    tree.write({"ld.so.conf": str(tree.root / "registered")})
    run(tool("ldconfig"), "-X", "-i", "-f", tree.root / "ld.so.conf", "-C", tree.root / "ld.so.cache")
    monkeypatch.setattr(loader, "LOADER_CACHE", str(tree.root / "ld.so.cache"))
    monkeypatch.setenv("SHADERLINK_DXC", str(program))
    assert find_dxc().files[0] == str(tree.root / "registered/libdxcompiler.so")


@pytest.mark.parametrize(
    ("program", "folder"),
    [
        ("vendor/bin/x64/dxc-linux", "vendor/lib/x64"),
        ("vcpkg/tools/directx-dxc/dxc", "vcpkg/lib"),
        ("release/bin/dxc-3.7", "release/lib"),
        ("flat/our-compiler", "flat"),
    ],
)
def test_the_compiler_before_the_arguments_compiles(project, pinned, program, folder):
    install(project, pinned, program, [folder])
    assert launch(project, program, *COMPILE, SHADERLINK_DXC=find_dxc().files[0]).stderr == ""
    assert is_by_pinned(project.root / "a.dxil")
    assert launch(project, project.root / program, "--version").stdout.endswith(f"/{folder}/libdxcompiler.so\n")
    launch(project, *COMPILE)
    assert not is_by_pinned(project.root / "a.dxil")


def test_the_other_ways_in_which_a_build_has_its_own_dxc(project, pinned):
    program = install(project, pinned, "vendor/bin/dxc", ["vendor/lib"])
    project.write(
        {"vendor/bin/wrapper.sh": "#!/bin/sh\n", "vendor/bin/no-first-line.sh": "", "vendor/replaced/README": ""}
    )
    (replaced := project.root / "vendor/replaced/dxc").symlink_to(LAUNCHER)
    ways = [
        (["dxc"], {"PATH": str(program.parent)}),
        ([], {"PATH": str(program.parent)}),
        ([], {"LD_LIBRARY_PATH": "vendor/lib"}),
        (["vendor"], {}),
        (["vendor/lib/libdxcompiler.so"], {}),
        (["vendor/bin/wrapper.sh"], {}),
        (["vendor/bin/no-first-line.sh"], {}),
        ([LAUNCHER, program], {}),
        ([replaced], {}),
        ([], {"program": replaced}),
    ]
    for words, how in ways:
        assert launch(project, *words, *COMPILE, **how).stderr == ""
        assert is_by_pinned(project.root / "a.dxil"), (words, how)
        (project.root / "a.dxil").unlink()


def test_a_compiler_that_does_not_stand_first_is_an_error(project, pinned):
    program = install(project, pinned, "vendor/dxc", ["vendor"])
    assert f"{program} would be passed over" in launch(project, "-nologo", program, *COMPILE, status=1).stderr


SCONS = "import shaderlink\nenv = Environment(tools=[shaderlink.scons.generate], %s)\n"


@pytest.mark.parametrize(
    ("keywords", "call"),
    [
        ('SHADERLINK_DXC="#vendor/dxc"', 'Shaders("out", "shaderlink.yaml")'),
        ('SHADERLINK_DXC=File("vendor/dxc")', 'ShaderPack("out/a.dxil", "shaderlink.yaml")'),
        ('ENV={"SHADERLINK_DXC": "vendor"}', 'Shader("out/a.dxil", "a.hlsl", profile="ps_6_0")'),
    ],
    ids=["Shaders", "ShaderPack", "Shader"],
)
def test_an_environment_of_scons_names_the_compiler(project, pinned, keywords, call):
    launch(project, install(project, pinned, "vendor/dxc", ["vendor"]), *COMPILE)
    assert is_by_pinned(by_pinned := project.root / "a.dxil")
    for given in ("", keywords):
        project.write({"SConstruct": f"{SCONS % given}env.{call}"}).scons()
        assert (by_pinned.read_bytes() in project.output()) == bool(given)


def test_two_environments_with_two_compilers_are_an_error(project, pinned):
    calls = f'env.Shaders("a", "shaderlink.yaml")\nenv.Clone(SHADERLINK_DXC="{pinned}").Shaders("b", "shaderlink.yaml")'
    assert "in another" in project.write({"SConstruct": SCONS % "" + calls}).scons(status=2).stderr
    assert not (project.root / "b/a.dxil").exists()


def test_a_source_or_an_option_is_not_taken_for_the_compiler(project):
    project.write({"dxc_test.hlsl": '#include "h.hlsli"', "vendor/dxc/h.hlsli": PIXEL % 1})
    for words in (["dxc_test.hlsl", "/Ivendor/dxc"], ["/Ivendor/dxc", "dxc_test.hlsl"]):
        assert "define void @main" in launch(project, *words, "-T", "ps_6_0").stdout


@pytest.mark.parametrize(
    ("compiler", "said"),
    [
        ("absent/dxc", "absent/dxc does not exist"),
        ("/Tools/absent/dxc", "/Tools/absent/dxc does not exist"),
        ("absent/compiler", "absent/compiler does not exist"),
        ("dxc", "dxc does not exist, and is not on PATH"),
        ("alone/dxc", "there is no libdxcompiler.so near"),
        ("x86/dxc", "libdxcompiler.so is for Linux on x86"),
        ("damaged/dxc", "libdxcompiler.so cannot be loaded"),
        ("damaged/slangc", "and not for damaged/slangc"),
    ],
)
def test_a_named_compiler_that_cannot_be_used_is_an_error(project, compiler, said):
    project.write(dict.fromkeys(["alone/dxc", "x86/dxc", "damaged/dxc", "damaged/slangc"], "#!/bin/sh\n"))
    project.write({"x86/libdxcompiler.so": ELF_FOR_X86, "damaged/libdxcompiler.so": "words"})
    assert said in launch(project, compiler, *COMPILE, status=1, PATH="").stderr
    assert not (project.root / "a.dxil").exists()
    if compiler.endswith("dxc"):
        assert said in project.cli("build", status=2, env={"SHADERLINK_DXC": compiler, "PATH": ""}).stderr


@pytest.mark.parametrize(
    ("library", "why"),
    [(None, "there is no libdxcompiler.so"), (ELF_FOR_X86, "is for Linux on x86"), (b"words", "cannot be loaded")],
    ids=["no library", "another architecture", "damaged"],
)
def test_a_dxc_on_path_that_cannot_be_used_is_passed_over_with_a_warning(project, pinned, library, why):
    usable = install(project, pinned, "usable/dxc", ["usable"])
    before = {"PATH": str(usable.parent)}
    launch(project, *COMPILE, **before)
    project.cli("build", env=before)
    project.write({"first/dxc": "#!/bin/sh\n", **({"first/libdxcompiler.so": library} if library else {})})
    after = {"PATH": f"{project.root / 'first'}:{usable.parent}"}
    launches = (launch(project, *words, **after) for words in (COMPILE, ("-P", "a.hlsl")))
    for done in (*launches, project.cli("build", env=after), project.cli("doctor", env=after)):
        assert done.stderr.startswith(f"shaderlink: warning: {project.root}/first/dxc (dxc on PATH) is passed over")
        assert why in done.stderr
        assert done.stderr.endswith(f"{usable.parent}/libdxcompiler.so (from dxc on PATH) is used instead\n")
    assert is_by_pinned(project.root / "a.dxil")
    assert is_by_pinned(project.out / "a.dxil")


@pytest.mark.parametrize("front_end", ["command", "launcher", "scons", "library"])
def test_the_first_build_with_the_extra_says_so(project, cache, monkeypatch, front_end):
    monkeypatch.setenv("PATH", "")
    shutil.rmtree(cache)
    script = 'import shaderlink\nEnvironment(tools=[shaderlink.scons.generate]).Shaders("out", "shaderlink.yaml")'
    library = (sys.executable, "-c", "import shaderlink; shaderlink.build('shaderlink.yaml')")
    build = {
        "command": lambda: project.cli("build"),
        "launcher": lambda: launch(project, *COMPILE),
        "scons": project.write({"SConstruct": script}).scons,
        "library": lambda: run(*library, cwd=project.root),
    }[front_end]
    launch(project, "--version")
    assert "from the extra 'dxc', a third party's copy" in build().stderr
    project.write({"a.hlsl": PIXEL % 2})
    assert build().stderr == ""


@pytest.mark.parametrize(
    ("platform", "machine", "with_wheels"),
    [
        ("linux", "x86_64", {"dxc", "slang"}),
        ("win32", "AMD64", {"dxc", "slang"}),
        ("linux", "aarch64", {"slang"}),
        ("darwin", "arm64", {"slang"}),
        ("darwin", "x86_64", set()),
        ("win32", "ARM64", set()),
    ],
)
def test_the_extras_ask_only_for_wheels_that_exist(platform, machine, with_wheels):
    extras = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    markers = [(name, Requirement(each).marker) for name in ("dxc", "slang") for each in extras[name]]
    for version, expected in (("3.14", with_wheels), ("3.15", set())):
        system = {"python_version": version, "sys_platform": platform, "platform_machine": machine}
        assert {name for name, marker in markers if marker.evaluate(system)} == expected


def test_on_a_python_without_their_wheels_the_error_says_so(monkeypatch):
    monkeypatch.setattr(discovery, "IMPORT_PATH", [])
    monkeypatch.setenv("PATH", "")
    for minor, is_brought in ((14, True), (15, False)):
        with monkeypatch.context() as patch, pytest.raises(UsageError) as error:
            patch.setattr(sys, "version_info", (3, minor, 0))
            find_dxc()
        assert (f"brings none on Python 3.{minor}" in str(error.value)) != is_brought


def mach_o(machine, *commands):
    """The header of a 64-bit image. Each command has a kind and a path."""
    packed = [struct.pack("<3I12x104s", kind, 128, 24, path.encode()) for kind, path in commands]
    return struct.pack("<8I", 0xFEEDFACF, machine, 0, 2, len(packed), 128 * len(packed), 0, 0) + b"".join(packed)


def test_the_layouts_of_macos(tree):
    """Discovery loads nothing, so it can run here as it would on Apple silicon."""
    intel, apple, load_dylib, rpath = 0x01000007, 0x0100000C, 0xC, 0x8000001C
    images = struct.pack(">2I", 0xCAFEBABE, 2) + struct.pack(">10I", intel, 0, 48, 32, 0, apple, 0, 80, 32, 0)
    by_rpath = mach_o(apple, (load_dylib, "@rpath/libdxcompiler.dylib"), (rpath, "@executable_path/../own"))
    tree.write(
        {
            "rpath/bin/dxc": by_rpath,
            "rpath/bin/libdxcompiler.dylib": mach_o(apple),
            "rpath/own/libdxcompiler.dylib": images + mach_o(intel) + mach_o(apple),
            "path/dxc": mach_o(apple, (load_dylib, "@loader_path/Frameworks/libdxcompiler.3.7.dylib")),
            "path/Frameworks/libdxcompiler.3.7.dylib": mach_o(apple),
            "vendor/bin/arm64/dxc-macos": by_rpath,
            "vendor/bin/arm64/libdxcompiler.dylib": mach_o(intel),
            "vendor/lib/arm64/libdxcompiler.dylib": mach_o(apple),
            "given/libdxcompiler.dylib": mach_o(apple),
        }
    )
    script = """
import json, os, sys, types
sys.platform, os.uname = "darwin", lambda: types.SimpleNamespace(machine="arm64")
from shaderlink.compilers.discovery import named_library
print(json.dumps([os.path.relpath(named_library(each, "dxcompiler")) for each in sys.argv[1:]]))
"""

    def folders_of(*programs, **variables):
        done = run(sys.executable, "-c", script, *programs, cwd=tree.root, env={**os.environ, **variables})
        return list(map(os.path.dirname, json.loads(done.stdout)))

    programs = ("rpath/bin/dxc", "path/dxc", "vendor/bin/arm64/dxc-macos")
    assert folders_of(*programs) == ["rpath/own", "path/Frameworks", "vendor/lib/arm64"]
    assert folders_of(programs[0], DYLD_LIBRARY_PATH="given") == ["given"]
