"""The header of `structs`: C++ fills it, and shaders read it back through Direct3D 12 and Vulkan."""

import itertools
import json
import os
import random
import re

import numpy as np
import pytest

from shaderlink.builder.driver import Driver
from shaderlink.config.planner import load_plan
from shaderlink.job import Settings
from shaderlink.service.service import Service

from support.device import set_up
from support.tree import run, tool

STRICT = ["-std=c++11", "-Wall", "-Wextra", "-Wpedantic", "-Wpadded", "-Werror"]
IN_CPP = {"concept": "concept_", "and": "and__", "linux": "linux_"}
# Each member is a type, a name and the lengths of its array. A type of the form `uint:3` is a bit-field.
STRUCTS = {
    "Light": [("float3", "place", ()), ("bool", "on", ()), ("float", "range", ())],
    "Flags": [("uint:3", "kind", ()), ("uint:20", "index", ()), ("uint:12", "more", ()), ("float", "near", ()), ("int:7", "bias", ())],
    "Item": [("float", "first", ()), ("float3", "place", ()), ("float2x3", "m", ()), ("row_major float3x2", "r", (2,)), ("int2", "pairs", (3,))],
    "Scene": [
        ("float", "weights", (3,)), ("float", "after", ()), ("Light", "lights", (2,)), ("float2", "tail", ()),
        ("Flags", "flags", ()), ("float3x3", "columns", ()), ("float", "concept", ()), ("row_major float2x3", "rows", ()),
        ("float4x4", "whole", (2,)), ("uint2", "grid", (2, 3)), ("int", "and", ()), ("int", "and_", ()),
        ("bool2", "linux", ()), ("float", "padding4", (1,)), ("Light", "Light", ()),
    ],
}  # fmt: skip


def declarations(members):
    for kind, name, lengths in members:
        kind, _, bits = kind.partition(":")
        yield f"{kind} {name}{''.join(f'[{each}]' for each in lengths)}{bits and f' : {bits}'};"


def scalars(structs, name, hlsl, cpp):
    """Each number of a struct: how HLSL names it, how C++ does, and its type."""
    for kind, member, lengths in structs[name]:
        for indexes in itertools.product(*map(range, lengths)):
            at = "".join(f"[{each}]" for each in indexes)
            ours, theirs = f"{hlsl}{member}{at}", f"{cpp}{IN_CPP.get(member, member)}{at}"
            if kind in structs:
                yield from scalars(structs, kind, f"{ours}.", f"{theirs}.")
                continue
            counts = re.search(r"(?<![:\d])([2-4])(?:x(\d))?$", kind)
            for place in itertools.product(*(range(int(each)) for each in (counts.groups() if counts else ()) if each)):
                in_memory = place if "row_major" in kind else place[::-1]
                yield ours + "".join(f"[{each}]" for each in place), theirs + "".join(f"[{each}]" for each in in_memory), kind  # fmt: skip


def assert_read_back(tree, structs, target, **keys):
    """`Scene` is a constant buffer, and `Item` the element of a structured buffer."""
    places = [*scalars(structs, "Scene", "", "scene."), *scalars(structs, "Item", "items[1].", "items[1].")]
    values = [-3 if kind == "int:7" else 5 if ":" in kind else 1 if "bool" in kind else at + 1 for at, (*_, kind) in enumerate(places)]  # fmt: skip
    types = "".join(f"struct {name} {{ {' '.join(declarations(each))} }};\n" for name, each in structs.items() if name != "Scene")  # fmt: skip
    source = f"""{types}cbuffer Scene : register(b0) {{ {" ".join(declarations(structs["Scene"]))} }};
        StructuredBuffer<Item> items : register(t1); RWStructuredBuffer<float> results : register(u2);
        [numthreads(1, 1, 1)] void main() {{ {"".join(f"results[{at}] = {each[0]};" for at, each in enumerate(places))} }}"""
    fills = "".join(f"{cpp} = {0x4000 + 2 * at if 'half' in kind else value};" for at, ((_, cpp, kind), value) in enumerate(zip(places, values, strict=True)))  # fmt: skip
    program = f"""#include "out/types.h"\n#include "out/types.h"\n#include <stdio.h>
        static Scene scene; static Item items[2];
        static void save(const char* name, const void* data, size_t size) {{ FILE* file = fopen(name, "wb"); fwrite(data, 1, size, file); fclose(file); }}
        int main() {{ {fills} save("scene", &scene, sizeof scene); save("items", items, sizeof items); printf("%d", int(sizeof(Item))); }}"""
    shaders = {"a": {"source": "a.hlsl", "profile": "cs_6_2"}}
    config = {"structs": "types.h", "target": target, "args": ["-HV 2021"], "shaders": shaders, **keys}
    tree.configure(json.dumps(config), a=source).write({"fill.cpp": program}).build()
    run(tool("g++"), *STRICT, "fill.cpp", "-o", "fill", cwd=tree.root)
    stride = run(tree.root / "fill", cwd=tree.root).stdout
    tree.write({"results": bytes(4 * len(places)), "scene": (tree.root / "scene").read_bytes() + bytes(16)})
    driver = str(next((set_up("mesa") / "share/vulkan/icd.d").iterdir()))
    runner = [set_up("vulkan"), "out/a.spv", "main"] if target == "spirv" else [set_up("d3d12"), "out/a.dxil", "a"]
    environment = {**os.environ, "VK_DRIVER_FILES": driver, "MESA_SHADER_CACHE_DISABLE": "1"}
    run(*runner, 1, "b:0:0:16:scene", f"t:0:1:{stride}:items", "u:0:2:4:results", cwd=tree.root, env=environment)
    expected = [float(np.uint16(0x4000 + 2 * at).view(np.float16)) if "half" in place[2] else value for at, (place, value) in enumerate(zip(places, values, strict=True))]  # fmt: skip
    read = np.fromfile(tree.root / "results", np.float32).tolist()
    assert [place[0] for place, a, b in zip(places, read, expected, strict=True) if a != b] == []


@pytest.mark.parametrize(
    ("target", "layout"), [("dxil", "dx"), ("spirv", ""), ("spirv", "dx"), ("spirv", "gl"), ("spirv", "scalar")]
)
def test_a_shader_reads_what_cpp_wrote(tree, target, layout):
    spirv_args = [f"-fvk-use-{layout}-layout", "-Vd"] if layout else []
    assert_read_back(tree, STRUCTS, target, spirv_args=spirv_args, dxil_args=["-Qstrip_reflect"])


def random_structs(chance, scalars=("float", "int", "uint", "bool")):
    def members(prefix, count, *earlier):
        for index in range(count):
            scalar, rows, columns = chance.choice(scalars), chance.randint(2, 4), chance.randint(2, 4)
            kind = chance.choice([scalar, scalar, f"{scalar}{rows}", f"float{rows}x{columns}", f"row_major float{rows}x{columns}", *earlier])  # fmt: skip
            yield kind, f"{prefix}{index}", chance.choice([(), (), (2,), (1,) if "x" in kind else (2, 2)])

    return {
        "A": [*members("a", 2)],
        "B": [*members("b", 2)],
        "Item": [*members("i", 3, "A")],
        "Scene": [*members("s", 6, "B", "B")],
    }


@pytest.mark.parametrize("target", ["dxil", "spirv"])
def test_random_buffers(tree, target):
    for seed in range(2):
        assert_read_back(tree, random_structs(random.Random(seed)), target)


@pytest.mark.parametrize("target", ["dxil", "spirv"])
def test_slang(tree, target):
    structs = {
        name: [each for each in STRUCTS[name] if each[1] not in ("r", "flags", "and", "and_")]
        for name in ("Light", "Item", "Scene")
    }
    structs["Scene"].pop()  # Slang lets no variable have the name of a type.
    assert_read_back(
        tree, structs, target, args=[], shaders={"a": {"source": "a.hlsl", "profile": "cs_6_0", "language": "slang"}}
    )


def test_16_and_64_bit_types(tree):
    small = [("half", "a", ()), ("half3", "b", ()), ("uint16_t", "c", (3,)), ("int16_t", "d", ()), ("double", "e", ()), ("half2x3", "m", ()), ("uint64_t", "f", ()), ("half", "g", ())]  # fmt: skip
    structs = {"Item": small, "Scene": small}
    assert_read_back(tree, structs, "spirv", args=["-enable-16bit-types"])


ODD = """
namespace Sky { struct Light { float3 direction; }; }
template<typename T> struct Box { T value; };
enum Mode { Off, On };
struct Base { float first; };
struct Derived : Base { half3 small; };
struct Wide { double big; float tail; };
struct Rectangle { uint :2; uint a : 3; int b : 5; uint16_t c : 4; Mode mode; };
struct Nothing {};
struct Light { float2 other; };
AppendStructuredBuffer<Light> appended;
cbuffer Frame {
    Sky::Light light; float near; float far; Box<float2> two; Box<int> one; Derived derived; Wide wide; float after;
    Rectangle shape; Nothing nothing; struct { float u; } unnamed; Texture2D map; float1x3 row; uint16_t3 halves[2]; int16_t last;
};
cbuffer Placed { float late : packoffset(c2.y); float early : packoffset(c0); };
struct Held { float3 value; };
ConstantBuffer<Held> held[2];
tbuffer Table { float4 entries[2]; };
float loose;
float4 main() : SV_Target { appended.Append((Light)0); return near + late + held[1].value.x + entries[1] + loose; }
"""
USES = """
#ifdef _WIN32
#include <windows.h>
#endif
#include "out/types.h"
static_assert(offsetof(Frame, after) == offsetof(Frame, wide) + 12 && sizeof(Wide) == 12, "");
static_assert(sizeof(Light) == 8 && sizeof(Sky_Light) == 12 && sizeof(Box_int) == 4, "");
static_assert(offsetof(Placed, late) == 36 && sizeof(Held) == 12 && sizeof(Table) == 32 && sizeof(a_Globals) == 4, "");
float use(const Frame& f) { return f.light.direction[0] + f.two.value[1] + f.derived.Base.first + f.shape.b + f.unnamed.u + f.halves[1][2]; }
"""


def test_rarer_declarations_compile_everywhere(tree):
    config = "structs: types.h\nshaders: {a: {source: a.hlsl, profile: ps_6_2, args: [-HV 2021, -enable-16bit-types]}}"
    tree.configure(config, a=ODD).write({"use.cpp": USES}).build()
    for compiler in ("g++", "clang++-20", "x86_64-w64-mingw32-g++"):
        run(tool(compiler), *(each for each in STRICT if each != "-Wpadded"), "-fsyntax-only", "use.cpp", cwd=tree.root)
    run(tool("clang++-20"), "--target=x86_64-windows-msvc", "-ffreestanding", "-fsyntax-only", "-xc++", "out/types.h", cwd=tree.root)  # fmt: skip


@pytest.mark.parametrize("target", ["dxil", "spirv"])
def test_what_has_no_name_of_its_own(tree, target):
    source = """
    struct Tail { float4 a; uint : 32; }; cbuffer Frame { Tail tails[2]; };
    typedef struct { float x; } First; typedef struct { int2 y; } Second; ConstantBuffer<First> first; ConstantBuffer<Second> second;
    namespace A { float same; } namespace B { float same; }
    float4 main() : SV_Target { return tails[1].a + first.x + second.y.x + A::same + B::same; }"""
    second = "Second" if target == "dxil" else "second"
    use = f'#include "out/types.h"\nstatic_assert(sizeof(Frame) == 52 && sizeof({second}) == 8 && sizeof(a_Globals) == 8, "");'
    config = (
        f"structs: types.h\ntarget: {target}\nshaders: {{a: {{source: a.hlsl, profile: ps_6_0, args: [-HV 2021]}}}}"
    )
    tree.configure(config, a=source).write({"use.cpp": use}).build()
    run(tool("g++"), *STRICT, "-fsyntax-only", "use.cpp", cwd=tree.root)


def test_an_array_of_wide_matrices_that_dxc_misreads_is_refused(tree):
    config = "structs: types.h\noutputs: [llvm]\nshaders: {a: {source: a.hlsl, profile: ps_6_0}}"
    source = "cbuffer C { double3x3 m[2]; }; float4 main() : SV_Target { return (float)m[1][0][0]; }"
    assert "'column_major double3x3[2] m' from bytes that overlap" in errors_of(tree.configure(config, a=source).try_build())  # fmt: skip
    # The first matrix fills registers 0 to 5. If DXC starts the second after those, the refusal can go.
    assert re.findall(r"call .*cbufferLoadLegacy.*i32 (\d+)\)", tree.output("a.ll").decode()) == ["3"]
    tree.edit("a.hlsl", "double3x3", "double2x3")
    tree.build()


FRAME = "cbuffer Frame { float a[2]; float b; };\nfloat4 main() : SV_Target { return b; }"
VARIANTS = """
structs: types.h
output: "{variant}/{name}"
shaders: {a: {source: a.hlsl, profile: ps_6_0}}
variants: {d3d: {}, vk: {target: spirv}}
"""


def errors_of(report):
    assert not report.ok
    return "\n".join(each.messages for each in report.bundles)


def test_variants_that_share_the_header_must_agree(tree):
    said = errors_of(tree.configure(VARIANTS, a=FRAME).try_build(variant=["d3d", "vk"]))
    assert "'Frame' has two layouts: add -fvk-use-dx-layout" in said and "{variant}" in said
    assert "24 bytes in the constant buffer 'Frame' of a (d3d, dxil)" in said and "   20  float b" in said
    assert "36 bytes in the constant buffer 'Frame' of a (vk, spirv)" in said and "   32  float b" in said
    for variant in ("d3d", "vk"):  # Each finds the other in the folder.
        assert "two layouts" in errors_of(tree.try_build(variant=variant)) and "types.h" not in tree.outputs()
    tree.edit("shaderlink.yaml", "types.h", "'{variant}/types.h'")
    for variant in ("d3d", "vk"):
        tree.build(variant=variant)
    assert tree.output("d3d/types.h") != tree.output("vk/types.h")


def test_what_only_spirv_spells_differently_is_no_conflict(tree):
    source = """
    namespace N { struct Light { float3 place; bool on; }; } enum Mode { Off, On };
    struct Flags { uint :1; uint a : 3; uint b : 4; Mode mode; };
    cbuffer Frame { N::Light lights[2]; min16float4 low; Flags flags; row_major float1x3 row; float4x3 m; };
    RWStructuredBuffer<float> counted;
    float4 main() : SV_Target { return flags.b + counted.IncrementCounter(); }"""
    config = VARIANTS.replace("spirv}", "spirv, spirv_args: [-fvk-use-dx-layout]}") + "args: [-HV 2021]"
    tree.configure(config, a=source)
    assert [each.messages for each in tree.try_build(variant=["vk", "d3d"]).bundles] == [""]
    assert b"counter" not in tree.output("types.h")
    assert b"uint32_t b : 4;" in tree.output("types.h") and b"uint32_t on;  // bool" in tree.output("types.h")


@pytest.mark.parametrize(
    ("first", "second", "remedy"),
    [
        ("cbuffer C { float x; };", "cbuffer C { float x; float y; };", "declare it once"),
        ("cbuffer C { float x; };", "cbuffer C { int x; };", "same declaration"),
        ("cbuffer C { float x; float4x4 m; };", "cbuffer C { float x; row_major float4x4 m; };", "row_major or column_major"),
        ("struct C { uint y : 3; }; cbuffer D { C c; float x; };", "struct C { uint y : 4; }; cbuffer E { C c; float x; };", "same declaration"),
        ("struct C { float y[2]; }; cbuffer D { C c; float x; };", "struct C { float y[2]; }; StructuredBuffer<C> s;\n#define x s[0].y[0]", "packed differently"),
        ("struct C { double d; float y; }; cbuffer D { C c; float x; };", "struct C { double d; float y; }; StructuredBuffer<C> s;\n#define x s[0].y", "packed differently"),
    ],
)  # fmt: skip
def test_one_name_with_two_layouts(tree, first, second, remedy):
    a, b = (f"{each}\nfloat4 main() : SV_Target {{ return x; }}" for each in (first, second))
    config = "structs: types.h\nargs: [-HV 2021]\nshaders: {all: {source: '*.hlsl', profile: ps_6_0}}"
    said = errors_of(tree.configure(config, a=a, b=b).try_build())
    assert said.startswith("error: 'C' has two layouts") and remedy in said.partition("\n")[0]
    assert "of a (dxil)" in said and "of b (dxil)" in said


def test_bit_fields_are_found_beside_code_that_is_only_for_spirv(tree):
    source = """struct S { uint a : 3; int b : 5; }; StructuredBuffer<S> s;
    float4 main() : SV_Target {
    #ifdef __spirv__
        if (vk::RawBufferLoad<uint>(0)) return 0;
    #endif
        return s[0].a; }"""
    tree.configure(VARIANTS + "args: [-HV 2021]", a=source).build(variant="vk")
    assert b"uint32_t padding0_3 : 29;\n    int32_t b : 5;" in tree.output("types.h")
    tree.edit("a.hlsl", "int b : 5", "int b : 6")  # The SPIR-V does not show this.
    tree.build(variant="vk")
    assert b"int32_t b : 6;" in tree.output("types.h")


def test_further_layouts_are_named(tree):
    config = "structs: types.h\nshaders: {a: {source: a.hlsl, profile: ps_6_0, permutations: {N: [2, 3, 4]}}}"
    assert "further layouts in a [N=4]" in errors_of(tree.configure(config, a=FRAME.replace("2", "N")).try_build())


TWO = """
structs: types.h
outputs: []
args: [-Qstrip_reflect]
shaders:
  a: {source: a.hlsl, profile: ps_6_0}
  b: {source: b.hlsl, profile: ps_6_0}
  root: {source: root.hlsl, profile: rootsig_1_1, entry: ROOT}
"""


def test_the_header_changes_only_with_a_layout_and_never_stays_stale(tree):
    tree.configure(TWO, a=FRAME, b=FRAME, root='#define ROOT "CBV(b0)"').build()
    written = (header := tree.out / "types.h").stat().st_mtime_ns
    assert [each.reason for each in tree.build().bundles] == ["up to date"]
    tree.edit("a.hlsl", "return b", "return b * 2")
    tree.build()
    assert header.stat().st_mtime_ns == written
    tree.cli("verify")
    tree.edit("a.hlsl", "a[2]", "renamed[2]")  # The binary does not show this.
    tree.cli("build", "--only", "a")
    assert not header.exists()
    for _ in range(2):
        assert "two layouts" in errors_of(tree.try_build()) and not header.exists()
    tree.edit("b.hlsl", "a[2]", "renamed[2]")
    tree.build()
    assert b" renamed;" in header.read_bytes()


def test_watch_keeps_the_header_only_while_it_fits_the_last_good_shaders(tree):
    tree.configure(TWO, a=FRAME, b=FRAME, root='#define ROOT "CBV(b0)"')
    plan = load_plan(config := str(tree.root / "shaderlink.yaml"))
    with Service(Settings(cache_dir=os.environ["SHADERLINK_CACHE_DIR"], jobs=1)) as service:
        driver = Driver(service, plan, config, str(tree.out), keeps_last_good=True)
        assert driver.build(plan.units).ok
        for source, stays in (("typo", True), (FRAME.replace("a[2]", "a[3]"), False)):
            tree.write({"a.hlsl": source})
            assert not driver.build(plan.units, keep_going=True).ok
            assert (tree.out / "types.h").exists() == stays


def test_scons_builds_the_header_before_the_cpp_that_includes_it(tree):
    script = """
    import shaderlink
    env = Environment(tools=["g++", shaderlink.scons.generate], CPPPATH=["out"])
    Default(env.Object("use.cpp"))
    env.Shaders("out", "shaderlink.yaml")
    """
    tree.configure(VARIANTS, a=FRAME).write({"SConstruct": script, "use.cpp": '#include "types.h"\nFrame frame;'})
    assert "use.o" in tree.scons().stdout
    tree.edit("a.hlsl", "return b", "return b * 2")
    assert "-o use.o" not in tree.scons().stdout
