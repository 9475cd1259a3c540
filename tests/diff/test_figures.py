"""The figures are those of the compilers' own listings, and budgets hold shaders to them."""

import json
import re

import pytest

from shaderlink.diagnostics import ConfigError
from shaderlink.dxil.container import read_parts
from shaderlink.writers.figures import dxil, spirv

from support.oracle import compile_directly
from support.tree import ONE_SHADER, PIXEL, REPOSITORY, dxc, run, tool

BUSY = """
struct Cell { float3 position; uint count; double weight; bool is_set; };
Texture2D<float4> image; SamplerState linear_sampler; RWTexture2D<float4> target; RWTexture2D<uint> marks;
StructuredBuffer<float4> table; RWByteAddressBuffer raw[2]; RWStructuredBuffer<uint> counters;
cbuffer Constants { uint rounds; uint mode; };
groupshared float4 tile[8][8]; groupshared uint total; groupshared Cell cells[2];
static float history[5];
[numthreads(8, 8, 1)] void main(uint3 id : SV_GroupThreadID) {
    float scratch[6];
    [loop] for (uint i = 0; i < rounds; i++) { scratch[i] = table[i].x; history[i] = i; }
    tile[id.x][id.y] = image.SampleLevel(linear_sampler, id.xy, 0) + image.Gather(linear_sampler, id.xy) + image[id.xy];
    Cell cell = { id, 1, mode, id.x > 2 };
    cells[id.x] = cell;
    InterlockedAdd(total, 1);
    GroupMemoryBarrierWithGroupSync();
    [forcecase] switch (mode) {
        case 0: raw[1].Store(0, total); break;
        case 1: InterlockedMax(counters[id.x], raw[0].Load(4)); break;
        default: InterlockedOr(marks[id.xy], counters[2]);
    }
    cell = cells[id.y];
    target[id.xy] = tile[id.y][id.x] * scratch[mode] * history[mode] + cell.position.xyzz * cell.count * (float)cell.weight * cell.is_set;
}
"""
SAMPLE_INDEX = "float4 main(uint i : SV_SampleIndex) : SV_Target { return i; }"
SOURCES = {
    "busy": (BUSY, "cs_6_0"),
    "sample_index": (SAMPLE_INDEX, "ps_6_0"),
    "library": ("RWBuffer<float> b; export float f(float x) { [branch] if (x > 0) b[0] = x; return x; }", "lib_6_3"),
}


def compiled(tree, name, *arguments):
    source, profile = SOURCES[name]
    result = compile_directly(tree.write({"a.hlsl": source}).root, "a.hlsl", "-T", profile, *arguments)
    assert result.ok, result.messages
    return result.output


def dxil_figures(container):
    return dxil.count(dxc().disassemble(read_parts(container)["DXIL"]))


def in_dxcs_listing(container):
    """DXC names each operation in a comment, such as `; SampleLevel(srv,sampler,...)`."""
    bodies = re.findall(r"^define .*\n((?:.*\n)*?)}", dxc().disassemble(container), re.MULTILINE)
    lines = [each.strip() for body in bodies for each in body.splitlines()]
    lines = [
        each for each in lines if re.match(r"%|call|store|br |switch|ret|unreach", each) and "llvm.dbg" not in each
    ]
    named = [name for each in lines for name in re.findall(r"  ; (\w+)\(", each)]
    shared = [each for each in lines if re.search(r"(load|store|atomicrmw|cmpxchg) .*addrspace\(3\)", each)]
    return {
        "instructions": len(lines),
        "texture_ops": sum(bool(re.match("Texture|Sample(?!Index)", each)) for each in named),
        "memory_ops": len(shared) + sum(bool(re.search("^(Raw)?Buffer|Atomic", each)) for each in named),
        "branches": sum(each.count("label %") > 1 or each.startswith("switch") for each in lines),
    }


def in_spirv_dis(path):
    text = run(tool("spirv-dis"), "--no-indent", path).stdout
    code = [each for each in text[text.index(" = OpFunction ") :].splitlines()[1:] if not re.search(r" Debug\w+", each)]
    opcodes = [re.search(r"\bOp(\w+)", each)[1] for each in code]
    # In these shaders, the names tell which pointers lead to a buffer or to group-shared memory.
    memory = {"%table", "%raw", "%counters", "%tile", "%total", "%cells"}
    for result, base in re.findall(r"(%\w+) = OpAccessChain %\w+ (%\w+)", text):
        memory |= {result} if base in memory else set()
    accessed = re.findall(r"(?:OpLoad %\w+|OpStore) (%\w+)", text)
    return {
        "instructions": sum(
            not re.match("Function(?!Call)|Label|Variable|.*Merge|(No)?Line", each) for each in opcodes
        ),
        "texture_ops": sum(bool(re.match("Image(Sample|Fetch|Gather|Read|Write)", each)) for each in opcodes),
        "memory_ops": sum(each in memory for each in accessed) + sum(each.startswith("Atomic") for each in opcodes),
        "branches": len(re.findall(r"OpBranchConditional|OpSwitch %\w+ %\w+ \d", text)),
    }


@pytest.mark.parametrize("arguments", [(), ("-Od",), ("-Zi", "-Qembed_debug")])
@pytest.mark.parametrize("name", SOURCES)
def test_dxil_is_counted_as_dxc_lists_it(tree, name, arguments):
    container = compiled(tree, name, *arguments)
    assert dxil_figures(container).items() >= in_dxcs_listing(container).items()


@pytest.mark.parametrize(
    "arguments", [(), ("-O0",), ("-Zi",), ("-fspv-target-env=vulkan1.2",), ("-fspv-debug=vulkan",)]
)
@pytest.mark.parametrize("name", ["busy", "sample_index"])
def test_spirv_is_counted_as_spirv_dis_lists_it(tree, name, arguments):
    module = compiled(tree, name, "-spirv", *arguments)
    assert spirv.count(module).items() >= in_spirv_dis(tree.write({"a.spv": module}).root / "a.spv").items()


def test_the_figures_are_what_the_source_says(tree):
    for figures in dxil_figures(compiled(tree, "busy")), spirv.count(compiled(tree, "busy", "-spirv")):
        assert (figures["texture_ops"], figures["indexed_local"]) == (4, 4 * (6 + 5))
        assert figures["groupshared"] in (1024 + 4 + 2 * 28, 1024 + 4 + 2 * 32)  # DXIL may pad the struct.


@pytest.mark.parametrize(
    ("element", "arguments"),
    [
        ("float3", ()),
        ("min16float3", ()),
        ("half3", ("-enable-16bit-types",)),
        ("bool", ()),
        ("float3x3", ()),
        ("struct { float a; double b; float3 c; bool d; }", ()),
        ("struct { half a; float3 b; uint16_t c[3]; float2x3 d; }", ("-enable-16bit-types",)),
    ],
)
def test_groupshared_is_what_the_validator_counts(tree, element, arguments):
    source = f"""typedef {element} T; groupshared T cells[9000]; RWStructuredBuffer<T> b;
    [numthreads(1, 1, 1)] void main(uint i : SV_GroupIndex) {{ cells[i] = b[0]; b[1] = cells[i + 1]; }}"""
    root, words = tree.write({"a.hlsl": source}).root, ("a.hlsl", "-T", "cs_6_2", *arguments)
    container = compile_directly(root, *words, "-Vd").output
    counted = re.search(r"Shared Memory storage is (\d+)", dxc().validate(container).messages)
    assert dxil_figures(container)["groupshared"] == int(counted[1])


def test_a_budget_fails_the_permutation_that_passes_it(tree):
    config = """
        budget: {texture_ops: 1, size: 16K}
        variants: {roomy: {budget: {texture_ops: null}}, metal: {target: msl, outputs: [binary, preprocessed]}}
        shaders: {a: {source: a.hlsl, profile: ps_6_0, permutations: {N: [1, 2]}}}
    """
    source = "Texture2D t; float4 main() : SV_Target { float4 s = 0; [unroll] for (int i = 0; i < N; i++) s += t[int2(i, 0)]; return s; }"
    tree.configure(config, a=source).build(variant="roomy")
    error = "error: a [N=2] is over its budget: texture_ops is 2, and the limit is 1"
    assert (tree.failure(), list(tree.outputs())) == (error, ["a.N-1.dxil"])
    assert tree.failure(variant="metal", out=tree.root / "metal") == error
    size = len(tree.output("a.N-1.dxil"))
    tree.edit("shaderlink.yaml", "texture_ops: 1, size: 16K", f"size: {size}")
    report = tree.try_build()
    assert report.compiles == 0
    assert (report.shaders[0].status, report.shaders[0].reason) == ("unchanged", "its budget changed")
    assert re.fullmatch(rf"error: a \[N=2\] .*: size is \d+ bytes, and the limit is {size}", report.shaders[1].messages)


def test_a_link_has_a_budget_and_inherits_one(tree):
    config = """
        budget: {instructions: 1}
        shaders: {a: {source: a.hlsl, profile: lib_6_3, budget: {instructions: null}}}
        links: {own: {inputs: [a], profile: ps_6_3, budget: {instructions: 4}}, top: {inputs: [a], profile: ps_6_3}}
    """
    assert tree.configure(config, a='[shader("pixel")] ' + PIXEL % 1).failure().splitlines() == [
        "error: own is over its budget: instructions is 5, and the limit is 4",
        "error: top is over its budget: instructions is 5, and the limit is 1",
    ]


def test_a_build_without_budgets_measures_nothing(tree):
    def measurements():
        tree.cli("build", "--trace", "trace.json")
        return sum(
            each.get("cat") == "Measure" for each in json.loads((tree.root / "trace.json").read_text())["traceEvents"]
        )

    tree.configure(ONE_SHADER, a=PIXEL % 1)
    assert measurements() == 0
    tree.configure(f"budget: {{instructions: 9}}\n{ONE_SHADER}")
    assert measurements() == 1
    tree.configure(f"budget: {{instructions: 8}}\n{ONE_SHADER}")
    assert measurements() == 0


def test_scons_holds_a_shader_to_its_budget(tree):
    script = f"""
        env = Environment(tools=["hlsl"], toolpath=[{str(REPOSITORY / "site_scons/site_tools")!r}])
        env.Shader("a.dxil", "a.hlsl", profile="ps_6_0", budget={{"instructions": int(ARGUMENTS["most"])}})
    """
    tree.write({"SConstruct": script, "a.hlsl": PIXEL % 1}).scons("most=5")
    assert "instructions is 5, and the limit is 4" in tree.scons("most=4", status=2).stderr
    assert not (tree.root / "a.dxil").exists()


@pytest.mark.parametrize(
    ("written", "error"),
    [
        (
            "budget: {instruction: 1}",
            "1:10: error: unknown figure 'instruction' in a budget; did you mean 'instructions'",
        ),
        ("budget: {instructions: 2K}", "1:24: error: the budget for 'instructions' takes a whole number"),
        ("budget: {branches: -1}", "takes a whole number"),
        ("budget: {size: 99999999999T}", "takes a size"),
        ("budget: {branches: 1}\ntarget: dxbc\nshader_model: 5_0", "'a' targets DXBC, whose only figure is 'size'"),
    ],
)
def test_a_wrong_budget_is_refused(tree, written, error):
    with pytest.raises(ConfigError, match=re.escape(error)):
        tree.configure(f"{written}\n{ONE_SHADER}", a=PIXEL % 1).build()


def test_a_payload_is_group_shared_only_where_it_is_written(tree):
    source = """
        struct Payload { float4 values[4]; }; groupshared Payload shared_payload;
        [numthreads(4, 1, 1)] void task(uint i : SV_GroupIndex) {
            shared_payload.values[i] = i;
            DispatchMesh(1, 1, 1, shared_payload);
        }
        struct Vertex { float4 position : SV_Position; };
        [numthreads(1, 1, 1)] [outputtopology("line")]
        void mesh(in payload Payload given, out vertices Vertex points[1], out indices uint2 lines[1]) {
            SetMeshOutputCounts(1, 0);
            points[0].position = given.values[0];
        }
    """
    root = tree.write({"a.hlsl": source}).root
    for entry, profile, size in ("task", "as_6_5", 64), ("mesh", "ms_6_5", 0):
        words = ("a.hlsl", "-E", entry, "-T", profile)
        module = compile_directly(root, *words, "-spirv", "-fspv-target-env=vulkan1.3").output
        for figures in spirv.count(module), dxil_figures(compile_directly(root, *words).output):
            assert (figures["groupshared"], bool(figures["memory_ops"])) == (size, bool(size))
