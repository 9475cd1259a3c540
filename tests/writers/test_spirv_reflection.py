"""The reflection of SPIR-V, held against that of DXIL for the same source."""

import json
import random
import re

import pytest

from support.tree import REPOSITORY, run, tool

GRAPHICS, OTHERS = ((REPOSITORY / f"tests/support/stages/{name}.hlsl").read_text() for name in ("graphics", "others"))
ENTRIES = [(GRAPHICS, each) for each in ("Vertex", "Hull", "Domain", "Geometry", "Pixel")]
ENTRIES += [(OTHERS, each) for each in ("Compute", "Amplification", "Mesh")]
SPIRV_ARGS = ["-fvk-use-dx-layout", "-fspv-target-env=vulkan1.3"]


def reflections(tree, cases, language="hlsl", more_args=()):
    """Each case is a source with an entry point, or with None for a library. Yields its DXIL's facts and its SPIR-V's."""
    shaders = {}
    for index, (source, entry) in enumerate(cases):
        keys = {"profile": f"{entry[0].lower()}s_6_6", "entry": entry} if entry else {"profile": "lib_6_6"}
        tree.write({f"s{index}.hlsl": source, f"s{index}.slang": source})
        shaders[f"dxil{index}"] = {"source": f"s{index}.hlsl", **keys}
        shaders[f"spirv{index}"] = {"source": f"s{index}.{language}", "target": "spirv", **keys}
    config = {"outputs": ["reflection"], "spirv_args": [*SPIRV_ARGS, *more_args], "shaders": shaders}
    tree.configure(json.dumps(config)).build()
    for index in range(len(cases)):
        yield [comparable(json.loads(tree.output(f"{each}{index}.json")), language) for each in ("dxil", "spirv")]


def without_strides(facts):
    """Only SPIR-V states these. `test_structs.py` holds them against a device."""
    return {key: value for key, value in facts.items() if not key.endswith("_stride")}


def comparable(facts, language):
    """Leave out where a signature's elements are, since a register of DXIL is no location. Slang drops letter case."""
    for entry in facts["entries"]:
        for element in (*entry["inputs"], *entry["outputs"], *entry["patch_constants"]):
            del element["register"], element["column"]
            element["semantic"] = element["semantic"].upper() if language == "slang" else element["semantic"]
        for field in ("domain", "control_points", "primitive", "payload_size"):
            entry.pop(field, None)
    return facts["entries"], json.loads(json.dumps(facts["resources"]), object_hook=without_strides)


@pytest.mark.parametrize("language", ["hlsl", "slang"])
def test_every_stage(tree, language):
    for dxil, spirv in reflections(tree, ENTRIES, language):
        assert spirv == dxil


@pytest.mark.parametrize("language", ["hlsl", "slang"])
def test_libraries(tree, language):
    # DXC crashes on a library of SPIR-V that has a hull shader.
    graphics = GRAPHICS if language == "slang" else re.sub(r'(?s)\[shader\("hull"\)\].*?\n\n', "", GRAPHICS)
    for dxil, spirv in reflections(tree, [(graphics, None), (OTHERS, None)], language):
        assert spirv == dxil


def test_a_library_without_entry_points(tree):
    source = "cbuffer Frame : register(b1) { float gain; }; export float scaled(float x) { return x * gain; }"
    ((dxil, spirv),) = reflections(tree, [(source, None)])
    assert spirv == dxil and spirv[1]


def test_system_values_and_the_rarer_resources(tree):
    source = """
        struct Given { float4 at : SV_Position; min16float2 rough : ROUGH; bool front : SV_IsFrontFace;
            uint primitive : SV_PrimitiveID; uint index : SV_SampleIndex; uint mask : SV_Coverage; };
        struct Written { float4 second : SV_Target1; uint2 first : SV_Target0; float depth : SV_DepthGreaterEqual;
            uint mask : SV_Coverage; uint stencil : SV_StencilRef; };
        struct Item { float3 position; float2x2 turn; };
        tbuffer Table : register(t0) { float4 row; Item item; };
        TextureBuffer<Item> tabled : register(t1);
        StructuredBuffer<float4x4> matrices : register(t2);
        ConstantBuffer<Item> several[2] : register(b3);
        RasterizerOrderedByteAddressBuffer ordered : register(u5);
        Written Pixel(Given given) {
            Written written = (Written)0;
            written.depth = row.x + tabled.position.x + matrices[0][0][0] + several[1].position.x + ordered.Load(0);
            written.mask = given.at.x + given.rough.x + given.front + given.primitive + given.index + given.mask;
            return written;
        }"""
    ((dxil, spirv),) = reflections(tree, [(source, "Pixel")])
    assert spirv == dxil


@pytest.mark.parametrize(
    ("language", "cases"),
    [
        ("hlsl", [
            ("cbuffer Frame { row_major float4x4 table[2][3]; }; float4 Pixel() : SV_Target { return table[1][2][0]; }", "Pixel"),
            ("float4 loose; float3x3 turn; float4 Pixel() : SV_Target { return loose + turn[0][0]; }", "Pixel"),
            ("struct Nothing {}; cbuffer Frame { float a; Nothing b; float c; }; float4 Pixel() : SV_Target { return c; }", "Pixel"),
            ("struct A { float a; }; struct B : A { float b; }; StructuredBuffer<B> all; float4 Pixel() : SV_Target { return all[0].a; }", "Pixel"),
            ("float4 Vertex(float4 at : SV_Position) : SV_Position { return at; }", "Vertex"),
        ]),
        ("slang", [
            ("struct Written { float4 second : SV_Target1; uint2 first : SV_Target0; }; Written Pixel() { return (Written)0; }", "Pixel"),
            ("struct A { float4 c : SV_Target2; }; struct B { float4 c : SV_Target0; }; struct Both { A a; B b; }; Both Pixel() { return (Both)0; }", "Pixel"),
            ("struct FogParams { float a[2]; }; ConstantBuffer<FogParams> fog[2]; float4 Pixel() : SV_Target3 { return fog[1].a[1]; }", "Pixel"),
        ]),
    ],
    ids=["hlsl", "slang"],
)  # fmt: skip
def test_rarer_declarations(tree, language, cases):
    for dxil, spirv in reflections(tree, cases, language):
        assert spirv == dxil


def test_an_unused_input_is_listed_if_the_module_keeps_it(tree):
    source = "float4 Pixel(float4 at : SV_Position, float2 unused : UNUSED) : SV_Target { return 1; }"
    ((dxil, spirv),) = reflections(tree, [(source, "Pixel")], more_args=["-fspv-preserve-interface"])
    assert spirv == dxil


def test_slangs_buffers_of_bytes_are_known_wherever_they_are_declared(tree):
    source = """
        struct Material { ByteAddressBuffer bytes; StructuredBuffer<uint> words; };
        ParameterBlock<Material> material;
        float4 main(uniform ByteAddressBuffer given) : SV_Target { return material.bytes.Load(0) + material.words[0] + given.Load(0); }"""
    config = "outputs: [reflection]\nshaders: {a: {source: a.slang, profile: ps_6_0}, b: {source: a.slang, profile: ps_6_0, target: spirv}}"
    tree.write({"a.slang": source}).configure(config).build()
    dxil, spirv = (json.loads(tree.output(f"{each}.json"))["resources"] for each in "ab")
    assert {each["name"].replace(".", "_") + "_0": each["kind"] for each in spirv} == {
        e["name"]: e["kind"] for e in dxil
    }


def test_random_buffers(tree):
    chance = random.Random(0)

    def struct(name, *earlier):
        def member(index):
            scalar, rows, columns = chance.choice(["float", "int", "uint"]), chance.randint(2, 4), chance.randint(2, 4)
            kind = chance.choice(
                [scalar, f"{scalar}{rows}", f"float{rows}x{columns}", f"row_major float{rows}x{columns}", *earlier]
            )
            # DXC does not say how the matrices in an array of arrays are laid out.
            return f"{kind} m{index}{chance.choice(['', '', '[3]', '[2]' if 'x' in kind else '[2][3]'])};"

        return f"struct {name} {{ float first; {' '.join(map(member, range(3)))} }};"

    uses = """ConstantBuffer<Outer> constants : register(b0); RWStructuredBuffer<Outer> items : register(u1);
        [numthreads(1, 1, 1)] void Compute() { items[0].first = constants.first; }"""
    for dxil, spirv in reflections(
        tree, [(struct("Inner") + struct("Outer", "Inner") + uses, "Compute") for _ in range(12)]
    ):
        assert spirv == dxil


@pytest.mark.parametrize("language", ["hlsl", "slang"])
def test_push_constants_and_specialization_constants_are_as_spirv_crosss_program_has_them(tree, language):
    source = """
        struct Draw { float4 colour; float2 shift; };
        [[vk::push_constant]] ConstantBuffer<Draw> pushed;
        [[vk::constant_id(7)]] const float gain = 0.1;
        [[vk::constant_id(2)]] const int bias = -3;
        [[vk::constant_id(4)]] const bool is_lit = true;
        float4 main() : SV_Target { return is_lit ? pushed.colour * gain : pushed.shift.x + bias; }"""
    config = f"target: spirv\noutputs: [binary, reflection]\nshaders: {{a: {{source: a.{language}, profile: ps_6_0}}}}"
    tree.write({f"a.{language}": source}).configure(config).build()
    facts, theirs = (
        json.loads(tree.output("a.json")),
        json.loads(run(tool("spirv-cross"), tree.out / "a.spv", "--reflect").stdout),
    )
    assert [tuple(each.values()) for each in facts["specialization_constants"]] == [
        (each["name"], each["id"], each["type"], pytest.approx(each["default_value"]))
        for each in sorted(theirs["specialization_constants"], key=lambda each: each["id"])
    ]
    assert [each["default"] for each in facts["specialization_constants"]] == [-3, True, 0.1]
    (pushed,), members = facts["resources"], theirs["types"][theirs["push_constants"][0]["type"]]["members"]
    assert (pushed["kind"], pushed["size"]) == ("PushConstant", 24)
    assert [(each["name"], each["offset"]) for each in pushed["members"]] == [
        (each["name"], each["offset"]) for each in members
    ]
