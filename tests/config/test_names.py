"""A project's own names for its files and variables, and several variants in one folder."""

import json
import re
import shlex

import pytest

from shaderlink.writers.bundles import read_bundle

from support.oracle import compile_directly
from support.tree import ONE_SHADER, PIXEL, statuses, tool, without_digest

TWO_TARGETS = "variants: {d3d: {}, vk: {target: spirv}, debug: {args: [-Od], outputs: [binary, pdb]}}\n"


def blur(tree, keys, top=""):
    entry = f"source: a.hlsl, profile: ps_6_0, permutations: {{TAPS: [3, 5], FAST: [null, 1]}}, {keys}"
    return tree.configure(f"{top}shaders: {{blur: {{{entry}}}}}", a=PIXEL % "TAPS")


def test_an_axis_that_the_output_names_adds_no_suffix(tree):
    keys = "output: '{variant}/Blur{TAPS}', header_variable: 'g_p{stem}{TAPS}{FAST}', header_extension: .inc, outputs: [c-header, blob]"
    blur(tree, keys, TWO_TARGETS).build(variant=["d3d", "vk"])
    names = ["Blur.bin", "Blur3.FAST-1.inc", "Blur3.inc", "Blur5.FAST-1.inc", "Blur5.inc"]
    assert sorted(tree.outputs()) == [f"{variant}/{name}" for variant in ("d3d", "vk") for name in names]
    assert b" g_pa51[" in tree.output("vk/Blur5.FAST-1.inc")
    assert [key for key, _ in read_bundle(tree.output("vk/Blur.bin"))[1]] == [
        "TAPS=3",
        "FAST=1 TAPS=3",
        "TAPS=5",
        "FAST=1 TAPS=5",
    ]
    listed = tree.cli("outputs", "--out", "out", "--variant", "d3d", "--variant", "vk").stdout
    assert sorted(listed.splitlines()) == sorted(f"out/{each}" for each in tree.outputs())


def test_a_value_stays_text_in_a_path_and_a_variable(tree):
    entry = "source: a.hlsl, profile: ps_6_0, permutations: {V: ['../x', '..', 'a b']}, output: '{V}/a', header_variable: 'g_{V}'"
    tree.configure(f"outputs: [c-header]\nshaders: {{a: {{{entry}}}}}", a=PIXEL % 1).build()
    assert sorted(tree.outputs()) == [".._x/a.h", "_/a.h", "a b/a.h"]
    assert b" g_a_b[" in tree.output("a b/a.h")


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ("output: 'a{TAP}'", "did you mean 'TAPS'"),
        ("header_variable: 'a-{TAPS}'", "'a-3' is not a name that C allows"),
        ("output: '../a{TAPS}'", "outside the output folder"),
        ("shader_model: six", "not a shader model"),
        ("variants: [vulkan]", "unknown variant 'vulkan'"),
        ("outputs: [blob-heder]", "did you mean 'blob-header'"),
    ],
)
def test_a_wrong_name(tree, keys, said):
    assert re.search(
        rf"shaderlink.yaml:1:\d+: error: .*{re.escape(said)}", blur(tree, keys).cli("build", status=2).stderr
    )


def test_the_preprocessed_text_is_dxcs_and_follows_a_comment(tree):
    tree.configure(f"outputs: [binary, preprocessed]\n{ONE_SHADER}", a="#define V 2\n" + PIXEL % "V").build()
    tree.edit("a.hlsl", "float4", "// A note.\nfloat4")
    assert tree.build().compiles == 0
    assert tree.output("a.i") == compile_directly(tree.root, "a.hlsl", "-T", "ps_6_0", "-P").output.rstrip(b"\0")


def test_a_variant_or_a_choice_sets_the_profile_the_model_and_arguments(tree):
    choices = "{plain: {profile: 1}, wide: {shader_model: 6_6, args: [-enable-16bit-types], W: 1}, vertex: {profile: vs_6_1, defines: {W: 2}}}"
    config = f"variants: {{new: {{shader_model: 6_4}}, vs: {{profile: vs_6_0}}}}\nshaders: {{a: {{source: a.hlsl, profile: ps_6_0, permutations: {{KIND: {choices}}}}}}}"
    tree.configure(
        config, a="#ifndef W\n#define W profile\n#endif\nRWBuffer<uint> b; void main() { b[0] = sizeof(half) + W; }"
    )
    for variant, plain, wide in ((None, "ps_6_0", "ps_6_6"), ("new", "ps_6_4", "ps_6_6"), ("vs", "vs_6_0", "vs_6_6")):
        tree.build(variant=variant)
        expected = {
            "plain": (plain, "-Dprofile=1"),
            "wide": (wide, "-DW=1", "-enable-16bit-types"),
            "vertex": ("vs_6_1", "-DW=2"),
        }
        for kind, words in expected.items():
            assert without_digest(tree.output(f"a.KIND-{kind}.dxil")) == tree.directly("a.hlsl", "-T", *words)


def test_building_one_variant_leaves_the_files_of_the_others(tree):
    tree.configure(f"pack: '{{variant}}.pack'\n{TWO_TARGETS}{ONE_SHADER}", a=PIXEL % 1).build(variant="debug")
    assert tree.build(variant="vk").removed == []
    assert sorted(tree.outputs()) == ["a.dxil", "a.pdb", "a.spv", "debug.pack", "vk.pack"]
    assert tree.build().removed == ["a.pdb"]  # It takes over a.dxil.
    tree.edit("shaderlink.yaml", "vk: {target: spirv}, ", "")
    assert sorted(tree.build().removed) == ["a.spv", "vk.pack"]


def test_two_variants_of_one_run_cannot_have_one_path(tree):
    tree.configure(f"{TWO_TARGETS}{ONE_SHADER}", a=PIXEL % 1)
    printed = tree.cli("build", "--variant", "d3d", "--variant", "debug", status=2).stderr
    assert "the variants 'd3d' and 'debug' of 'a' have the same output, a.dxil; put {variant} into its path" in printed
    tree.edit("shaderlink.yaml", "variants:", "output: '{variant}/{name}'\nvariants:")
    assert statuses(tree.build(variant=["d3d", "debug"])) == {"a (d3d)": "compiled", "a (debug)": "compiled"}
    assert sorted(tree.outputs()) == ["d3d/a.dxil", "debug/a.dxil", "debug/a.pdb"]


def test_only_builds_what_matches_and_leaves_no_stale_pack(tree):
    config = "pack: all.pack\noutputs: [binary, blob]\nshaders: {all: {source: '*.hlsl', profile: ps_6_0}}"
    tree.configure(config, sky=PIXEL % 1, sea=PIXEL % 2, fog=PIXEL % 3).build()
    before = tree.outputs()
    tree.write({f"{name}.hlsl": PIXEL % 9 for name in ("sky", "sea", "fog")}).cli(
        "build", "--only", "sk*", "--only", "sea.hlsl"
    )
    after = tree.outputs()
    assert sorted(name for name in before if after.get(name) == before[name]) == ["fog.dxil"]
    assert sorted(before.keys() - after.keys()) == ["all.pack", "fog.bin"]
    assert "did you mean 'sky'" in tree.cli("build", "--only", "skyy", status=2).stderr


def test_macros_and_folders_from_the_command_line_and_the_command_that_reproduces_a_job(tree):
    tree.write({"src/shaderlink.yaml": f"defines: {{A: 1}}\n{ONE_SHADER}", "my inc/h.hlsli": "#define H 4"})
    tree.write({"src/a.hlsl": '#include "h.hlsli"\n' + PIXEL % "A + B + H"})
    for _ in range(2):
        printed = tree.cli("build", "src/shaderlink.yaml", "-DA=2", "-D", "B", "-I", "my inc", "-v").stdout
        _, folder, _, _, source, *words = shlex.split(printed.splitlines()[0])
        assert without_digest(tree.output()) == without_digest(compile_directly(folder, source, *words).output)
    assert without_digest(tree.output()) == tree.directly("src/a.hlsl", "-Tps_6_0", "-DA=2", "-DB", "-I", "my inc")


def test_a_failed_build_and_an_undo_compile_nothing(tree):
    tree.configure(
        "outputs: [blob]\npack: p\nshaders: {a: {source: a.hlsl, profile: ps_6_0, permutations: {N: [1, 2, 3]}}}",
        a=PIXEL % "N",
    ).build()
    tree.edit("a.hlsl", "N", "nowhere")
    report = tree.try_build(keep_going=False, jobs=1)
    assert report.not_attempted == 3 - len(report.shaders)
    failed = next(each.label for each in report.shaders if each.status == "failed")
    tree.edit("a.hlsl", "nowhere", "N")
    report = tree.build()
    assert (report.compiles, {each.label: each.reason for each in report.shaders}[failed]) == (
        0,
        "its last build failed",
    )


def test_a_long_build_names_its_slowest_shaders():
    from shaderlink.builder.report import Outcome, Report
    from shaderlink.cli.console import closing_line

    shaders = [
        Outcome(name, {}, None, "compiled", "", seconds=seconds)
        for name, seconds in zip("abcd", (1, 4, 0.5, 2), strict=True)
    ]
    assert closing_line(Report(shaders=shaders)).startswith("slowest: b 4.0 s, d 2.0 s, a 1.0 s\n4 compiled")
    assert closing_line(Report(shaders=shaders[:1])).startswith("1 compiled")


def test_a_message_in_msvcs_format_opens_from_the_current_folder(tree):
    config = f"args: [-fdiagnostics-format=msvc]\n{ONE_SHADER}"
    tree.write(
        {
            "s (2)/shaderlink.yaml": config,
            "s (2)/a.hlsl": '#include "f.hlsli"',
            "s (2)/f.hlsli": b"\nfloat f() { return no; }",
        }
    )
    done = tree.cli("build", "s (2)/shaderlink.yaml", "--github", status=1)
    assert re.search(r"(?m)^s \(2\)/f.hlsli\(2,\d+\) ?: +error", done.stderr)
    assert "\n::error file=s (2)/f.hlsli,line=2,col=" in done.stdout


def test_inspect_reads_spirv_packs_and_blobs_and_counts_instructions(tree):
    tool("spirv-dis")
    source = "Texture2D t : register(t3); float4 main(float x : X) : SV_Target { return t[x.xx] * N; }"
    config = "pack: '{variant}.pack'\noutputs: [binary, blob]\noutput: '{variant}/{name}'\nshaders: {a: {source: a.hlsl, profile: ps_6_0, permutations: {N: [2, 3]}}}"
    tree.configure(TWO_TARGETS + config, a=source).build(variant=["d3d", "vk"])
    listing = tree.cli("inspect", "-d", "out/d3d/a.N-2.dxil").stdout
    counts = json.loads(tree.cli("inspect", "--json", "out/d3d/a.N-2.dxil").stdout)["instructions"]
    assert (counts["textureLoad"], counts["fmul"]) == (1, 4)
    assert counts["total"] == len(re.search(r"(?ms)^define.*?\n(.*?)^}", listing)[1].splitlines())
    table, listing = (tree.cli("inspect", *words, "out/vk/a.N-2.spv").stdout for words in ([], ["-d"]))
    assert "binding 3, set 0" in table
    assert f"{len(listing[listing.index(' OpFunction ') :].splitlines())} instructions" in table
    assert "a [N=3]" in tree.cli("inspect", "out/vk.pack").stdout
    assert [each["key"] for each in json.loads(tree.cli("inspect", "--json", "out/d3d/a.bin").stdout)["shaders"]] == [
        "N=2",
        "N=3",
    ]
    for name in ("vk.pack", "d3d/a.bin", "vk/a.N-2.spv"):
        tree.write({"cut": tree.output(name)[:-40]})
        assert "cut: error:" in tree.cli("inspect", "cut", status=1).stderr
