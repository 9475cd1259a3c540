"""MSL, GLSL and ESSL. glslang checks the last two, and SPIRV-Cross's own program gives the reference."""

import json
import re
import shutil

import pytest

from shaderlink import ConfigError

from support.tree import PIXEL, REPOSITORY, run, tool

# Each register is the first of its class, so that DXC gives all of them the binding 0.
CROWDED = """
cbuffer Frame : register(b0) { float4 tint; };
StructuredBuffer<float4> colours : register(t0);
RWStructuredBuffer<float4> history : register(u0);
Texture2D image : register(t1);
Texture2D layers[3] : register(t0, space1);
SamplerState near : register(s0);
SamplerState far : register(s1);
float4 main(float2 uv : TEXCOORD) : SV_Target {
    history[0] = colours[1];
    return tint * image.Sample(near, uv) + image.Sample(far, uv) + layers[2].Load(0);
}"""


def built(tree, target, options="", source=CROWDED, profile="ps_6_0"):
    tree.configure(
        f"target: {target}\noutputs: [binary, reflection]\n{options}\nshaders: {{a: {{source: a.hlsl, profile: {profile}}}}}",
        a=source,
    ).build()
    facts = json.loads(tree.output("a.json"))
    return tree.output(f"a.{target.replace('msl', 'metal')}").decode(), facts


def assert_glslang_accepts(*files):
    run(tool("glslangValidator"), *["-l"] * (len(files) > 1), *files)


def msl_slots(text):
    return {
        name: (table, int(slot))
        for name, table, slot in re.findall(r"(\w+) \[\[(buffer|texture|sampler|id)\((\d+)\)\]\]", text)
    }


def test_the_example_builds_for_each_from_one_compile(tree):
    for folder in ("configs", "examples"):
        shutil.copytree(REPOSITORY / folder, tree.root / folder)

    def compiles(variant, *more):
        tree.cli("build", "configs/game.yaml", "--variant", variant, "--out", variant, "--report", "report.json", *more)
        return json.loads((tree.root / "report.json").read_text())["compiles"]

    assert [compiles(each) for each in ("vulkan", "metal", "opengl", "gles")] == [8, 0, 0, 0]
    for name, stage in (
        ("mesh_vs", "vert"),
        ("mesh_ps", "frag"),
        ("sky.QUALITY-LOW", "frag"),
        ("tonemap", "comp"),
        ("terrain", "tesc"),
    ):
        for file in [f"opengl/{name}.glsl"] + [f"gles/{name}.essl"] * (stage in ("vert", "frag")):
            run(tool("glslangValidator"), "-S", stage, tree.root / file)
    assert (tree.root / "metal/mesh_vs.metal").read_bytes() in (tree.root / "metal/shaders.pack").read_bytes()
    tree.edit("examples/shaders/include/fog.hlsli", "0.02", "0.03")
    assert (
        "function ApplyFog" in tree.cli("explain", "configs/game.yaml", "--variant", "metal", "--out", "metal").stdout
    )
    assert [compiles("metal"), compiles("opengl")] == [3, 0]
    tree.cli("verify", "configs/game.yaml", "--variant", "metal", "--out", "metal")


@pytest.mark.parametrize(
    ("target", "options", "arguments"),
    [
        ("msl", "{version: 2.3, platform: ios}", "--msl --msl-version 20300 --msl-ios"),
        ("glsl", "{version: 430, fix_depth: true}", "--version 430 --no-es --fixup-clipspace"),
        ("essl", "{version: 300}", "--version 300 --es"),
    ],
)
def test_the_text_is_spirv_crosss_own(tree, target, options, arguments):
    text, facts = built(
        tree, target, f"{target}: {options}", "float4 main(float4 p : P) : SV_Position { return p * 2; }", "vs_6_0"
    )
    spirv = tree.write({"a.spv": tree.directly("a.hlsl", "-T", "vs_6_0", "-spirv")}).root / "a.spv"
    assert text == run(tool("spirv-cross"), spirv, *arguments.split()).stdout
    assert (facts["profile"], facts["entries"][0]["name"]) == (target, "main0" if target == "msl" else "main")


@pytest.mark.parametrize("target", ["glsl", "essl"])
def test_glsl_has_the_slots_of_its_reflection_and_none_twice(tree, target):
    text, facts = built(tree, target)
    assert_glslang_accepts(tree.write({"a.frag": text}).root / "a.frag")
    slots = {(each["name"], each.get("sampler")): each["register"] for each in facts["resources"]}
    assert slots == {
        ("Frame", None): 0,
        ("colours", None): 0,
        ("history", None): 1,
        ("image", "near"): 1,
        ("image", "far"): 0,
        ("layers", None): 2,
    }
    for each in facts["resources"]:
        assert re.search(rf"binding = {each['register']}\b.*\b{each['symbol']}\b", text), each


def test_msl_has_the_slots_of_its_reflection_and_no_aliases(tree):
    text, facts = built(tree, "msl", "msl: {slots: {history: 0, absent: 9}}")
    assert msl_slots(text) == {
        **{"history": ("buffer", 0), "Frame": ("buffer", 1), "colours": ("buffer", 2), "image": ("texture", 0)},
        **{"layers": ("texture", 1), "near": ("sampler", 0), "far": ("sampler", 1)},
    }
    assert {each["symbol"]: each["register"] for each in facts["resources"]} == {
        name: slot for name, (_, slot) in msl_slots(text).items()
    }


def test_argument_buffers_and_kept_bindings(tree):
    text, facts = built(
        tree,
        "msl",
        "msl: {argument_buffers: true, bindings: keep}\nspirv_args: [-fvk-t-shift 10 0, -fvk-s-shift 20 0, -fvk-u-shift 30 0]",
    )
    slots = {each["name"]: (each["space"], each["register"]) for each in facts["resources"]}
    assert slots == {
        "Frame": (0, 0),
        "colours": (0, 10),
        "image": (0, 11),
        "near": (0, 20),
        "far": (0, 21),
        "history": (0, 30),
        "layers": (1, 0),
    }
    assert msl_slots(text) == {name: ("id", slot) for name, (_, slot) in slots.items()} | {
        f"spvDescriptorSet{each}": ("buffer", each) for each in (0, 1)
    }


def test_push_constants_and_buffer_sizes_get_their_slots(tree):
    source = """struct P { float k; }; [[vk::push_constant]] P pushed; RWStructuredBuffer<float> b; cbuffer C { float c; };
    [numthreads(1, 1, 1)] void main() { uint n, s; b.GetDimensions(n, s); b[0] = n * pushed.k * c; }"""
    text, facts = built(tree, "msl", source=source, profile="cs_6_0")
    assert {each["symbol"]: ("buffer", each["register"]) for each in facts["resources"]} == msl_slots(text)
    assert len(set(msl_slots(text).values())) == 4


def test_a_combined_sampler_gets_a_slot_beside_the_separate_ones(tree):
    source = "[[vk::combinedImageSampler]] [[vk::binding(0)]] Texture2D both; [[vk::combinedImageSampler]] [[vk::binding(0)]] SamplerState own;"
    text, facts = built(
        tree,
        "msl",
        source=f"{source} Texture2D t : register(t2); SamplerState s;\n"
        + PIXEL % "both.Sample(own, 0) + t.Sample(s, 0)",
    )
    slots, (both,) = msl_slots(text), (each for each in facts["resources"] if "sampler_register" in each)
    assert (len(set(slots.values())), slots["bothSmplr"]) == (4, ("sampler", both["sampler_register"]))


def test_stages_link_by_name_where_there_are_no_locations(tree):
    vertex = "float4 main(float4 p : P, out float2 uv : TexCoord0) : SV_Position { uv = p.xy; return p; }"
    files = {"a.vert": built(tree, "essl", "essl: {version: 300}", vertex, "vs_6_0")[0]}
    files["a.frag"] = built(
        tree, "essl", "essl: {version: 300}", "float4 main(float2 uv : TEXCOORD) : SV_Target { return uv.x; }"
    )[0]
    assert all("vec2 varying_TEXCOORD0;" in each for each in files.values())
    assert_glslang_accepts(*(tree.write(files).root / each for each in files))


def test_options_merge_and_an_edit_to_them_compiles_nothing(tree):
    config = "target: glsl\nglsl: {version: 430, slots: {Frame: 4}}\nvariants: {new: {glsl: {version: 460}}}\nshaders: {a: {source: a.slang, profile: ps_6_0}}"
    tree.configure(config).write({"a.slang": "cbuffer Frame { float4 tint; };\n" + PIXEL % "tint"}).build()
    assert b"#version 430" in tree.output("a.glsl")
    report = tree.build(variant="new")
    assert (report.compiles, report.shaders[0].status) == (0, "cached")
    assert b"#version 460" in tree.output("a.glsl") and b"binding = 4" in tree.output("a.glsl")


def test_what_cannot_be_translated_fails_alone_with_advice(tree, monkeypatch):
    shaders = "{a: {source: a.hlsl, profile: ps_6_0, target: glsl, glsl: {slots: {colours: 1, history: 1}}}, b: {source: b.hlsl, profile: ps_6_0}}"
    tree.configure(f"shaders: {shaders}", a=CROWDED, b=PIXEL % 1)
    assert "'history' and 'colours' share a slot" in tree.failure()
    tree.edit("shaderlink.yaml", "target: glsl", "target: essl, essl: {version: 100}")
    assert "SPIRV-Cross refuses this shader" in tree.failure()
    monkeypatch.setenv("SHADERLINK_SPIRV_CROSS", str(tree.root))
    assert "SHADERLINK_SPIRV_CROSS names" in tree.failure()
    assert list(tree.outputs()) == ["b.dxil"]


def test_scons_has_a_node_for_the_text(tree):
    script = 'import shaderlink.scons\nenv = Environment(tools=[shaderlink.scons.generate])\nenv.Shaders("out", "shaderlink.yaml")\n'
    script += 'env.Shader("out/b.glsl", "a.hlsl", profile="ps_6_0", target="glsl")\nenv.Shader(target="c.dxil", source="a.hlsl", profile="ps_6_0")'
    tree.configure(
        "target: msl\noutputs: [binary, c-header]\nshaders: {a: {source: a.hlsl, profile: ps_6_0}}", a=PIXEL % 1
    )
    tree.write({"SConstruct": script}).scons("out/a.metal", "out/b.glsl", "c.dxil")
    assert tree.output("b.glsl").startswith(b"#version 450")
    assert b"fragment main0_out main0()" in tree.output("a.metal") and b"g_a_metal[" in tree.output("a.h")


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("target: msl, profile: lib_6_3", "is a library, and MSL is made of one entry point"),
        ("target: glsl, profile: ps_6_0, outputs: [pdb]", "targets GLSL, which has no 'pdb' output"),
        ("target: essl, profile: ps_6_0, pipeline: [internalize]", "a pipeline works on DXIL only"),
        ("target: essl, profile: ps_6_0, essl: {version: 450}", "'version' cannot be '450'"),
        ("target: msl, profile: ps_6_0, msl: {slots: {a: -1}}", "must be from 0 to 65535"),
        ("target: dxbc, profile: ps_6_0", "give it or its variant 'shader_model: 5_0'"),
        ("target: dxbc, profile: ps_5_0, args: [-HV 2021]", "FXC has no argument '-HV 2021'; move that to 'dxil_args'"),
    ],
)
def test_what_a_target_lacks_is_an_error_in_the_config(tree, keys, expected):
    with pytest.raises(ConfigError, match=rf"shaderlink.yaml:1:\d+: error: .*{re.escape(expected)}"):
        tree.configure(f"shaders: {{a: {{source: a.hlsl, {keys}}}}}", a=PIXEL % 1).build()
