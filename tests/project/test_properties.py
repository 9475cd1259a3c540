"""Seeded property tests and fuzzing of the parsers that we wrote."""

import contextlib
import functools
import re

from hypothesis import given, settings
from hypothesis import strategies as st

from shaderlink import ConfigError
from shaderlink.cli.arguments import parse
from shaderlink.config import nodes
from shaderlink.config.planner import load_plan
from shaderlink.diagnostics import BuildError
from shaderlink.dxil.container import read_parts, write_parts
from shaderlink.dxil.subobjects import read_subobjects
from shaderlink.hlsl.slicer.parts import Kind, Rules
from shaderlink.hlsl.slicer.pieces import UnreadableError
from shaderlink.hlsl.slicer.slicing import Slicer
from shaderlink.hlsl.slicer.spelling import Spelling
from shaderlink.hlsl.source.text import SourceText
from shaderlink.importers.printing import as_yaml
from shaderlink.importers.shadermake.translate import import_config
from shaderlink.ir import Module, written_name
from shaderlink.ir.linkage import function_symbols

from support.cpu import callable_from
from support.libraries import RAYS
from support.tree import REPOSITORY, dxc, inspect, linkages


@st.composite
def call_graphs(draw):
    count = draw(st.integers(2, 7))
    callees = [draw(st.sets(st.integers(0, index - 1), max_size=2)) if index else set() for index in range(count)]
    exported = draw(st.sets(st.integers(0, count - 1), min_size=1))
    return callees, exported, draw(st.sets(st.sampled_from(sorted(exported)), min_size=1))


def test_cutting_a_call_graph_keeps_what_each_export_computes(tree):
    @settings(max_examples=20)
    @given(call_graphs())
    def check(graph):
        callees, exported, kept = graph
        source = "".join(
            f"[noinline] {'export' * (index in exported)} int f{index}(int x) "
            f"{{ return x * {index + 2}{''.join(f' + f{each}(x + {each})' for each in called)}; }}\n"
            for index, called in enumerate(callees)
        )
        entry = "{source: a.hlsl, profile: lib_6_3, args: [-default-linkage, external], pipeline: %s}"
        cut = f"[internalize: {{exports: {[f'f{each}' for each in kept]}}}, remove-dead, strip-export]"
        tree.configure(f"shaders: {{whole: {entry % '[]'}, cut: {entry % cut}}}", a=source).build()

        def value(index, x):
            return x * (index + 2) + sum(value(each, x + each) for each in callees[index])

        def reached(index):
            return {index}.union(*map(reached, callees[index]))

        result = tree.output("cut.dxil")
        expected = {f"f{each}": "export" if each in kept else "internal" for root in kept for each in reached(root)}
        assert linkages(result) == expected
        assert dxc().validate(result).ok
        assert inspect(result)["digest"] == "valid"
        for index in kept:
            before, after = (
                callable_from(tree.output(name), f"f{index}", int, int) for name in ("whole.dxil", "cut.dxil")
            )
            assert (
                [before(x) for x in (-3, 0, 11)]
                == [after(x) for x in (-3, 0, 11)]
                == [value(index, x) for x in (-3, 0, 11)]
            )

    check()


@functools.cache
def container():
    return dxc().compile(RAYS.encode(), ["a.hlsl", "-T", "lib_6_6", "-Zi", "-Qembed_debug"], lambda _: None).output


@functools.cache
def modules():
    return [
        dxc().disassemble(container()),
        *(path.read_text() for path in sorted((REPOSITORY / "tests/filecheck").iterdir())),
    ]


def damage(alphabet):
    """Up to four edits, each a place, a length to cut and what to put there."""
    return st.lists(st.tuples(st.integers(0, 10**6), st.sampled_from([0, 1, 1, 4, 50, 10**6]), alphabet), max_size=4)


def damaged(whole, edits):
    for place, length, insert in edits:
        start = place % (len(whole) + 1)
        whole = whole[:start] + insert + whole[start + length :]
    return whole


ALL_KINDS = Rules(frozenset(Kind) - {Kind.OTHER})
TEXT = st.sampled_from(
    ["", *"{}()[]<>\"';:,=@!#%&*-\\\n\r\t\0é", "/*", "*/", "//", "define ", "#if 1\n", "struct ", "namespace "]
)


@given(st.integers(0, 6), st.randoms())
@settings(max_examples=40)
def test_printing_is_the_identity_whatever_the_layout(index, chance):
    spacings = ["\n", "\r\n", "\n\n", ' ; a } "comment\n', "\n\t"]
    text = re.sub(r"\n", lambda _: chance.choice(spacings), modules()[index][:400]) + modules()[index][400:]
    assert str(Module(text)) == text
    assert list(Module(text).symbols) == list(Module(modules()[index]).symbols)


@given(st.integers(0, 6), damage(TEXT))
@settings(max_examples=300)
def test_damaged_ir_is_kept_as_it_is_or_refused_with_a_place(index, edits):
    text = damaged(modules()[index], edits)
    try:
        module = Module(text, "x.ll")
    except BuildError as error:
        assert re.match(r"x\.ll:\d+:\d+: error: ", str(error))
    else:
        assert str(module) == text
        assert all(target in module.functions for target in function_symbols(module).values())


def test_an_alias_cycle_resolves_to_nothing():
    assert Module("@a = alias i8* bitcast (i32* @b to i8*)\n@b = alias i8* @a").resolve("a") is None


@given(
    damage(st.sampled_from(["", *"?@$0159UVW_EN", "?$"])),
    st.sampled_from(["\x01?f@n@@YAMV?$vector@M$02@@U1@@Z", "_ZN1n6helperEi"]),
)
@settings(max_examples=300)
def test_any_symbol_has_a_name_or_none(edits, symbol):
    assert isinstance(written_name(damaged(symbol, edits)), str | None)


@given(
    st.lists(st.tuples(st.integers(0, 1600), st.binary(min_size=1, max_size=4)), max_size=4),
    st.sampled_from([None, None, 20, 900]),
)
@settings(max_examples=400)
def test_a_damaged_container_is_read_or_refused(edits, length):
    data = bytearray(container())
    for place, overwrite in edits:
        data[place : place + len(overwrite)] = overwrite
    try:
        parts = read_parts(bytes(data[:length]))
        read_subobjects(parts)
    except BuildError as error:
        assert re.search("damaged container|not a DXIL container|cannot keep", str(error))
    else:
        assert read_parts(write_parts(parts)) == parts


@given(damage(TEXT))
@settings(max_examples=400)
def test_the_slicer_takes_any_text(edits):
    text = damaged('#line 1 "a.hlsl"\n' + RAYS + "namespace n { struct S { int f() { return 1; } }; }", edits)
    source = SourceText(text.encode())
    assert len(source.shape) == 32
    assert len(source.code_lines) == len(source.lines)
    with contextlib.suppress(UnreadableError):
        slicer = Slicer(text.encode().decode("latin-1"), Spelling({"a.hlsl": source}, (), ""), "Generate", ALL_KINDS)
        assert len(slicer.slice().digest) == 32
        assert len(slicer.text_to_compile() or "") <= 2 * len(text.encode()) + 1


def test_the_slicer_is_not_stalled_by_long_or_deep_input():
    for text in (
        "void f() " + "{" * 10**4 + "}" * 10**4,
        "{" * 10**5,
        '"' * 10**5,
        "/*" * 10**5,
        "\\\n" * 10**5,
        "(" * 10**5 + ";",
        "static const int x = " + "(" * 10**4 + "1" + ")" * 10**4 + ";",
        "static const int x[] = {" + "1 + 2, " * 10**4 + "?};",
        "a " * 10**4 + "?;",
        "a < " * 10**4 + ";",
        "void f() {" + "if (" * 10**4 + "}",
    ):
        assert len(SourceText(text.encode()).shape) == 32
        with contextlib.suppress(UnreadableError):
            assert len(Slicer(text, Spelling({}, (), ""), "main", ALL_KINDS).slice().digest) == 32


def test_damaged_configs_are_read_or_refused_with_a_place(tree):
    shadermake = '#ifdef A\na.hlsl -T ps -D X={0,1} -E {a,b} -o "x y" -O2\n#else\nb.hlsl -Tcs // c\n#endif\n'
    ours = (REPOSITORY / "configs/game.yaml").read_text().replace("- ../examples/passes/forbid_imports.py", "# ")

    options = parse(["import", "a.cfg", "-D", "A"])

    def printed(imported):
        return as_yaml(imported.top | {"shaders": {name: each for name, (_, each) in imported.shaders.items()}}, [])

    @given(damage(TEXT))
    @settings(max_examples=200)
    def check(edits):
        tree.write({"a.cfg": damaged(shadermake, edits).encode(), "a.yaml": damaged(ours, edits).encode()})
        for read in (
            lambda: nodes.parse(printed(import_config(str(tree.root / "a.cfg"), options)), "printed", nodes.Problems()),
            lambda: load_plan(str(tree.root / "a.yaml"), exists=lambda _: True),
        ):
            try:
                read()
            except ConfigError as error:
                assert all(re.search(r"a\.(cfg|yaml):\d+:\d+: error: ", each) for each in error.problems)

    check()
