"""Never the same compile twice: each key level, and what must defeat it."""

import json

import pytest

from support.engine import assert_as_dxc
from support.tree import ONE_SHADER, PIXEL, compile_directly, compiled, permuted, statuses, wait_until

HEADER = """
// Shared by all.
#define SCALE 2
struct Light
{
    float power;
    float bright() { return power * 2; }
    float dim() { return only_from_dim(); }
};
float leaf() { return 1; }
float first() { return leaf() * SCALE; }
namespace n { float second() { return 5; } }
template <typename T> T generic(T x) { return x * 11; }
float unused(float x) { return x; }
"""
HEADER = "float only_from_dim() { return 7; }" + HEADER
BODIES = {"a": "first()", "b": "n::second()", "c": "light.bright()", "d": "generic(4)"}


@pytest.fixture
def shared(tree):
    sources = {
        name: '#include "h.hlsli"\nstatic Light light = { 3 };\n' + PIXEL % body for name, body in BODIES.items()
    }
    tree.configure("shaders: {all: {source: '*.hlsl', profile: ps_6_0}}", **sources).write({"h.hlsli": HEADER}).build()
    return tree


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("// Shared by all.", "// Shared.\n\n/* by\n all */"),
        ("\n", "\r\n"),
        ("{ return 1; }", "\n{\n\treturn   1; // one\n}"),
        ("#define SCALE 2", "  #define  SCALE \\\n 2 // twice"),
    ],
)
def test_comments_and_layout_cost_no_compile_no_preprocessing_and_no_write(shared, old, new):
    before = (shared.out / "a.dxil").stat().st_mtime_ns
    shared.edit("h.hlsli", old, new)
    report = shared.build()
    assert (report.compiles, report.preprocesses, set(statuses(report).values())) == (0, 0, {"unchanged"})
    assert (shared.out / "a.dxil").stat().st_mtime_ns == before


@pytest.mark.parametrize(
    ("old", "new", "expected", "reason"),
    [
        ("return 1", "return 9", ["a"], "h.hlsli changed (function leaf)"),
        ("SCALE 2", "SCALE 3", ["a"], "h.hlsli changed (function first)"),
        ("return 5", "return 6", ["b"], "h.hlsli changed (function second)"),
        ("x * 11", "x * 12", ["d"], "h.hlsli changed (function generic)"),
        ("power * 2", "power * 4", ["c"], "h.hlsli changed (function bright)"),
        ("leaf() * SCALE", "leaf()*SCALE", [], None),
        ("#define SCALE 2", "#define SCALE 2\n#define NEW 1\n#if 0\nanything\n#endif", [], None),
        ("float unused(float x) { return x; }", "", [], None),
    ],
)
def test_only_the_shaders_that_reach_an_edit_compile(shared, old, new, expected, reason):
    shared.edit("h.hlsli", old, new)
    explained = shared.cli("explain").stdout
    report = shared.build()
    assert (compiled(report), report.compiles) == (expected, len(expected))
    assert {each.reason for each in report.shaders if each.status == "compiled"} <= {reason}
    assert [line for line in explained.splitlines() if line.startswith("build")] == [
        f"build   {name}: {reason}" for name in expected
    ]
    shared.assert_as_fresh()


@pytest.mark.parametrize(("old", "name"), [("return x;", "unused"), ("return 7;", "only_from_dim")])
def test_unreached_code_is_checked_by_one_compile_and_its_errors_fail_every_shader(shared, old, name):
    shared.edit("h.hlsli", old, "return 8;")
    report = shared.build()
    assert report.compiles == 1
    assert f"h.hlsli changed (to check function {name}, which it does not call)" in [
        each.reason for each in report.shaders
    ]
    shared.edit("h.hlsli", "return 8;", "return nowhere;")
    assert set(statuses(shared.try_build()).values()) == {"failed"}
    shared.edit("h.hlsli", "return nowhere;", old)
    assert shared.build().compiles == 0


def test_a_function_that_compiles_for_one_shader_may_not_for_another(tree):
    config = "shaders: {all: {source: '*.hlsl', profile: ps_6_0}}"
    use = '#include "h.hlsli"\n' + PIXEL % 1
    tree.configure(config, a="struct S { float x; float y; };\n" + use, b="struct S { float x; };\n" + use)
    tree.write({"h.hlsli": "float f(S s) { return s.x; }"}).build()
    tree.edit("h.hlsli", "s.x", "s.y")
    assert statuses(tree.try_build()) == {"a": "compiled", "b": "failed"}


def test_a_type_that_another_declaration_only_uses_costs_no_second_check(tree):
    openings = {"a": "", "b": "Texture2D<float4> t; static float s = (float)1;", "c": "StructuredBuffer<S> s;"}
    sources = {name: f'struct S {{ int v; }}; {own}\n#include "h.hlsli"\n{PIXEL % 1}' for name, own in openings.items()}
    tree.configure("shaders: {all: {source: '*.hlsl', profile: ps_6_0}}", **sources)
    tree.write({"h.hlsli": "float4 f(float x, S y) { return x; }"}).build()
    tree.edit("h.hlsli", "return x", "return y.v")
    assert tree.build().compiles == 1
    tree.assert_as_fresh()


def test_stages_share_their_checks_because_dxc_accepts_any_stages_code_while_it_is_uncalled(tree):
    header = """
        groupshared float shared_value;
        float f(float x) { discard; GroupMemoryBarrierWithGroupSync(); return ddx(x) + RayTCurrent() + shared_value; }
        """
    entries = {
        "ps": PIXEL % 1,
        "vs": PIXEL.replace("Target", "Position") % 1,
        "cs": "[numthreads(1, 1, 1)] void main() {}",
    }
    config = "shaders: {all: {source: '*.hlsl', profile: {ps*: ps_6_3, vs*: vs_6_3, cs*: cs_6_3}}}"
    tree.configure(config, **{stage: '#include "h.hlsli"\n' + main for stage, main in entries.items()})
    assert tree.write({"h.hlsli": header}).build().compiles == 3
    tree.edit("h.hlsli", "ddx", "ddy")
    assert tree.build().compiles == 1
    tree.assert_as_fresh()


def test_a_template_makes_its_users_depend_on_later_overloads(tree):
    header = """
        struct S { float v; };
        template <typename T> float call(T x) { return late(x); }
        float user() { return 1; }
        """
    use = '#include "h.hlsli"\n%s\n' + PIXEL % 1
    sources = {"a": use % "float late(S s) { return 1; }", "b": use % ""}
    tree.configure("shaders: {all: {source: '*.hlsl', profile: ps_6_0}}", **sources).write({"h.hlsli": header}).build()
    tree.edit("h.hlsli", "return 1;", "return call((S)0);")
    assert statuses(tree.try_build(jobs=1)) == {"a": "compiled", "b": "failed"}
    # Only calls are bound late.
    tree.write(
        {"late.hlsl": "template <typename T> float f(T x) { return later; } static float later;" + PIXEL % "f(1)"}
    )
    assert not compile_directly(tree.root, "late.hlsl", "-T", "ps_6_0").ok


TRUNCATES = "float t(float4 v) { float2 w = v; return w.x; }\n"
TRAPS = {
    "line": ("\n" + PIXEL % "__LINE__", "\nfloat4", "\n\nfloat4"),
    "pasted line": ("#define CAT(a, b) a##b\n" + PIXEL % "CAT(__LI, NE__)", "\nfloat4", "\n\nfloat4"),
    "line in a condition": ("// a\n#if __LINE__ > 2\n#define V 1\n#else\n#define V 2\n#endif\n" + PIXEL % "V", "// a", "// a\n"),
    "line in a name": (
        "#define J(a, b) a##b\n#define K(a, b) J(a, b)\n#define V_4 1\n#if K(V_, __LINE__)\n#define V 1\n#else\n#define V 2\n#endif\n" + PIXEL % "V",
        "#if K", "\n#if K",
    ),
    "comment swallows a line": ("static float v = 1 // a\n + 1\n;" + PIXEL % "v", "// a", "// a \\"),
    "directive ends": ("static float v = 1\n#define X + 1\n;" + PIXEL % "v", "X + 1", "X\n+ 1"),
    "function-like macro": ("static float x = 3;\n#define F (x)\n" + PIXEL % "F", "F (x)", "F(x)"),
    "comment in a string": ('#define S(x) #x\n[RootSignature("CBV(b1)")] ' + PIXEL % 1, "(b1)", "(b1)//"),
    "quote in a comment": ("// don't\nstatic float v = 1; // '\n" + PIXEL % "v", "= 1", "= 2"),
    "nested comment warns": ("/* a */" + PIXEL % 1, "/* a", "/* /* a"),
    "unclosed comment": (PIXEL % 1 + "/* a */", "a */", "a"),
    "warning directive": ("#warning a // b\n" + PIXEL % 1, "// b", "// c"),
    "empty body warns": ("float4 main(float x : X) : SV_Target { if (x > 0)\n; return x; }", "\n;", " ;"),
    "sign typo warns": ("float4 main(float x : X) : SV_Target { x = - 1; return x; }", "= - 1", "=- 1"),
    "warning moves": (TRUNCATES + PIXEL % 1, "float t", "// a\n\nfloat t"),
    "warning's line is edited": (TRUNCATES + PIXEL % 1, "float t", "/* a */ float t"),
    "warning appears unreached": (PIXEL % 1, "float4 main", TRUNCATES + "float4 main"),
    "warning goes unreached": (TRUNCATES + PIXEL % 1, TRUNCATES, ""),
    "overload": ("float f(float x) { return 1; }\n" + PIXEL % "f(1u)", "float4 main", "float f(uint x) { return 2; }\nfloat4 main"),
    "shadowed intrinsic": (PIXEL % "abs(1.5f)", "float4 main", "float abs(float x) { return 2; }\nfloat4 main"),
    "redefinition": ("float f() { return 1; }\n" + PIXEL % 1, "float4 main", "float f() { return 1; }\nfloat4 main"),
    "use before declaration": ("float g() { return 1; }\nfloat f() { return g(); }\n" + PIXEL % 1, "float g() { return 1; }\nfloat f() { return g(); }", "float f() { return g(); }\nfloat g() { return 1; }"),
    "callee removed": ("float g() { return 1; }\nfloat f() { return g(); }\n" + PIXEL % 1, "float g() { return 1; }", ""),
    "moved into a namespace": ("namespace n { }\nfloat g() { return 1; }\nfloat f() { return g(); }\n" + PIXEL % 1, "}\nfloat g() { return 1; }", "float g() { return 1; } }"),
    "specialization": ("template <typename T> struct B { T v; };\nfloat f() { B<float> b = (B<float>)0; return b.v; }\n" + PIXEL % 1, "float f()", "template <> struct B<float> { float w; };\nfloat f()"),
    "type's name taken": ("float f() { float3 v = 1; return v.x; }\n" + PIXEL % 1, "float f()", "static float (float3);\nfloat f()"),
    "operator": ("float g() { return 1; }\nstruct S { float operator+(float x) { return g(); } };\nstatic S s;" + PIXEL % "s + 1", "return 1", "return 2"),
    "template": ("float g(float x) { return 1; }\ntemplate <typename T> T f(T x) { return g(x); }\n" + PIXEL % "f(1.0f)", "return 1", "return 2"),
    "initializer": ("float g() { return 1; }\nstatic float v = g();\n" + PIXEL % "v", "return 1", "return 2"),
    "default argument": ("float g() { return 1; }\nfloat f(float x = g()) { return x; }\n" + PIXEL % "f()", "return 1", "return 2"),
    "pragma in a function": ("void f() {\n#pragma pack_matrix(row_major)\n}\nfloat4x4 m;\n" + PIXEL % "m[1]", "row_major", "column_major"),
    "macro in a pragma": ("#define ORDER row_major\n#pragma pack_matrix(ORDER)\nfloat4x4 m;\n" + PIXEL % "m[1]", "ORDER row", "ORDER column"),
    "macro in _Pragma": ('#define ORDER row_major\n_Pragma("pack_matrix(ORDER)")\nfloat4x4 m;\n' + PIXEL % "m[1]", "ORDER row", "ORDER column"),
    "keyword as a macro": ("#define other column_major\n#pragma pack_matrix(row_major)\nfloat4x4 m;\n" + PIXEL % "m[1]", "other", "row_major"),
    "pragma warns of a comment": ('#pragma dxc diagnostic warning "-Wdocumentation"\n/// a\n' + PIXEL % 1, "/// a", "/// \\param a b"),
    "pragma warns of no caller": ('#pragma dxc diagnostic warning "-Wunused-function"\nstatic float f() { return 1; }\nfloat g() { return f(); }\n' + PIXEL % 1, "float g() { return f(); }", ""),
    "prototype in a body": ("void f() { }\nint g(float x) { return 1; }\n" + PIXEL % 1, "{ }", "{ float g(float x); }"),
    "counter": ("float f() { return 1; }\n" + PIXEL % "__COUNTER__", "return 1;", "return __COUNTER__;"),
}  # fmt: skip


@pytest.mark.parametrize("arguments", [[], ["-WX"]], ids=["", "WX"])
@pytest.mark.parametrize(("source", "old", "new"), TRAPS.values(), ids=TRAPS)
def test_an_edit_that_only_looks_harmless(tree, source, old, new, arguments):
    tree.configure(f"args: {arguments}\n{ONE_SHADER}").write({"a.hlsl": source.encode()})
    assert_as_dxc(tree, *arguments)
    tree.edit("a.hlsl", old, new)
    assert_as_dxc(tree, *arguments)


def test_a_warning_that_a_macro_hid_fails_a_strict_build(tree):
    tree.configure(
        f"args: [-WX]\n{ONE_SHADER}",
        a="#define SAME (x == 1)\nfloat4 main(int x : X) : SV_Target { if (SAME) x++; return x; }",
    ).build()
    tree.edit("a.hlsl", "if (SAME)", "if ((x == 1))")
    assert not assert_as_dxc(tree, "-WX").ok


def test_a_moved_warning_is_replayed_without_a_compile(tree):
    tree.configure(ONE_SHADER, a='#include "h.hlsli"\n' + PIXEL % "t(1)").write({"h.hlsli": TRUNCATES}).build()
    for file in ("h.hlsli", "a.hlsl"):
        tree.write({file: b"// one\n// two\n" + (tree.root / file).read_bytes()})
    report = assert_as_dxc(tree)
    assert (report.compiles, report.preprocesses) == (0, 0)
    assert report.shaders[0].messages.startswith("In file included from a.hlsl:3:\n./h.hlsli:3:")


def test_an_argument_that_reads_a_macro(tree):
    arguments = ["-rootsig-define", "ROOT"]
    tree.configure(
        f"args: {arguments}\n{ONE_SHADER}", a='#define ROOT "CBV(b1)"\n#define OTHER 1\n' + PIXEL % 1
    ).build()
    for old, new, compiles in (("b1", "b2", 1), ("OTHER 1", "OTHER 2", 0)):
        tree.edit("a.hlsl", old, new)
        assert assert_as_dxc(tree, *arguments).compiles == compiles


@pytest.mark.parametrize("arguments", [["-Zi", "-Qembed_debug"], ["-Zi", "-Zss", "-Qstrip_debug"]])
def test_debug_information_sees_comments(tree, arguments):
    tree.configure(f"args: {arguments}\n{ONE_SHADER}", a="// a\n" + PIXEL % 1).build()
    tree.edit("a.hlsl", "// a", "// b\n")
    assert assert_as_dxc(tree, *arguments).compiles == 1


def test_a_name_in_an_attribute_string_is_reached(tree):
    from support.libraries import HULL

    tree.configure(ONE_SHADER.replace("ps_", "hs_"), a=HULL).build()
    tree.edit("a.hlsl", "(F)1", "(F)2")
    assert tree.build().compiles == 1
    tree.assert_as_fresh()


def test_an_unused_function_leaves_traces_in_a_library_so_it_stays_in_the_key(tree):
    source = (
        "Texture2D t; float u() { return 1; } export float e(float x) { return cos(x) + sin(x) + t[uint2(0, 0)].x; }"
    )
    tree.configure(ONE_SHADER.replace("ps_6_0", "lib_6_3"), a=source).build()
    before = tree.output()
    tree.edit("a.hlsl", "return 1;", "return t[uint2(1, 1)].x;")
    tree.build()
    assert tree.output() != before
    tree.assert_as_fresh()


def test_an_unused_axis_compiles_once_and_is_named(tree):
    tree.configure(
        "shaders: {a: {source: a.hlsl, profile: ps_6_0, permutations: {N: [1, 2], IDLE: [null, 1, 2]}}}", a=PIXEL % "N"
    )
    report = tree.build(jobs=4)
    assert (report.compiles, len(report.shaders), report.unused_axes) == (2, 6, {"a": ["IDLE"]})
    tree.assert_as_fresh()


def test_one_switch_limits_the_cache_to_level_one(tree):
    permuted(tree, 2, "cache_level: 1").build()
    tree.edit("h.hlsli", "float used", "// note\nfloat used")
    assert tree.build().compiles == 2
    tree.edit("h.hlsli", "// note\n", "")
    assert tree.build().compiles == 0


def test_explain_names_an_argument_and_changes_nothing(tree):
    permuted(tree, 1).build()
    before = tree.outputs()
    tree.edit("shaderlink.yaml", "profile:", "args: [-O1], profile:")
    assert "build   a [N=0]: argument -O1 added" in tree.cli("explain", "--report", "r.json").stdout
    assert (json.loads((tree.root / "r.json").read_text())["compiles"], tree.outputs()) == (0, before)


def test_verify_finds_what_differs(tree):
    permuted(tree, 3, "pack: all.pack").build()
    assert tree.cli("verify").stdout == "verified 4: 0 differences\n"
    assert tree.cli("verify", "--sample", "2").stdout == "verified 2: 0 differences\n"
    (tree.out / "a.N-1.dxil").write_bytes(tree.output("a.N-2.dxil"))
    assert "a.N-1.dxil (a [N=1]) differs" in tree.cli("verify", status=1).stderr


@pytest.mark.parametrize(
    ("declared", "use", "defined"),
    [
        ("static float later();", "later()", "static float later() { return 2; }"),
        ("inline float later();", "later()", "inline float later() { return 2; }"),
        ("struct S { inline float later(); };", "((S)0).later()", "float S::later() { return 2; }"),
        ("static float later(float x); template <typename T> T call(T x) { return later(x); }", "call(1.0f)", "static float later(float x) { return 2; }"),
    ],
)  # fmt: skip
def test_a_definition_further_down_decides_the_verdict_on_an_uncalled_function(tree, declared, use, defined):
    tree.configure(f"args: [-WX]\n{ONE_SHADER}")
    verdicts = []
    for value, definition in (("1", ""), (use, defined), (use, "")):
        tree.write({"a.hlsl": f"{declared}\nfloat uncalled() {{ return {value}; }}\n{definition}\n{PIXEL % 1}"})
        verdicts.append(assert_as_dxc(tree, "-WX").ok)
    assert verdicts == [True, True, False]


@pytest.mark.parametrize("member", ["static const int size = N;", "enum E { size = N };"])
def test_an_uncalled_function_that_instantiates_static_members_is_in_the_key(tree, member):
    header = f"template <int N> struct T {{ {member} }};\nint uncalled() {{ return T<4>::size; }}\nfloat plain() {{ return 1; }}"
    config = "target: spirv\nargs: [-Od]\nshaders: {a: {source: a.hlsl, profile: ps_6_0, permutations: {K: [1, 2]}}}"
    tree.configure(config, a='#include "h.hlsli"\n' + PIXEL % "K").write({"h.hlsli": header}).build()
    for old, new, compiles in (("T<4>", "T<9>", 2), ("return 1", "return 2", 1)):
        tree.edit("h.hlsli", old, new)
        assert tree.build().compiles == compiles
        tree.assert_as_dxc()


@pytest.mark.parametrize("option", ["-rootsig-define", "-binding-table-define"])
def test_an_argument_that_reads_a_macro_with_parentheses(tree, option):
    value = '"CBV(b%d)"' if "root" in option else '"ResourceName, Binding, Space; C, b%d, 0;"'
    source = "cbuffer C { float v; };\n" * ("root" not in option) + PIXEL % (1 if "root" in option else "v")
    tree.configure(f"args: [{option}, M]\n{ONE_SHADER}")
    outputs = set()
    for register in (1, 2):
        tree.write({"a.hlsl": f"#define M() {value % register}\n{source}"})
        outputs.add(assert_as_dxc(tree, option, "M").ok and tree.output())
    assert len(outputs) == 2


@pytest.mark.parametrize(
    ("pragma", "compiles"),
    [
        ("warning(disable: 3557)", 0),
        ("pack_matrix(row_major)", 0),
        ('dxc diagnostic ignored "-Wconversion"', 0),
        ("new_in_2030(K)", 1),
    ],
)
def test_only_a_pragma_that_is_known_to_be_safe_keeps_level_three(tree, pragma, compiles):
    tree.configure(ONE_SHADER, a=f"#define K 1\n#pragma {pragma}\n" + PIXEL % 1).build()
    tree.edit("a.hlsl", "K 1", "K 2")
    assert assert_as_dxc(tree).compiles == compiles


def test_equal_code_in_two_files_is_not_one_result_since_an_initializer_is_named_after_its_file(tree):
    source = "float g; static float s = g * 2; export float f() { return s; }"
    tree.configure("shaders: {all: {source: '*.hlsl', profile: lib_6_3}}", a=source, b=source).build()
    assert tree.output("a.dxil") != tree.output("b.dxil")
    tree.assert_as_dxc()


def test_verify_does_not_blame_the_cache_where_dxc_itself_varies(tree):
    source = "".join(f"export float4 f{n}(Texture2D<float4> t) {{ return t[uint2({n}, 0)]; }}\n" for n in range(8))
    tree.configure("pack: all.pack\nshaders: {a: {source: a.hlsl, profile: lib_6_x}}", a=source).build()
    assert "differs from run to run" in wait_until(lambda: tree.cli("verify").stderr)
    tree.write({"out/a.dxil": tree.output() + b"!"})
    assert "a.dxil (a) differs from a fresh build" in tree.cli("verify", status=1).stderr


def test_a_compile_does_not_check_its_own_entry_point_for_the_shaders_that_do_not_call_it(tree):
    source = PIXEL.replace("main", "first") % 1 + PIXEL.replace("main", "second") % 2
    tree.configure("shaders: {a: {source: a.hlsl, profile: ps_6_0, entry: [first, second]}}", a=source).build()
    tree.edit("a.hlsl", "return 1", "return 3")
    assert "to check function first" in tree.build().shaders[1].reason


def test_explain_checks_no_function_for_the_build_after_it(shared):
    shared.edit("h.hlsli", "(float x) { return x; }", "(float x) { return nowhere; }")
    assert "1 to build" in shared.cli("explain").stdout
    assert set(statuses(shared.try_build()).values()) == {"failed"}


def test_a_warning_that_quotes_one_command_line_is_not_replayed_for_another(tree):
    source = "float4 main(float4 v : V) : SV_Target { float2 w; STORE; return w.x; }"
    for value in ("w = v", "w  =  v"):
        tree.configure(f"defines: {{STORE: {value}}}\n{ONE_SHADER}", a=source)
        assert value in assert_as_dxc(tree, "-D", f"STORE={value}").shaders[0].messages
