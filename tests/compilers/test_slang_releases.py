"""The releases of Slang that projects pin, each held against its own `slangc`."""

import os
import shutil
from pathlib import Path

import pytest

from shaderlink.compilers.dxc.discovery import find as find_dxc

from support.tree import CHAIN, PIXEL, inspect, missing, run, statuses, without_digest

TOO_OLD, OLDEST, OF_2025 = "2024.1.6", "2024.14.4", "2025.11.1"
KERNEL = """
import scale;
RWStructuredBuffer<float4> values : register(u0);
cbuffer Constants : register(b0) { float4x4 m; };
[shader("compute")] [numthreads(1, 1, 1)] void Run() { values[0] = mul(m, values[1]) * scale(); }
"""
RAYS = """
struct Payload { float4 colour; };
[shader("miss")] void Miss(inout Payload payload) { payload.colour = 1; }
"""


def slangc(release):
    folder = os.environ.get("OLD_SLANGS") or missing("the folder of older Slang releases, named by OLD_SLANGS,")
    return Path(folder, release, "slangtorch/bin/slangc")


def as_slangc(tree, release, target, *words):
    (folder := tree.root / "dxc").mkdir(exist_ok=True)
    if not (link := folder / "libdxcompiler.so").exists():
        link.symlink_to(find_dxc().files[0])
    run(slangc(release), *words, "-target", target, "-dxc-path", folder, "-o", f"theirs.{target}", cwd=tree.root)
    return without_digest((tree.root / f"theirs.{target}").read_bytes())


@pytest.mark.parametrize("release", [OLDEST, OF_2025])
def test_a_pinned_release_gives_the_bytes_of_its_slangc(tree, monkeypatch, release):
    monkeypatch.setenv("SHADERLINK_SLANG", str(slangc(release)))
    config = f"""
        shaders:
          a: {{source: a.slang, profile: cs_6_6, entry: Run}}
          b: {{source: a.slang, profile: cs_6_6, entry: Run, target: spirv, args: [-fspv-entrypoint-name=main]}}
          library: {{source: library.slang, profile: lib_6_x, pipeline: {CHAIN}}}
        """
    library = "[Differentiable] float f(float x) { return x * x; }\nnamespace n { export float slope(float x) { return fwd_diff(f)(diffPair(x, 1)).d; } }"
    files = {"a.slang": KERNEL, "scale.slang": "float scale() { return 3; }", "library.slang": library}
    tree.configure(config).write(files).build(jobs=1)
    words = ("a.slang", "-profile", "cs_6_6", "-entry", "Run")
    assert without_digest(tree.output()) == as_slangc(tree, release, "dxil", *words)
    assert tree.output("b.spv") == as_slangc(tree, release, "spirv", *words)
    assert inspect(tree.output("library.dxil"))["exports"] == ["n::slope"]
    tree.edit("scale.slang", "return 3", "return x")
    assert "scale.slang:1: error: [E30015]" in tree.failure(jobs=1)


def test_a_release_that_writes_no_payload_qualifiers_builds_for_model_6_7(tree, monkeypatch):
    monkeypatch.setenv("SHADERLINK_SLANG", str(slangc(OLDEST)))
    tree.configure("shaders: {a: {source: a.slang, profile: lib_6_7}}").write({"a.slang": RAYS}).build()
    assert (len(inspect(tree.output())["entries"]), inspect(tree.output())["digest"]) == (1, "valid")


def test_import_glsl_gives_the_bytes_of_slangc(tree, monkeypatch):
    monkeypatch.setenv("SHADERLINK_SLANG", str(slangc(OF_2025)))
    source = "import glsl;\nfloat4 main(float2 at : X) : SV_Target { return vec4(fract(at), mod(at, 2.0)); }"
    tree.configure("shaders: {a: {source: a.slang, profile: ps_6_0}}").write({"a.slang": source}).build()
    theirs = as_slangc(tree, OF_2025, "dxil", "a.slang", "-profile", "ps_6_0", "-entry", "main")
    assert without_digest(tree.output()) == theirs


def test_without_its_optimizer_each_spirv_shader_fails_as_with_slangc(tree, monkeypatch, tmp_path):
    without = shutil.ignore_patterns("*glslang*", "*.dll")
    program = shutil.copytree(slangc(OLDEST).parent, tmp_path / "bin", ignore=without) / "slangc"
    monkeypatch.setenv("SHADERLINK_SLANG", str(program))
    tree.configure("shaders: {a: {source: a.slang, profile: ps_6_0, target: spirv, permutations: {N: [1, 2]}}}")
    report = tree.write({"a.slang": PIXEL % "N"}).try_build(jobs=1)
    theirs = run(program, "a.slang", "-DN=1", "-profile", "ps_6_0", "-target", "spirv", status=255, cwd=tree.root)
    for messages in (theirs.stderr, *(each.messages for each in report.shaders)):
        assert "failed to load downstream compiler 'spirv-opt'" in messages
    assert set(statuses(report).values()) == {"failed"}


def test_a_release_that_is_too_old_is_named(tree):
    refusal = f"is Slang {TOO_OLD}, and shaderlink needs 2024.14 or later"
    named = {"SHADERLINK_SLANG": str(slangc(TOO_OLD))}
    (line,) = (each for each in tree.cli("doctor", env=named).stdout.splitlines() if each.startswith("Slang"))
    assert line.split()[1] == "refused"
    assert line.endswith(f"{slangc(TOO_OLD).with_name('libslang.so')} {refusal}")
    tree.configure("shaders: {a: {source: a.slang, profile: ps_6_0}}").write({"a.slang": PIXEL % 1})
    assert refusal in tree.cli("build", status=1, env=named).stderr
    on_path = {"SHADERLINK_SLANG": "", "PATH": str(slangc(TOO_OLD).parent)}
    for command in ("doctor", "build"):
        warning = tree.cli(command, env=on_path).stderr
        assert refusal in warning
        assert warning.endswith("(from the extra 'slang') is used instead\n")


def test_a_slangc_on_path_comes_before_the_extra(tree, monkeypatch):
    monkeypatch.delenv("SHADERLINK_SLANG", raising=False)
    monkeypatch.setenv("PATH", str(slangc(OLDEST).parent))
    tree.configure("shaders: {a: {source: a.slang, profile: ps_6_0, target: spirv}}")
    assert statuses(tree.write({"a.slang": PIXEL % 1}).build()) == {"a": "compiled"}
    words = ("a.slang", "-profile", "ps_6_0", "-entry", "main")
    assert tree.output("a.spv") == as_slangc(tree, OLDEST, "spirv", *words)
