"""A name stays text in a depfile and in a printed command."""

import json
import os
import shlex

import pytest

from support.oracle import compile_directly
from support.tree import COMMAND, PIXEL, run, tool, without_digest


def shader_named(tree, name, **keys):
    return tree.configure(
        json.dumps({"shaders": {name: {"source": "a.hlsl", "profile": "ps_6_0", **keys}}}), a=PIXEL % 1
    )


@pytest.mark.parametrize("name", ["a;b", "a=b", "a%b"])
def test_a_target_that_make_cannot_read_is_refused_and_a_stamp_serves(tree, name):
    assert f"'out/{name}.dxil'" in shader_named(tree, name).cli("build", "--depfile", "s.d", status=2).stderr
    assert f"'{name}'" in tree.cli("build", "--depfile", "s.d", "--stamp", name, status=2).stderr
    assert not (tree.root / "s.d").exists()
    tree.cli("build", "--depfile", "s.d", "--stamp", "s.stamp")
    run(tool("make"), "-f", "s.d", cwd=tree.root)


@pytest.mark.parametrize(("name", "header"), [("a b#$c[d", "h &"), ("a(b)", "h(i)"), ("a", "h:")])
def test_make_and_ninja_build_again_whatever_the_names(tree, name, header):
    shader_named(tree, name).write({"a.hlsl": f'#include "{header}"\n' + PIXEL % "V"})
    command, target = f"{shlex.join(COMMAND)} build --out out --depfile s.d", f"out/{name}.dxil"
    for_ninja = target.replace("$", "$$").replace(" ", "$ ")
    tree.write(
        {
            "Makefile": f"%.dxil:\n\t{command}\n-include s.d\n",
            "build.ninja": f"rule shaders\n  command = {command}\n  depfile = s.d\nbuild {for_ninja}: shaders\n",
        }
    )
    for value, program in enumerate(("ninja", "make", "ninja")):
        run(tool(program), target, cwd=tree.write({header: f"#define V {value}"}).root)
        tree.assert_as_dxc()


def test_ninja_reads_a_depfile_whose_later_target_it_cuts_in_two(tree):
    tree.configure("shaders: {a: &a {source: a.hlsl, profile: ps_6_0}, b^c: *a}")
    command = f"{shlex.join(COMMAND)} build --out out --depfile s.d"
    rule = f"rule shaders\n  command = {command}\n  depfile = s.d\nbuild out/a.dxil out/b^c.dxil: shaders\n"
    for value in (1, 2):
        run(tool("ninja"), cwd=tree.write({"build.ninja": rule, "a.hlsl": PIXEL % value}).root)
        tree.assert_as_dxc()


def test_a_folder_that_make_would_take_for_an_archive_is_watched(tree):
    tree.write({"src/shaderlink.yaml": "shaders: {all: {source: '../new (1)/*.hlsl', profile: ps_6_0}}"})
    tree.write({"new (1)/a.hlsl": PIXEL % 1, "Makefile": "s.stamp:\n\ttrue\ninclude s.d\n"})
    tree.cli("build", "src/shaderlink.yaml", "--depfile", "s.d", "--stamp", "s.stamp")
    now = (tree.root / "s.stamp").stat().st_mtime
    run(tool("make"), "--question", cwd=tree.root)
    os.utime(tree.root / "new (1)", (now + 1, now + 1))
    run(tool("make"), "--question", cwd=tree.root, status=1)


def test_a_shell_takes_the_printed_commands_for_nothing_but_calls_of_dxc(tree):
    shaders = {
        "a\ntouch marker": {"source": "a.hlsl", "profile": "lib_6_3", "pipeline": ["internalize"]},
        "b; touch marker": {"source": "a.hlsl", "profile": "ps_6_0", "defines": {"V": "'$(touch marker)'"}},
        "c": {"source": "c*.hlsl", "profile": "ps_6_0", "output": "c"},
    }
    tree.configure(json.dumps({"shaders": shaders}), a="export float f() { return 1; }\n" + PIXEL % 1)
    printed = tree.write({"c\n::d.hlsl": PIXEL % 1}).cli("build", "-v", "-q").stdout
    calls = run("sh", "-ec", "dxc() { printf '%s\\0' \"$@\"; echo; }\n" + printed, cwd=tree.root).stdout.splitlines()
    assert not (tree.root / "marker").exists()
    assert len(calls) == 2 and "# the command of c has a control character" in printed
    words = calls[1].split("\0")[:-1]
    assert "V='$(touch marker)'" in words
    assert without_digest(compile_directly(tree.root, *words).output) == without_digest(
        tree.output("b; touch marker.dxil")
    )
