"""Users' passes, and the guard that holds them to account."""

import os

import pytest

from shaderlink.dxil.container import read_parts

from support.libraries import HELPER, RAYS, custom, library
from support.tree import PIXEL, inspect, linkages, reflection_text

HIDE = """
from dataclasses import dataclass
from shaderlink.passes import select
import words

@dataclass(frozen=True)
class Hide:
    names: tuple[str, ...] = ()
    times: int = 1

    def run(self, module):
        assert isinstance(self.times, int)
        for function in select(module, self.names or [words.NAME]):
            function.linkage = "internal"
"""


@pytest.mark.parametrize("name", ["tools/hide.py", "tools/hide.py:Hide", "tools.hide:Hide", "installed-hide"])
def test_every_way_to_name_a_pass(tree, name):
    tree.write({
        "tools/__init__.py": "", "tools/hide.py": HIDE, "words.py": "", "tools/words.py": "",
        "site/hide-1.dist-info/METADATA": "Name: hide\nVersion: 1\n",
        "site/hide-1.dist-info/entry_points.txt": "[shaderlink.passes]\ninstalled-hide = from_site:Hide\n",
        "site/from_site.py": HIDE,
    })  # fmt: skip
    library(tree, HELPER, f"['{name}': {{names: [helper], times: 2}}]", "lib_6_x").cli(
        "build", env={"PYTHONPATH": str(tree.root / "site")}
    )
    assert linkages(tree.output()) == {"helper": "internal", "api": "export"}


def test_editing_what_a_pass_imports_invalidates_its_results_but_not_the_compile(tree):
    library(tree, HELPER, "[hide.py]", "lib_6_x").write({"hide.py": HIDE, "words.py": 'NAME = "helper"'})
    for _ in range(2):
        tree.cli("build")
    before = (tree.root / "words.py").stat()
    tree.write({"words.py": 'NAME =    "api"'})
    os.utime(tree.root / "words.py", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "cached a: the code of pass hide.py changed" in tree.cli("build").stdout
    assert linkages(tree.output()) == {"helper": "export", "api": "internal"}


@pytest.mark.parametrize(
    ("code", "pipeline", "expected"),
    [
        (HIDE, "p.py: {times: many}", "takes a whole number, not 'many'"),
        (HIDE, "p.py: {name: x}", "did you mean 'names'"),
        (HIDE, "'p.py:Hid'", "did you mean 'Hide'"),
        ("def broken(:", "p.py", "SyntaxError"),
        ("class P:\n    def run(self, module): pass", "p.py", "a pass is a dataclass"),
        ("", "absent.py", "does not exist"),
    ],
)
def test_config_errors(tree, code, pipeline, expected):
    assert (
        expected
        in library(tree, HELPER, f"[{pipeline}]").write({"p.py": code, "words.py": ""}).cli("build", status=2).stderr
    )


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("1 / 0", "pass 'p.py' raised ZeroDivisionError: division by zero ("),
        ("raise SystemExit(3)", "pass 'p.py' raised SystemExit"),
        ("module.functions[0].words[-2] = '%nowhere'", "pass 'p.py' broke the module"),
        (
            "module.set_named('!dx.subobjects', module.operands('!dx.subobjects')[1:])",
            "no pass asked for it: the subobject 'global'",
        ),
        ("module.remove([module.symbols['llvm.global_ctors']])", "no pass asked for it: the static initializers"),
        (
            "module.set_named('!dx.entryPoints', [e.reference for e in dx.entries(module) if 'Debug' not in e.name])",
            "the entry point 'Debug'",
        ),
        (
            "r = dx.resources(module); r[1][0][4] = 'i32 9'; dx.set_resources(module, r)",
            "changed, though no pass asked for it: the resource 'counters'",
        ),
    ],
)
def test_a_faulty_pass_is_named(tree, body, expected):
    messages = (
        library(tree, RAYS, "[clone: {from: Scaled, to: Copy}, p.py, internalize]")
        .write({"p.py": custom(body)})
        .failure()
    )
    assert expected in messages
    assert "pass 'p.py'" in messages


def test_a_pass_may_ask_for_a_loss(tree):
    body = "module.set_named('!dx.subobjects', module.operands('!dx.subobjects')[1:]); module.accept_loss('subobject', 'global')"
    library(tree, RAYS, "[p.py]").write({"p.py": custom(body)}).build()
    assert "global" not in inspect(tree.output())["subobjects"]


def test_a_changed_stage_keeps_its_root_signature_and_names(tree):
    source = 'cbuffer Frame : register(b2) { float tint; };\n[RootSignature("CBV(b2)")] ' + PIXEL % "tint * 2.5"
    body = "f = module.functions[0]; f.words[f.words.index('2.500000e+00')] = '3.5'; print('edited')"
    library(tree, source, "[]", "ps_6_6").build()
    before = tree.output()
    done = library(tree, source, "[p.py]", "ps_6_6").write({"p.py": custom(body)}).cli("build", "--print-after-all")
    assert "edited\n; *** IR after p.py ***" in done.stderr
    assert tree.output() != before
    assert read_parts(tree.output())["RTS0"] == read_parts(before)["RTS0"]
    assert inspect(tree.output())["resources"] == inspect(before)["resources"]
    assert '!"tint"' in reflection_text(tree.output())


def test_what_a_pass_adds_for_the_host_is_named_unless_it_said_so(tree):
    body = "n = module.operands('!dx.subobjects'); module.set_named('!dx.subobjects', [*n, module.new_node(['!\"extra\"', 'i32 0', 'i32 1'])])"
    for ending, expected in (
        ("", "warning: added, though no pass announced it: the subobject 'extra'"),
        ("; module.accept_loss('subobject', 'extra')", ""),
    ):
        assert (
            library(tree, RAYS, "[p.py]").write({"p.py": custom(body + ending)}).build().shaders[0].messages == expected
        )


def test_a_pass_must_treat_the_debuggers_copy_like_the_program(tree):
    body = "'!dbg' in str(module) or module.remove([each for each in module.functions if 'spare' in each.name])"
    source = "export float spare() { return 1; } export float kept() { return 2; }"
    library(tree, source, "[p.py]", keys="args: [-Zi]").write({"p.py": custom(body)})
    assert "its copy for the debugger now have different functions" in tree.failure()
