"""Each output format, read back by the tool that is meant to read it."""

import json
import os
import pty
import re
import shlex
import struct
import subprocess
from xml.etree import ElementTree

import pytest

import shaderlink

from support.tree import COMMAND, ONE_SHADER, PIXEL, dxc, inspect, permuted, run, tool

STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic", f"-I{shaderlink.include_dir()}"]


def test_spirv(tree):
    config = "target: spirv\nspirv_args: [-fvk-b-shift 4 0]\ndxil_args: [-Zpr]\n" + ONE_SHADER
    tree.configure(config, a="cbuffer C : register(b1) { float v; };\n" + PIXEL % "v").build()
    run(tool("spirv-val"), tree.out / "a.spv")
    assert "Binding 5" in run(tool("spirv-dis"), tree.out / "a.spv").stdout


def test_every_format_is_deterministic_and_cached(tree, tmp_path):
    permuted(tree, 2, "pack: all.pack\noutputs: [binary, llvm, c-header, cpp-header, pdb, reflection, blob]").build()
    assert len(tree.outputs()) == 14
    assert tree.output("a.N-1.ll").decode() == dxc().disassemble(tree.output("a.N-1.dxil"))
    assert inspect(tree.output("a.N-1.dxil"))["pdb"] == "a.N-1.pdb"
    assert tree.output("a.N-1.pdb").startswith(b"Microsoft C/C++ MSF 7.00")
    copy = tree.copy_to(tmp_path / "copy")
    assert (copy.build().compiles, copy.outputs()) == (0, tree.outputs())
    tree.assert_as_fresh()


@pytest.mark.parametrize(("compiler", "standard", "suffix"), [("cc", "c99", "h"), ("c++", "c++17", "hpp")])
def test_headers_compile_whatever_the_names(tree, compiler, standard, suffix):
    names = ["3d/sky-box", 'x"; */ #error é\\']
    entries = {
        name: {"source": "a.hlsl", "profile": "ps_6_0", "outputs": ["binary", "c-header", "cpp-header"]}
        for name in names
    }
    report = tree.configure(json.dumps({"shaders": entries}), a=PIXEL % 1).build()
    headers = [
        tree.output(each.output.removesuffix("dxil") + suffix).decode().replace("#pragma once", "")
        for each in report.shaders
    ]
    arrays = [re.search(r"(\w+)\[\d+\] =", header)[1] for header in headers]
    assert arrays[0] == "g_3d_sky_box_dxil"
    writes = "".join(f"fwrite({each}, 1, sizeof {each}, f);" for each in arrays)
    main = f'#include <stdio.h>\nint main(void) {{ FILE *f = fopen("bytes", "wb"); {writes} return fclose(f); }}\n'
    tree.write({"main.c": "".join(headers) + main})
    run(tool(compiler), f"-std={standard}", *STRICT, "main.c", "-o", "main", cwd=tree.root)
    run(tree.root / "main", cwd=tree.root)
    assert (tree.root / "bytes").read_bytes() == tree.output("3d/sky-box.dxil") * 2


@pytest.mark.parametrize("args", ["", "-Qstrip_reflect"])
def test_reflection(tree, args):
    source = """
        struct Light { float3 colour; uint kind; };
        cbuffer Frame : register(b2, space1) { row_major float3x4 view; Light lights[2]; bool on; };
        StructuredBuffer<Light> more : register(t3);
        Texture2D maps[] : register(t0, space5);
        SamplerState state : register(s1);
        float4 main(float2 uv : TEXCOORD3, uint id : SV_PrimitiveID) : SV_Target1
        { return maps[id].Sample(state, uv) * view[0] * lights[id].kind * more[id].kind * on; }
        """
    config = f"outputs: reflection\nargs: [{args}]\nshaders: {{a: {{source: a.hlsl, profile: ps_6_0}}, b: {{source: b.hlsl, profile: cs_6_0}}}}"
    tree.configure(config, a=source, b="[numthreads(8, 4, 2)] void main() {}").build()
    facts = json.loads(tree.output("a.json"))
    resources = {each["name"]: each for each in facts["resources"]}
    assert {name: (each["class"], each["space"], each["register"], each["count"]) for name, each in resources.items()} == {
        "Frame": ("cbuffer", 1, 2, 1), "more": ("srv", 0, 3, 1), "maps": ("srv", 5, 0, None), "state": ("sampler", 0, 1, 1),
    }  # fmt: skip
    light = [{"name": "colour", "offset": 0, "type": "float3"}, {"name": "kind", "offset": 12, "type": "uint"}]
    assert (resources["Frame"]["size"], resources["more"]["stride"]) == (84, 16)
    assert resources["Frame"]["members"] == [
        {"name": "view", "offset": 0, "type": "float3x4", "row_major": True},
        {"name": "lights", "offset": 48, "type": "Light", "members": light, "array": [2]},
        {"name": "on", "offset": 80, "type": "bool"},
    ]
    (entry,) = facts["entries"]
    assert [(each["semantic"], each["index"], each["type"]) for each in entry["inputs"] + entry["outputs"]] == [
        ("TEXCOORD", 3, "float2"), ("SV_PrimitiveID", 0, "uint"), ("SV_Target", 1, "float4"),
    ]  # fmt: skip
    assert json.loads(tree.output("b.json"))["entries"][0]["thread_group_size"] == [8, 4, 2]


FINDER = """
#include <stdio.h>
#include <stdlib.h>
#include "shaderlink_pack.h"
int main(int argc, char **argv) {
    static unsigned char whole[1 << 20];
    shaderlink_define defines[8];
    size_t count = 0, size = 0, cut, length = fread(whole, 1, sizeof whole, fopen(argv[1], "rb"));
    const void *found;
    for (; 4 + 2 * (int)count < argc; count++) {
        defines[count].name = argv[3 + 2 * count];
        defines[count].value = argv[4 + 2 * count];
    }
    for (cut = 0; cut < 600; cut++) { /* no cut or damaged pack may be read past its end */
        unsigned char *part = (unsigned char *)memcpy(malloc(cut + 1), whole, cut + 1);
        part[cut] ^= 0x7F;
        shaderlink_pack_find(part, cut + 1, argv[2], defines, count, &size);
        free(part);
    }
    found = shaderlink_pack_find(whole, length, argv[2], defines, count, &size);
    return !found || (size_t)found % 16 != (size_t)whole % 16 || fwrite(found, 1, size, fopen("found", "wb")) != size;
}
"""


def test_the_c_reader_finds_every_shader_in_a_pack(tree):
    config = """
        pack: all.pack
        shaders:
          a: {source: a.hlsl, profile: ps_6_0, permutations: {Z: [1, 10], IDLE: [null, 'x y']}}
          a2: {source: a.hlsl, profile: ps_6_0, defines: {Z: 1}}
        """
    report = tree.configure(config, a=PIXEL % "Z").write({"find.c": FINDER}).build()
    run(
        tool("cc"),
        "-std=c99",
        "-fsanitize=address,undefined",
        "-fno-sanitize-recover",
        *STRICT,
        "find.c",
        "-o",
        "find",
        cwd=tree.root,
    )

    def find(*words, status=0):
        run(
            tree.root / "find",
            "out/all.pack",
            *words,
            cwd=tree.root,
            status=status,
            env={"ASAN_OPTIONS": "detect_leaks=0:exitcode=9"},
        )

    for outcome in report.shaders:
        find(outcome.name, *(word for pair in outcome.defines.items() for word in pair))
        assert (tree.root / "found").read_bytes() == tree.output(outcome.output)
    for absent in (["a"], ["b"], ["a", "Z", "2"], ["a2", "Z", "1"]):
        find(*absent, status=1)
    assert (tree.output("all.pack")[:8], tree.output("all.pack").count(b"DXBC")) == (b"SLPK\1\0\0\0", 2)


def test_a_pack_alone_needs_no_loose_files(tree):
    permuted(tree, 3, "pack: all.pack\noutputs: []").build()
    tree.edit("a.hlsl", "N * used()", "N == 1 ? 9 : N * used()")
    tree.build()
    assert list(tree.outputs()) == ["all.pack"]
    tree.assert_as_fresh()


def test_shadermakes_blob(tree):
    tree.configure(
        "outputs: [binary, blob]\nshaders: {a: {source: a.hlsl, profile: ps_6_0, permutations: {B: [1, 2], A: [x]}}}",
        a=PIXEL % "B",
    ).build()
    expected = b"NVSP"
    for value in "12":
        binary = tree.output(f"a.B-{value}.A-x.dxil")
        expected += struct.pack("<II", 7, len(binary)) + f"A=x B={value}".encode() + binary
    assert tree.output("a.bin") == expected


@pytest.mark.parametrize("generator", ["ninja", "cmake"])
def test_the_depfile_drives_a_build(tree, generator):
    tree.write({
        "src/shaderlink.yaml": f"include_dirs: ['first $#', second dir]\n{ONE_SHADER}".replace(" $#", " $#" * (generator == "ninja")),
        "src/a.hlsl": '#include "h.hlsli"\n' + PIXEL % "V",
        "src/second dir/h.hlsli": "#define V 1",
    })  # fmt: skip
    command = f"{shlex.join(COMMAND)} build ../src/shaderlink.yaml --out shaders --depfile s.d --stamp s.stamp"
    if generator == "ninja":
        tree.write(
            {"out/build.ninja": f"rule shaders\n  command = {command}\n  depfile = s.d\nbuild s.stamp: shaders\n"}
        )
    else:
        rules = f"add_custom_command(OUTPUT s.stamp COMMAND {command} DEPFILE s.d)\nadd_custom_target(all_shaders ALL DEPENDS s.stamp)"
        tree.write({"src/CMakeLists.txt": f"cmake_minimum_required(VERSION 3.21)\nproject(game NONE)\n{rules}"})
        run(tool("cmake"), "-G", "Ninja", "-S", "src", "-B", "out", cwd=tree.root)

    def compiles():
        output = run(tool("ninja"), "-C", tree.out).stdout
        return None if "no work to do" in output else int(re.search(r"(\d+) compiled,", output)[1])

    assert [compiles(), compiles()] == [1, None]
    for change in (
        {"src/second dir/h.hlsli": "#define V 2"},
        {f"src/first{' $#' * (generator == 'ninja')}/h.hlsli": "#define V 3"},
    ):
        tree.write(change)
        assert [compiles(), compiles()] == [1, None]


@pytest.mark.parametrize("folder", ["inc", "v1:2", "a=b;c%"])
def test_plain_make_goes_on_after_a_header_is_deleted(tree, folder):
    rule = f"s.stamp:\n\t{shlex.join(COMMAND)} build --out out --depfile s.d --stamp s.stamp\n-include s.d\n"
    tree.configure(f"include_dirs: ['{folder}']\n{ONE_SHADER}", a='#include "h.hlsli"\n' + PIXEL % "V").write(
        {"Makefile": rule}
    )
    for files in ({f"{folder}/h.hlsli": "#define V 1"}, {f"{folder}/h.hlsli": "#define V 2"}, {"a.hlsl": PIXEL % 3}):
        (tree.root / folder / "h.hlsli").unlink(missing_ok=True)
        run(tool("make"), cwd=tree.write(files).root)
        tree.assert_as_dxc()


def test_one_error_in_200_permutations_is_printed_once_and_reported_to_ci(tree):
    permuted(tree, 200).edit("h.hlsli", "return 3;", "return\n::nowhere; /* 100% <b> \x1b[0m */")
    done = tree.cli(
        "build", "-k", "--junit", "junit.xml", "--trace", "trace.json", status=1, env={"GITHUB_ACTIONS": "true"}
    )
    assert done.stderr.count("error:") == 1
    assert "in 200 shaders: a [N=0], a [N=1], a [N=2], ..." in done.stderr
    assert not re.search(r"^::|\x1b", done.stderr, re.MULTILINE)
    (annotation,) = (line for line in done.stdout.splitlines() if line.startswith("::"))
    assert annotation.startswith("::error file=h.hlsli,line=3,col=3::no member named 'nowhere'")
    assert "100%25" in annotation
    suite = ElementTree.parse(tree.root / "junit.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures"), suite[7].get("name")) == ("200", "200", "a [N=7]")
    assert "<b>" in suite[7].find("failure").text
    events = json.loads((tree.root / "trace.json").read_text())["traceEvents"]
    assert sum(each.get("cat") == "Compile" and each["ph"] == "X" and each["dur"] > 0 for each in events) == 200


def test_a_terminal_gets_a_bar_and_a_log_gets_lines(tree):

    shown = []
    permuted(tree, 30)
    leader, follower = pty.openpty()

    with subprocess.Popen([*COMMAND, "build"], cwd=tree.root, stdout=follower, env={**os.environ, "TERM": "xterm"}):
        os.close(follower)
        with pytest.raises(OSError, match="Input/output"):
            while True:
                shown.append(os.read(leader, 65536))
    assert all(piece in b"".join(shown) for piece in (b"/30", b" left ", b"30 compiled, 0 cached"))
    log = tree.cli("build").stdout
    assert "\x1b" not in log
    assert re.fullmatch(
        r"0 compiled, 30 cached, 0 unchanged in [\d.]+ s; saved [\d.]+ s of compiling", log.splitlines()[-1]
    )
