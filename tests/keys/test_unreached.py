"""Code that a shader does not reach may still decide its bytes, its messages or its verdict. DXC shows that each does."""

import itertools

import pytest

from support.engine import PADDING, Engine, kernel, results_through_an_edit
from support.unreached import A_AND_B, BOX, CASES, MESSAGES, STRUCTS


@pytest.mark.parametrize(("header", "old", "new", "value"), CASES.values(), ids=CASES)
def test_an_edit_that_dxc_sees(tree, header, old, new, value):
    before, after = results_through_an_edit(tree, header, old, new, value)
    assert before != after


@pytest.mark.parametrize(("header", "old", "new", "value"), MESSAGES.values(), ids=MESSAGES)
def test_a_strict_build_has_the_verdict_of_dxc(tree, header, old, new, value):
    before, after = results_through_an_edit(tree, header, old, new, value, ["-WX"])
    assert not (before.ok and after.ok)


@pytest.mark.parametrize(
    ("declaration", "use"),
    [
        ("static RayQuery<0> query;\nRaytracingAccelerationStructure Scene;\nfloat cast() { query.TraceRayInline(Scene, 0, 255, (RayDesc)0); return query.Proceed(); }", "cast()"),
        ("Texture2D<float> Map;\nstatic Texture2D<float> own;\nfloat get() { own = Map; return own.Load(0); }", "get()"),
    ],
)  # fmt: skip
def test_accepted_when_used_is_not_accepted_when_unused(tree, declaration, use):
    engine = Engine(tree)
    assert engine.with_header(declaration, use).ok
    engine.with_header(declaration, "x", "b.hlsl")


TYPES = [
    "float", "double", "bool", "min16float2", "int64_t", "row_major float2x3", "P", "Holder", "Empty", "E", "Box<float>",
    "Box<Texture2D>", "Texture2D", "SamplerState", "RWStructuredBuffer<P>", "AppendStructuredBuffer<float>", "ConstantBuffer<P>",
    "RayQuery<0>", "RayDesc", "string", "FeedbackTexture2D<SAMPLER_FEEDBACK_MIN_MIP>", "RaytracingAccelerationStructure",
    "InputPatch<P, 3>", "TriangleStream<P>", "GlobalRootSignature", "vector<float, 3>",
]  # fmt: skip
STORAGES = [
    "%s u;",
    "static %s u;",
    "static const %s u;",
    "groupshared %s u;",
    "%s u[2];",
    "cbuffer U { %s u; };",
    "extern %s u;",
]
KNOWN = (
    "struct P { float4 p; }; struct Holder { Texture2D t; }; struct Empty {}; enum E { e };\nStructuredBuffer<P> Ps;\n"
    + BOX
)


@pytest.mark.parametrize("args", [(), ("-Od",), ("-spirv",)], ids=" ".join)
@pytest.mark.parametrize("storage", STORAGES)
def test_every_unused_type_in_every_storage(tree, storage, args):
    """Each is added to code that is checked already, and then meets a second shader."""
    engine, verdicts = Engine(tree, *args), set()
    for index, kind in enumerate(TYPES):
        verdicts.add(engine.with_header(KNOWN + storage % kind, "Ps[i].p.x").ok)
        engine.with_header(KNOWN + storage % kind, "Ps[i].p.x", f"copy{index}.hlsl")
    assert True in verdicts


LOCAL_STRUCTS = """
float spare(RWByteAddressBuffer bytes) {
    struct B { float4 other; } b = bytes.Load<B>(0);
    struct Held { Texture2D map; RayQuery<0> query; ::B global; float edges[3] : SV_TessFactor; };
    static B kept = b;
    StructuredBuffer<B> many;
    return ((Box<B>)0).v.other.x + kept.other.x + @;
}
"""


@pytest.mark.parametrize("args", [(), ("-Od",), ("-spirv",)], ids=" ".join)
def test_an_unreached_function_with_local_structs_leaves_no_trace(tree, args):
    header = BOX + STRUCTS.replace("@", LOCAL_STRUCTS)
    before, after = results_through_an_edit(tree, header, "1", "2", A_AND_B, args)
    assert before.ok
    assert before.output == after.output


WARNS = "float2 cut(float3 v) { return v; }\n"


@pytest.mark.parametrize(
    ("header", "old", "new", "compiles"),
    [
        (f"@{WARNS}", "", "struct Moves { int it; };\n\n", 1),
        (f"struct S {{ int v; }};\n@{WARNS}", "struct Gone { int v; };\n\n", "", 0),
        ("#define CUT(v) v\n@float2 cut(float3 v) { return CUT(v); }", "struct Gone { int v; };\n", "", 0),
        ("#define CUT float2 w = v\n@float2 cut(float3 v) { CUT; return w; }", "struct Gone { int v; };\n", "", 0),
        (f"@ {WARNS}", "struct Gone { int v; };", "", 1),  # The line that the message quotes is another.
        ("#if @\n#define CUT float2 w = v\n#else\n#define CUT float2 w = v\n#endif\nvoid cut(float3 v) { CUT; }", "0", "1", 1),
        (f"#if @\n{WARNS}#else\n{WARNS}#endif", "0", "1", 0),
        (f"@#line 40\n{WARNS}", "struct Gone { int v; };\n", "", 1),
        ("float2 cut(float3 v) {\n@\nreturn v;\n}", "#if 0\n#endif", "#define A\n#define B\n#define C", 1),
        (f"{WARNS}@", "float2 more(float3 v) { return v; }", "", 1),
    ],
)  # fmt: skip
def test_a_warning_is_replayed_only_where_its_place_is_certain(tree, header, old, new, compiles):
    engine = Engine(tree)
    assert engine.with_header(header.replace("@", old)).messages
    assert engine.with_header(header.replace("@", new)).messages
    assert engine.compiles == compiles


def test_a_warning_about_unreached_code_reaches_the_second_shader_and_the_third(tree):
    engine = Engine(tree)
    engine.with_header("float2 cut(float3 v) { return v.xy; }")
    for source in ("a.hlsl", "b.hlsl", "c.hlsl"):
        assert engine.with_header(WARNS, source=source).messages


def test_a_check_of_unreached_code_says_nothing_of_what_the_slice_reaches(tree):
    """The first shader's warning is about code that it reaches. A check of other code must not acquit that code."""
    engine = Engine(tree)
    for spare in ("", "float spare() { return 1; }"):
        assert engine.with_header(WARNS + spare, "cut(x).x").messages
    assert engine.with_header(WARNS + spare, "x", "b.hlsl").messages


def test_only_the_first_user_of_an_instance_draws_its_warning(tree):
    header = "template <typename T> float2 cut(T v) { return v; }\n@\nfloat2 second(float3 v) { return cut(v); }"
    results = results_through_an_edit(tree, header, "float2 first(float3 v) { return cut(v); }", "")
    assert [each.messages.count("warning:") for each in results] == [1, 1]


def test_another_route_to_a_header_is_another_message(tree):
    engine = Engine(tree)
    tree.write({"h.hlsli": WARNS, "one.hlsli": '#include "h.hlsli"\n', "two.hlsli": '#include "h.hlsli"\n'})
    for route in ("one", "two", "h"):
        tree.write({"a.hlsl": kernel(before=f'#include "{route}.hlsli"')})
        assert route in engine.compile().messages


def test_an_empty_body_from_a_macro_of_another_file(tree):
    engine, source = Engine(tree), kernel(before='#include "h.hlsli"\nvoid f(int a) { if (a) NOP }')
    for comment in ("", "// A comment.\n"):
        tree.write({"h.hlsli": f"{comment}#define NOP ;\n", "a.hlsl": source})
        assert bool(engine.compile().messages) == bool(comment)


def test_a_namespace_may_have_the_name_of_a_built_in_type_until_that_is_used(tree):
    engine, use, namespace = Engine(tree), "int2 f() { return 1; }\n", "namespace int2 {}"
    assert [engine.with_header(each).ok for each in (use, namespace, use + namespace)] == [True, True, False]


@pytest.mark.parametrize(
    "header",
    [
        f"#if FOG\n{WARNS}#endif\n",
        "#ifdef A\n#define CUT(v) v.xy\n#else\n#define CUT(v) v\n#endif\nfloat2 cut(float3 v) { return CUT(v); }",
        f"#define K 1\n#define K 2\n{WARNS}",
    ],
    ids=["in one permutation", "through a macro with two definitions", "beside the preprocessor's"],
)
def test_a_warning_costs_another_checkout_no_compile(tree, header):
    engine, compiles = Engine(tree), []
    for folder, fog in itertools.product(["first", "second"], "01"):
        tree.write({f"{folder}/h.hlsli": PADDING + header, "a.hlsl": kernel(before='#include "h.hlsli"')})
        said = engine.compile(include_dirs=(str(tree.root / folder),), defines=(("FOG", fog),)).messages
        compiles.append(engine.compiles)
    assert (folder in said, compiles[2:]) == (True, [0, 0])


def test_another_checkout_with_absolute_include_folders_compiles_nothing(tree):
    engine, header = Engine(tree), PADDING + WARNS + "float spare() { return %d; }"
    for folder, value, compiles in (("first", 1, 1), ("first", 2, 1), ("second", 2, 0)):
        tree.write({f"{folder}/h.hlsli": header % value, "a.hlsl": kernel(before='#include "h.hlsli"')})
        assert folder in engine.compile(include_dirs=(str(tree.root / folder),)).messages
        assert engine.compiles == compiles


@pytest.mark.parametrize("order", [("DIM", "BRIGHT"), ("BRIGHT", "DIM")], ids="-".join)
def test_stubs_without_a_last_line_break(tree, order):
    engine, shared = Engine(tree), "float shade(float x) {\n#ifdef BRIGHT\nreturn x * %d;\n#endif\nreturn x; }"
    tree.write({f"{name}.hlsl": f'#define {name}\n#include "shared.hlsli"' for name in order})
    for factor in (2, 3):
        tree.write({"shared.hlsli": kernel("shade(x)", shared % factor)})
        compiled = {name for name in order if engine.compile(f"{name}.hlsl").ok and engine.compiles}
    assert compiled == {"BRIGHT"}
