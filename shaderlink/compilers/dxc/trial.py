"""Tries on some awkward shaders whether a DXC gives the same bytes for a slice as for its original.

Cache level 3 is safe only with a DXC that does. Each declaration in `_UNREACHED` is of a kind that is left out of a
slice. `_REACHED` has what such a declaration could disturb: automatic registers, numbered names and the order of types
and instructions. Both use the types, templates and macros of `_SHARED`, each in a different order. `_PORTABLE` is a
smaller shader of the same sort, for SPIR-V and for libraries.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from shaderlink.compilers.arguments import parse
from shaderlink.compilers.dxc.invocation import text_of
from shaderlink.compilers.dxc.library import Dxc
from shaderlink.compilers.result import Result
from shaderlink.hlsl.slicer.parts import Kind, Rules
from shaderlink.hlsl.slicer.slicing import Slicer
from shaderlink.hlsl.slicer.spelling import Spelling

_SHARED = """
#define LIFT(x) at_least_two(x)
#define DECLARE(type, name) StructuredBuffer<type> name
struct Ray { float3 from; float reach; float end() { return from.x + reach; } };
struct Hit { uint id; Ray ray; };
template <typename T> T at_least_two(T x) { return x < 2 ? exp(x) : x; }
template <typename T> T wave(T x) { return x > 0 ? sin(x) : x; }
template <typename T> T inner(T x) { return x > 1 ? log(x) : x; }
template <typename T> struct Pair { T first, second; T sum() { return first + second; } };
"""
_UNREACHED = """
DECLARE(uint, indices);
DECLARE(Hit, spare_hits);
DECLARE(Pair<int>, spare_pairs);
float lifts_first(float x) { return LIFT(x); }
float uses_inner(Ray ray, Pair<float> pair) { return inner(ray.end()) + pair.sum(); }
struct Wide { double d; int64_t i; float3x4 m; min16float h; static const int count = 2; };
typedef Wide Alias;
enum Mode { off, on = 5 };
template <typename T> struct Heap { T operator[](uint i) { return (T)ResourceDescriptorHeap[i]; } };
template <typename T> T half_of(T x) { return x / 2; }
static const Heap<Texture2D<snorm float4> > heap;
Texture2D<snorm float4> first_texture;
Texture2D unbounded[] : register(t0);
SamplerComparisonState first_sampler : register(s0);
globallycoherent RWByteAddressBuffer bytes;
AppendStructuredBuffer<Wide> appended;
ConstantBuffer<Alias> held;
cbuffer First : register(b0) { float4x4 matrices[2] : packoffset(c1); };
tbuffer Second { float fetched; };
float4 loose = 1;
groupshared float4x4 tile[4];
static float counter = 1;
static const uint mask = (1u << 3) - on;
static const float third = 1.0 / 3, scaled = mask * third;
static const float3 axis = float3(0, scaled, -1);
static const float2 offsets[] = { float2(1, 2), { 3, 4 } };
static const float2x2 turn = float2x2(0, 1, -1, 0);
namespace other { static const float weights[3] = { 1, 2, 4 }; float declared(float x); }
float uncalled(float x) { discard; return half_of(exp(x)) + sin(x) + WaveActiveSum(x) + heap[0][uint2(0, 0)].x; }
"""
_REACHED = """
struct Item { float4 a; float unused() { return sqrt(a.x); } row_major float3x3 m; float used() { return cos(a.y); } };
cbuffer Frame { Item item; float4x4 view; };
Texture2D<float4> map;
SamplerState linear_sampler;
RWStructuredBuffer<Item> items;
namespace a { cbuffer Twin { float left; }; }
namespace b { cbuffer Twin { float right; }; }
static const float table[3] = { 1, 2, 3 };
static float started = sqrt(view[0][0]);
DECLARE(float, weights);
DECLARE(uint, counts);
DECLARE(Ray, rays);
float4 shade(float4 p, uint i)
{
    Pair<float> pair = { weights[i], rays[counts[i]].end() };
    p += cos(inner(pair.sum()));
    items[i].m = item.m;
    return mul(view, p) + map.SampleLevel(linear_sampler, p.xy, 0) + item.used() + sin(p.x) + exp(p.y) + table[i]
        + started + left + right;
}
float4 pixel(float4 p : P, uint i : I) : SV_Target { return shade(p, i) + wave(p.x) + LIFT(p.y); }
[numthreads(8, 1, 1)] void kernel(uint i : SV_GroupIndex) { items[i].a = shade(i, i); }
export float4 exported(float4 p) { return p; }
"""
_PORTABLE = """
struct Unused { float3x4 m; }; typedef Unused Alias; template <typename T> struct Box { T v; };
float uncalled(Box<Alias> box) { return inner(box.v.m[0][0]) + ddx(box.v.m[1][0]); }
float lifts_first(Pair<float> pair) { return LIFT(pair.sum()); }
struct Item { float4 a; float unused() { return sqrt(a.x); } float used() { return cos(a.y); } };
RWStructuredBuffer<Item> items;
[shader("compute")] [numthreads(8, 1, 1)] void kernel(uint i : SV_GroupIndex)
{
    float x = items[0].used();
    items[i].a = wave(x) + LIFT(x) + exp(i);
}
"""
TRIALS = (
    (_SHARED + _UNREACHED + _REACHED, "ps_6_6", "pixel", ()),
    (_SHARED + _UNREACHED + _REACHED, "cs_6_6", "kernel", ("-Od",)),
    (_SHARED + _PORTABLE, "cs_6_0", "kernel", ("-spirv", "-Od")),
    (_SHARED + _PORTABLE, "lib_6_3", "kernel", ()),
)
# Cache level 4 also needs a container without its PDB to show nothing of unreached code, or of line numbers.
DEBUG_TRIALS = tuple((*each[:3], (*each[3], "-Zi", "-Qstrip_debug")) for each in TRIALS if "-spirv" not in each[3])


def _compile(dxc: Dxc, text: bytes, *words: str) -> Result:
    return dxc.compile(text, ["trial.hlsl", *words], lambda _: None)


def differs(dxc: Dxc, source: str, entry: str, words: list[str], traceless: frozenset[Kind]) -> bool:
    """Whether the slice compiles to other bytes than the source.

    A source that this DXC rejects, as it may if it was built without SPIR-V, counts as no difference.
    """
    if not (original := _compile(dxc, source.encode(), *words)).ok:
        return False
    text = text_of(_compile(dxc, source.encode(), *words, *dxc.preprocess_only)).decode()
    sliced = Slicer(text, Spelling({}, (), ""), entry, Rules(traceless)).text_to_compile() or ""
    return original.output != _compile(dxc, sliced.encode(), *words).output


def failures(dxc: Dxc, trials: Iterable[tuple[str, str, str, tuple[str, ...]]] = TRIALS) -> Iterator[str]:
    """The arguments of each trial that fails."""
    for source, profile, entry, words in trials:
        if differs(dxc, source, entry, ["-T", profile, "-E", entry, *words], parse(profile, words).traceless):
            yield " ".join([profile, *words])
