import json

import pytest

from shaderlink.dxil.container import read_parts

from support.libraries import HULL, RAYS
from support.oracle import link_directly
from support.tree import CHAIN, PIXEL, compile_directly, compiled, dxc, inspect, statuses

HELPER = "float helper(float x) { return x + 1; }\n"
PROVIDER = (
    HELPER + "cbuffer Frame : register(b1) { float gain; };\nexport float Blend(float x) { return helper(x) * gain; }\n"
)
USER = HELPER + 'float Blend(float x);\n[shader("pixel")] [RootSignature("CBV(b1)")] ' + PIXEL % "Blend(helper(1))"


def linked(tree, link="profile: ps_6_6", pipeline=CHAIN, a=PROVIDER, b=USER, keys=""):
    shaders = ", ".join(f"{name}: {{source: {name}.hlsl, profile: lib_6_x, {keys}}}" for name in "ab")
    return tree.configure(
        f"pipeline: {pipeline}\nshaders: {{{shaders}}}\nlinks: {{l: {{inputs: [a, b], {link}}}}}", a=a, b=b
    )


@pytest.mark.parametrize("keys", ["", "args: [-Zi, -Qembed_debug]"])
def test_a_stage_is_signed_and_keeps_its_root_signature_and_member_names(tree, keys):
    assert linked(tree, keys=keys).build().compiles == 2
    facts = inspect(tree.output("l.dxil"))
    assert (facts["profile"], facts["digest"]) == ("ps_6_6", "valid")
    assert facts["resources"][0]["members"] == [{"name": "gain", "offset": 0, "type": "float"}]
    whole = tree.write({"whole.hlsl": PROVIDER + USER.removeprefix(HELPER)})
    assert (
        read_parts(tree.output("l.dxil"))["RTS0"]
        == read_parts(compile_directly(whole.root, "whole.hlsl", "-T", "ps_6_6").output)["RTS0"]
    )


def test_an_unchanged_input_does_not_relink(tree, tmp_path):
    linked(tree).build()
    tree.edit("a.hlsl", "helper(x) * gain", "(helper(x) * gain)")
    assert statuses(tree.build()) == {"a": "compiled", "b": "unchanged", "l": "unchanged"}
    tree.edit("a.hlsl", "x + 1", "x + 2")
    assert compiled(tree.build()) == ["a", "l"]
    assert set(statuses(tree.copy_to(tmp_path / "copy").build()).values()) == {"cached"}


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"pipeline": "[]"}, "'helper' is defined in both 'a' and 'b'"),
        (
            {"a": "export float Blnd(float x) { return x; }"},
            "unresolved function 'Blend', which 'main' in 'b' calls, is exported by no input; did you mean 'Blnd'?",
        ),
        ({"a": "export float Blend(int x) { return x; }"}, "the one in 'a' has other parameter types"),
        ({"a": "export void f() {}", "link": "profile: lib_6_6"}, "unresolved function 'Blend'"),
        ({"link": "profile: ps_6_6, entry: mian"}, "no entry point 'mian' in 'a', 'b'; did you mean 'main'?"),
        (
            {"b": "cbuffer Frame : register(b2) { float gain; };" + USER.replace("helper(1)", "gain")},
            "the resource 'Frame' has two registers: b1, space0 in 'a' and b2, space0 in 'b'",
        ),
        ({"b": "broken"}, "its input b failed"),
    ],
)
def test_errors_are_in_hlsl_names(tree, changes, expected):
    assert expected in linked(tree, **changes).failure()


def test_a_library_keeps_subobjects_may_leave_imports_and_links_again(tree):
    linked(tree, "profile: lib_6_6, allow_unresolved: ['Bl*']", a=RAYS, keys="").edit(
        "shaderlink.yaml", "lib_6_x", "lib_6_6"
    )
    tree.build()
    facts = inspect(tree.output("l.dxil"))
    assert (facts["digest"], facts["imports"], len(facts["subobjects"])) == ("valid", ["Blend"], 7)
    tree.write({"prebuilt/l.dxil": tree.output("l.dxil")})
    config = (
        "shaders: {a: {source: a.hlsl, profile: lib_6_6}}\nlinks: {m: {inputs: [prebuilt/l.dxil, a], profile: ps_6_6}}"
    )
    tree.configure(config, a=PROVIDER.replace("Frame", "Other")).build()
    assert "RTS0" in read_parts(tree.output("m.dxil"))
    tree.write({"prebuilt/l.dxil": tree.output("m.dxil")})
    assert "cannot link 'l': it is a ps_6_6 shader" in tree.failure()


def test_rename_binds_an_import_over_matching_and_pinned_permutations(tree):
    config = """
        shaders:
          a: {source: a.hlsl, profile: lib_6_6, permutations: {Q: [1, 2], K: [5, 6]}}
          b:
            source: b.hlsl
            profile: lib_6_6
            permutations: {Q: [1, 2, 3]}
            pipeline: [rename: {from: Blend, to: modes::Blend_Add}]
        links:
          l: {inputs: [{shader: a, defines: {K: 6}}, b], profile: ps_6_6, outputs: [binary, llvm]}
        """
    a = "namespace modes { export float4 Blend_Add(float4 x, float4 y) { return x + y + Q * K; } }"
    report = tree.configure(
        config, a=a, b='float4 Blend(float4 x, float4 y);\n[shader("pixel")] ' + PIXEL % "Blend(Q, 100)"
    ).build()
    assert [each.output for each in report.shaders if each.name == "l"] == ["l.Q-1.dxil", "l.Q-2.dxil"]
    assert b"float 1.140000e+02" in tree.output("l.Q-2.ll")


def test_an_input_that_is_a_glob_gives_all_its_libraries(tree):
    config = """
        shaders:
          parts: {source: "parts/*.hlsl", profile: lib_6_6, permutations: {Q: [1, 2], K: [5, 6]}}
          lit: {source: lit.hlsl, profile: lib_6_6}
        links:
          l: {inputs: [%s, lit], profile: ps_6_6}
        """
    parts = {f"parts/{name}.hlsl": f"export float {name}() {{ return Q * K; }}" for name in ("oak", "elm")}
    lit = 'float oak(); float elm(); [shader("pixel")] ' + PIXEL % "oak() + elm()"
    tree.write(parts).configure(config % "{shader: parts, defines: {K: 6}}", lit=lit).build()
    by_glob = tree.outputs()
    assert sorted(name for name in by_glob if name.startswith("l.")) == ["l.Q-1.dxil", "l.Q-2.dxil"]
    assert "float 2.400000e+01" in dxc().disassemble(by_glob["l.Q-2.dxil"])
    tree.configure(config % "{shader: elm, defines: {K: 6}}, {shader: oak, defines: {K: 6}}").build()
    assert tree.outputs() == by_glob
    tree.configure(config % "parts").write({"parts/ash.hlsl": parts["parts/oak.hlsl"]})
    assert "'oak' is defined in both 'ash' and 'oak'" in tree.failure()


@pytest.mark.parametrize("name", ["parts", "a"], ids=["a glob", "one of its libraries"])
def test_a_link_is_left_out_with_its_input_and_so_is_a_link_of_it(tree, name):
    config = """
        variants: {tools: {}}
        shaders:
          parts: {source: "a*.hlsl", profile: lib_6_6, variants: [tools]}
          b: {source: b.hlsl, profile: lib_6_6}
        links: {inner: {inputs: [%s], profile: lib_6_6}, outer: {inputs: [inner, b], profile: ps_6_6}}
        """
    tree.configure(config % name, a=PROVIDER, b=USER)
    assert [sorted(statuses(tree.build(variant=each))) for each in (None, "tools")] == [
        ["b"],
        ["a", "b", "inner", "outer"],
    ]


def test_a_linker_abort_fails_that_link_alone(tree):
    config = """
        shaders: {h: {source: h.hlsl, profile: lib_6_6}}
        links: {bad: {inputs: [h], profile: lib_6_6}, good: {inputs: [h], profile: hs_6_6}}
        """
    report = tree.configure(config, h=HULL).try_build(jobs=1)
    assert statuses(report) == {"h": "compiled", "bad": "failed", "good": "compiled"}
    assert "crashed" in report.shaders[1].messages


def test_inspect_as_table_json_and_graph(tree):
    linked(tree, pipeline="[internalize]").build()
    table = tree.cli("inspect", "out/a.dxil").stdout
    assert all(word in table for word in ("unsigned", "RDAT", "exports     Blend", "b1, space0"))
    facts = json.loads(tree.cli("inspect", "out/b.dxil", "--json").stdout)
    assert (facts["imports"], [each["name"] for each in facts["entries"]]) == (["Blend"], ["main"])
    graph = tree.cli("inspect", "out/b.dxil", "--dot").stdout
    assert '"main" -> "?Blend@@YAMM@Z";' in graph
    assert all(colour in graph for colour in ("gold", "lightblue", "lightgrey"))
    signed = tree.output("l.dxil")
    tree.write({"cut.dxil": signed[:-9], "forged.dxil": signed[:4] + b"\7" * 16 + signed[20:]})
    assert "cut.dxil: error: damaged container" in tree.cli("inspect", "cut.dxil", status=1).stderr
    assert "invalid" in tree.cli("inspect", "forged.dxil").stdout


def test_a_link_is_dxcs_own_program(tree):
    linked(tree, pipeline="[]", a=PROVIDER, b=USER.removeprefix(HELPER).replace("helper(1)", "2")).build()
    theirs = link_directly({name: tree.output(f"{name}.dxil") for name in "ab"}, "main", "ps_6_6")
    # Not the bytes: our libraries went through the assembler, to get their reflection back.
    ours, theirs = (dxc().disassemble(read_parts(each)["DXIL"]) for each in (tree.output("l.dxil"), theirs.output))
    assert ours == theirs


def two_libraries(tree, a, in_a, b, in_b, parameter="float x", keys=""):
    provider = f"{a}\nexport float f({parameter}) {{ return {in_a}; }}"
    user = f'{b}\nfloat f({parameter});\n[shader("pixel")] ' + PIXEL % f"f(({parameter.split()[0]})1) + {in_b}"
    return linked(tree, pipeline="[]", a=provider, b=user, keys=keys)


@pytest.mark.parametrize(
    ("sides", "expected"),
    [
        (("float gain;", "gain", "float bias;", "bias"), ["'$Globals'", "float gain at 0", "float bias at 0"]),
        (("cbuffer C { float p; float q; };", "q", "cbuffer C { float q; float p; };", "q"), ["'C'", "q at 4", "q at 0"]),
        (("cbuffer C { float2x2 m; };", "m[0][1]", "cbuffer C { row_major float2x2 m; };", "m[0][1]"), ["'C'", "row_major float2x2"]),
        (("struct S { float p; }; StructuredBuffer<S> s;", "s[0].p", "struct S { int p; }; StructuredBuffer<S> s;", "s[0].p"), ["'s'", "float p", "int p"]),
        (("Texture2D<float> t;", "t.Load(0)", "Texture3D<float> t;", "t.Load(0)"), ["'t'", "Texture2D", "Texture3D"]),
        (("struct S { float p; float q; };", "x.q", "struct S { float q; };", "1", "S x"), ["the type 'S'", "float p; float q;"]),
        (("struct S { float p; float q; };", "x.q", "struct S { float q; float p; };", "1", "S x"), ["the type 'S'", "float q; float p;"]),
    ],
)  # fmt: skip
def test_one_name_with_two_layouts_is_an_error_that_shows_both(tree, sides, expected):
    messages = two_libraries(tree, *sides).failure()
    assert [each for each in [*expected, "in 'a': ", "in 'b': "] if each not in messages] == []


def test_equal_layouts_and_those_that_the_result_does_not_use_link(tree):
    shared = "struct S { float p; }; cbuffer C { S s; };"
    two_libraries(
        tree,
        f"{shared} float gain; export float unused() {{ return gain; }}",
        "s.p + x.p",
        f"{shared} float bias;",
        "s.p + bias",
        "S x",
    ).build()


def test_half_in_a_library_does_not_silently_become_minimum_precision(tree):
    two_libraries(tree, "Buffer<half> h;", "h[0]", "", "1").edit(
        "shaderlink.yaml", "a.hlsl,", "a.hlsl, args: [-enable-16bit-types],"
    )
    assert "compile 'b' with -enable-16bit-types" in tree.failure()


@pytest.mark.parametrize("sign", "-/")
def test_stripped_inputs_still_give_a_link_its_reflection_and_ship_none(tree, sign):
    linked(
        tree,
        "profile: ps_6_6, outputs: [binary, reflection]",
        "[]",
        b=USER.removeprefix(HELPER).replace("helper(1)", "2"),
    )
    tree.edit("shaderlink.yaml", "lib_6_x", "lib_6_6")
    tree.edit("shaderlink.yaml", "pipeline:", f"args: [{sign}Qstrip_reflect, {sign}Qstrip_rootsignature]\npipeline:")
    for edit in (("a.hlsl", "", ""), ("b.hlsl", "(2)", "(3)"), ("a.hlsl", "gain", "renamed")):
        tree.edit(*edit)
        tree.build()
        assert [each["name"] for each in json.loads(tree.output("l.json"))["resources"][0]["members"]] == [
            edit[2] if "ren" in edit[2] else "gain"
        ]
        assert not {"STAT", "RTS0"} & read_parts(tree.output("l.dxil")).keys()
        assert '!"Frame"' not in dxc().disassemble(tree.output("l.dxil"))
    tree.write({"a.dxil": tree.output("a.dxil")}).edit("shaderlink.yaml", "[a, b]", "[a.dxil, b]")
    assert "lists no members of 'Frame'" in tree.build().shaders[-1].messages


def test_a_small_payload_is_put_down_to_dxcs_linker_and_the_advice_works(tree):
    source = 'struct P { uint a[1]; }; groupshared P p; [shader("amplification")] [numthreads(1, 1, 1)] void main() { DispatchMesh(1, 1, 1, p); }'
    tree.configure(
        "shaders: {a: {source: a.hlsl, profile: lib_6_6}}\nlinks: {l: {inputs: [a], profile: as_6_6}}", a=source
    )
    assert "the fault is in DXC's linker" in tree.failure()
    tree.edit("a.hlsl", "a[1]", "a[2]")
    tree.build()


def test_an_unknown_placeholder_in_the_output_of_a_link_is_an_error(tree):
    said = linked(tree, "profile: ps_6_6, output: '{varaint}/l'").cli("outputs", status=2).stderr
    assert "shaderlink.yaml:3" in said
    assert "unknown placeholder '{varaint}'; did you mean 'variant'?" in said
