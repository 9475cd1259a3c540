"""`shaderlink opt`, on FileCheck files and on what the real Clangs write."""

import re
import shlex
import sys
from pathlib import Path

import pytest

from shaderlink.ir import Module, written_name

from support.tree import CHAIN, COMMAND, compile_directly, dxc, run, tool

SOURCE = """
namespace n { int helper(int x) { return x + 1; } export int api(int x) { return helper(x); } }
int unused(int x) { return x; }
[shader("compute")] [numthreads(1, 1, 1)] void main() { n::helper(1); }
"""


@pytest.mark.parametrize(
    "file", sorted((Path(__file__).parents[1] / "filecheck").glob("*.ll")), ids=lambda path: path.stem
)
def test_filecheck(file):
    text = file.read_text()
    # Without comments, so that a CHECK line cannot match itself.
    code = re.sub(r"^;.*\n", "", text, flags=re.MULTILINE)
    result = run(*COMMAND, "opt", "-", *shlex.split(text.splitlines()[0].removeprefix("; RUN:")), input=code)
    run(sys.executable, "-m", "filecheck", file, input=result.stdout)


def visible(text):
    return {written_name(each.name) for each in Module(text).functions if each.is_visible}


def clang_module(tree, clang, *extra):
    arguments = "-cc1 -triple dxil-pc-shadermodel6.3-library -x hlsl -emit-llvm -disable-llvm-passes a.hlsl -o a.ll"
    run(tool(clang), *arguments.split(), *extra, cwd=tree.write({"a.hlsl": SOURCE}).root)
    return (tree.root / "a.ll").read_text()


@pytest.mark.parametrize("extra", [[], ["-debug-info-kind=standalone"]], ids=["plain", "debug"])
@pytest.mark.parametrize(("clang", "spelling"), [("clang-20", '"hlsl.export"'), ("clang-22", "define hidden")])
def test_each_clang_comes_out_right(tree, clang, spelling, extra):
    original = clang_module(tree, clang, *extra)
    assert spelling in original
    assert tree.cli("opt", "a.ll").stdout == original
    result = tree.cli("opt", "a.ll", "--passes", CHAIN[1:-1]).stdout
    assert visible(result) == {"n::api", "main"}
    assert "hlsl.export" not in result
    assert "@_Z6unusedi" not in result
    report = tree.configure(f"shaders: {{a: {{source: a.ll, pipeline: {CHAIN}}}}}").build()
    assert (tree.output("a.ll").decode(), report.compiles) == (result, 0)


def test_the_convention_can_be_overridden(tree):
    clang_module(tree, "clang-22")
    assert visible(tree.cli("opt", "a.ll", "--passes", "internalize", "--convention", "attribute").stdout) == {"main"}
    tree.configure("shaders: {a: {source: a.ll, pipeline: [internalize], convention: external}}").build()
    assert visible(tree.output("a.ll").decode()) == {"main", "n::api", "n::helper", "unused"}


def test_dxil_text_comes_out_valid_with_its_flags_repaired(tree):
    tree.write({"a.hlsl": "export float keep(float x) { return x; } export double cut(double x) { return x / 3; }"})
    tree.write({"a.ll": dxc().disassemble(compile_directly(tree.root, "a.hlsl", "-T", "lib_6_3").output)})
    done = tree.cli("opt", "a.ll", "--passes", "internalize: {exports: [keep]}, remove-dead", "--print-after-all")
    assert visible(done.stdout) == {"keep"}
    assert dxc().validate(dxc().assemble(done.stdout).output).ok
    assert re.findall(r"IR after (\S+)", done.stderr) == ["internalize", "remove-dead"]


@pytest.mark.parametrize(
    ("text", "passes", "status", "expected"),
    [
        ("define void @f() {\n  ret void\n", "", 1, "a.ll:1:18: error: '{' is never closed"),
        ("define void @f() {\n  ret i32 %nothing\n}", "", 1, "a.ll:2:7: error:"),
        ("float4 main();", "", 1, "a.ll:1:1: error: expected LLVM text"),
        ("@a = alias i8, ptr @b\n@b = alias i8, ptr @a", "internalize", 1, "cycle"),
        ("", "internalise", 2, "did you mean 'internalize'"),
        ("", "strip-export,internalize", 2, "put it after"),
    ],
)
def test_bad_input(tree, text, passes, status, expected):
    assert expected in tree.write({"a.ll": text}).cli("opt", "a.ll", "--passes", passes, status=status).stderr
