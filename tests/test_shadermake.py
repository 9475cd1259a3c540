"""`shaderlink-shadermake`, and the import that agrees with it."""

import os
import re
import sys

import pytest
from oracle import compile_directly
from support import PIXEL, run, tool, without_digest

from shaderlink.dxil.container import debug_name, read_parts
from shaderlink.writers.bundles import read_bundle

LAUNCHER = [sys.executable, "-c", "from shaderlink.cli.shadermake import run; run()"]
CFG = """
    fx/blur.ps.hlsl -T ps -D Q={1,2} -D A=0
    fx/blur.ps.hlsl -T ps -E {main,other} -O0 -m 6_0 -s _x
    fx/blur.ps.hlsl -T ps -o moved {-D Q=3,-D Q=4 -D BARE} --compilerOptionsDXIL -Zpr
    """
SOURCE = "#include <k.hlsli>\n#ifndef Q\n#define Q 0\n#endif\nTexture2D t : register(t1);\n" + "".join(
    PIXEL.replace("main", entry) % f"t[uint2(Q, K)] * sizeof(half) * {number}"
    for number, entry in enumerate(("main", "other"), 1)
)


@pytest.fixture
def project(tree):
    return tree.write(
        {
            "src/s.cfg": CFG,
            "src/fx/blur.ps.hlsl": SOURCE,
            "src/inc/k.hlsli": "#define K 3",
            "inc/k.hlsli": "#define K 5",
        }
    )


def launch(tree, *words, status=0):
    return run(
        *LAUNCHER,
        "-c",
        "src/s.cfg",
        "-o",
        "out",
        "--compiler",
        "dxc",
        "-I",
        "inc",
        *words,
        status=status,
        cwd=tree.root,
    )


def directly(tree, *words):
    result = compile_directly(tree.root / "src", "fx/blur.ps.hlsl", "-Iinc", *words)
    assert result.ok, result.messages
    return without_digest(result.output)


def array_of(header):
    comment, variable, numbers = re.fullmatch(
        rb"// \{(.*)\}\nconst uint8_t (\w+)\[\] = \{([\d,\s]*)\n\};\n", header
    ).groups()
    return comment.decode(), variable.decode(), bytes(map(int, numbers.split(b",")[:-1]))


def test_binaries_and_headers_have_shadermakes_names_and_defaults(project, tmp_path):
    launch(project, "-p", "DXIL", "--binary", "-h")
    program = '#include <cstdio>\n#include <string>\nint main(int, char** v) { auto h = std::hash<std::string>()(v[1]); printf("%08X", unsigned(h ^ h >> 32)); }'
    run(tool("g++"), "hash.cpp", cwd=project.write({"hash.cpp": program}).root)
    hashed = {key: run(project.root / "a.out", key).stdout for key in ("A=0 Q=1", "A=0 Q=2", "Q=3", "BARE Q=4")}
    usual = ("-Tps_6_5", "-enable-16bit-types")
    expected = {
        f"fx/blur.ps_{hashed['A=0 Q=1']}": (*usual, "-DQ=1"),
        f"fx/blur.ps_{hashed['A=0 Q=2']}": (*usual, "-DQ=2"),
        "fx/blur.ps_x": ("-Tps_6_0", "-Od"),
        "fx/blur.ps_other_x": ("-Tps_6_0", "-Od", "-Eother"),
        f"moved/blur.ps_{hashed['Q=3']}": (*usual, "-DQ=3", "-Zpr"),
        f"moved/blur.ps_{hashed['BARE Q=4']}": (*usual, "-DQ=4", "-Zpr"),
    }
    assert sorted(project.outputs()) == sorted(name + ending for name in expected for ending in (".dxil", ".dxil.h"))
    for name, words in expected.items():
        assert without_digest(project.output(f"{name}.dxil")) == directly(project, *words)
        variable = f"g_{os.path.basename(name).replace('.', '_')}_dxil"
        assert array_of(project.output(f"{name}.dxil.h"))[1:] == (variable, project.output(f"{name}.dxil"))
    assert array_of(project.output(f"{next(iter(expected))}.dxil.h"))[0] == "A=0 Q=1"


def test_platforms_share_a_folder_and_the_config_is_read_on_every_build(project):
    for platform in ("DXIL", "SPIRV", "DXIL"):
        launch(project, "-p", platform, "--headerBlob", "--binaryBlob", "--tRegShift", "20")
    names = ("fx/blur.ps", "fx/blur.ps_x", "fx/blur.ps_other_x", "moved/blur.ps")
    assert sorted(project.outputs()) == sorted(
        f"{name}.{kind}{end}" for name in names for kind in ("dxil", "spirv") for end in ("", ".h")
    )
    blob = project.output("fx/blur.ps.spirv")
    assert array_of(project.output("fx/blur.ps.spirv.h")) == ("", "g_blur_ps_spirv", blob)
    vulkan = ("-spirv", "-fspv-target-env=vulkan1.3", "-fvk-t-shift", "20", "0", "-Tps_6_5", "-enable-16bit-types")
    assert read_bundle(blob)[1] == [(f"A=0 Q={each}", directly(project, *vulkan, f"-DQ={each}")) for each in (1, 2)]
    project.edit("src/s.cfg", "{1,2}", "{2,7}")
    launch(project, "-p", "DXIL", "--headerBlob", "--binaryBlob")
    assert [key for key, _ in read_bundle(project.output("fx/blur.ps.dxil"))[1]] == ["A=0 Q=2", "A=0 Q=7"]


@pytest.mark.parametrize(
    "words",
    [
        "-p DXIL --binary --header --stripReflection --WX -O1 --outputExt .bin",
        "-p SPIRV -B -H --vulkanVersion 1.2 --vulkanMemoryLayout dx --noRegShifts -m 6_1",
        "-p DXIL -b -X -Od --matrixRowMajor -D Q=9 --ignoreConfigDir --sourceDir src",
    ],
)
def test_the_import_agrees_with_the_launcher(project, words):
    launch(project, *words.split())
    project.write({"src/s.yaml": project.cli("import", "src/s.cfg", "-I", "inc", *words.split()).stdout})
    project.cli("build", "src/s.yaml", "--out", "imported")
    assert project.outputs(project.root / "imported") == project.outputs() != {}


def test_the_commands_macros_and_options_come_last_and_folders_start_where_it_says(project):
    project.write({"src/s.cfg": "#ifdef Q\nabsent.hlsl -T ps\n#else\nfx/blur.ps.hlsl -T ps -m 6_0 -O2 -D Q=1\n#endif"})
    done = launch(
        project,
        "-p",
        "DXIL",
        "-B",
        "--flatten",
        "-D",
        "Q=9",
        "-X",
        "-Od -Zpr",
        "--ignoreConfigDir",
        "--sourceDir",
        "src",
    )
    assert "Q counts as undefined" in done.stderr
    ((key, binary),) = read_bundle(project.output("blur.ps.dxil"))[1]
    assert (key, without_digest(binary)) == (
        "Q=1",
        project.directly("src/fx/blur.ps.hlsl", "-Tps_6_0", "-Od", "-Zpr", "-DQ=9", "-Iinc"),
    )


def test_a_pdb_is_named_by_its_hash_in_a_folder_beside_its_shader(project):
    launch(project, "-p", "DXIL", "-b", "--PDB")
    parts = read_parts(project.output("fx/blur.ps_x.dxil"))
    assert "ILDB" not in parts
    assert project.output(f"fx/PDB/{debug_name(parts)}").startswith(b"Microsoft C/C++ MSF")


@pytest.mark.parametrize(
    ("words", "line", "said"),
    [
        ("-p DXIL", "", "one of --binary"),
        ("-b", "", "--platform"),
        ("-p DXBC -b", "", "set SHADERLINK_FXC"),
        ("-p DXIL -b --vulkanMemoryLayout gl", "", "needs -p SPIRV"),
        ("-p DXIL -b", "absent.hlsl -T ps", "s.cfg:4: error: the source 'absent.hlsl' does not exist"),
        ("-p DXIL -B", "fx/blur.ps.hlsl -T ps", "s.cfg:4:1: error: 'fx/blur.ps' cannot be a blob"),
        ("-p DXIL -b --continue", "fx/blur.ps.hlsl -T ps -E absent", "missing entry point"),
    ],
)
def test_any_failure_has_the_status_one(project, words, line, said):
    project.write({"src/s.cfg": (project.root / "src/s.cfg").read_text() + line})
    assert said in launch(project, *words.split(), status=1).stderr
