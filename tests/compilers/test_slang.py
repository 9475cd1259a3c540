import struct

import pytest

from shaderlink.dxil.container import read_parts

from support.cpu import callable_from
from support.oracle import compile_with_slang
from support.tree import CHAIN, PIXEL, dxc, inspect, run, statuses, tool, without_digest

CUBE = "[Differentiable] export float cube(float x) { return x * x * x; }\n"


def backward(function, extra=""):
    return f"export float slope(float x) {{ var p = diffPair(x); bwd_diff({function})(p, {extra}1); return p.d; }}\n"


INTERFACE = """
interface Curve : IDifferentiable { [Differentiable] float at(float x); }
struct Square : Curve { float k; [Differentiable] float at(float x) { return k * x * x; } }
struct Line : Curve { float k; [Differentiable] float at(float x) { return k * x; } }
[Differentiable] float through(Curve curve, float x) { return curve.at(x); }
[Differentiable] float chosen(float x) { Curve curve; if (x > 0) curve = Square(2); else curve = Line(3); return through(curve, x); }
""" + backward("chosen")
DERIVATIVES = {
    "forward": (CUBE + "export float slope(float x) { return fwd_diff(cube)(diffPair(x, 1)).d; }", ["cube"], lambda x: 3 * x * x),
    "backward": (CUBE + backward("cube"), ["cube"], lambda x: 3 * x * x),
    "out parameter": ("[Differentiable] void f(float x, out float y) { y = 5 * x * x; }\n" + backward("f"), [], lambda x: 10 * x),
    "loop and call": (
        "[Differentiable] public float step(float a, float x) { return a * x; }\n"
        "[Differentiable] float f(float x) { float a = 1; [MaxIters(4)] for (int i = 0; i < 4; i++) a = step(a, x); return a; }\n" + backward("f"),
        [],
        lambda x: 4 * x**3,
    ),
    "generic": ("[Differentiable] T f<T : __BuiltinFloatingPointType>(T x) { return x * x + x; }\n" + backward("f<float>"), [], lambda x: 2 * x + 1),
    "interface": (INTERFACE, [], lambda x: 4 * x if x > 0 else 3),
}  # fmt: skip


@pytest.mark.parametrize(("source", "other_exports", "analytic"), DERIVATIVES.values(), ids=DERIVATIVES)
def test_derivatives_through_the_whole_pipeline(tree, source, other_exports, analytic):
    tree.configure(f"shaders: {{a: {{source: a.slang, profile: lib_6_6, pipeline: {CHAIN}}}}}").write(
        {"a.slang": source}
    ).build()
    facts = inspect(tree.output())
    assert (sorted(facts["exports"]), facts["digest"]) == ([*other_exports, "slope"], "valid")
    assert dxc().validate(tree.output()).ok
    slope = callable_from(tree.output(), "slope", float, float)
    assert [slope(x) for x in (-1.5, 0.5, 2)] == pytest.approx([analytic(x) for x in (-1.5, 0.5, 2)])


def test_two_differentiated_libraries_link_once_internalized(tree):
    config = "pipeline: %s\nshaders: {all: {source: '*.slang', profile: lib_6_6}}\nlinks: {both: {inputs: [a, b], profile: lib_6_6}}"
    tree.write({"a.slang": INTERFACE, "b.slang": INTERFACE.replace("slope", "other")})
    assert "'NullDifferential" in tree.configure(config % "[]").failure()
    tree.configure(config % CHAIN).build()
    assert sorted(inspect(tree.output("both.dxil"))["exports"]) == ["other", "slope"]


def test_hlsl_links_against_exports_as_written(tree):
    slang = """
        import part;
        struct Sample { float3 at; float weight; }
        namespace fit { export float Cost(Sample s) { return s.weight * Version_2(); } export float Cost(float x) { return x; } }
        export float Both(float x) { return fit::Cost(x); }
        """
    hlsl = """
        struct Sample { float3 at; float weight; };
        namespace fit { float Cost(Sample s); float Cost(float x); }
        RWStructuredBuffer<Sample> samples : register(u0);
        [shader("compute")] [numthreads(1, 1, 1)] void main() { samples[0].weight = fit::Cost(samples[1]) + fit::Cost(2.0f); }
        """
    config = f"""
        pipeline: {CHAIN}
        shaders: {{a: {{source: a.slang, profile: lib_6_x}}, b: {{source: b.hlsl, profile: lib_6_x}}}}
        links: {{l: {{inputs: [a, b], profile: cs_6_6}}}}
        """
    tree.configure(config, b=hlsl).write(
        {"a.slang": slang, "part.slang": "export float Version_2() { return 2; }"}
    ).build()
    assert sorted(inspect(tree.output())["exports"]) == ["Both", "Version_2", "fit::Cost", "fit::Cost"]
    assert inspect(tree.output("l.dxil"))["digest"] == "valid"


def test_stages_permutations_imports_and_the_cache(tree, tmp_path):
    config = """
        include_dirs: [first, second]
        shaders: {a: {source: a.slang, profile: ps_6_6, entry: Shade, permutations: {N: [1, 2]}, outputs: [binary, llvm]}}
        """
    source = 'import tint;\n#include "scale.h"\n' + PIXEL.replace("main", "Shade") % "tint() * SCALE * N"
    tree.configure(config).write(
        {"a.slang": source, "second/tint.slang": "float tint() { return 3; }", "scale.h": "#define SCALE 5"}
    )
    assert tree.build().compiles == 2
    assert b"float 3.000000e+01" in tree.output("a.N-2.ll")
    assert tree.copy_to(tmp_path / "copy").build().compiles == 0
    tree.edit("a.slang", "import", "// note\n\nimport")
    assert tree.build().compiles == 0
    report = tree.write({"first/tint.slang": "float tint() { return 4; }"}).build()
    assert (report.compiles, report.shaders[0].reason[:25]) == (2, "first/tint.slang appeared")
    assert b"float 4.000000e+01" in tree.output("a.N-2.ll")
    tree.edit("a.slang", "tint()", "tnit()")
    assert "a.slang:5:37: error:" in tree.failure()


def test_spirv_and_scons(tree):
    tree.configure("shaders: {a: {source: a.slang, profile: ps_6_0, target: spirv}}").write({"a.slang": PIXEL % 1})
    tree.write(
        {
            "SConstruct": 'import shaderlink\nEnvironment(tools=[shaderlink.scons.generate]).Shaders("out", "shaderlink.yaml")'
        }
    ).scons()
    assert tree.output("a.spv").startswith(b"\x03\x02\x23\x07")


def test_without_slang_only_its_shaders_fail(tree, monkeypatch):
    from shaderlink.compilers.slang import discovery

    real = discovery.package_folder
    monkeypatch.delenv("SHADERLINK_SLANG", raising=False)
    monkeypatch.setattr(discovery, "package_folder", lambda name: None if name == "slangpy" else real(name))
    tree.configure(
        "shaders: {a: {source: a.slang, profile: ps_6_0}, b: {source: b.hlsl, profile: ps_6_0}}", b=PIXEL % 1
    )
    report = tree.write({"a.slang": PIXEL % 1}).try_build()
    assert statuses(report) == {"a": "failed", "b": "compiled"}
    assert "extra 'slang'" in report.shaders[0].messages
    monkeypatch.setenv("SHADERLINK_SLANG", real("slangpy"))
    assert statuses(tree.build()) == {"a": "compiled", "b": "unchanged"}


KERNEL = """
struct Pair { half a; half b; };
cbuffer Constants : register(b1) { float4x4 m; };
RWStructuredBuffer<Pair> pairs : register(u0);
RWStructuredBuffer<float4> values : register(u1);
[shader("compute")] [numthreads(1, 1, 1)] void Run() { pairs[0].a += pairs[1].b; values[0] = mul(m, values[1] + values[2]) - values[2] * N; }
"""


def test_dxc_gets_what_slang_itself_would_pass_to_it(tree):
    cases = {
        "plain": ("cs_6_2", [], [], []),
        "old": ("cs_6_0", [], [], []),
        "new": ("cs_6_7", [], ["-O3"], []),
        "modes": ("cs_6_2", [], ["-fp-mode", "precise", "-denorm-mode-fp32", "preserve", "-O0"], []),
        "rows": ("cs_6_2", [], ["-matrix-layout-row-major"], []),
        "handed": ("cs_6_2", [], ["-Xdxc", "-all-resources-bound", "-Xdxc...", "-Gfa", "-X."], []),
        "ours": ("cs_6_2", ["/Zpr", "/O3"], [], ["-matrix-layout-row-major", "-O3"]),
    }
    entries = (
        f"{name}: {{source: a.slang, profile: {profile}, entry: Run, args: {['-DN=3', *args]}, slang_args: {own}}}"
        for name, (profile, args, own, _) in cases.items()
    )
    tree.configure(f"shaders: {{{', '.join(entries)}}}").write({"a.slang": KERNEL}).build()
    for name, (profile, _, own, translated) in cases.items():
        # Column-major is the default of `slangc`, and not of the library.
        words = ["-profile", profile, "-entry", "Run", "-DN=3", "-matrix-layout-column-major", *own, *translated]
        theirs = compile_with_slang(tree.root, "a.slang", "-target", "dxil", *words)
        assert without_digest(tree.output(f"{name}.dxil")) == without_digest(theirs), name


def test_spirv_is_slangs_own_with_its_bindings(tree):
    source = (
        "[[vk::push_constant]] ConstantBuffer<float4> push;\n[[vk::binding(7, 3)]] Buffer<float> more;\n"
        + KERNEL.replace("{ pairs", "{ values[3] = push + more[0]; pairs")
    )
    arguments = "[-DN=3, -fvk-u-shift 10 0, -fspv-target-env=vulkan1.1, -HV 2021, /Zpr]"
    tree.configure(
        f"target: spirv\nargs: {arguments}\nshaders: {{a: {{source: a.slang, profile: cs_6_2, entry: Run}}}}"
    ).write({"a.slang": source}).build()
    words = "-profile cs_6_2 -entry Run -fvk-use-entrypoint-name -DN=3 -fvk-u-shift 10 0 -profile spirv_1_3"
    theirs = compile_with_slang(tree.root, "a.slang", *words.split(), "-matrix-layout-row-major", "-target", "spirv")
    assert tree.output("a.spv") == theirs
    assert tree.output("a.spv")[4:8] == bytes([0, 3, 1, 0])  # Version 1.3
    binding, descriptor_set = 33, 34
    for decoration in ((binding, 7), (descriptor_set, 3), (binding, 11)):
        assert struct.pack("<2I", *decoration) in tree.output("a.spv")
    tree.edit("shaderlink.yaml", "/Zpr", "-fspv-flatten-resource-arrays")
    assert "no equal of DXC's argument '-fspv-flatten-resource-arrays'" in tree.cli("build", status=2).stderr


def test_a_root_signature_comes_from_the_defines_or_its_absence_is_explained(tree):
    config = "args: [-rootsig-define, ROOT]\nshaders: {a: {source: a.slang, profile: ps_6_0, defines: {ROOT: INNER, INNER: '\"CBV(b0)\"', float4: float4}}, b: {source: a.slang, profile: ps_6_0}}"
    report = tree.configure(config).write({"a.slang": PIXEL % 1}).build()
    assert ["RTS0" in read_parts(tree.output(f"{name}.dxil")) for name in "ab"] == [True, False]
    assert ["put it under 'defines'" in each.messages for each in report.shaders] == [False, True]


def test_a_file_is_one_file_by_where_it_is_and_not_by_its_text(tree):
    twin = '#pragma once\n#include "body.h"\n'
    source = (
        '#include "fog/all.h"\n#include "sky/all.h"\n#include "sky/../fog/all.h"\n#include "alias/all.h"\n'
        + PIXEL % "fog() + sky()"
    )
    tree.write(
        {
            "fog/all.h": twin,
            "sky/all.h": twin,
            "fog/body.h": "float fog() { return 1; }",
            "sky/body.h": "float sky() { return 2; }",
            "a.slang": source,
        }
    )
    (tree.root / "alias").symlink_to("sky")
    tree.configure("shaders: {a: {source: a.slang, profile: ps_6_0}}").build()
    assert "float 3.000000e+00" in dxc().disassemble(tree.output())


def test_an_entry_point_gets_the_name_that_is_asked_for(tree):
    """Slang itself can call it `main`. Any other name changes that one string and nothing else."""
    names = {"main": "main", "odd": "the_entry", "whole_words": "Draw"}
    entries = (
        f"{key}: {{source: a.slang, profile: cs_6_2, entry: Run, args: [-DN=3, -fspv-entrypoint-name={name}]}}"
        for key, name in names.items()
    )
    tree.configure(f"target: spirv\nshaders: {{{', '.join(entries)}}}").write({"a.slang": KERNEL}).build()
    words = "a.slang -profile cs_6_2 -entry Run -DN=3 -matrix-layout-column-major -target spirv"
    assert tree.output("main.spv") == compile_with_slang(tree.root, *words.split())
    # Debian's SPIRV-Tools are too old to know Slang as the language in an OpSource.
    from_slang, from_hlsl = (struct.pack("<2HI", 3, 3, language) for language in (11, 5))
    tree.write({f"{key}.spv": tree.output(f"{key}.spv").replace(from_slang, from_hlsl) for key in names})
    listings = {key: run(tool("spirv-dis"), tree.root / f"{key}.spv").stdout for key in names}
    for key, name in names.items():
        run(tool("spirv-val"), tree.root / f"{key}.spv")
        assert listings[key] == listings["main"].replace('%Run "main"', f'%Run "{name}"')
        assert f'OpEntryPoint GLCompute %Run "{name}"' in listings[key]


def test_two_entry_points_of_one_stage_cannot_have_one_name(tree):
    source = "".join(f'[shader("compute")] [numthreads(1, 1, 1)] void {name}() {{}}\n' for name in "AB")
    tree.configure("target: spirv\nshaders: {a: {source: a.slang, profile: lib_6_6, args: [-fspv-entrypoint-name=go]}}")
    assert "two entry points of one stage" in tree.write({"a.slang": source}).failure()


@pytest.mark.parametrize("slang_args", [[], ["-allow-glsl"]])
def test_import_glsl(tree, slang_args):
    """GLSL's `mod` takes the sign of its divisor, where HLSL's `fmod` would give -1."""
    source = "import glsl;\nexport float f(float x) { vec2 at = vec2(x, 4); return mod(-5.0, at.y) * at.x; }"
    tree.configure(f"shaders: {{a: {{source: a.slang, profile: lib_6_6, slang_args: {slang_args}}}}}")
    tree.write({"a.slang": source}).build()
    assert callable_from(tree.output(), "f", float, float)(2) == 6
