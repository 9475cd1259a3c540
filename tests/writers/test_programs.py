"""The check of `programs`. Mesa's linker is the reference for GLSL and ESSL, and the specifications for the rest."""

import json
import os
import sys

import pytest

from shaderlink.config.planner import load_plan
from shaderlink.diagnostics import ConfigError
from shaderlink.writers.programs import direct3d

from support.device import set_up
from support.tree import REPOSITORY, run

GRAPHICS = (REPOSITORY / "tests/support/stages/graphics.hlsl").read_text()
TARGETS = {
    "dxil": {},
    "spirv": {"target": "spirv"},
    "msl": {"target": "msl"},
    "glsl450": {"target": "glsl"},
    "glsl330": {"target": "glsl", "glsl": {"version": 330}},
    "essl300": {"target": "essl", "essl": {"version": 300}},
}
LOCATED, NAMED = "spirv msl glsl450", "glsl330 essl300"
ALL = f"dxil dxbc {LOCATED} {NAMED}"
# What a vertex shader writes after its position, what a pixel shader reads, the culprit, and the targets that refuse it.
PAIRS = {
    "same": ("float2 a : A; float3 b[2] : B; float2x2 c : C", "float2 a : a0; float3 b[2] : B; float2x2 c : C", "", ""),
    "fewer": ("float4 a : A; float4 b : B", "float4 a : A", "", ""),
    "generated": ("float4 a : A", "float4 a : A; bool f : SV_IsFrontFace", "", ""),
    "swapped": ("float4 a : A; float4 b : B", "float4 b : B; float4 a : A", "B0", f"dxil dxbc {LOCATED}"),
    "gap": ("float4 a : A; float4 b : B", "float4 b : B", "B0", f"dxil dxbc {LOCATED}"),
    "missing": ("float4 a : A", "float4 a : A; float4 b : B", "B0", ALL),
    "renamed": ("float4 a : A", "float4 a : B", "B0", f"dxil dxbc {NAMED}"),
    "wider": ("float2 a : A", "float4 a : A", "A0", ALL),
    "narrower": ("float4 a : A", "float2 a : A", "A0", f"msl glsl450 {NAMED}"),
    "integer": ("nointerpolation float4 a : A", "uint4 a : A", "A0", ALL),
    "flat": ("float4 a : A", "nointerpolation float4 a : A", "A0", NAMED),
    "centroid": ("float4 a : A", "centroid float4 a : A", "A0", "glsl330"),
    "shorter": ("float4 a[3] : A", "float4 a[2] : A", "A0", f"spirv glsl450 {NAMED}"),
    "precision": ("float4 a : A", "min16float4 a : A", "A0", "dxil"),
    "located": ("[[vk::location(3)]] float4 a : A; [[vk::location(1)]] float4 b : B", "[[vk::location(1)]] float4 b : B", "B0", "dxil"),
}  # fmt: skip


def stages_of(written, read, vertex="", pixel="", uses=("0", "0")):
    """The sources of a vertex and a pixel shader. The latter uses each of its inputs."""
    members = (each.partition(" :")[0].split() for each in read.split(";"))
    terms = [f"i.{name[0]}{'[0]' * ('[' in name or 'x' in kind)}.x" for *_, kind, name in members]
    return (
        f"{vertex}\nstruct O {{ float4 at : SV_Position; {written}; }};\nO main() {{ O o = (O)1; o.at = {uses[0]}; return o; }}",
        f"{pixel}\nstruct I {{ float4 at : SV_Position; {read}; }};\nfloat4 main(I i) : SV_Target {{ return {' + '.join(terms)} + {uses[1]}; }}",
    )


def configure_pairs(tree, pairs, model="6_0", **keys):
    shaders = {}
    for name, sources in pairs.items():
        for stage, source in zip(("vs", "ps"), sources, strict=True):
            tree.write({f"{name}_{stage}.hlsl": source})
            shaders[f"{name}_{stage}"] = {"source": f"{name}_{stage}.hlsl", "profile": f"{stage}_{model}"}
    programs = {name: [f"{name}_vs", f"{name}_ps"] for name in pairs}
    return tree.configure(json.dumps({"spirv_args": ["-Vd"], "shaders": shaders, "programs": programs, **keys}))


def verdicts(report):
    """The errors and the warnings, each by the name of its program."""
    assert not [each.messages for each in report.shaders if each.status == "failed"]
    said = [(each.name.removeprefix("program "), each) for each in report.bundles if each.messages]
    return [
        {name: each.messages for name, each in said if (each.status == "failed") == is_error} for is_error in (1, 0)
    ]


@pytest.mark.parametrize("target", TARGETS)
def test_varyings_are_joined_by_the_rule_of_the_target(tree, target):
    configure_pairs(tree, {name: stages_of(*case[:2]) for name, case in PAIRS.items()}, **TARGETS[target])
    errors, warnings = verdicts(tree.try_build())
    assert set(errors) == {name for name, case in PAIRS.items() if target in case[3].split()}
    assert set(warnings) == ({"narrower"} if target == "spirv" else set())
    for name, said in errors.items():
        assert said.startswith(f"error: {name}_vs and {name}_ps do not fit: {PAIRS[name][2]} is ")
        assert f"the outputs of {name}_vs\n    SV_Position0" in said and f"the inputs of {name}_ps\n" in said
    if "sl" in target and target != "msl":
        texts = [
            {
                kind: tree.output(f"{name}_{stage}.{target[:4]}").decode()
                for kind, stage in (("vert", "vs"), ("frag", "ps"))
            }
            for name in PAIRS
        ]
        linked = json.loads(run(sys.executable, REPOSITORY / "tests/support/opengl.py", input=json.dumps(texts)).stdout)
        refused = {name for name, result in zip(PAIRS, linked, strict=True) if result != "linked"}
        # By location, these two link and then pass the wrong value.
        assert refused == set(errors) - ({"swapped", "gap"} if target == "glsl450" else set())


def test_dxbc(tree):
    pairs = {name: stages_of(*case[:2]) for name, case in PAIRS.items() if name not in ("precision", "located")}
    pairs["own_slots"] = BINDINGS["other_buffer"][0]
    pairs["one_name"] = BINDINGS["reordered"][0]
    configure_pairs(tree, pairs, "5_0", target="dxbc")
    start = f"import site; [site.addsitedir(each) for each in {sys.path}]; import shaderlink.cli; shaderlink.cli.run()"
    libraries = str(set_up("root") / "usr/lib/x86_64-linux-gnu")
    environment = {**os.environ, "SHADERLINK_FXC": libraries, "PYTHONPATH": os.pathsep.join(sys.path)}
    run(set_up("python"), "-c", start, "build", "-k", "--report", "r.json", cwd=tree.root, env=environment, status=1)
    report = json.loads((tree.root / "r.json").read_text())
    failed = {each["name"] for each in report["shaders"] + report["bundles"] if each["status"] == "failed"}
    assert failed == {
        f"program {name}" for name in (*(n for n, case in PAIRS.items() if "dxbc" in case[3]), "one_name")
    }


def bound(vertex, pixel, *uses):
    return stages_of("float4 a : A", "float4 a : A", vertex, pixel, uses)


def with_root_signature(parameters, sources):
    return [each.replace("\nO main", f'\n[RootSignature("{parameters}")] O main').replace("\nfloat4 main", f'\n[RootSignature("{parameters}")] float4 main') for each in sources]  # fmt: skip


FRAME = "cbuffer Frame : register(b0) { float4 x; float4 y; };"
OTHER_BUFFER = bound(FRAME, "cbuffer Material : register(b0) { uint2 z; };", "x", "z.x")
OTHER_KIND = bound(
    "Texture2D t : register(t1);", "Texture3D u[2] : register(t0);", "t[uint2(0, 0)]", "u[1][uint3(0, 0, 0)]"
)
OWN_SLOTS = "CBV(b0, visibility = SHADER_VISIBILITY_VERTEX), CBV(b0, visibility = SHADER_VISIBILITY_PIXEL)"
REORDERED = bound(FRAME, "cbuffer Frame : register(b0) { float4 y; float4 x; };", "x", "x")
# The two shaders, the targets that refuse them, and those that warn.
BINDINGS = {
    "same": (bound(FRAME, FRAME, "x", "y"), "", ""),
    "prefix": (bound(FRAME, "cbuffer Frame : register(b0) { float4 x; };", "x", "x"), "glsl450", ""),
    "reordered": (REORDERED, f"dxil {LOCATED}", ""),
    "moved": (bound(FRAME, FRAME.replace("b0", "b1"), "x", "y"), "glsl450", ""),
    "other_buffer": (OTHER_BUFFER, "spirv glsl450", "dxil"),
    "other_kind": (OTHER_KIND, "glsl450", "dxil"),
    "unshifted": (bound(FRAME, "Texture2D t : register(t0);", "x", "t[uint2(0, 0)]"), "spirv", ""),
    "two_names": (bound("Texture2D t : register(t0);", "Texture2D u : register(t0);", "t[uint2(0, 0)]", "u[uint2(0, 0)]"), "", "glsl450"),
    "stride": (bound("StructuredBuffer<float4> s : register(t0);", "StructuredBuffer<float2> s : register(t0);", "s[0]", "s[0].x"), f"dxil {LOCATED}", ""),
    "beside_a_texture": (bound(f"{FRAME} Texture2D t : register(t0);", "cbuffer Frame : register(b0) { uint x; }; Texture2D t : register(t0);", "x + t[uint2(0, 0)]", "x + t[uint2(0, 0)]"), f"dxil {LOCATED}", ""),
    "globals": (bound("float4 x;", "float4 y;", "x", "y"), "spirv glsl450", ""),
    "pushed_apart": (bound("struct V { float4 x; }; [[vk::push_constant]] V p;", "struct P { [[vk::offset(16)]] uint y; }; [[vk::push_constant]] P q;", "p.x", "q.y"), "", ""),
    "pushed_over": (bound("struct V { float4 x; }; [[vk::push_constant]] V p;", "struct P { uint y; }; [[vk::push_constant]] P q;", "p.x", "q.y"), "spirv glsl450", ""),
    "visible_to_all": (with_root_signature("CBV(b0)", OTHER_BUFFER), "dxil spirv glsl450", ""),
    "in_a_table": (with_root_signature("DescriptorTable(UAV(u0), SRV(t0, numDescriptors = 4))", OTHER_KIND), "dxil glsl450", ""),
    "kept_apart": (with_root_signature(OWN_SLOTS, REORDERED), LOCATED, ""),
}  # fmt: skip


@pytest.mark.parametrize("target", ["dxil", "spirv", "msl", "glsl450"])
def test_stages_agree_on_the_bindings_that_they_share(tree, target):
    configure_pairs(tree, {name: case[0] for name, case in BINDINGS.items()}, **TARGETS[target])
    errors, warnings = verdicts(tree.try_build())
    assert set(errors) == {name for name, case in BINDINGS.items() if target in case[1].split()}
    assert set(warnings) == {name for name, case in BINDINGS.items() if target in case[2].split()}
    assert "'x' differs" in errors["reordered"] and "16  float4 x" in errors["reordered"]


def with_structs(written, read):
    return stages_of("S a[2] : A", "T a[2] : A", f"struct S {{ {written} }};", f"struct T {{ {read} }};")


BITS = "struct S { uint a : 3; uint b : 5; }; cbuffer C { S s; };"
UNNAMED = "struct S { uint : 1; uint a : 3; float x; uint : 1; uint b : 3; }; cbuffer C { S s; float y; };"
WRAPPED = "struct S { float4 a; float4 b; }; cbuffer C { S s; };"
# The two shaders, the culprit, and the targets that refuse them.
RARER = {
    "unplaced": ([each.replace("SV_Position", "POSITION") for each in bound("", "", "0", "0")], "SV_Position is not", "dxil spirv glsl450"),
    "unclipped": (stages_of("float4 a : A", "float4 a : A; float c : SV_ClipDistance"), "SV_ClipDistance0 is among", "dxil spirv glsl450"),
    "clipped_less": (stages_of("float c : SV_ClipDistance", "float2 c : SV_ClipDistance"), "read as float2", "dxil spirv glsl450"),
    "equal_structs": (with_structs("float x; float2 y;", "float x; float2 y;"), "", ""),
    "other_structs": ([each.replace("T ", "S ") for each in with_structs("float x; float2 y;", "float x; float3 y;")], " is read as", "dxil spirv glsl450"),
    "other_bits": (bound(BITS, BITS.replace(": 3", ": 4"), "s.a", "s.b"), "'s.a' has other bits", "dxil"),
    "unnamed_bits": (bound(UNNAMED, UNNAMED, "y", "y"), "", ""),
    "longer": (bound(WRAPPED, WRAPPED.replace("S s;", "S s; float4 a;"), "s.a", "a"), "its members differ", "glsl450"),
    "inner_swap": (bound(WRAPPED, "struct S { float4 b; float4 a; }; cbuffer C { S s; float c; };", "s.a", "s.a"), "'s.a' differs", "dxil spirv glsl450"),
}  # fmt: skip


@pytest.mark.parametrize("target", ["dxil", "spirv", "glsl450"])
def test_system_values_and_structs(tree, target):
    configure_pairs(tree, {name: case[0] for name, case in RARER.items()}, args=["-HV 2021"], **TARGETS[target])
    errors, warnings = verdicts(tree.try_build())
    assert set(errors) == {name for name, case in RARER.items() if target in case[2].split()} and not warnings
    for name, said in errors.items():
        assert RARER[name][1] in said


def test_slang_permutations_that_differ_only_in_their_semantics(tree):
    vertex, pixel = stages_of("float4 a : A; float4 b : B", "float4 a : FIRST")
    config = """
    target: spirv
    shaders:
      vs: {source: vs.hlsl, language: slang, profile: vs_6_0}
      ps: {source: ps.hlsl, language: slang, profile: ps_6_0, permutations: {FIRST: [A, B]}}
    programs: {mesh: [vs, ps]}
    """
    errors, _ = verdicts(tree.configure(config, vs=vertex, ps=pixel).try_build())
    assert "vs and ps [FIRST=B] do not fit: B0 is read from location 0" in errors["mesh"]


# Each edit is made to one stage of the classic pipeline, and must be noticed at the stage's border.
EDITS = {
    "Hull_reads": ("Hull", "nointerpolation float2 tile", "nointerpolation uint2 tile", "TILE0"),
    "Domain_patch": ("Domain", "float3 middle : MIDDLE", "int3 middle : MIDDLE", "MIDDLE0"),
    "Domain_points": ("Domain", "OutputPatch<Corner, 3>", "OutputPatch<Corner, 4>", "4 control points are read"),
    "Domain_quads": ("Domain", '("domain")] [domain("tri")]', '("domain")] [domain("quad")]', "domain shader 'quad'"),
    "Geometry_lines": ("Geometry", "triangle Corner corners[3]", "lineadj Corner corners[4]", "makes a triangle"),
    "Geometry_reads": ("Geometry", "float3 weights[2]", "float4 weights[2]", "WEIGHT0"),
}
ENTRIES = ["Vertex", "Hull", "Domain", "Geometry", "Pixel"]


@pytest.mark.parametrize("target", ["dxil", "spirv", "glsl330"])
def test_tessellation_and_geometry(tree, target):
    shaders = {each: {"source": "a.hlsl", "entry": each, "profile": f"{each[0].lower()}s_6_0"} for each in ENTRIES}
    programs = {"all": ENTRIES, "short": ["Vertex", "Geometry", "Pixel"], "part": ["Domain", "Pixel"]}
    for name, (entry, old, new, _) in EDITS.items():
        source = GRAPHICS.replace(old, new).replace("corners[1].at.xyz;", "corners[1].at.x;")
        if name == "Domain_quads":
            for before, after in (("edges[3]", "edges[4]"), ("inside :", "inside[2] :"), ("patch.inside", "patch.inside[0]"), ("float3 place", "float2 place"), ("place.z", "0")):  # fmt: skip
                source = source.replace(before, after)
        tree.write({f"{name}.hlsl": source.replace("weights[0] = at.xyz", "weights[0] = 0").replace("= at.zyx", "= 0").replace("weights[1] + c", "weights[1].x + c")})  # fmt: skip
        shaders[name] = shaders[entry] | {"source": f"{name}.hlsl"}
        programs[name] = [name if each == entry else each for each in ENTRIES]
    keys = TARGETS[target] | {"glsl": {"version": 400}, "spirv_args": ["-Vd"]}
    tree.configure(json.dumps({"shaders": shaders, "programs": programs, **keys}), a=GRAPHICS)
    errors, warnings = verdicts(tree.try_build())
    assert set(errors) == set(EDITS) and not warnings
    for name, (*_, culprit) in EDITS.items():
        assert culprit in errors[name] and name in errors[name].partition("\n")[0]


def test_a_domain_shader_of_direct3d_takes_all_that_it_is_given_and_tells_its_primitive(tree):
    source = """
    struct V { float4 at : SV_Position; MORE };
    struct P { float edges[3] : SV_TessFactor; float inside : SV_InsideTessFactor; MORE };
    P Constants() { return (P)1; }
    [domain("tri")] [partitioning("integer")] [outputtopology("triangle_cw")] [outputcontrolpoints(1)] [patchconstantfunc("Constants")]
    V Hull(InputPatch<V, 1> given) { return given[0]; }
    [domain("tri")] V Domain(P constants, OutputPatch<V, 1> given) { return given[0]; }
    [maxvertexcount(1)] void Lines(line V given[2], inout PointStream<V> made) { made.Append(given[0]); }
    [maxvertexcount(1)] void Points(point V given[1], inout PointStream<V> made) { made.Append(given[0]); }"""
    stages = {
        "hull": ("Hull", "hs", "float3 m : M;"), "fewer": ("Domain", "ds", ""), "narrower": ("Domain", "ds", "float2 m : M;"),
        "lines": ("Lines", "gs", ""), "points": ("Points", "gs", ""),
    }  # fmt: skip
    tree.write({f"{name}.hlsl": source.replace("MORE", more) for name, (*_, more) in stages.items()})
    shaders = {name: {"source": f"{name}.hlsl", "entry": entry, "profile": f"{stage}_6_0"} for name, (entry, stage, _) in stages.items()}  # fmt: skip
    programs = {each: ["hull", each] for each in ("fewer", "narrower")} | {each: ["fewer", each] for each in ("lines", "points")}  # fmt: skip
    errors, _ = verdicts(tree.configure(json.dumps({"shaders": shaders, "programs": programs})).try_build())
    assert set(errors) == {"fewer", "narrower", "lines"} and "makes a triangle, but a line" in errors["lines"]
    # Each is said of the control points and of the patch constants.
    assert errors["fewer"].count("M0 is not among the inputs") == errors["narrower"].count("M0 is read as float2") == 2


MESH = """
struct Task { uint first[SIZE]; };
struct Corner { float4 at : SV_Position; float2 uv : UV; };
struct Face { uint material : MATERIAL; };
groupshared Task task;
[numthreads(1, 1, 1)] void Amplification() { task.first[0] = 1; DispatchMesh(1, 1, 1, task); }
[numthreads(3, 1, 1)] [outputtopology("triangle")]
void Mesh(uint id : SV_GroupIndex, in payload Task given, out vertices Corner corners[3], out indices uint3 triangles[1], out primitives Face faces[1]) {
    SetMeshOutputCounts(3, 1);
    corners[id].at = id; corners[id].uv = given.first[0]; triangles[0] = uint3(0, 1, 2); faces[0].material = 1;
}
float4 Pixel(float2 uv : UV) : SV_Target { return uv.x; }
float4 Material(float2 uv : UV, uint material : MATERIAL) : SV_Target { return material; }
float4 Reversed(uint material : MATERIAL, float2 uv : UV) : SV_Target { return material + uv.x; }
float4 Narrower(float u : UV) : SV_Target { return u; }
float4 Numbered(uint id : SV_PrimitiveID) : SV_Target { return id; }
"""


@pytest.mark.parametrize("target", ["dxil", "spirv"])
def test_mesh_shaders(tree, target):
    pixels = ["Pixel", "Material", "Reversed", "Numbered", "Narrower"]
    shaders = {each: {"source": "a.hlsl", "entry": each, "profile": "ps_6_5"} for each in pixels}
    shaders |= {each: {"source": "a.hlsl", "entry": each, "profile": f"{each[0].lower()}s_6_5"} for each in ("Amplification", "Mesh")}  # fmt: skip
    shaders["greedy"] = shaders["Mesh"] | {"defines": {"SIZE": 3}}
    programs = {each: ["Amplification", "Mesh", each] for each in pixels} | {"greedy": ["Amplification", "greedy"]}
    keys = {"target": target, "defines": {"SIZE": 2}, "spirv_args": ["-fspv-target-env=vulkan1.3"]}
    tree.configure(json.dumps({"shaders": shaders, "programs": programs, **keys}), a=MESH)
    errors, warnings = verdicts(tree.try_build())
    assert set(errors) == {"Numbered", "Narrower", "greedy", *(["Reversed"] if target == "spirv" else [])}
    assert set(warnings) == ({"Material"} if target == "spirv" else set())
    assert "a payload of 12 bytes is read, but one of 8" in errors["greedy"]


def test_direct3d_needs_a_value_in_what_is_read_and_takes_any_stream(tree):
    source = """
    struct A { float4 at : SV_Position; float2 uv : UV; }; struct B { float4 other : OTHER; };
    A Vertex() { A a; a.at = 0; a.uv.x = 1; return a; }
    [maxvertexcount(1)] void Geometry(point A a[1], inout PointStream<B> first, inout PointStream<A> second) { first.Append((B)0); second.Append((A)0); }
    float4 X(A a) : SV_Target { return a.uv.x; }
    float4 Y(A a) : SV_Target { return a.uv.y; }"""
    profiles = {"Vertex": "vs_6_0", "Geometry": "gs_6_0", "X": "ps_6_0", "Y": "ps_6_0"}
    shaders = {entry: {"source": "a.hlsl", "entry": entry, "profile": each} for entry, each in profiles.items()}
    programs = {"x": ["Vertex", "X"], "y": ["Vertex", "Y"], "streams": ["Vertex", "Geometry", "Y"]}
    errors, _ = verdicts(tree.configure(json.dumps({"shaders": shaders, "programs": programs}), a=source).try_build())
    assert list(errors) == ["y"] and "UV0.y is read, but is given no value" in errors["y"]


PERMUTED = """
struct V { float4 at : SV_Position;
#ifdef FOG
    float4 fog : MIST;
#endif
    float2 uv : UV; };
cbuffer Frame { float4 tint; };
[shader("vertex")] V Vertex() { return (V)N; }
[shader("pixel")] float4 Pixel(V v) : SV_Target { return v.uv.x * N * tint; }
"""
CONFIG = """
shaders:
  vs: {source: a.hlsl, profile: vs_6_0, entry: Vertex, defines: {N: 1}, permutations: {FOG: [null, 1]}}
  ps: {source: a.hlsl, profile: ps_6_0, entry: Pixel, permutations: {FOG: [null, 1], N: [1, 2, 3]}}
programs: {mesh: [vs, ps]}
"""
UNSHARED = CONFIG.replace(", permutations: {FOG: [null, 1]}}", "}")


def test_only_permutations_that_agree_are_paired_and_equal_signatures_are_compared_once(tree, monkeypatch):
    calls, findings = [], direct3d.findings
    monkeypatch.setattr(direct3d, "findings", lambda *sides: calls.append(sides) or findings(*sides))
    tree.configure(CONFIG, a=PERMUTED).build()
    assert len(calls) == 2
    tree.build()
    assert len(calls) == 2
    errors, _ = verdicts(tree.configure(UNSHARED).try_build())
    assert errors["mesh"].startswith("error: vs and ps [FOG=1 N=1] do not fit: MIST0 is among")
    assert errors["mesh"].count("error:") == 1 and "2 more pairs" in errors["mesh"]


def test_permutations_that_miss_each_other_are_named(tree):
    config = CONFIG.replace("[null, 1], N: [1, 2, 3]", "[0, 1], N: [1]")
    errors, warnings = verdicts(tree.configure(config, a=PERMUTED).try_build())
    assert not errors and "vs and ps [FOG=0 N=1] are not checked" in warnings["mesh"]
    assert verdicts(tree.configure(config.replace("[0, 1]", "[1]")).try_build()) == [{}, {}]


def test_a_mismatch_fails_each_build_until_it_is_mended(tree):
    tree.write({"base.yaml": "args: [-Qstrip_reflect]\noutputs: []\n" + UNSHARED}).configure("include: [base.yaml]", a=PERMUTED)  # fmt: skip
    for _ in range(2):
        assert "MIST0 is among" in tree.cli("build", status=1).stderr
    tree.cli("build", "--only", "vs", status=1)
    tree.cli("build", "--shard", "1/1")
    tree.edit("base.yaml", "{N: 1}", "{N: 1, FOG: 1}")
    tree.edit("base.yaml", "FOG: [null, 1], ", "FOG: [1], ")
    assert [each.status for each in tree.build().bundles] == ["cached"]
    assert "program" not in tree.cli("explain").stdout
    tree.cli("verify")
    tree.edit("a.hlsl", "v.uv.x", "v.uv.y")
    assert "program mesh: its input" in tree.cli("explain").stdout


def test_only_builds_what_runs_with_the_chosen_permutation(tree):
    said = tree.configure(CONFIG, a=PERMUTED).cli("build", "--only", "ps [FOG=1 N=2]").stdout
    assert sorted(tree.outputs()) == ["ps.FOG-1.N-2.dxil", "vs.FOG-1.dxil"] and "program mesh" in said


def test_links_are_stages_and_a_variant_may_lack_a_program(tree):
    config = """
    args: [-Qstrip_reflect]
    output: "{variant}/{name}"
    shaders:
      lib: {source: a.hlsl, profile: lib_6_3, defines: {N: 1}, permutations: {FOG: [null, 1]}, variants: [a]}
      plain: {source: a.hlsl, profile: vs_6_3, entry: Vertex, defines: {N: 1}}
    links:
      vs: {inputs: [lib], profile: vs_6_3, entry: Vertex}
      ps: {inputs: [lib], profile: ps_6_3, entry: Pixel}
    programs: {linked: [vs, ps], mixed: [plain, ps]}
    variants: {a: {}, b: {target: spirv}}
    """
    report = tree.configure(config, a=PERMUTED).try_build(variant=["a", "b"])
    assert {each.label: each.status for each in report.bundles} == {"program linked (a)": "cached", "program mixed (a)": "failed"}  # fmt: skip


@pytest.mark.parametrize(
    ("program", "said"),
    [
        ("[]", "has 0 shaders"),
        ("[vs, pz]", "unknown shader 'pz'"),
        ("[ps, vs]", "'vs' (vs) after 'ps' (ps)"),
        ("[vs, vs]", "'vs' (vs) after 'vs' (vs)"),
        ("[vs, cs]", "no stage of a graphics pipeline"),
        ("[vs, two]", "'two' gives 2 shaders; name one, such as 'two_A'"),
        ("[vs, vulkan]", "'vs' for dxil and 'vulkan' for spirv"),
        ("[vs, apart]", "no permutations of 'vs' and 'apart' that agree on FOG"),
    ],
)
def test_a_wrong_program_is_refused_with_its_place(tree, program, said):
    others = """  cs: {source: a.hlsl, profile: cs_6_0}
  two: {source: a.hlsl, profile: ps_6_0, entry: [A, B]}
  vulkan: {source: a.hlsl, profile: ps_6_0, target: spirv}
  apart: {source: a.hlsl, profile: ps_6_0, permutations: {FOG: [2]}}
"""
    tree.configure(CONFIG.replace("programs: {mesh: [vs, ps]}", f"{others}programs: {{mesh: {program}}}"), a="")
    with pytest.raises(ConfigError, match=r"shaderlink.yaml:8:\d+: error") as raised:
        load_plan(str(tree.root / "shaderlink.yaml"))
    assert said in str(raised.value)


@pytest.mark.parametrize("call", ['Shaders("out", "shaderlink.yaml")', 'ShaderPack("out/all.pack", "shaderlink.yaml")'])
def test_scons(tree, call):
    script = f"import shaderlink\nEnvironment(tools=[shaderlink.scons.generate]).{call}\n"
    tree.configure("outputs: []" + CONFIG, a=PERMUTED).write({"SConstruct": script}).scons()
    tree.scons("-q")
    tree.configure("outputs: []" + UNSHARED)
    for _ in range(2):
        assert "MIST0 is among" in tree.scons(status=2).stderr
