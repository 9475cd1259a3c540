"""What we ship runs through the real APIs, and computes what NumPy does."""

import random
import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose

from support.device import dispatch
from support.tree import CHAIN, REPOSITORY

COUNT = 64
CHANCE = np.random.default_rng(1)
X = CHANCE.uniform(0.1, 0.9, COUNT)
OUTPUTS = "outputs: [binary, reflection]\n"
SHIFTS = "spirv_args: [-fvk-t-shift 10 0, -fvk-u-shift 20 0]\n"
PLAIN = """
struct Item { float weight; float3 place; float2 tail; };
cbuffer Scene : register(b1) { float bias; float2 pair; float3 direction; };
StructuredBuffer<Item> items : register(t2);
RWStructuredBuffer<float> results : register(u1);
[numthreads(16, 1, 1)] void Run(uint i : SV_DispatchThreadID) {
    results[i] = dot(items[i].place, direction) * items[i].weight + bias + pair.y * items[i].tail.x;
}"""


def assert_plain_runs(tree, file):
    items = {"weight": X, "place": CHANCE.random((COUNT, 3)), "tail": CHANCE.random((COUNT, 2))}
    scene = {"bias": 3, "pair": [5, 7], "direction": [1, -2, 0.5]}
    results = dispatch(tree, file, "a", COUNT, items=items, Scene=scene, results=np.zeros(COUNT))["results"]
    assert_allclose(results[:, 0], items["place"] @ scene["direction"] * X + 3 + 7 * items["tail"][:, 0], rtol=1e-5)


@pytest.mark.parametrize(
    ("source", "target", "file"),
    [
        ("hlsl", "dxil", "a.dxil"),
        ("hlsl", "dxil", "all.pack"),
        ("hlsl", "spirv", "a.spv"),
        ("slang", "spirv", "a.spv"),
    ],
)
def test_a_compute_shader_runs_from_its_reflection(tree, source, target, file):
    shaders = f"{{a: {{source: a.{source}, profile: cs_6_0, entry: Run}}, other: {{source: b.hlsl, profile: cs_6_0}}}}"
    tree.configure(
        f"{OUTPUTS}{SHIFTS}target: {target}\npack: all.pack\nshaders: {shaders}",
        b="[numthreads(1, 1, 1)] void main() {}",
    )
    tree.write({f"a.{source}": PLAIN}).build()
    assert_plain_runs(tree, file)


@pytest.mark.parametrize("digest", ["flipped", "zero"])
def test_a_wrong_digest_is_refused(tree, digest):
    tree.configure(f"{OUTPUTS}shaders: {{a: {{source: a.hlsl, profile: cs_6_0, entry: Run}}}}", a=PLAIN).build()
    good = tree.output()
    tree.write(
        {"out/a.dxil": good[:4] + (bytes([good[4] ^ 1]) + good[5:20] if digest == "flipped" else bytes(16)) + good[20:]}
    )
    refusal = dispatch(tree, "a.dxil", "a", COUNT, status=1, items={"weight": X}, Scene={"bias": 0}, results=X)
    assert "CreateComputePipelineState" in refusal


LIBRARY = """
cbuffer Tuning : register(b0) { float3 unused; float gain; };
RWStructuredBuffer<float> only_for_dead_code : register(u5);
static const float table[3] = {2, 3, 5};
float helper(float x) { return x * gain + table[uint(x * 3)]; }
export float Shade(float x) { return helper(x) * 2; }
export float Dead(float x) { return only_for_dead_code[0] = helper(x) + 1; }
"""
KERNEL = """
RWStructuredBuffer<float> values : register(u0);
float Shade(float x);
[shader("compute")] [numthreads(8, 1, 1)] void main(uint i : SV_DispatchThreadID) { values[i] = Shade(values[i]); }
"""


@pytest.mark.parametrize(
    "pipeline",
    [
        "[]",
        "[internalize]",
        "[remove-dead]",
        "[strip-export]",
        "[{expect-exports: [Shade, Dead]}]",
        "[{internalize: {exports: [Shade]}}, remove-dead, strip-export]",
        "[{rename: {from: Shade, to: Was}}, {rename: {from: Was, to: Shade}}]",
        "[{rename: {from: Shade, to: Was}}, {clone: {from: Was, to: Shade, export: true}}]",
    ],
)
def test_a_link_runs_after_each_pass(tree, pipeline):
    shaders = f"{{lib: {{source: lib.hlsl, profile: lib_6_3, pipeline: {pipeline}}}, kernel: {{source: kernel.hlsl, profile: lib_6_3}}}}"
    tree.configure(
        f"{OUTPUTS}shaders: {shaders}\nlinks: {{a: {{inputs: [lib, kernel], profile: cs_6_3}}}}",
        lib=LIBRARY,
        kernel=KERNEL,
    ).build()
    values = dispatch(tree, "a.dxil", "a", COUNT, values=X, Tuning={"gain": 1.5})["values"]
    assert_allclose(values[:, 0], (X * 1.5 + np.array([2, 3, 5])[(X * 3).astype(int)]) * 2, rtol=1e-5)


def test_a_slang_derivative_runs_forward_and_backward_from_an_hlsl_kernel(tree):
    shutil.copy(REPOSITORY / "examples/shaders/loss.slang", tree.root)
    forward = "export float LossSlope(float r, float c, float m) { return fwd_diff(Loss)(diffPair(r, 1), c, m).d; }"
    kernel = """
    RWStructuredBuffer<float3> rows : register(u0);
    float LossGradient(float r, float c, float m); float LossSlope(float r, float c, float m);
    [shader("compute")] [numthreads(8, 1, 1)] void main(uint i : SV_DispatchThreadID) {
        float3 row = rows[i];
        rows[i].xy = float2(LossSlope(row.x, row.y, row.z), LossGradient(row.x, row.y, row.z));
    }"""
    shaders = "{loss: {source: loss.slang, profile: lib_6_3}, kernel: {source: kernel.hlsl, profile: lib_6_3}}"
    tree.configure(
        f"{OUTPUTS}pipeline: {CHAIN}\nshaders: {shaders}\nlinks: {{a: {{inputs: [loss, kernel], profile: cs_6_3}}}}",
        kernel=kernel,
    )
    tree.write({"loss.slang": (tree.root / "loss.slang").read_text() + forward}).build()
    roughness, cosine, measured = inputs = CHANCE.uniform(0.1, 0.9, (3, COUNT))
    below = cosine**2 * (roughness**2 - 1) + 1
    expected = 2 * (roughness**2 / below - measured) * 2 * roughness * (1 - cosine**2) / below**2
    slope, gradient, _ = dispatch(tree, "a.dxil", "a", COUNT, rows=inputs.T)["rows"].T
    assert_allclose([slope, gradient], [expected, expected], atol=1e-5)


def call_graph(chance, size):
    """Functions that each call some earlier ones, as HLSL and as their values at X."""
    bodies, values = [], []
    for index in range(size):
        callees, factor = chance.sample(range(index), min(index, chance.randint(0, 2))), chance.randint(1, 9) / 4
        bodies.append(
            (
                [f"f{each}" for each in callees],
                f"return sin(x * {factor}){''.join(f' - 0.5 * f{each}(x)' for each in callees)};",
            )
        )
        values.append(np.sin(X * factor) - 0.5 * sum(values[each] for each in callees))
    return bodies, values


@pytest.mark.parametrize("seed", range(4))
def test_a_call_graph_that_is_cut_and_linked_computes_what_its_direct_compile_does(tree, seed):
    chance = random.Random(seed)
    bodies, values = call_graph(chance, 12)
    homes, roots = [chance.randrange(3) for _ in bodies], chance.sample(range(6, 12), 2)
    kernel = KERNEL.replace("float Shade(float x);", "").replace(
        "Shade(values[i])", " + ".join(f"f{each}(values[i])" for each in roots)
    )
    declared = "".join(f"float f{index}(float x);\n" for index in range(len(bodies)))
    functions = [f"float f{index}(float x) {{ {body} }}\n" for index, (_, body) in enumerate(bodies)]
    files, shaders = (
        {"whole": "".join(functions) + kernel, "kernel": declared + kernel},
        ["kernel: {source: kernel.hlsl, profile: lib_6_3}"],
    )
    for home in sorted(set(homes)):
        own = [index for index, each in enumerate(homes) if each == home]
        wanted = {f"f{each}" for each in roots}.union(
            *(bodies[each][0] for each in range(len(bodies)) if each not in own)
        )
        kept = [f"f{each}" for each in own if f"f{each}" in wanted] or [f"f{own[0]}"]
        files[f"part{home}"] = "".join(
            f"export {each}" if index in own else declared.splitlines(True)[index]
            for index, each in enumerate(functions)
        )
        shaders.append(
            f"part{home}: {{source: part{home}.hlsl, profile: lib_6_3, pipeline: [{{internalize: {{exports: {kept}}}}}, remove-dead, strip-export]}}"
        )
    links = f"links: {{a: {{inputs: {[each for each in files if each != 'whole']}, profile: cs_6_3}}}}"
    tree.configure(
        f"{OUTPUTS}{links}\nshaders: {{whole: {{source: whole.hlsl, profile: cs_6_3}}, {', '.join(shaders)}}}", **files
    ).build()
    linked, direct = (dispatch(tree, f"{name}.dxil", name, COUNT, values=X)["values"][:, 0] for name in ("a", "whole"))
    assert_allclose(linked, direct, atol=1e-6)
    assert_allclose(linked, sum(values[each] for each in roots), atol=1e-4)
