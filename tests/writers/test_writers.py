"""A user's class in `outputs`, and the reflection of SPIR-V that it may ask for."""

import shutil

import pytest

from shaderlink.compilers.spirv_cross.discovery import find as find_spirv_cross
from shaderlink.diagnostics import BuildError

from support.tree import PIXEL, REPOSITORY, missing, run, tool

SOURCE = "cbuffer C : register(b1, space2) { float v; }; Texture2D t : register(t3);\n" + PIXEL % "t[uint2(N, 0)] * v"
SIZES = """
    from dataclasses import dataclass
    @dataclass(frozen=True)
    class Sizes:
        scale: int = 1
        suffixes = (".sizes", "_count.txt")
        def write(self, name, permutations):
            return {".sizes": f"{name} {[len(each.binary) * self.scale for each in permutations]}", "_count.txt": b"%d" % len(permutations)}
    """


@pytest.fixture
def spirv_cross():
    try:
        find_spirv_cross()
    except BuildError:
        missing("SPIRV-Cross")


def with_writer(tree, writer, top=""):
    entry = f"source: a.hlsl, profile: ps_6_0, permutations: {{N: [1, 2]}}, outputs: [binary, {writer}]"
    return tree.configure(f"{top}\nshaders: {{a: {{{entry}}}}}", a=SOURCE).write({"sizes.py": SIZES})


@pytest.mark.parametrize("top", ["args: [-Qstrip_reflect]", "target: spirv"])
def test_the_example_gives_cpp_each_permutation_with_its_bindings(tree, spirv_cross, top):
    shutil.copy(REPOSITORY / "examples/writers/tables.py", tree.root)
    with_writer(tree, "{'tables.py:Tables': {namespace: game}}", top).build()
    program = """#include <cstdio>
        #include "out/a.table.hpp"
        int main() { for (auto& p : game::k_a) { printf("%s %zu", p.key, p.size);
            for (auto b = p.bindings; b->name; b++) printf(" %s %s %d %d", b->name, b->kind, b->space, b->slot);
            puts(""); } }"""
    run(tool("g++"), "-std=c++17", "-Wall", "-Werror", "main.cpp", cwd=tree.write({"main.cpp": program}).root)
    lines = run(tree.root / "a.out").stdout.splitlines()
    for number, line in enumerate(lines, start=1):
        assert line.startswith(
            f"N={number} {len(tree.output(f'a.N-{number}' + ('.spv' if 'spirv' in top else '.dxil')))} "
        )
        assert " C ConstantBuffer 2 1" in line
        assert " t Texture2D 0 3" in line
    assert len(lines) == 2


def test_a_writer_is_cached_and_runs_again_for_its_code_its_options_or_its_shaders(tree):
    with_writer(tree, "sizes.py")

    def runs():
        tree.cli("build", "--trace", "trace.json")
        return (tree.root / "trace.json").read_text().count('"cat":"RunWriter"')

    assert (runs(), runs(), tree.output("a_count.txt")) == (1, 0, b"2")
    shutil.rmtree(tree.out)
    assert runs() == 0
    for file, old, new in (
        ("sizes.py", "{name}", "<{name}>"),
        ("shaderlink.yaml", "sizes.py", "sizes.py: 2"),
        ("a.hlsl", "* v", "* sin(v)"),
    ):
        before = tree.output("a.sizes")
        tree.edit(file, old, new)
        assert (runs(), tree.output("a.sizes") != before) == (1, True)
    tree.edit("shaderlink.yaml", ", sizes.py: 2", "")
    assert sorted(tree.build().removed) == ["a.sizes", "a_count.txt"]


@pytest.mark.parametrize(
    ("old", "new", "status", "said"),
    [
        ("return {", "1 / 0; return {", 1, "writer 'sizes.py' raised ZeroDivisionError: division by zero ("),
        ('".sizes": f', '".other": f', 1, "must return a dict with text or bytes for each of .sizes, _count.txt"),
        ('(".sizes",', '("/../x",', 2, "must list the endings of its files"),
        ("scale: int = 1", "scale: int", 2, "lacks the option 'scale'"),
        ("@dataclass(frozen=True)", "", 2, "is not a writer"),
        ('(".sizes",', '(".N-1.dxil",', 2, "have the same output"),
    ],
)
def test_a_wrong_writer(tree, old, new, status, said):
    with_writer(tree, "sizes.py").edit("sizes.py", old, new)
    assert said in tree.cli("build", status=status).stderr


def test_without_spirv_cross_only_what_needs_it_fails(tree):
    environment = {"SHADERLINK_SPIRV_CROSS": str(tree.root / "absent")}
    with_writer(tree, "sizes.py", "target: spirv").cli("build", env=environment)
    tree.edit("shaderlink.yaml", "sizes.py", "reflection")
    assert "SHADERLINK_SPIRV_CROSS names" in tree.cli("build", status=1, env=environment).stderr
