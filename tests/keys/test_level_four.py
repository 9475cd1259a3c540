"""Cache level 4: an output is what DXC made of a source with the same slice."""

import shutil

import numpy as np
import pytest

from shaderlink.dxil.container import read_parts
from shaderlink.keys.essence import essence
from shaderlink.writers.spirv.essence import KNOWN_TO_THE_OPTIMIZER

from support.device import dispatch
from support.launcher import launch, read
from support.oracle import compile_directly, read_with_pdb_utils
from support.tree import counted, dxc, inspect, statuses, without_digest

PADDING = "".join(f"struct Spare{n} {{ float4 first_of_its_members, second_of_its_members; }};\n" for n in range(100))
HEADER = f"""{PADDING}
// first
RWStructuredBuffer<float> results : register(u1);
cbuffer Scene : register(b2) {{ float gain; }};
float used(float x) {{ return x * gain + 2; }}
float unused(float x) {{ return 3; }}
// last
"""
KERNEL = (
    '#include "h.hlsli"\n[shader("compute")] [numthreads(1, 1, 1)] void main(uint i : SV_DispatchThreadID) { %s; }\n'
)
APART, EMBEDDED, SPIRV = "outputs: [binary, pdb]", "args: [-Zi]", "target: spirv"
LIBRARY = "profile: lib_6_3"


def project(tree, keys, header=HEADER, code="results[i] = used(results[i])"):
    profile = "" if LIBRARY in keys else "profile: cs_6_0, "
    config = f"cache_level: 4\nshaders: {{a: {{source: a.hlsl, {profile}{keys}}}}}"
    return tree.configure(config, a=KERNEL % code).write({"h.hlsli": header})


def after(tree, old, new, **options):
    tree.edit("h.hlsli", old, new)
    return tree.build(**options)


@pytest.mark.parametrize(
    "keys", [APART, EMBEDDED, f"{APART}, args: [-Zs]", f"{APART}, args: [-Od]", f"{LIBRARY}, {EMBEDDED}"]
)
def test_debug_information_is_that_of_one_compile_of_an_earlier_source(tree, keys):
    assert not project(tree, keys).build().shaders[0].equivalent
    first = tree.outputs()
    assert after(tree, "// first", "// A\n// note").compiles == 0
    report = after(tree, "return 3", "\nreturn 4")
    assert (report.compiles, report.shaders[0].equivalent, tree.outputs()) == (1, True, first)  # That is a check.
    after(tree, "+ 2", "+ 5")
    tree.assert_as_dxc()
    report = after(tree, "// A\n", "")
    found_hash, sources = read_with_pdb_utils(tree.outputs().get("a.pdb") or tree.output())
    assert found_hash == read_parts(tree.output())["HASH"]
    assert any(b"// A\n" in each and b"+ 5" in each for each in sources)
    assert (report.compiles, report.shaders[0].equivalent) == (0, True)
    if APART in keys:
        tree.assert_as_dxc()


@pytest.mark.parametrize("keys", [APART, EMBEDDED, SPIRV, LIBRARY, f"{SPIRV}, {EMBEDDED}", "args: [-Zi, -Fd, pdbs/]"])
@pytest.mark.parametrize("level", [1, 3])
def test_a_lower_level_never_takes_an_equivalent_result(tree, tmp_path, keys, level):
    project(tree, keys, HEADER + "Texture2D spare : register(t9); float f() { return sin(gain); }").build()
    assert after(tree, "Texture2D spare", "\nTexture3D spare").shaders[0].equivalent
    assert not tree.build(cache_level=level).shaders[0].equivalent
    exact = tree.outputs()
    tree.build(cache_level=1, cache_dir=tmp_path / "empty", out=tmp_path / "fresh")
    assert exact == tree.outputs(tmp_path / "fresh")
    if "-Fd" not in keys:
        tree.assert_as_dxc()


@pytest.mark.parametrize("keys", [APART, SPIRV, LIBRARY])
def test_a_change_of_level_compiles_nothing_again(tree, keys):
    project(tree, keys).build(cache_level=3)
    report = tree.build()
    assert (report.compiles, report.shaders[0].equivalent) == (0, False)
    assert after(tree, "float unused(float x) { return 3; }", "").compiles == 0


@pytest.mark.parametrize("keys", [APART, SPIRV, LIBRARY])
def test_errors_and_warnings_are_those_of_todays_source(tree, keys):
    words = {APART: ("-T", "cs_6_0", "-Zi"), SPIRV: ("-T", "cs_6_0", "-spirv"), LIBRARY: ("-T", "lib_6_3")}[keys]
    project(tree, keys).build()
    for old, new in [("return 3", "return x.xx"), ("// first", "\n\n"), ("// last", "Texture2D<nothing> spare;")]:
        tree.edit("h.hlsli", old, new)
        expected, report = compile_directly(tree.root, "a.hlsl", *words), tree.try_build()
        assert (report.ok, report.shaders[0].messages) == (expected.ok, expected.messages)
        assert expected.messages


def shipped_in_a_new_compile(tree, old, new):
    """Whether an edit gives other bytes than before, which no equivalent result would."""
    tree.build()
    before = tree.outputs()
    after(tree, old, new)
    return tree.outputs() != before


def reflection_at_level_three(tree):
    tree.build(cache_level=3, out=tree.root / "exact")
    return (tree.root / "exact/a.json").read_bytes()


UNREACHED = [
    "Texture2D<float> spare : register(t0);",
    "[[vk::binding(0, 1)]] TextureCubeArray spare[4];",
    "StructuredBuffer<uint> automatic; cbuffer Spare { float spare; }; float loose;",
    "static const float spare = 2; groupshared float tile[4]; enum Mode { off, on };",
]


@pytest.mark.parametrize("target", ["spirv", "msl"])
def test_unreached_data_leaves_the_key_of_spirv(tree, target):
    project(tree, f"target: {target}, outputs: [binary, reflection]").build()
    for declaration in UNREACHED:
        tree.write({"h.hlsli": HEADER})
        assert not shipped_in_a_new_compile(tree, "// first", declaration), declaration
        assert tree.output("a.json") == reflection_at_level_three(tree)


def test_an_equivalent_computes_the_same_values(tree):
    project(tree, f"{SPIRV}, outputs: [binary, reflection]").build()
    assert after(tree, "// first", " ".join(UNREACHED[1:3]).replace("spare[4]", "all[4]")).shaders[0].equivalent
    equivalent, x = tree.output("a.spv"), np.linspace(0, 1, 8)
    ours = dispatch(tree, "a.spv", "a", 8, Scene={"gain": 3}, results=x)["results"]
    tree.build(cache_level=3)
    tree.assert_as_dxc()
    assert tree.output("a.spv") != equivalent
    assert (ours == dispatch(tree, "a.spv", "a", 8, Scene={"gain": 3}, results=x)["results"]).all()
    np.testing.assert_allclose(ours[:, 0], x * 3 + 2, rtol=1e-6)


@pytest.mark.parametrize(
    ("args", "declaration", "code", "added"),
    [
        ("", "Buffer<float> b;", "b[0]", "Texture2D spare;"),
        ("", "Buffer<float> b;", "b[0]", "Texture2D spare : register(t0);"),
        ("", "Buffer<float> b : register(space0);", "b[0]", "cbuffer Spare { float spare; };"),
        ("", "Buffer<float> a : register(t7), b;", "b[0]", "float loose;"),
        ("", "cbuffer Late { float b; };", "b", "SamplerState spare;"),
        ("", "float b;", "b", "Texture2D spare;"),
        ("", "cbuffer Late : register(b7) { Buffer<float> b; };", "b[0]", "Texture2D spare;"),
        ("", "Buffer<float> b : register(space0) : register(t7);", "b[0]", "Texture2D spare;"),
        ("", "", "results.IncrementCounter()", "Texture2D spare;"),
        ("", "ConsumeStructuredBuffer<float> b : register(u7);", "b.Consume()", "Texture2D spare;"),
        ("-fspv-preserve-bindings", "", "1", "Texture2D spare : register(t9);"),
        ("-fspv-preserve-interface, -fspv-target-env=vulkan1.2", "", "1", "Texture2D spare : register(t9);"),
        ("-fspv-preserve-interface, -fspv-target-env=vulkan1.2", "", "1", "groupshared float spare[64];"),
        ("-Od", "", "1", "Texture2D spare : register(t9);"),
    ],
)
def test_what_changes_the_interface_stays_in_the_key_of_spirv(tree, args, declaration, code, added):
    keys = f"{SPIRV}, args: [{args}], outputs: [binary, reflection]"
    project(tree, keys, HEADER + declaration, f"results[i] = {code}")
    assert shipped_in_a_new_compile(tree, "// first", added)
    assert tree.output("a.json") == reflection_at_level_three(tree)


NEW_EXTENSION = '[[vk::ext_extension("SPV_KHR_expect_assume"), vk::ext_instruction(83)]] float copy(float x);'


@pytest.mark.parametrize(
    ("args", "declaration", "compiles"),
    [
        ("", NEW_EXTENSION, 2),
        ("-Zi", NEW_EXTENSION, 2),
        ("", "[[vk::ext_capability(4441), vk::ext_instruction(83)]] float copy(float x);", 2),
        ("-fspv-enable-maximal-reconvergence", "float copy(float x) { return x; }", 1),
    ],
)
def test_unreached_resources_count_where_the_optimizer_leaves_them_in(tree, args, declaration, compiles):
    keys = f"{SPIRV}, args: [-fspv-target-env=vulkan1.3, {args}]"
    assert project(tree, keys, HEADER + declaration, "results[i] = copy(gain)").build().compiles <= compiles
    tree.assert_as_dxc()
    report = after(tree, "// first", "Texture2D left_in : register(t9);")
    assert b"left_in" in tree.output("a.spv")
    assert report.compiles <= compiles and not report.shaders[0].equivalent
    assert ("SPV_KHR_expect_assume" in str(report.shaders[0].limit)) == (args == "-Zi")
    tree.assert_as_dxc()


def test_the_optimizer_removes_unused_resources_under_the_extensions_that_it_is_said_to_know(tree):
    asked = "".join(f'[[vk::ext_extension("{each}")]] ' for each in KNOWN_TO_THE_OPTIMIZER if each.startswith("SPV_"))
    tree.write({"a.hlsl": f"Texture2D spare; {asked} [numthreads(1, 1, 1)] void main() {{}}"})
    spirv = tree.directly("a.hlsl", "-T", "cs_6_0", "-spirv", "-Vd")
    assert b"SPV_NV_mesh_shader" in spirv and b"spare" not in spirv


def test_an_unreached_unbounded_array_fails_glsl_as_at_level_three(tree):
    project(tree, "target: glsl").build()
    tree.edit("h.hlsli", "// first", "Texture2D all[] : register(t0, space1);")
    assert tree.failure() == tree.failure(cache_level=3)


@pytest.mark.parametrize("keys", [f"{LIBRARY}, {SPIRV}", f"{SPIRV}, args: [-fspv-debug=vulkan-with-source]"])
def test_one_check_serves_all_permutations(tree, keys):
    messages = project(tree, keys + ", permutations: {N: [1, 2, 3]}", code="results[i] = N").build().shaders[0].messages
    report = after(tree, "// first", "Texture2D spare : register(t9);")
    assert (report.compiles, report.shaders[0].messages) == (1, messages)


def test_a_second_push_constant_is_an_error_though_each_is_accepted_alone(tree):
    push = "[[vk::push_constant]] Spare0 %s;\n"
    for name in ("one", "two"):
        project(tree, SPIRV, HEADER + push % name).build()
    assert "more than one push constant" in project(tree, SPIRV, HEADER + push % "one" + push % "two").failure()


@pytest.mark.parametrize(
    ("args", "added", "is_root"),
    [
        ("", "float spare(float x) { return cos(x); } Texture2D spare_map; static const float k = 1;", False),
        ("", "export float spare(float x) { return x; }", True),
        ("", "export float unused(float x);", True),
        ("", '[shader("compute")] [numthreads(2, 1, 1)] void spare() {}', True),
        ("", 'GlobalRootSignature spare = { "CBV(b0)" };', True),
        ("-default-linkage external", "float spare(float x) { return x; }", True),
        ("-default-linkage External", "float spare(float x) { return x; }", True),
    ],
)
def test_the_roots_of_a_library(tree, args, added, is_root):
    project(tree, f"{LIBRARY}, args: [{args}]")
    assert shipped_in_a_new_compile(tree, "// first", added) == is_root
    assert inspect(tree.output()) == inspect(
        compile_directly(tree.root, "a.hlsl", "-T", "lib_6_3", *args.split()).output
    ) | {name: value for name, value in inspect(tree.output()).items() if name in ("signed", "digest")}


def test_a_local_struct_of_an_unreached_function_renames_a_type_of_a_library(tree):
    local = "float spare(float x) { struct Ray { int4 v; } r = (Ray)x; return r.v.x; }"
    used = "struct Ray { float t; }; StructuredBuffer<Ray> rays; export float first() { return rays[0].t; }"
    project(tree, f"{LIBRARY}, outputs: [binary, reflection]", f"{HEADER}{local}\n{used}").build()
    before = tree.outputs()["a.json"]
    after(tree, local, "")
    assert before != tree.outputs()["a.json"] == reflection_at_level_three(tree)


def test_a_function_that_an_argument_exports_is_a_root(tree):
    project(tree, f"{LIBRARY}, args: [-default-linkage external, '-exports other=unused']")
    assert shipped_in_a_new_compile(tree, "return 3", "return 4")
    assert not shipped_in_a_new_compile(tree, "// last", "float spare() { return 1; }")


def test_a_library_lists_a_payload_that_only_an_unreached_function_uses(tree):
    payload = "struct [raypayload] Hit { float a : read(caller) : write(miss); };"
    project(tree, f"{LIBRARY}, args: [-enable-payload-qualifiers]", HEADER + payload)
    tree.edit("shaderlink.yaml", "lib_6_3", "lib_6_6")
    assert shipped_in_a_new_compile(tree, payload, payload + " void spare(inout Hit hit) { hit.a = 1; }")
    assert "dxrPayloadAnnotations" in dxc().disassemble(tree.output())


def test_an_export_that_exists_only_through_an_unreached_call_fails_without_it(tree):
    callers = "struct S { float get() { return 1; } float use() { return get(); } }; float f(S s) { return s.use(); }"
    project(tree, f"{LIBRARY}, args: [-default-linkage external, -exports get]", HEADER + callers).build()
    tree.edit("h.hlsli", "s.use()", "1")
    assert "get" in tree.failure()


@pytest.mark.parametrize(
    ("keys", "level", "said"),
    [
        (LIBRARY, 3, "a library"),
        (LIBRARY, 4, None),
        (f"{LIBRARY}, args: [-default-linkage external]", 4, "exports every function"),
        (f"{LIBRARY}, {APART}", 4, "PDB is apart"),
        (f"{APART}, args: [-Zss]", 4, "hash of the source"),
        (APART, 4, None),
        (SPIRV, 3, None),
    ],
)
def test_a_limit_says_why_a_shader_compiles(tree, keys, level, said):
    limit = project(tree, keys).build(cache_level=level).shaders[0].limit
    assert said in limit.why if said else limit is None
    if said:
        after(tree, "return 3", "return cos(x)", cache_level=level)
        tree.assert_as_dxc()


@pytest.mark.parametrize("keys", [APART, SPIRV, LIBRARY])
def test_level_three_says_what_level_four_would_have_spared(tree, keys):
    assert project(tree, keys).build(cache_level=3).seconds_avoidable == 0
    report = after(tree, "// last", "static const float spare = 1;", cache_level=3)
    assert report.seconds_avoidable == report.shaders[0].seconds > 0
    assert after(tree, "+ 2", "+ 5", cache_level=3).seconds_avoidable == 0


def test_links_and_bundles_of_an_equivalent_are_marked_and_verified(tree, cache):
    project(tree, LIBRARY).edit(
        "shaderlink.yaml", "shaders", "pack: all.pack\nlinks: {b: {inputs: [a], profile: cs_6_3}}\nshaders"
    )
    tree.edit("h.hlsli", "// first", "float early(float x) { return sin(x); }")
    tree.edit("h.hlsli", "x * gain", "cos(x) + sin(x) * gain")
    tree.build()
    report = after(tree, "return sin(x)", "return tan(x)")
    assert [each.equivalent for each in (*report.shaders, *report.bundles)] == [True] * 3
    assert "need only be equivalent" in tree.cli("verify").stderr
    shutil.rmtree(cache)
    tree.cli("verify")


@pytest.mark.parametrize("keys", [APART, EMBEDDED, SPIRV, "target: glsl"])
def test_verify_accepts_an_equivalent_and_nothing_else(tree, cache, keys):
    project(tree, keys).build()
    assert after(tree, "// first", f"\n{UNREACHED[0]}").shaders[0].equivalent
    assert "cannot be compared" not in tree.cli("verify").stderr
    shutil.rmtree(cache)
    tree.cli("verify")
    tree.edit("h.hlsli", "+ 2", "+ 5")
    assert "differs from a fresh build" in tree.cli("verify", status=1).stderr


@pytest.mark.parametrize(
    "words", [("-T", "cs_6_0", "-Zi", "-Qembed_debug"), ("-T", "cs_6_0", "-spirv"), ("-T", "lib_6_3")]
)
def test_the_essence_shows_a_change_of_code_or_of_a_binding(tree, words):
    def essence_with(old, new):
        project(tree, "", HEADER.replace(old, new))
        binary = compile_directly(tree.root, "a.hlsl", *words).output
        return essence(binary, dxc().disassemble if "lib_6_3" in words else None)

    original = essence_with("", "")
    assert essence_with("// first", f"\n{UNREACHED[0]} float f() {{ return cos(1); }}") == original
    for edit in [
        ("+ 2", "+ 5"),
        ("+ 2", "- x"),
        ("(u1)", "(u3)"),
        ("float gain", "float before, gain"),
        ("x * gain", "sin(x) * gain"),
    ]:
        assert essence_with(*edit) != original, edit


WHOLE_LIBRARY = """
struct [raypayload] Payload { float a : read(caller) : write(miss); };
RaytracingShaderConfig sizes = { 16, 8 };
static float table[2] = { 5, 6 };
float first(float x); float second(float x);
export float shade(uint i) { table[i] = first(i); return table[i + 1]; }
[shader("miss")] void miss(inout Payload p) { p.a = 1; }
[shader("compute")] [numthreads(4, 1, 1)] void main() {}
"""
WHOLE_STAGE = "Texture2D map; float4 main(uint2 at : PLACE) : SV_Target { return map[at]; }"


@pytest.mark.parametrize(
    ("words", "source", "edits"),
    [
        (
            ("-T", "lib_6_7"),
            WHOLE_LIBRARY,
            [("16, 8", "32, 8"), ("(4,", "(8,"), ("(miss)", "(miss, anyhit)"), ("first(i)", "second(i)"), ("6 ", "7 ")],
        ),
        (("-T", "ps_6_0", "-spirv", "-fspv-reflect"), WHOLE_STAGE, [("map", "other"), ("PLACE", "SPOT")]),
    ],
    ids=["library", "spirv"],
)
def test_the_essence_shows_a_change_of_the_interface(tree, words, source, edits):
    def essence_with(old, new):
        binary = compile_directly(tree.write({"a.hlsl": source.replace(old, new)}).root, "a.hlsl", *words).output
        return essence(binary, dxc().disassemble)

    original = essence_with("", "")
    assert [edit for edit in edits if essence_with(*edit) == original] == []


def test_another_checkout_takes_an_equivalent_from_the_shared_cache(tree, tmp_path):
    project(tree, APART).build(remote=tmp_path / "shared")
    (other := tree.copy_to(tmp_path / "other")).edit("h.hlsli", "float unused(float x) { return 3; }", "")
    report = other.build(remote=tmp_path / "shared", cache_dir=tmp_path / "own")
    assert (statuses(report), report.compiles, other.outputs()) == ({"a": "cached"}, 0, tree.outputs())


def test_the_launcher_shares_checks_between_shaders_with_their_own_file_names(tree):
    project(tree, "").write({"b.hlsl": KERNEL % "results[i] = 1"})

    def build(level):
        before = counted()
        for name in "ab":
            files = ("-Fo", f"{name}.dxil", "-Fd", f"{name}.pdb", "-Fre", f"{name}.refl")
            done = launch(tree, "-T", "cs_6_0", "-Zi", f"{name}.hlsl", *files, env={"SHADERLINK_CACHE_LEVEL": level})
            assert done.stderr == ""
            assert without_digest(read(tree, f"{name}.dxil")) == tree.directly(
                f"{name}.hlsl", "-T", "cs_6_0", "-Zi", *files
            )
            assert read_with_pdb_utils(read(tree, f"{name}.pdb"))[0] == read_parts(read(tree, f"{name}.dxil"))["HASH"]
        return counted() - before

    assert build("4") == {"compiles": 2}
    tree.edit("h.hlsli", "return 3", "return 4")
    assert build("4") == {"compiles": 1, "hits at level 4": 2}
    assert build("3")["compiles"] == 2
