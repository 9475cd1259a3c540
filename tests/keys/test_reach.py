"""Every kind of declaration leaves the key when it is not reached, and is checked once for all shaders."""

import pytest

from support.engine import assert_as_dxc
from support.tree import ONE_SHADER, PIXEL, compiled, statuses

ALL = "shaders: {all: {source: '*.hlsl', profile: ps_6_0}}"
# For each kind: a declaration, a use of it, and its label. An edit changes 2 into 3.
KINDS = {
    "struct": ("struct D { float2 v; };", "D own = (D)1; return own.v.x", "struct D"),
    "method": ("struct D { float v; float get() { return 2; } };", "D own; return own.get()", "function get"),
    "buffer": ("cbuffer D : register(b2) { float d; };", "d", "buffer D"),
    "resource": ("Texture1D<float> d : register(t2);", "d[0]", "variable d"),
    "constant": ("static const float d = 1.0 / 2;", "d", "variable d"),
    "table": ("static const float4 d[] = { float4(1, 2, 1, 1) };", "d[0].y", "variable d"),
    "uniform": ("float2 d;", "d.x", "variable d"),
    "typedef": ("typedef float2 D;", "((D)1).x", "typedef D"),
    "enum": ("enum D { d = 2 };", "d", "enum D"),
    "template": (
        "template <typename T> struct D { T v[2]; };",
        "D<float> own = (D<float>)1; return own.v[0]",
        "struct D",
    ),
    "namespace": ("namespace n { static const float d = 2; }", "n::d", "variable d"),
    "definition": (
        "struct D { float v; float get(); }; float D::get() { return 2; }",
        "D own; return own.get()",
        "function get",
    ),
}


def three_shaders(tree, header, use, config=ALL):
    mains = {
        "a": PIXEL.replace("return ", "" if "return" in str(use) else "return ") % use,
        "b": PIXEL % 7,
        "c": PIXEL % 8,
    }
    sources = {name: f'#include "h.hlsli"\n{main}' for name, main in mains.items()}
    tree.configure(config, **sources).write({"h.hlsli": header}).build()
    return tree


@pytest.mark.parametrize(("declaration", "use", "label"), KINDS.values(), ids=KINDS)
def test_an_edit_compiles_only_the_shader_that_reaches_it(tree, declaration, use, label):
    three_shaders(tree, declaration, use).edit("h.hlsli", "2", "3")
    report = tree.build()
    assert (compiled(report), report.compiles, report.shaders[0].reason) == (["a"], 1, f"h.hlsli changed ({label})")
    tree.assert_as_dxc()


@pytest.mark.parametrize(
    "wrong",
    [
        "struct D { Nowhere v; };",
        "struct Known { int v; };",
        "cbuffer D { float4 d : packoffset(c0.y); };",
        "Texture2D d : register(u0);",
        "struct D { Texture2D t; }; ConstantBuffer<D> d[2];",
        "static const float4 d = {1, 2};",
        "enum D { known };",
        "namespace Known { }",
        "typedef Nowhere D;",
        "static const float2 d = float3(1, 2, 3);",  # It draws only a warning.
        "float d = 1;",  # So does this.
    ],
)
def test_a_message_about_an_unreached_declaration_reaches_every_shader(tree, wrong):
    three_shaders(tree, "struct Known { float v; };\nstatic const int known = 1;\n", 1)
    for old, new in (("= 1;\n", f"= 1;\n{wrong}"), (wrong, "")):
        tree.edit("h.hlsli", old, new)
        report = assert_as_dxc(tree)
        assert [bool(each.messages) for each in report.shaders] == [bool(new)] * 3
    assert report.compiles == 0


@pytest.mark.parametrize(
    ("source", "old", "new"),
    [
        ("struct S { float v; }; float f(S s) { return s.v; }", "float v", "float w"),
        ("struct S { float get() { return 1; } }; float f(S s) { return s.get(); }", "float get", "float other"),
        ("struct S { struct T { int v; }; void set(T t) { } };", "struct T { int v; }; void set(T t) { }", "void set(T t) { } struct T { int v; };"),
        ("struct T { int v; }; struct S { float f() { return 1; } T t; };", "float f", "float T"),
        ("static const int n = 2; float a[n];", "n = 2", "n = -2"),
        ("struct L; template <typename T> float get() { return ((T)0).v; } float f() { return get<L>(); } struct L { float v; };", "float v;", "float w;"),
        ("struct S { float v; }; template <typename T> float get(T t) { return t.go(); } struct G { float go() { return 1; } }; float f(G g) { return get(g); }", "float go", "float went"),
        ("SamplerState s : register(s0) { Filter = LINEAR; };", "};", "}"),
    ],
)  # fmt: skip
def test_an_edit_that_breaks_another_unreached_declaration(tree, source, old, new):
    assert assert_as_dxc(tree.configure(ONE_SHADER, a=f"{source}\n{PIXEL % 1}")).ok
    tree.edit("a.hlsl", old, new)
    assert not assert_as_dxc(tree).ok


def test_a_new_method_is_checked_once_even_for_the_shaders_that_use_its_struct(tree):
    three_shaders(tree, "struct S { float v; };", "S own = (S)1; return own.v").edit(
        "h.hlsli", "v; ", "v; float get() { return v; } "
    )
    report = tree.build()
    assert report.compiles == 1
    assert set(statuses(report).values()) == {"compiled", "unchanged"}
    assert not any(each.written for each in report.shaders)


@pytest.mark.parametrize(
    ("config", "compiles"),
    [(ALL, [1, 1, 1]), (f"target: spirv\n{ALL}", [1, 1, 3]), (ALL.replace("ps_6_0", "lib_6_3"), [1, 3, 3])],
    ids=["dxil", "spirv", "library"],
)
def test_each_target_leaves_out_what_keeps_its_bytes(tree, config, compiles):
    three_shaders(tree, "// end", 1, config)
    for added, expected in zip(("struct S { int v; };", "void f() {}", "Texture2D t;"), compiles, strict=True):
        tree.edit("h.hlsli", "// end", f"{added} // end")
        assert tree.build().compiles == expected
        tree.assert_as_dxc()
