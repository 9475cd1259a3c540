"""`shaderlink-shadermake`, and the import that agrees with it."""

import os
import re
import resource
import shutil
import sys

import pytest

from shaderlink.dxil.container import debug_name, read_parts
from shaderlink.writers.bundles import read_bundle

from support.oracle import compile_directly, compile_with_slang
from support.tree import PIXEL, another_dxc, dxc, run, tool, upgrade, without_digest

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


def launch(tree, *words, status=0, **options):
    return run(*LAUNCHER, "-c", "src/s.cfg", "-o", "out", "-I", "inc", *words, status=status, cwd=tree.root, **options)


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
        "-p DXIL -bBH --outputExt _dx.bin",
        "-p SPIRV -B --slang --slangHLSL",
        "-p DXIL -b -X -Od --matrixRowMajor -D Q=9 --ignoreConfigDir --sourceDir src",
    ],
)
def test_the_import_agrees_with_the_launcher(project, words):
    launch(project, *words.split())
    project.write({"src/s.yaml": project.cli("import", "src/s.cfg", "-I", "inc", *words.split()).stdout})
    project.cli("build", "src/s.yaml", "--out", "imported")
    assert project.outputs(project.root / "imported") == project.outputs() != {}


def test_the_import_says_how_to_keep_the_named_compiler(project):
    said = project.cli("import", "src/s.cfg", "-p", "DXBC", "--compiler", "sdk/fxc.exe").stderr
    assert "set SHADERLINK_FXC to sdk/fxc.exe" in said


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
        ("-p DXIL -b -m 6.5", "", "'6.5' is not a shader model"),
        ("-p DXIL -b --keep", "", "unrecognized arguments: --keep"),
        ("-p DXIL -b --outputExt bin", "", "--outputExt 'bin' does not end in a file extension"),
        ("-p DXIL -b -X -I$SDK/include", "", "-X: ShaderMake has the shell expand '$SDK'"),
        ("-p SPIRV -b --tRegShift -1", "", "--tRegShift: '-1' is not a number"),
        ("-p DXBC -b --hlsl2021", "", "--hlsl2021 cannot be used with -p DXBC"),
        ("-p DXBC -b --slang", "", "--slang cannot be used with -p DXBC"),
        ("-p DXIL -b -X -Tps_6_6", "", "-X: -T cannot be a custom option; use the line's -T and -m"),
        ("-p DXIL -b -X -Fdsymbols/", "", "-X: -Fd cannot be a custom option"),
        ("-p DXIL -b", "fx/blur.ps.hlsl -T ps -D Q='1'", "s.cfg:4:1: error: ShaderMake has the shell read the '"),
        ("-p DXIL -b", "fx/blur.ps.hlsl -T ps -o ../up", "s.cfg:4:1: error: '../up/blur.ps' is outside the output"),
        ("-p DXIL -b", "fx/*.hlsl -T ps", "s.cfg:4:1: error: 'fx/*.hlsl' has a wildcard"),
        ("-p DXIL -b", "fx/blur.ps.hlsl -T ps -o aux", "s.cfg:4:1: error: Windows allows no file 'aux/blur.ps'"),
        ("-p DXIL -b", "fx/blur.ps.hlsl -T ps -D A=1 -D A=2", "s.cfg:4:1: error: the line defines A twice"),
        ("-p DXIL -b", 'fx/blur.ps.hlsl -T ps --compilerOptionsDXIL "-WX -D Q={1,2} -Zpr"', "the same output"),
        ("-p DXIL -b --continue", "fx/blur.ps.hlsl -T ps -E absent", "missing entry point"),
    ],
)
def test_any_failure_has_the_status_one(project, words, line, said):
    project.write({"src/s.cfg": (project.root / "src/s.cfg").read_text() + line})
    assert said in launch(project, *words.split(), status=1).stderr


KERNEL = """
    #include "k.hlsli"
    struct Item { float weight; float3 at; float parts[2]; float4x4 turn; };
    ConstantBuffer<Item> settings : register(b1); RWStructuredBuffer<Item> items : register(u2);
    [numthreads(1, 1, 1)] void main(uint i : SV_DispatchThreadID) {
        float sum = K;
        for (int k = 0; k < 4; k++) sum += items[k + i].weight * settings.parts[k & 1];
        items[0].weight = sum + mul(settings.turn, settings.at.xyzz).x;
    }
    """
SHIFTS = "-fvk-b-shift 300 0 -fvk-u-shift 400 0"
SLANG_SPIRV = f"-target spirv -matrix-layout-column-major -fvk-use-entrypoint-name {SHIFTS}"


@pytest.mark.parametrize(
    ("words", "for_slang"),
    [
        ("-p DXIL", "-target dxil -O3 -matrix-layout-column-major"),
        ("-p DXIL -O0 --matrixRowMajor --stripReflection", "-target dxil -O0 -matrix-layout-row-major"),
        ("-p SPIRV --vulkanMemoryLayout dx --vulkanVersion 1.1", f"{SLANG_SPIRV} -O3"),
        ("-p SPIRV --vulkanMemoryLayout scalar -X -O0", f"{SLANG_SPIRV} -force-glsl-scalar-layout -O0"),
    ],
)
def test_slang_gets_what_shadermake_gives_it(project, words, for_slang):
    project.write({"src/s.cfg": "a.slang -T cs\nb.hlsl -T cs", "src/a.slang": KERNEL, "src/b.hlsl": KERNEL})
    launch(project, "-b", "--slang", "--outputExt", ".bin", *words.split())
    for source in ("a.slang", "b.hlsl"):
        expected = compile_with_slang(
            project.root / "src", source, "-profile", "cs_6_5", "-entry", "main", "-Iinc", *for_slang.split()
        )
        assert without_digest(project.output(f"{source[0]}.bin")) == without_digest(expected)


def test_slang_leaves_enums_unscoped_and_fails_on_a_warning_when_told_to(project):
    source = "enum Mode { Fast, Slow };\n#warning careful\nRWBuffer<int> b;\n[numthreads(1, 1, 1)] void main() { b[0] = (int)Slow; }"
    project.write({"src/s.cfg": "a.slang -T cs", "src/a.slang": source})
    assert "Slow" in launch(project, "-p", "DXIL", "-b", "--slang", status=1).stderr
    launch(project, "-p", "DXIL", "-b", "--slang", "--slangHLSL")
    assert "careful" in launch(project, "-p", "DXIL", "-b", "--slang", "--slangHLSL", "--WX", status=1).stderr


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("", ["{source: a.hlsl, profile: ps_5_0, args: [-O3]}"]),
        ("-O0 --embedPDB", ["args: [-Zi, -Zsb, -Qembed_debug]", "args: [-Od]}"]),
        ("--useAPI --stripReflection --hlsl2021 --embedPDB", ["args: [-Qstrip_reflect, -Qstrip_debug]\n"]),
    ],
)
def test_fxc_gets_what_shadermake_gives_it(tree, words, expected):
    printed = tree.write({"s.cfg": "a.hlsl -T ps"}).cli("import", "s.cfg", "-p", "DXBC", *words.split()).stdout
    assert [each for each in expected if each not in printed] == []


def test_the_command_line_is_read_as_shadermake_and_its_shell_read_it(project):
    source = "#include INCLUDED\nTexture2D t : register(t0);\n" + PIXEL % "t[uint2(K, SUM)]"
    project.write(
        {"src/s.cfg": "fx/blur.ps.hlsl -T ps -O 0x1 --compilerOptionsDXIL -Fh", "src/fx/blur.ps.hlsl": source}
    )
    words = "-bp SPIRV --useAPI --no-useAPI --flatten --no-flatten --project -x --tRegShift 010 stray".split()  # noqa: SIM905
    done = launch(project, *words, "-D", r"INCLUDED=\"k.hlsli\"", "-X", "-D 'SUM=(1 + 2)'")
    assert "'stray' is ignored" in done.stderr
    vulkan = ("-spirv", "-fspv-target-env=vulkan1.3", "-fvk-t-shift", "8", "0", "-Tps_6_5", "-enable-16bit-types")
    assert project.outputs() == {
        "fx/blur.ps.spirv": directly(project, *vulkan, "-O1", '-DINCLUDED="k.hlsli"', "-DSUM=3")
    }


def test_names_end_as_shadermakes_do_and_a_repeated_permutation_is_built_once(project):
    lines = ("-D Q={1,2} -s _", "-D Q={2,3} -s _", "-s .bin", "-s .bin")
    project.write({"src/s.cfg": "".join(f"fx/blur.ps.hlsl -T ps {each}\n" for each in lines)})
    launch(project, "-p", "DXIL", "-b", "--blob", "--outputExt", ".bin", "--flatten")
    assert sorted(re.sub("[0-9A-F]{8}", "HASH", each) for each in project.outputs()) == [
        "blur.ps.bin.bin",
        "blur.ps_.bin",
        *["blur.ps__HASH.bin"] * 3,
    ]
    assert [key for key, _ in read_bundle(project.output("blur.ps_.bin"))[1]] == ["Q=1", "Q=2", "Q=3"]
    launch(project, "-p", "DXIL", "-H", "--outputExt", "_dx.bin", "--flatten")
    assert array_of(project.output("blur.ps__dx.bin.h"))[1:] == ("g_blur_ps__dxil", project.output("blur.ps_.bin"))


def test_keys_keep_the_order_of_the_line_for_a_reader_that_does_not_sort(project):
    project.write({"src/s.cfg": "fx/blur.ps.hlsl -T ps -D Q=1 -D A"})
    for words, key in (("-B", "A=1 Q=1"), ("-B --no-sortKeys", "Q=1 A=1"), ("--blob", "Q=1 A=1")):
        launch(project, "-p", "DXIL", *words.split())
        assert [each for each, _ in read_bundle(project.output("fx/blur.ps.dxil"))[1]] == [key]
    said = project.cli("import", "src/s.cfg", "--blob", status=2).stderr
    assert "s.cfg:1:1: error: the ShaderMake that had --blob" in said


def test_a_macro_may_be_named_like_the_placeholder_of_the_hash(project):
    launch(project.write({"src/s.cfg": "fx/blur.ps.hlsl -T ps -D hash=1"}), "-p", "DXIL", "-b")
    assert [re.sub("[0-9A-F]{8}", "HASH", each) for each in project.outputs()] == ["fx/blur.ps_HASH.dxil"]


def test_one_call_never_deletes_the_files_of_another(project):
    lines = "fx/blur.ps.hlsl -T ps\n#ifdef TOOLS\nfx/blur.ps.hlsl -T ps -s _tool\n#endif\n"
    project.write({"src/s.cfg": lines + "fx/blur.ps.hlsl -T ps -s _old\n"})
    calls = ("-b -D TOOLS", "-b", "--header", "-b --flatten", "-b --outputExt .sm60 -m 6_0")
    names = ["blur.ps%s.dxil", "fx/blur.ps%s.dxil", "fx/blur.ps%s.dxil.h", "fx/blur.ps%s.sm60"]
    for suffixes in (("", "_old"), ("",)):
        for words in calls:
            assert launch(project, "-p", "DXIL", *words.split()).stderr == ""
        assert project.outputs().keys() == {
            "fx/blur.ps_tool.dxil",
            *(name % each for name in names for each in suffixes),
        }
        project.write({"src/s.cfg": lines})  # Each call still deletes its own files of a line that is gone.


def test_the_named_compiler_compiles_or_the_call_fails(project, monkeypatch):
    monkeypatch.delenv("SHADERLINK_DXC", raising=False)
    project.write({"src/s.cfg": "fx/blur.ps.hlsl -T ps"})
    pinned = project.root / "pinned/bin/dxc"
    for platform in (["DXIL"], ["DXBC"], ["SPIRV", "--slang"]):
        said = launch(project, "-b", "-p", *platform, "--compiler", pinned, status=1).stderr
        assert "--compiler" in said and str(pinned) in said
    pinned.parent.mkdir(parents=True)
    shutil.copy(tool("true"), pinned)  # It is never run.
    assert str(pinned) in launch(project, "-b", "-p", "DXIL", "--compiler", pinned, status=1).stderr
    assert "is empty" in launch(project, "-b", "-p", "DXIL", "--compiler", "", status=1).stderr
    assert project.outputs() == {}

    upgrade(another_dxc(project.root / "pinned/lib"))
    assert launch(project, "-b", "-p", "DXIL", "--compiler", "pinned/bin/dxc").stderr == ""
    assert "dxc(upgrade)" in dxc().disassemble(project.output("fx/blur.ps.dxil"))
    monkeypatch.setenv("SHADERLINK_DXC", str(another_dxc(project.root / "other")))
    assert "in place of --compiler" in launch(project, "-b", "-p", "DXIL", "--compiler", pinned).stderr
    assert "dxc(private)" in dxc().disassemble(project.output("fx/blur.ps.dxil"))


def test_a_comment_after_ifdef_hides_the_macro_as_in_shadermake(project):
    lines = "#ifdef TOOLS // The editor.\nabsent.hlsl -T ps\n#else\nfx/blur.ps.hlsl -T ps\n#endif"
    said = launch(project.write({"src/s.cfg": lines}), "-p", "DXIL", "-b", "-D", "TOOLS").stderr
    assert "s.cfg:1: as in ShaderMake, TOOLS counts as undefined, because a comment follows it" in said
    assert list(project.outputs()) == ["fx/blur.ps.dxil"]


def test_no_branch_inside_a_skipped_block_is_built(project):
    lines = "#if 0\n#ifdef X\nabsent.hlsl -T ps\n#else\nabsent.hlsl -T ps\n#endif\n#else\nfx/blur.ps.hlsl -T ps\n#endif"
    launch(project.write({"src/s.cfg": lines}), "-p", "DXIL", "-b", "-D", "X")
    assert list(project.outputs()) == ["fx/blur.ps.dxil"]


SHADERS = "-s _" + "{0,1,2,3,4,5,6,7,8,9}" * 4
VALUES = "-D A={0} -D B={0}".format("{%s}" % ",".join(map(str, range(100))))
IN_ALL = "101:1: error: with this line the config passes the limit of 1,000,000 jobs in all"
IN_TEXT = "error: with this line the braces of the config expand to more than the limit of 256 MiB"


@pytest.mark.parametrize(
    ("lines", "said"),
    [
        ([SHADERS] * 200, IN_ALL),
        ([VALUES] * 200, IN_ALL),
        (
            [SHADERS] * 90 + [SHADERS + "{a,b}"],
            "91:1: error: the line expands to more than the limit of 10,000 shaders",
        ),
        (
            [SHADERS] * 90 + [f"{SHADERS} {VALUES}"],
            "91:1: error: the line expands to more than the limit of 1,000,000 jobs",
        ),
        ([f"-D LONG={'x' * 10**4} {SHADERS}"] * 4, f"3:1: {IN_TEXT}"),
        ([f"-D LONG={'x' * 10**5}{{{','.join(map(str, range(10**4)))}}}"], f"1:1: {IN_TEXT}"),
    ],
    ids=["shaders in all", "values in all", "shaders of a line", "jobs of a line", "text in all", "text of a macro"],
)
def test_a_limit_is_checked_before_any_line_is_expanded(project, lines, said):
    project.write({"src/s.cfg": "".join(f"fx/blur.ps.hlsl -T ps -o {at} {each}\n" for at, each in enumerate(lines))})

    def limit_memory():  # A million entries would not fit.
        resource.setrlimit(resource.RLIMIT_DATA, (2**27, 2**27))

    assert launch(project, "-p", "DXIL", "-b", status=1, preexec_fn=limit_memory).stderr == f"src/s.cfg:{said}\n"
