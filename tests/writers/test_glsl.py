"""GLSL and ESSL, held against glslang's linker and Mesa's OpenGL."""

import itertools
import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from support.tree import PIXEL, REPOSITORY, run, tool

GRAPHICS = (REPOSITORY / "tests/support/stages/graphics.hlsl").read_text()
STAGES = {"Vertex": "vert", "Hull": "tesc", "Domain": "tese", "Geometry": "geom", "Pixel": "frag"}
CHAINS = [
    ["Vertex", *middle, "Pixel"] for middle in ([], ["Geometry"], ["Hull", "Domain"], ["Hull", "Domain", "Geometry"])
]
LANGUAGES = ("hlsl", "slang")
CORNER = "float4(id == 1 ? -0.25 : -1, id == 2 ? 0.25 : 1, 0.25, 1)"  # The three cover one pixel.
READS_AND_WRITES_AN_IMAGE = "RWTexture2D<float4> image; [numthreads(1, 1, 1)] void main() { image[uint2(0, 0)] *= 2; }"


def programs_of(tree, source, target, options, chains, languages=LANGUAGES):
    """Build each stage. Gives each chain from each language alone, and with the languages taking turns."""
    shaders = {
        f"{entry}_{language}": {"source": f"a.{language}", "entry": entry, "profile": f"{entry[0].lower()}s_6_0"}
        for entry in chains[-1]
        for language in languages
    }
    config = {"target": target, target: options, "outputs": ["binary", "reflection"], "shaders": shaders}
    tree.write({"a.hlsl": source, "a.slang": source}).configure(json.dumps(config)).build()
    return [
        {STAGES[entry]: tree.output(f"{entry}_{language}.{target}").decode() for entry, language in zip(chain, itertools.cycle(turns))}
        for chain in chains
        for turns in itertools.product(languages, repeat=2)
    ]  # fmt: skip


def with_mesa(programs, *options):
    return json.loads(
        run(sys.executable, REPOSITORY / "tests/support/opengl.py", *options, input=json.dumps(programs)).stdout
    )


def with_glslang(tree, program, *options):
    files = {f"program.{stage}": text for stage, text in program.items()}
    return run(tool("glslangValidator"), "-l", *options, *files, cwd=tree.write(files).root).stdout


def assert_linked(tree, programs):
    assert with_mesa(programs) == ["linked"] * len(programs)
    for program in programs:
        # Before GLSL 430, DXC's hull shader needs this extension to copy a patch that has arrays. glslang lacks it.
        if "GL_ARB_arrays_of_arrays" not in program.get("tesc", ""):
            with_glslang(tree, program)


@pytest.mark.parametrize(
    ("target", "version", "chains"),
    [("glsl", 140, 1), ("glsl", 330, 4), ("glsl", 410, 4), ("glsl", 450, 4), ("essl", 300, 1), ("essl", 320, 4)],
)
def test_any_stages_link_from_either_language(tree, target, version, chains):
    assert_linked(tree, programs_of(tree, GRAPHICS, target, {"version": version}, CHAINS[:chains]))


@pytest.mark.parametrize(("target", "version"), [("glsl", 140), ("glsl", 450), ("essl", 100), ("essl", 300)])
def test_the_blocks_of_two_stages_are_one_only_if_they_are_one_buffer(tree, target, version):
    source = """
        struct Vector { float4 value; };
        ConstantBuffer<Vector> Shift : register(b0);
        ConstantBuffer<Vector> Tint : register(b1);
        [[vk::push_constant]] ConstantBuffer<Vector> Pushed;
        float4 Vertex(float4 at : POSITION) : SV_Position { return at + Shift.value + Pushed.value; }
        float4 Pixel() : SV_Target { return Tint.value + Pushed.value; }"""
    for language in LANGUAGES:
        assert_linked(tree, programs_of(tree, source, target, {"version": version}, CHAINS[:1], [language]))
        resources = [json.loads(tree.output(f"{each}_{language}.json"))["resources"] for each in CHAINS[0]]
        blocks = {(each["name"], each["symbol"], each["register"]) for each in itertools.chain(*resources)}
        assert [len(set(column)) for column in zip(*blocks, strict=True)] == [len(blocks)] * 3 == [3] * 3


# It draws one pixel, the top left one in Direct3D. The colour is the position that the last stage read.
ONE_PIXEL = """
struct Corner { float4 at : SV_Position; nointerpolation float2 seen : SEEN; };
struct Patch { float edges[3] : SV_TessFactor; float inside : SV_InsideTessFactor; };
Corner passed(Corner corner) { corner.seen = float2(corner.at.y > 0, corner.at.z); return corner; }
Corner Vertex(uint id : SV_VertexID) {
    Corner corner = {float4(id == 1 ? -0.25 : -1, id == 2 ? 0.25 : 1, 0.25, 1), float2(0, 0)};
    return passed(corner);
}
Patch Constants() { Patch patch = {{1, 1, 1}, 1}; return patch; }
[domain("tri")] [partitioning("integer")] [outputtopology("triangle_cw")] [outputcontrolpoints(3)] [patchconstantfunc("Constants")]
Corner Hull(InputPatch<Corner, 3> corners, uint index : SV_OutputControlPointID) { return corners[index]; }
[domain("tri")] Corner Domain(Patch patch, float3 place : SV_DomainLocation, const OutputPatch<Corner, 3> corners) {
    Corner corner = {corners[0].at * place.x + corners[1].at * place.y + corners[2].at * place.z, float2(0, 0)};
    return passed(corner);
}
[maxvertexcount(3)] void Geometry(triangle Corner corners[3], inout TriangleStream<Corner> strip) {
    for (int index = 0; index < 3; index++) strip.Append(passed(corners[index]));
}
float4 Pixel(Corner corner) : SV_Target { return float4(corner.seen, corner.at.z, 1); }
"""


@pytest.mark.parametrize(
    ("target", "version", "flip_y", "fix_depth"),
    [("glsl", 450, True, False), ("glsl", 400, False, True), ("essl", 320, True, True)],
)
def test_any_chain_of_stages_converts_a_position_once(tree, target, version, flip_y, fix_depth):
    options = {"version": version, "flip_y": flip_y, "fix_depth": fix_depth}
    for rows in with_mesa(programs_of(tree, ONE_PIXEL, target, options, CHAINS), "--draw"):
        drawn = {(x, y): pixel for y, row in enumerate(rows) for x, pixel in enumerate(row) if pixel[3]}
        assert drawn == {(0, 0 if flip_y else 3): [1, 0.25, 0.25 if fix_depth else 0.625, 1]}


def colours_drawn(programs):
    return [[pixel for row in rows for pixel in row if pixel[3]] for rows in with_mesa(programs, "--draw")]


def test_slangs_values_need_no_semantics(tree):
    """Slang numbers a domain shader's control points after its patch constants, and a hull shader's from 0."""
    source = f"""
        struct Corner {{ float4 at : SV_Position; float red; float green; }};
        struct Patch {{ float edges[3] : SV_TessFactor; float inside : SV_InsideTessFactor; float more; }};
        Corner Vertex(uint id : SV_VertexID) {{ return {{{CORNER}, 2, 3}}; }}
        Patch Constants() {{ return {{{{1, 1, 1}}, 1, 5}}; }}
        [domain("tri")] [partitioning("integer")] [outputtopology("triangle_cw")] [outputcontrolpoints(3)] [patchconstantfunc("Constants")]
        Corner Hull(InputPatch<Corner, 3> corners, uint index : SV_OutputControlPointID) {{ return corners[index]; }}
        [domain("tri")] Corner Domain(Patch patch, float3 place : SV_DomainLocation, const OutputPatch<Corner, 3> all) {{
            return {{all[0].at * place.x + all[1].at * place.y + all[2].at * place.z, all[0].red, all[0].green + patch.more}};
        }}
        float4 Pixel(Corner corner) : SV_Target {{ return float4(corner.red, corner.green, 0, 1); }}"""
    assert colours_drawn(programs_of(tree, source, "glsl", {}, CHAINS[2:3], ["slang"])) == [[[2, 8, 0, 1]]]


@pytest.mark.parametrize(("target", "version"), [("glsl", 330), ("glsl", 450), ("essl", 300), ("essl", 310)])
def test_a_matrix_arrives_as_it_was_written(tree, target, version):
    source = f"""
        struct Corner {{ float4 at : SV_Position; float3x3 turn : TURN; row_major float2x2 rows : ROWS; }};
        Corner Vertex(uint id : SV_VertexID, float4x4 world : WORLD) {{
            Corner corner = {{{CORNER}, float3x3(1, 2, 3, 4, 5, 6, 7, 8, 9), float2x2(1, 2, 3 + world[1][1], 4)}};
            return corner;
        }}
        float4 Pixel(Corner corner) : SV_Target {{ return float4(corner.turn[0][1], corner.turn[2][0], corner.rows[1][0], 1); }}"""
    assert colours_drawn(programs_of(tree, source, target, {"version": version}, CHAINS[:1])) == [[[2, 7, 3, 1]]] * 4
    for language in LANGUAGES:
        (world,) = (
            e for e in json.loads(tree.output(f"Vertex_{language}.json"))["entries"][0]["inputs"] if "symbol" in e
        )
        declared = rf"layout\(location = {world['register']}\) in (highp )?mat4 {world['symbol']};"
        assert re.search(declared, tree.output(f"Vertex_{language}.{target}").decode())


@pytest.mark.parametrize(
    ("written", "drawn"),
    [
        ("out float4 second : SV_Target1, out float4 first : SV_Target0", 1),
        ("out float4 first : SV_Target, out float4 second : SV_Target2", 1),
        ("[[vk::location(1)]] out float4 first : SV_Target0, [[vk::location(0)]] out float4 second : SV_Target1", 2),
    ],
)
def test_an_output_goes_to_the_target_that_it_names(tree, written, drawn):
    source = f"float4 Vertex(uint id : SV_VertexID) : SV_Position {{ return {CORNER}; }}\n"
    source += f"void Pixel({written}) {{ first = 1; second = 2; }}"
    assert colours_drawn(programs_of(tree, source, "glsl", {}, CHAINS[:1])) == [[[drawn] * 4]] * 4
    outputs = [json.loads(tree.output(f"Pixel_{each}.json"))["entries"][0]["outputs"] for each in LANGUAGES]
    by_dxc, by_slang = ([(each["index"], each["register"]) for each in listed] for listed in outputs)
    assert by_slang == by_dxc


@pytest.mark.parametrize(
    ("target", "version", "written", "read"),
    [
        ("glsl", 450, "uint layer : SV_RenderTargetArrayIndex", "1"),
        ("glsl", 330, "float other : OTHER", "cubes.Sample(state, 0)"),
        ("essl", 310, "float other : OTHER", "cubes.Sample(state, 0)"),
        ("essl", 300, "float distance : SV_ClipDistance", "1"),
    ],
)
def test_a_text_asks_for_the_extensions_that_it_needs(tree, target, version, written, read):
    source = f"""TextureCubeArray cubes; SamplerState state;
        float4 Vertex(out {written}) : SV_Position {{ {written.split()[1]} = 1; return 1; }}
        float4 Pixel() : SV_Target {{ return {read}; }}"""
    assert with_mesa(programs_of(tree, source, target, {"version": version}, CHAINS[:1], ["hlsl"])) == ["linked"]


@pytest.mark.parametrize(("target", "version"), [("glsl", 330), ("essl", 320)])
def test_a_geometry_shader_asks_for_the_extension_for_viewports(tree, target, version):
    source = """struct Corner { float4 at : SV_Position; uint viewport : SV_ViewportArrayIndex; };
        float4 Vertex() : SV_Position { return 1; }
        [maxvertexcount(1)] void Geometry(point float4 at[1] : SV_Position, inout PointStream<Corner> points) { points.Append((Corner)1); }
        float4 Pixel() : SV_Target { return 1; }"""
    assert with_mesa(programs_of(tree, source, target, {"version": version}, CHAINS[1:2], ["hlsl"])) == ["linked"]


def test_what_would_fail_only_in_a_driver_is_refused(tree):
    source = "RWTexture2D<float4> image; [numthreads(1, 1, 1)] void main() { image[uint2(0, 0)] = 2; }"
    tree.configure("target: essl\nshaders: {a: {source: a.slang, profile: cs_6_0}}").write({"a.slang": source})
    assert "ESSL needs the format of the image 'image'" in tree.failure()
    tree.write({"a.slang": f'[[vk::image_format("rgba8")]] {source}'}).build()
    assert with_mesa([{"comp": tree.output("a.essl").decode()}]) == ["linked"]


def test_a_texture_that_is_an_argument_is_refused(tree):
    source = "Texture2D image; [noinline] float4 first(Texture2D of) { return of.Load(0); }" + PIXEL % "first(image)"
    config = "target: glsl\nshaders: {a: {source: a.hlsl, profile: ps_6_0}}"
    assert "a function that is marked [noinline]" in tree.configure(config, a=source).failure()


@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize("bindings", ["keep", "pack"])
def test_the_reflection_has_each_slot_that_glslang_finds(tree, language, bindings):
    source = """
        cbuffer Frame : register(b0) { float4 tint; };
        uniform float gain;
        AppendStructuredBuffer<float4> appended : register(u0);
        StructuredBuffer<float2> colours : register(t0);  // With the same element as above, slangc itself crashes.
        RWTexture2D<uint> counts : register(u1);
        Texture2D albedo : register(t1);
        Texture2D<float> shadow : register(t2);
        Buffer<float4> typed : register(t3);
        SamplerState state : register(s0);
        SamplerComparisonState comparison : register(s1);
        float4 main() : SV_Target {
            float2 size, other;
            albedo.GetDimensions(size.x, size.y);
            InterlockedAdd(counts[uint2(0, 0)], 1);
            appended.Append(colours[0].x * tint * gain + shadow.Load(int3(0, 0, 0)));
            return albedo.Sample(state, size) + shadow.SampleCmp(comparison, size, 0) + typed[0];
        }"""
    config = f"target: glsl\nglsl: {{bindings: {bindings}, slots: {{albedo: 5}}}}\noutputs: [binary, reflection]\n"
    tree.write({f"a.{language}": source}).configure(
        config + f"shaders: {{a: {{source: a.{language}, profile: ps_6_0}}}}"
    ).build()
    said = with_glslang(tree, {"frag": tree.output("a.glsl").decode()}, "-q", "--reflect-separate-buffers")
    found = {
        name: ("image" if name == "counts" else section.partition("\n")[0], int(slot))
        for section in said.split("\n\n")
        for name, slot in re.findall(r"^(\w+): .* binding (\d+)", section, re.MULTILINE)
    }
    resources = json.loads(tree.output("a.json"))["resources"]
    assert {each["symbol"]: each["register"] for each in resources} == {name: slot for name, (_, slot) in found.items()}
    assert len(set(found.values())) == len(resources) == 10
    assert [each["register"] for each in resources if each["name"] == "albedo"] == [5]


def test_a_stage_that_is_no_dxil_is_written_with_a_warning(tree):
    source = """struct Corner { float4 at : SV_Position; }; [[vk::ext_instruction(4, "GLSL.std.450")]] float4 magnitude(float4 value);
    [maxvertexcount(1)] void main(point Corner given[1], inout PointStream<Corner> points) {
        Corner corner = {magnitude(given[0].at) * vk::DeviceScope};
        points.Append(corner);
    }"""
    config = "target: glsl\nglsl: {version: 330}\nshaders: {a: {source: a.hlsl, profile: gs_6_0}}"
    assert "does not compile as DXIL" in tree.configure(config, a=source).build().shaders[0].messages
    assert b"abs(" in tree.output("a.glsl")


@pytest.mark.parametrize(
    ("source", "keys", "stage"),
    [
        (READS_AND_WRITES_AN_IMAGE, "profile: cs_6_0", "comp"),
        ("StructuredBuffer<float4> buffer;" + PIXEL % "buffer[0]", "profile: ps_6_0, essl: {version: 300}", "frag"),
    ],
)
def test_a_text_fails_with_glslangs_own_error_unless_it_is_to_be_unchecked(tree, source, keys, stage):
    said = tree.configure(f"target: essl\nshaders: {{a: {{source: a.hlsl, {keys}}}}}", a=source).failure()
    assert not tree.outputs()
    tree.edit("shaderlink.yaml", "target:", "spirv_args: [-Vd]\ntarget:")
    tree.build()
    directly = run(tool("glslangValidator"), "-S", stage, tree.out / "a.essl", status=2).stdout
    line, error = re.search(r"ERROR: 0:(\d+): (.*\S)", directly).groups()
    assert error in said and tree.output("a.essl").decode().split("\n")[int(line) - 1].strip() in said


def test_a_slot_past_glslangs_limit_is_left_to_the_driver(tree):
    config = "target: glsl\nspirv_args: [-fvk-t-shift 1000 0]\nshaders: {a: {source: a.hlsl, profile: ps_6_0}}"
    report = tree.configure(config, a="Texture2D image : register(t0);" + PIXEL % "image.Load(0)").build()
    assert "unchecked, since it needs a higher gl_MaxCombinedTextureImageUnits" in report.shaders[0].messages


def test_a_build_without_glslang_says_so_once_and_checks_when_it_arrives(tree):
    config = "target: essl\nshaders: {a: {source: a.hlsl, profile: cs_6_0, permutations: {N: [1, 2, 3]}}}"
    tree.configure(config, a=READS_AND_WRITES_AN_IMAGE.replace("*= 2", "*= N + 1"))
    without = {"PATH": str(tree.root), "VULKAN_SDK": ""}
    assert tree.cli("build", env=without).stderr.count("GLSL and ESSL are unchecked") == 1
    assert len(tree.outputs()) == 3
    assert "glslang rejects" in tree.cli("build", status=1).stderr
    assert "SHADERLINK_GLSLANG names" in tree.cli("build", status=1, env={"SHADERLINK_GLSLANG": "absent"}).stderr


def test_glslang_sees_a_text_once(tree, monkeypatch):
    log, counting = tree.root / "runs", Path(tree.root, "tools/glslang")
    tree.write({"tools/glslang": f'#!/bin/sh\necho >>"{log}"\nexec "{tool("glslangValidator")}" "$@"\n'})
    os.chmod(counting, 0o755)
    monkeypatch.setenv("SHADERLINK_GLSLANG", str(counting))
    config = "target: glsl\nshaders: {a: {source: a.hlsl, profile: ps_6_0, permutations: {N: [1, 2], UNUSED: [0, 1]}}}"
    tree.configure(config, a=PIXEL % "N").build()
    shutil.rmtree(tree.out)
    tree.build()
    assert log.read_text() == "\n" * 2
    tree.edit("tools/glslang", "exec", "# Another release.\nexec")
    assert (tree.build().compiles, log.read_text()) == (0, "\n" * 4)
