"""The slicer's reading of declarations, held against DXC's own `-ast-dump`."""

import itertools
import re
from typing import NamedTuple

import pytest

from shaderlink.compilers.dxc import trial
from shaderlink.hlsl.slicer.forms import GLOBALS
from shaderlink.hlsl.slicer.scope import Scope
from shaderlink.hlsl.slicer.spelling import Spelling
from shaderlink.hlsl.slicer.tokens import tokenize

from support.engine import kernel
from support.oracle import compile_directly
from support.programs import random_program
from support.unreached import CASES

NOUNS = {
    "function": "Function FunctionTemplate CXXMethod",
    "variable": "Var",
    "buffer": "HLSLBuffer",
    "struct": "CXXRecord ClassTemplate ClassTemplateSpecialization ClassTemplatePartialSpecialization Typedef",
    "typedef": "Typedef TypeAlias TypeAliasTemplate",
    "enum": "Enum",
    "namespace": "Namespace",
}
DECLARATION = re.compile(
    r"([| `-]*)(\w+)Decl 0x[^<]*<([^,]+?)(?:, (.+?))?> (\S+) (?:(?:used|referenced|implicit) (?!'))*(.*)"
)
LINE = re.compile(r"(?:line|a\.hlsl):(\d+):\d+|col:\d+")
FORMS = """
struct Hit { float t; float get() { return t; } template <typename T> T as() { return t; } float late(); };
float Hit::late() { return 1; }
class Ray { float3 from : FROM, to : TO; uint bits : 3; struct Inner { int v; } inner; static const int n = 1; };
struct Derived : Hit { float operator+(float x) { return t + x; } float operator()(int i) { return i; } float operator-(float x); };
float Derived::operator-(float x) { return t - x; }
#pragma pack_matrix(row_major)
struct Forward;
struct [raypayload] Payload { float v : read(caller) : write(caller); };
[noinline] static inline precise float attributed(in float x, out float y, const float z = float2(1, 2).x) { y = x; return z; }
float array_result(float v[2])[2] { return v; }
row_major float2x2 matrix_result() : SEMANTIC { return 0; }
unsigned int prototype(float, int named);
void nothing(void);
Hit takes_a_struct(const Hit);
cbuffer Constants : register(b0, space1) { float4 a : packoffset(c0), b[2] : packoffset(c1); ; }
tbuffer Fetched { float fetched; };
static const float x = 1, y = (1 + 2), table[] = { 1, 2 };
float const loose : register(c3) = 1;
groupshared vector<float, 2> tile[2][2];
Texture2D<vector<float, 4> > maps[2] : register(t0), more;
globallycoherent RWTexture2D<unorm float> target;
float3 center;
float sample;
namespace outer { namespace inner { typedef float Real, Reals[2]; } enum Mode : uint { off, on = 1 << 1, }; }
using namespace outer;
enum class Scoped { first };
enum { loose_value };
::outer::inner::Real scoped_result() { return 0; }
template <typename T, int N = (2 > 1)> T twice(T x) { return x * N; }
template <> float twice<float, 1>(float x) { return 1; }
template <typename T, typename U> struct Two { T v; T get(); template <typename V> V as(); struct Type { T v; }; };
template <typename T> struct Two<T, int> { T w; };
template <> struct Two<int, float> { int only; };
template <typename T, typename U> T Two<T, U>::get() { return v; }
template <typename T, typename U> template <typename V> V Two<T, U>::as() { return v; }
template <typename T> typename Two<T, T>::Type dependent(T x);
using Pair = Two<float, float>;
typedef struct { int v; } Unnamed;
typedef struct Named { int v; } Other, Others[2];
[[vk::binding(1)]] SamplerState bound;
"""


class Node(NamedTuple):
    kind: str
    name: str
    first: int
    last: int
    parents: tuple[str, ...]


def declarations_in(dump):
    """A place that names no line is on the line of the place before it."""
    line, parents = 0, []
    for row in dump.split("\n"):
        lines = [line := int(each[1] or line) for each in LINE.finditer(row.partition("'")[0])]
        if (found := DECLARATION.fullmatch(row)) and len(lines) > 1:
            del parents[len(found[1]) // 2 - 1 :]
            words = found[6].partition("'")[0].split()
            name = next(
                (each for each in words if each not in ("struct", "class", "cbuffer", "tbuffer", "definition")), ""
            )
            if " implicit " not in row:
                yield Node(
                    found[2], "operator" if name.startswith("operator") else name, lines[0], lines[-2], (*parents,)
                )
            parents.append(found[2])


def compare(tree, source):
    """Returns the texts of the declarations that are not recognized. Each token is put on a line of its own."""
    preprocessed = compile_directly(tree.write({"a.hlsl": source.encode()}).root, "a.hlsl", "-P").output
    text = "\n".join(tokenize(preprocessed.rstrip(b"\0").decode()))
    dump = compile_directly(tree.write({"a.hlsl": text.encode()}).root, "a.hlsl", "-T", "lib_6_6", "-ast-dump")
    assert dump.ok, dump.messages
    nodes = list(declarations_in(dump.output.decode()))
    outermost = [each for each in nodes if set(each.parents) <= {"Namespace"}]
    placed = [each.placed for each in Scope(f'#line 1 "a.hlsl"\n{text}', Spelling({}, (), "")).entries]
    for node in outermost:
        last = node.first if node.kind == "Namespace" else node.last
        assert any(each.span.first <= node.first and last <= each.span.last for each in placed), f"{node} is cut"
    for each in placed:
        form, (_, first, last) = each.declaration.form, each.span
        if each.owner:
            assert ("CXXMethod", *form.declares, last) in [(node.kind, node.name, node.last) for node in nodes]
        elif form.is_recognized and form.noun:
            theirs = [node for node in outermost if first <= node.first <= last]
            assert {node.kind for node in theirs} <= set(NOUNS[form.noun].split()), each.declaration.text
            theirs += [node for node in nodes if first <= node.first <= last and node.parents[-1:] in [("HLSLBuffer",), ("Enum",)] and form.noun in ("buffer", "enum")]  # fmt: skip
            assert {node.name for node in theirs} - {""} == set(form.declares) - {GLOBALS}, each.declaration.text
    return [" ".join(each.declaration.text.split()) for each in placed if not each.declaration.form.is_recognized]


def test_every_form_of_the_grammar_is_recognized(tree):
    assert compare(tree, FORMS) == []


@pytest.mark.parametrize("source", dict.fromkeys(each[0] for each in trial.TRIALS), ids=["dxil", "portable"])
def test_the_trial_has_only_forms_that_are_recognized(tree, source):
    assert compare(tree, source) == []


def test_the_cases_in_which_dxc_sees_unreached_code(tree):
    unrecognized = []
    for (header, _, _, value), fill in itertools.chain(
        *([(each, each[1]), (each, each[2])] for each in CASES.values())
    ):
        source = kernel(value, header.replace("@", fill))
        is_valid = compile_directly(tree.write({"a.hlsl": source}).root, "a.hlsl", "-T", "lib_6_6", "-ast-dump").ok
        unrecognized += compare(tree, source) if is_valid and "<%" not in source and source.isascii() else []
    assert any("else switch" in each for each in unrecognized)


@pytest.mark.parametrize("seed", range(4))
def test_random_programs(tree, seed):
    assert len(compare(tree, source := random_program(tree, seed))) < source.count("\n")
