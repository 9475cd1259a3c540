"""MSL. Apple's compiler does not run here, so the text is held against its reflection and SPIRV-Cross's own program."""

import json
import re

import pytest

from support.tree import PIXEL, REPOSITORY, run, tool

GRAPHICS = (REPOSITORY / "tests/support/stages/graphics.hlsl").read_text()
WITH_HIDDEN_BUFFERS = """
struct Draw { uint step; };
[[vk::push_constant]] ConstantBuffer<Draw> pushed;
cbuffer Frame : register(b0) { uint amount; };
RWTexture2D<uint> histogram : register(u0);
RWBuffer<uint> total : register(u1);
AppendStructuredBuffer<uint> appended : register(u2);
StructuredBuffer<uint> measured : register(t0);
[numthreads(1, 1, 1)] void main(uint2 at : SV_DispatchThreadID) {
    uint count, stride;
    measured.GetDimensions(count, stride);
    InterlockedAdd(histogram[at], amount);
    InterlockedAdd(total[0], pushed.step);
    appended.Append(count);
}"""
UNBOUNDED = """
Texture2D images[] : register(t0, space1);
Texture2D single : register(t0, space2);
StructuredBuffer<float4> buffers[] : register(t1, space2);
SamplerState states[] : register(s0, space9);
float4 main(uint index : INDEX) : SV_Target { return images[index].Sample(states[index], 0) + buffers[index][0] + single.Load(0); }"""


def configured(tree, source, options, profile="ps", entry="main", language="hlsl"):
    shader = {"source": f"a.{language}", "profile": f"{profile}_6_0", "entry": entry}
    config = {"target": "msl", "msl": options, "outputs": ["binary", "reflection"], "shaders": {"a": shader}}
    config["spirv_args"] = ["-fspv-target-env=vulkan1.1"]
    return tree.write({f"a.{language}": source}).configure(json.dumps(config))


def built(tree, *arguments, **options):
    configured(tree, *arguments, **options).build()
    return tree.output("a.metal").decode(), json.loads(tree.output("a.json"))


def slots_in(text):
    """Each name with its table and its slot. The table of a member of an argument buffer is that buffer's slot."""
    slots = []
    for name, table, slot in re.findall(r"(\w+) \[\[(buffer|texture|sampler|threadgroup)\((\d+)\)", text):
        if members := re.search(rf"struct spvDescriptorSetBuffer{name[-1]}\n{{(.*?)}};", text, re.DOTALL):
            inside = re.findall(r"(\w+) \[\[id\((\d+)\)", members[1])
            slots += [(member, int(slot), int(number)) for member, number in inside]
        slots.append((name, table, int(slot)))
    return slots


def assert_each_slot_is_listed_and_holds_one_thing(text, facts):
    slots = slots_in(text)
    assert len({slot[1:] for slot in slots}) == len(slots)
    assert {(each["symbol"], each["space"], each["register"]) for each in facts["resources"]} == {
        (name, table if isinstance(table, int) else None, slot)
        for name, table, slot in slots
        if not name.startswith("spvDescriptorSet")
    }


@pytest.mark.parametrize("language", ["hlsl", "slang"])
@pytest.mark.parametrize(
    "options",
    [{}, {"bindings": "keep"}, {"argument_buffers": True}, {"slots": {"Frame": 25, "spvBufferSizeConstants": 0}}],
)
def test_hidden_buffers_have_slots_of_their_own(tree, language, options):
    text, facts = built(tree, WITH_HIDDEN_BUFFERS, options, "cs", language=language)
    assert_each_slot_is_listed_and_holds_one_thing(text, facts)
    assert {each["texture"] for each in facts["resources"] if each["kind"] == "AtomicBuffer"} == {"histogram", "total"}
    assert [each["counter_of"] for each in facts["resources"] if "counter_of" in each] == ["appended"]
    assert {(name, "buffer", slot) for name, slot in options.get("slots", {}).items()} <= set(slots_in(text))


@pytest.mark.parametrize("language", ["hlsl", "slang"])
def test_a_hull_shader_lists_what_spirv_crosss_program_gives_it(tree, language):
    source = GRAPHICS.replace("register(b0)", "register(b28)")
    text, facts = built(tree, source, {"bindings": "keep"}, "hs", "Hull", language)
    assert_each_slot_is_listed_and_holds_one_thing(text, facts)
    tree.write({"a.hlsl": source}).write({"a.spv": tree.directly("a.hlsl", "-T", "hs_6_0", "-E", "Hull", "-spirv")})
    assert set(slots_in(text)) == set(slots_in(run(tool("spirv-cross"), tree.root / "a.spv", "--msl").stdout))


@pytest.mark.parametrize("language", ["hlsl", "slang"])
def test_unbounded_arrays_need_the_second_tier(tree, language):
    said = configured(tree, UNBOUNDED, {"argument_buffers": True}, language=language).failure()
    assert "is an unbounded array, which in MSL needs 'argument_buffers: true' and 'tier: 2'" in said
    text, facts = built(tree, UNBOUNDED, {"argument_buffers": True, "tier": 2}, language=language)
    assert_each_slot_is_listed_and_holds_one_thing(text, facts)
    assert {each["name"]: (each["space"], each["register"], each["count"], each.get("capacity")) for each in facts["resources"]} == {
        "images": (1, 0, None, 500_000), "single": (2, 0, 1, None), "buffers": (2, 1, None, 500_000), "states": (9, 0, None, 1024),
    }  # fmt: skip
    assert "array<texture2d<float>, 500000> images" in text


def test_an_array_in_an_argument_buffer_keeps_its_length(tree):
    """Newer releases of SPIRV-Cross cut it to one element unless told. SHADERLINK_SPIRV_CROSS tests such a release."""
    source = "Texture2D layers[3]; Texture2D after;" + PIXEL % "layers[2].Load(0) + after.Load(0)"
    assert "array<texture2d<float>, 3> layers [[id(0)]];" in built(tree, source, {"argument_buffers": True})[0]


@pytest.mark.parametrize(
    ("parameter", "semantic"), [("uint value", "SV_ViewID"), ("out float value", "SV_CullDistance")]
)
def test_a_system_value_that_would_have_no_effect_is_refused(tree, parameter, semantic):
    source = (
        f"float4 main({parameter} : {semantic}) : SV_Position {{ {'value = 1;' * ('out' in parameter)} return value; }}"
    )
    configured(tree, source, {}, "vs").edit("shaderlink.yaml", "vs_6_0", "vs_6_1")
    assert f"{semantic} would have no effect in MSL" in tree.failure()


@pytest.mark.parametrize("language", ["hlsl", "slang"])
def test_an_output_goes_to_the_target_that_it_names(tree, language):
    text, facts = built(tree, "float4 main() : SV_Target2 { return 1; }", {}, language=language)
    assert re.findall(r"color\((\d)\)", text) == ["2"]
    assert [(each["index"], each["register"]) for each in facts["entries"][0]["outputs"]] == [(2, 2)]


SDL = """
RWStructuredBuffer<float4> written : register(u1, space1);
RWTexture2D<float4> target : register(u0, space1);
StructuredBuffer<float4> stored : register(t3, space0);
Texture2D loaded : register(t2, space0);
Texture2D first : register(t0, space0);
Texture2D second : register(t1, space0);
SamplerState near : register(s0, space0);
SamplerState far : register(s1, space0);
cbuffer Frame : register(b0, space2) { float2 at; };
[numthreads(1, 1, 1)] void main() {
    target[uint2(0, 0)] = written[0] = stored[0] + loaded.Load(0) + second.SampleLevel(far, at, 0) + first.SampleLevel(near, at, 0);
}"""
SDL_SLOTS = {
    "buffer": ["Frame", "stored", "written"],
    "texture": ["first", "second", "loaded", "target"],
    "sampler": ["near", "far"],
}


@pytest.mark.parametrize(
    ("source", "unused"),
    [
        (SDL, ()),
        (re.sub(r" : register\(.*\)(?=;| \{)", "", SDL), ()),
        (SDL.replace(" + first.SampleLevel(near, at, 0)", ""), ("first", "near")),
    ],
    ids=["with SDL's registers", "without registers", "with an unused texture"],
)
def test_sdls_order_of_slots(tree, source, unused):
    text, facts = built(tree, source, {"bindings": "sdl"}, "cs")
    assert_each_slot_is_listed_and_holds_one_thing(text, facts)
    assert set(slots_in(text)) == {
        (name, table, slot) for table, names in SDL_SLOTS.items() for slot, name in enumerate(names) if name not in unused
    }  # fmt: skip


@pytest.mark.parametrize(
    ("source", "options", "stage", "expected"),
    [
        (WITH_HIDDEN_BUFFERS, {"bindings": "sdl"}, ("cs",), "which SDL does not bind"),
        (SDL.replace(" + loaded.Load(0)", ""), {"bindings": "sdl"}, ("cs",), "the register before 'stored' is not in use"),
        (GRAPHICS, {"bindings": "sdl"}, ("hs", "Hull"), "SDL has no such stage"),
        (UNBOUNDED.replace("space9", "space31"), {"argument_buffers": True, "tier": 2}, (), "Metal has no buffer slot 31"),
        (WITH_HIDDEN_BUFFERS, {"slots": {"Frame": 25}}, ("cs",), "share a slot"),
        ("SamplerState all[17]; Texture2D image;" + PIXEL % "image.Sample(all[1], 0)", {}, (), "there are only 16 for a sampler"),
    ],
    ids=["hidden buffer", "gap", "stage", "space", "clash", "limit"],
)  # fmt: skip
def test_what_has_no_slot_is_refused(tree, source, options, stage, expected):
    assert expected in configured(tree, source, options, *stage).failure()


@pytest.mark.parametrize("word", ["fragment", "kernel", "device", "thread", "access"])
def test_a_reserved_word_is_no_name(tree, word):
    source = f"cbuffer Frame {{ float threadgroup; }}; float4 {word}() : SV_Target {{ return threadgroup; }}"
    text, facts = built(tree, source, {}, entry=word)
    name = facts["entries"][0]["name"]
    assert name != word and f" {name}(" in text and not re.search(r"\bthreadgroup\b", text)


@pytest.mark.parametrize(
    ("source", "options", "profile", "arguments"),
    [
        ("float4 main(float4 at : AT) : SV_Position { return at; }", {"flip_y": True}, "vs", "--flip-vert-y"),
        (
            "float4 main(float x : X) : SV_Target { return WaveActiveSum(x); }",
            {"platform": "ios", "version": "3.0"},
            "ps",
            "--msl-version 30000 --msl-ios --msl-ios-use-simdgroup-functions",
        ),
    ],
    ids=["flip_y", "a wave on iOS"],
)
def test_an_option_has_the_effect_that_it_has_in_spirv_crosss_program(tree, source, options, profile, arguments):
    text, _ = built(tree, source, options, profile)
    tree.write({"a.spv": tree.directly("a.hlsl", "-T", f"{profile}_6_0", "-spirv", "-fspv-target-env=vulkan1.1")})
    assert text == run(tool("spirv-cross"), tree.root / "a.spv", "--msl", *arguments.split()).stdout
