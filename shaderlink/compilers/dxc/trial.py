"""Tries on some awkward shaders whether a DXC gives the same bytes for a slice as for its original.

Cache level 3 rests on that. Each declaration in `_UNREACHED` is of a kind that is left out of a key, and `_REACHED` has
what such a declaration could disturb: automatic registers, numbered names, shared types and the order of instructions.
"""

from __future__ import annotations

from collections.abc import Iterator

from shaderlink.compilers.dxc.arguments import parse
from shaderlink.compilers.dxc.library import Dxc
from shaderlink.hlsl.slicer.slicing import Slicer, Text

_UNREACHED = """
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
float4 shade(float4 p, uint i)
{
    items[i].m = item.m;
    return mul(view, p) + map.SampleLevel(linear_sampler, p.xy, 0) + item.used() + sin(p.x) + exp(p.y) + table[i]
        + started + left + right;
}
float4 pixel(float4 p : P, uint i : I) : SV_Target { return shade(p, i); }
[numthreads(8, 1, 1)] void kernel(uint i : SV_GroupIndex) { items[i].a = shade(i, i); }
export float4 exported(float4 p) { return p; }
"""
_PORTABLE = """
struct Unused { float3x4 m; }; typedef Unused Alias; template <typename T> struct Box { T v; };
float uncalled(Box<Alias> box) { return exp(box.v.m[0][0]) + ddx(box.v.m[1][0]); }
struct Item { float4 a; float unused() { return sqrt(a.x); } float used() { return cos(a.y); } };
RWStructuredBuffer<Item> items;
[shader("compute")] [numthreads(8, 1, 1)] void kernel(uint i : SV_GroupIndex) { items[i].a = items[0].used() + exp(i); }
"""
TRIALS = (
    (_UNREACHED + _REACHED, "ps_6_6", "pixel", ()),
    (_UNREACHED + _REACHED, "cs_6_6", "kernel", ("-Od",)),
    (_PORTABLE, "cs_6_0", "kernel", ("-spirv", "-Od")),
    (_PORTABLE, "lib_6_3", "kernel", ()),
)


def differs(dxc: Dxc, source: str, slicer: Slicer, words: list[str]) -> bool:
    """A shader that this DXC rejects, as it may for lack of SPIR-V, shows nothing."""
    texts = (source, slicer.text_to_compile() or "")
    original, sliced = (dxc.compile(each.encode(), ["trial.hlsl", *words], lambda _: None) for each in texts)
    return original.ok and original.output != sliced.output


def failures(dxc: Dxc) -> Iterator[str]:
    """The arguments of each trial that fails."""
    for source, profile, entry, words in TRIALS:
        text = f'#line 1 "trial.hlsl"\n{source}'
        slicer = Slicer(Text(text, {}, is_strict=False), entry, parse(profile, words).traceless)
        if differs(dxc, text, slicer, ["-T", profile, "-E", entry, *words]):
            yield " ".join([profile, *words])
