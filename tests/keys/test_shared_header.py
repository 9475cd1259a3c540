"""An edit to a shared header may mean something else to one shader than to all those before it."""

import json
import shutil

import pytest

from shaderlink.config.planner import load_plan

from support.oracle import compile_directly
from support.tree import PIXEL, arguments_of, without_digest

HEADER = """#ifndef H
#define H
#define SCALE 2
#define CAT(a, b) a##b
float used() { return 2; }
float unused() { return 3; }
// here
#endif
"""
INCLUDE = '#include "h.hlsli"\n'


def build_as_dxc(tree):
    report = tree.try_build(jobs=1)
    for job, outcome in zip(load_plan(str(tree.root / "shaderlink.yaml")).units, report.shaders, strict=True):
        expected = compile_directly(tree.root, job.source, *arguments_of(job))
        assert (outcome.status != "failed", outcome.messages) == (expected.ok, expected.messages), job.label
        assert not expected.ok or without_digest(tree.output(job.id)) == without_digest(expected.output), job.label
    return report


def forget_times(tree):
    """The last build's times would decide which shader goes first, and `z` must go last."""
    shutil.rmtree(tree.out / ".shaderlink")


def opened(tree, header=HEADER, **sources):
    """Shaders a0 to a5 open plainly with the header."""
    plain = {f"a{each}": f"#define MINE_{each}\n{INCLUDE}{PIXEL % each}" for each in range(6)}
    tree.configure("shaders: {all: {source: '*.hlsl', profile: ps_6_0}}", **plain, **sources)
    assert build_as_dxc(tree.write({"h.hlsli": header})).ok
    forget_times(tree)
    return tree


# A shader that the edit does matter to, though it does not matter to those before it.
AFFECTED = {
    "a macro before the header": ("#define special nowhere\n" + INCLUDE, "// here", "void f(int special, int nowhere) {}"),
    "a pasted macro": ("#define special nowhere\n" + INCLUDE, "// here", "void f(int CAT(spe, cial), int nowhere) {}"),
    "a macro in a condition": ("#define A\n#ifdef A\n#define special 1\n#endif\n" + INCLUDE, "// here", "void f(int special) {}"),
    "a macro over two lines": ("#define special 1\n" + INCLUDE, "// here", "void f(int spe\\\ncial) {}"),
    "a macro behind #line": ("\n\n\n#define special 1\n#line 2\n" + INCLUDE, "// here", "void f(int special) {}"),
    "a macro after a lone CR": ("// note\r#define special 1\n" + INCLUDE, "// here", "void f(int special) {}"),
    "a warning turned on": ('#pragma dxc diagnostic warning "-Wshadow"\n' + INCLUDE, "// here", "void f(int i) { { int i; } }"),
    "a name declared later": (INCLUDE + "struct Late { int v; };\n", "// here", "struct Late { int w; };"),
    "a name used by later unreached code": (INCLUDE + "float f() { return unused(); }\n", "unused()", "unused(int i)"),
    "an overload": (INCLUDE + "#define VALUE same(1.0f)\n", "// here", "float same(float x) { return 9; }"),
    "a macro's new value": (INCLUDE + "#define VALUE SCALE\n", "SCALE 2", "SCALE 3"),
    "the counter": (INCLUDE + "#define VALUE __COUNTER__\n", "return 3", "return __COUNTER__"),
    "code outside the guard": (INCLUDE * 2, "#endif\n", "#endif\nvoid f() {}\n"),
    "a second reading": (INCLUDE + "#undef H\nnamespace n {\n#define special 1\n" + INCLUDE + "}\n", "// here", "void f(int special) {}"),
    "a loose uniform": (INCLUDE + "float loose;\n#define VALUE loose\n", "// here", "float first;"),
    "an initializer that runs": (INCLUDE + "#define VALUE 1\n", "// here", "RWBuffer<uint> b; uint f() { return b[0]++; } static uint s = f();"),
    "a warning": (INCLUDE, "return 3", "return float2(1, 2)"),
    "a later specialization": (INCLUDE + "template <> int same<int>(int x) { return 1; }\n", "return 3", "return same((int)3)"),
}  # fmt: skip


@pytest.mark.parametrize(("opening", "old", "new"), AFFECTED.values(), ids=AFFECTED)
def test_an_edit_that_matters_to_one_shader_alone(tree, opening, old, new):
    header = HEADER.replace("float used", "template <typename T> T same(T x) { return x; }\nfloat used")
    before = opened(tree, header, z=f"{opening}#ifndef VALUE\n#define VALUE 1\n#endif\n{PIXEL % 'VALUE'}").output(
        "z.dxil"
    )
    tree.edit("h.hlsli", old, new)
    outcome = build_as_dxc(tree).shaders[-1]
    assert outcome.messages or tree.output("z.dxil") != before


def test_a_macro_that_only_another_macro_names_tells_shaders_apart(tree):
    shader = f"#define special other\n{INCLUDE}{PIXEL % 1}"
    opened(tree, **{f"y{each}": shader for each in range(6)}, z=f"#define other 1\n{shader}")
    tree.edit("h.hlsli", "// here", "void f(int special) {}")
    assert [each.status == "failed" for each in build_as_dxc(tree).shaders[-2:]] == [False, True]


def test_an_overload_breaks_a_later_unreached_use_of_a_template(tree):
    template = (
        "struct S { int v; };\ntemplate <typename T> int call(T x) { return pick(x); }\nint pick(S s) { return 1; }\n"
    )
    opened(
        tree,
        HEADER.replace("// here", f"{template}// here"),
        z=f"{INCLUDE}int f(S s) {{ return call(s); }}\n{PIXEL % 1}",
    )
    tree.edit("h.hlsli", "// here", "int pick(S s, int more = 0) { return 2; }")
    assert build_as_dxc(tree).shaders[-1].status == "failed"


def test_a_first_template_limits_the_shader_that_has_an_unnamed_struct(tree):
    opened(tree, z=f"{INCLUDE}float f() {{ struct {{ int v; }} s = {{ 1 }}; return s.v; }}\n{PIXEL % 'f()'}")
    tree.edit("h.hlsli", "// here", "template <typename T> T same(T x) { return x; }")
    assert [each.name for each in build_as_dxc(tree).shaders if each.limit] == ["z"]


@pytest.mark.parametrize("entry", ["profile: ps_6_0, defines: {special: 1}", "profile: vs_6_0"], ids=["-D", "stage"])
def test_a_macro_of_the_command_line_tells_shaders_apart(tree, entry):
    others = "".join(f"a{each}: {{source: a.hlsl, profile: ps_6_0, defines: {{N: {each}}}}}, " for each in range(6))
    config = f"shaders: {{{others}z: {{source: a.hlsl, {entry}}}}}"
    build_as_dxc(tree.configure(config, a=INCLUDE + "void main() {}").write({"h.hlsli": HEADER}))
    forget_times(tree)
    tree.edit("h.hlsli", "// here", "void f(int special, int v[1 - __SHADER_TARGET_STAGE * 2]) {}")
    assert [each.name for each in build_as_dxc(tree).shaders if each.status == "failed"] == ["z"]


def test_a_few_analyses_start_one_worker(tree):
    opened(tree).edit("h.hlsli", "SCALE 2", "SCALE 3")
    tree.cli("build", "-j8", "--trace", "trace.json")
    events = json.loads((tree.root / "trace.json").read_text())["traceEvents"]
    lanes = [each["tid"] for each in events if each.get("cat") == "Analyze"]
    assert (len(lanes), len(set(lanes))) == (6, 1)
