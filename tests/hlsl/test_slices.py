"""A slice compiles to the bytes of its original. That is the direct test of the key, and what makes a compile short."""

import random

import pytest

from shaderlink.compilers.arguments import parse
from shaderlink.compilers.dxc import trial
from shaderlink.config.planner import load_plan
from shaderlink.hlsl.slicer.parts import Rules
from shaderlink.hlsl.slicer.slicing import Slicer
from shaderlink.hlsl.slicer.spelling import Spelling
from shaderlink.job import Settings
from shaderlink.keys.scheme import trial_key
from shaderlink.run.tool import file_digest
from shaderlink.service.context import Context, Tally
from shaderlink.service.service import Service
from shaderlink.sources.disk import DiskFiles
from shaderlink.sources.snapshot import Snapshot

from support.edits import BASE
from support.engine import assert_as_dxc
from support.oracle import compile_directly
from support.programs import KERNEL, random_program
from support.tree import ONE_SHADER, PIXEL, another_dxc, arguments_of, dxc, permuted, without_digest

PADDING = BASE[-1]


def compiled_whole_and_sliced(tree, source, *words, profile="cs_6_6"):
    """Both results of DXC called directly, and the slice. None if DXC rejects the source."""
    arguments = ("-T", profile, "-E", "main", *words)
    whole = compile_directly(tree.write({"a.hlsl": source}).root, "a.hlsl", *arguments)
    if not whole.ok:
        return None
    text = compile_directly(tree.root, "a.hlsl", *arguments, "-P").output.rstrip(b"\0").decode()
    sliced = (
        Slicer(text, Spelling({}, (), ""), "main", Rules(parse(profile, words).traceless)).text_to_compile() or text
    )
    return whole.output, compile_directly(tree.write({"a.hlsl": sliced}).root, "a.hlsl", *arguments).output, sliced


@pytest.mark.parametrize("seed", range(4))
def test_random_programs(tree, seed):
    source, compared = random_program(tree, seed), 0
    for words in ((), ("-Od",), ("-spirv", "-Od")):
        if found := compiled_whole_and_sliced(tree, source, *words):
            assert found[0] == found[1]
            compared += len(found[2]) < len(source)
    assert compared


def random_initializer(chance, depth):
    choose, inner = chance.choice, lambda: random_initializer(chance, depth - 1)
    if depth == 0:
        return choose(
            ["0", "1", "7u", "0.0", "2.5f", "1e3", "0x10", "true", "zero", "four", "real", "pair", "open", "on"]
        )
    return choose([
        lambda: f"{inner()} {choose([*'+-*///%<&|', '<<', '&&', '=='])} {inner()}",
        lambda: f"({inner()})",
        lambda: f"{choose('-~!')}{inner()}",
        lambda: f"({choose(['int', 'float', 'uint', 'bool', 'float2'])}){inner()}",
        lambda: f"{choose(['int', 'float', 'half', 'abs', 'sqrt'])}({inner()})",
        lambda: f"{choose(['float2', 'int2', 'min16float2', 'float1x2'])}({inner()}, {inner()})",
        lambda: f"{{{inner()}, {inner()}}}",
        lambda: f"{inner()} ? {inner()} : {inner()}",
        inner,
    ])()  # fmt: skip


def random_constant(chance):
    known = "static const int zero = 0, four = 4; static const float real = 0.5; static const int2 pair = {1, 2};"
    declarator = chance.choice(
        [
            "int v",
            "bool v",
            "min16float v",
            "float v",
            "float2 v[2]",
            "P v",
            "uint v",
            "float2 v",
            "int2 v",
            "float v[2]",
            "float1x2 v",
        ]
    )
    value = random_initializer(chance, chance.randint(1, 3))
    return f"{known} static int open = 1; struct P {{ int a; float b; }}; enum {{ off, on }};\nstatic const {declarator} = {value};\n"


def test_an_initializer_is_left_out_only_if_dxc_folds_it(tree):
    chance, fates = random.Random(2), set()
    for _ in range(120):
        if found := compiled_whole_and_sliced(tree, (constant := random_constant(chance)) + KERNEL % "x", "-Od"):
            assert found[0] == found[1], constant
            fates.add(" v" in found[2].replace(" void", ""))
    assert fates == {True, False}


@pytest.mark.parametrize(
    ("unreached", "reached", "value"),
    [
        ("static const float u = sqrt(2);", "", "cos(x)"),
        ("static const float3 u = float3(1, 2, 3) * 2;", "", "x"),
        ("static const int none = 0; static const int u = 1 / none;", "", "x"),
        ("static const float2 pair = 1; static const float2 u = pair;", "", "x"),
        ("enum { one = 1 }; static const float u = one;", "", "x"),
        ("float u;", "float loose;", "loose"),
        ("struct U { float v; } u;", "float loose;", "loose"),
        ("namespace n { typedef float Texture2D; Texture2D u; }", "float loose;", "loose"),
        ("struct U { struct { int v; } inner; }; StructuredBuffer<U> u;", "struct { float v; } unnamed;", "unnamed.v"),
        ("typedef struct { int v; } U[2]; static U u;", "struct { float v; } unnamed;", "unnamed.v"),
    ],
)  # fmt: skip
def test_what_leaves_a_trace_stays_in_the_slice(tree, unreached, reached, value):
    whole, sliced, _ = compiled_whole_and_sliced(tree, f"{unreached}\n{reached}\n{KERNEL % value}", "-Od")
    assert whole == sliced != compiled_whole_and_sliced(tree, f"{reached}\n{KERNEL % value}", "-Od")[0]


@pytest.mark.parametrize("words", [["-spirv"], ["-flegacy-resource-reservation"]])
def test_some_arguments_keep_unused_resources(tree, words):
    whole, sliced, _ = compiled_whole_and_sliced(tree, "RWBuffer<int> u : register(u0);" + KERNEL % "x", *words)
    assert whole == sliced != compiled_whole_and_sliced(tree, KERNEL % "x", *words)[0]


def test_the_packaged_dxc_passes_the_trial_that_any_other_is_given():
    """That is why a build need not try it."""
    assert not list(trial.failures(dxc()))
    for source, profile, entry, words in trial.TRIALS:
        assert dxc().compile(source.encode(), ["a.hlsl", "-T", profile, "-E", entry, *words], lambda _: None).ok


def test_another_dxc_is_tried_once(tree, tmp_path):
    environment = {"SHADERLINK_DXC": str(another_dxc(tmp_path / "dxc"))}
    permuted(tree, 3)
    for old, new, trials in (("", "", 1), ("return 2", "return 4", 0)):
        tree.edit("h.hlsli", old, new)
        tree.cli("build", "--trace", "trace.json", env=environment)
        assert (tree.root / "trace.json").read_text().count('"cat":"TrySlices"') == trials


def test_the_trial_notices_a_trace():
    text, traceless = "Texture2D unused : register(t0);" + KERNEL % "x", parse("cs_6_0", ()).traceless
    verdicts = [trial.differs(dxc(), text, "main", ["-T", "cs_6_0", *each], traceless) for each in ([], ["-spirv"])]
    assert verdicts == [False, True]


def test_a_dxc_that_has_failed_the_trial_is_held_to_level_two(tree, tmp_path):
    library = another_dxc(tmp_path / "dxc")
    with Service(Settings(cache_dir=str(tmp_path / "cache"))) as service:
        service.cache.put_local(trial_key((file_digest(str(library)),), with_debug_information=False), False)
    permuted(tree, 2)
    for old, new, compiles in (("", "", 2), ("float used", "/* */ float used", 0), ("return 3", "return 4", 2)):
        tree.edit("h.hlsli", old, new)
        printed = tree.cli("build", "--cache-dir", tmp_path / "cache", env={"SHADERLINK_DXC": str(library)}).stdout
        assert f"{compiles} compiled" in printed
        assert "held to cache level 2 (in a trial, unreached code changed this compiler's output" in printed


def test_a_slice_is_compiled_only_once_the_rest_is_checked_and_never_by_verify(tree):
    permuted(tree, 3).write({"h.hlsli": f"float used() {{ return 2; }}\n{PADDING}"})
    texts = []

    def build(**options):
        with Service(Settings(jobs=1, cache_dir=str(tree.root / "cache")), **options) as service:
            real = service.runner.compile
            service.runner.compile = lambda call, *rest: texts.append(call.text) or real(call, *rest)
            files = Snapshot(DiskFiles(str(tree.root)))
            for job in load_plan(str(tree.root / "shaderlink.yaml")).units:
                binary = service.produce(job, [], Context(job.label, files), Tally()).binary
                assert without_digest(binary) == tree.directly(job.source, *arguments_of(job))

    build()
    assert texts[0] is None
    assert [(b"used" in each, b"padding" in each) for each in texts[1:]] == [(True, False)] * 2
    build(use_cache=False)
    assert texts[3:] == [None] * 3


@pytest.mark.parametrize(
    ("old", "new", "compiles"),
    [
        ("return 2", "return 3", 1),
        ("return 2", "return float2(2, 3)", 2),  # The slice draws a warning, so the original gives the message.
        ("return 2", "return nowhere", 2),
        ("return 2", "if (true); return 2", 1),  # Its warning depends on layout, so the slice is not tried.
        ("return 2;", "return 2;\n#undef __DATE__\n", 1),
        ("return 2;", "return 2;\n#define HASH #\nHASH define X\n", 1),
        ("return 2;", "\n#undef __HLSL_VERSION\nreturn __HLSL_VERSION;", 1),
        ("b1", "b2", 1),
    ],
)
def test_a_compile_of_the_slice_gives_the_messages_of_the_original(tree, old, new, compiles):
    arguments = ["-rootsig-define", "ROOT"]
    header = f'#define ROOT "CBV(b1), " "SRV(t0)"\nfloat used() {{ return 2; }}\n{PADDING}'
    tree.configure(f"args: {arguments}\n{ONE_SHADER}", a='#include "h.hlsli"\n' + PIXEL % "used()")
    tree.write({"h.hlsli": header}).build()
    tree.edit("h.hlsli", old, new)
    assert assert_as_dxc(tree, *arguments).compiles == compiles
    if "float2" in new:  # Now the warning is expected.
        tree.edit("a.hlsl", "used()", "used() + 1")
        assert assert_as_dxc(tree, *arguments).compiles == 1


def test_slices_that_keep_drawing_a_warning_are_soon_left_alone(tree):
    """DXC says nothing about these parentheses while they come from a macro, as they do only in the original."""
    header = f"#define SAME (x == 1)\nfloat used(int x = 2) {{ if (SAME) x++; return x; }}\n{PADDING}"
    report = permuted(tree, 16).write({"h.hlsli": header}).build(jobs=1)
    assert 16 < report.compiles <= 20
    assert not any(each.messages for each in report.shaders)
