"""What the slicer keeps and what it leaves out, and what goes into a witness.

Many of these guards are wider than any difference that today's DXC shows. `test_unreached.py` has those that it shows.
"""

import pytest

from shaderlink.compilers.base import ServedFile
from shaderlink.compilers.call import Call, Depth
from shaderlink.compilers.dxc.analyze import analyze
from shaderlink.hlsl.source.text import SourceText
from shaderlink.sources.view import Served

from support.engine import PADDING, kernel
from support.tree import dxc

ALL = object()


def analysis_of(header, value="x", *args, profile="cs_6_6", unchecked=(), defines=(), after="", level=3, **others):
    files = {"h.hlsli": PADDING + header, "a.hlsl": kernel(value, '#include "h.hlsli"') + after}
    files |= {f"{name}.hlsli": text for name, text in others.items()}

    def read(path):
        data = files[path].encode()
        return ServedFile(Served(found=path, identity=path, data=data), SourceText(data))

    def find_unchecked(witnesses):
        return [each for _, group in witnesses for each in group if unchecked is ALL or each in unchecked]

    return analyze(dxc(), Call("dxc", "a.hlsl", profile, "main", defines, (), args), read, Depth(level), find_unchecked)


def sliced_text(*arguments, **options):
    text = analysis_of(*arguments, **options).slice_call.text.decode()
    assert text.count("{") == text.count("}")
    return text


def witness_of_user(header, **options):
    parts = analysis_of(header, unchecked=ALL, **options).slice.parts
    return next(each.witness for each in parts if each.label.endswith(" user"))


# Nothing uses `spare` in any of these.
STAYS = [
    # Forms that the grammar does not know.
    "float (spare)(float x) { return x; } static int end;",
    "struct Hit { float t; }; struct Hit spare() { return (Hit)0; } static int end;",
    "void spare(int i, struct Ray ray) {}",
    "void f(int a = {1}) {} static int spare;",
    "float int spare();",
    "static float spare, true;",
    "struct spare { float v = 1); };",
    "enum Spare { one } spare;",
    "struct spare { struct; };",
    "struct spare<int> {};",
    "struct { float spare; };",
    "cbuffer C { enum { spare }; };",
    "static float other; static float spare(other);",
    "static float spare(float(1));",
    "interface spare { float get(); };",
    "static struct Once { float v; } spare;",
    "struct { float v; } spare;",
    "SamplerState spare { Filter = LINEAR; };",
    'float spare < string name = "a"; >;',
    "template <int N> static float spare;",
    "template <typename T> typedef T spare;",
    "template <typename T> enum spare { one };",
    "cbuffer C { struct spare { float v; }; };",
    "cbuffer C { float spare() { return 1; } };",
    "struct spare { cbuffer C { float v; }; };",
    "enum spare { one two };",
    "enum { one } spare;",
    "static float __spare;",
    "static float spare : +;",
    "static float spare[(1]);",
    "static int spare = sizeof(struct Late);",
    "Texture2D<struct Late> spare;",
    "Texture2D<float>> spare;",
    "typedef float spare; typedef spare Texture2D; Texture2D<float> other;",
    "struct spare { float v; }; struct Buffer { spare v; };",
    "namespace spare = other;",
    "struct S { " * 17 + "float spare;" + " };" * 17,
    "void spare() { float inner(float); }",
    "void spare() { Box<float> inner(float); }",
    "void spare() { float (inner)(float); }",
    "void spare() { int a = 1, inner(float); }",
    "void spare() { if (1) { int a[1] = { 1 }, (inner)(float); } }",
    "void spare() { for (int a, inner(float);;) {} }",
    "struct S {}; void spare() { S a, operator+(S, S); }",
    "void spare() { struct Local { float v; } inner(float); }",
    "void spare() { extern float other; }",
    # Forms that may emit something, or that code uses without naming them.
    "export float spare() { return 1; }",
    "void spare() { struct Local { float get() { return 1; } }; }",
    "void spare() { struct Local { static const int n = 1; }; }",
    "void spare() { struct { float v; } local; }",
    "void spare() { struct Local { struct { float v; } inner; }; }",
    "void spare() { struct Local { float v; }; enum Other { one }; }",
    "struct A {}; void spare() { struct Local : A { float v; }; }",
    "void spare() { interface Local {}; }",
    "void spare() { enum Local { one }; }",
    "[unknown] void spare() {}",
    "[[vk::ext_capability(1)]] void spare() {}",
    "[[other::binding(1)]] void spare() {}",
    "struct [unknown] spare { float v; };",
    "struct [unknown] spare;",
    "struct spare { float operator+(float x) { enum Local { one }; return x; } };",
    "struct S { float v; }; float operator+(S spare, float x) { return x; }",
    "namespace spare { } using namespace spare;",
    "void spare() {\n#pragma pack_matrix(row_major)\n}",
    "extern float spare;",
    "precise static float spare;",
    "Texture2D spare = 1;",
    "static vector<Texture2D, 2> spare;",
    "struct S { float spare() { return 1; } [unknown] void f() {} };",
    "struct H { Texture2D t; }; template <H h> struct B { H held; }; static B<0> spare;",
    "interface float2 {}; static float2 spare;",
    "namespace a { static float spare; } float spare(); namespace b { static float spare; }",
    "struct A {}; struct spare : A { void main() {} };",
    'namespace spare {\n#include "inside.hlsli"\n}',
    'static int spare =\n#include "one.hlsli"\n;',
    "template <typename T> struct B {}; void spare() { B<int[2]> b; } template <typename T> struct B<T[2]> {};",
    "cbuffer spare { Texture2D inside; };",
    "cbuffer spare { extern float inside; };",
    "static int open; cbuffer spare { static const int inside = open; };",
    "static Texture2D spare;",
    "groupshared RayQuery<0> spare;",
    "struct H { Texture2D t; }; H spare;",
    "struct H { Texture2D t; }; struct D : H { float v; }; D spare;",
    "struct H { Texture2D t; }; typedef H Other; Other spare;",
    "struct H { Texture2D t; }; using Other = H; Other spare;",
    "struct H { Texture2D t; }; cbuffer spare { H inside; };",
    "struct H { float v; }; namespace n { struct H { Texture2D t; }; struct D { float v; }; } H spare;",
    "namespace n { struct H { Texture2D t; }; } struct H { float v; }; n::H spare;",
    "struct H { Texture2D Texture2D; }; H spare;",
    "struct Box { float v; }; struct H { float Texture2D() { return 1; } Texture2D t; }; H spare;",
    "template <typename T> struct Box { T v; }; static Box<Texture2D> spare;",
    "template <typename T> struct Box { T v; }; template <typename T> struct Box<T[2]> { }; static Box<Texture2D> spare;",
    "template <typename T> struct Box { T v; }; template <typename T> using Same = Box<T>; static Same<Texture2D> spare;",
    "struct Empty {}; template <typename A, typename B> struct Two { A a; B b; }; static Two<Empty, Texture2D> spare;",
    "template <typename T = Texture2D> struct Box { T v; }; static Box<> spare;",
    "struct U { struct { float v; } inner; }; static U spare;",
    "typedef struct { float v; } Several[2]; static Several spare;",
    "interface I { float get(); }; static I spare;",
    "static float other; static other spare;",
    "interface Texture2D { float get(); }; Texture2D first; Texture2D spare;",
    "namespace a { static float spare; } namespace b { static float spare; }",
    "namespace a { cbuffer spare { float one; }; } namespace b { cbuffer spare { float two; }; }",
    "static struct S { float v; } other; namespace b { static float other, spare; }",
    "struct F { float e[3] : SV_TessFactor; }; F spare() { return (F)0; }",
    "void spare(out float inside : sv_insidetessfactor) { inside = 1; }",
    "struct spare { void main() {} };",
    "template <typename T> T (unknown)(T x) { return x; }; float spare() { return unknown(1); }",
    "template <typename T> T local(T x) { enum L { one }; return x; } float spare() { return local(1); }",
    'void spare() {\n#include "inside.hlsli"\n}',
    # Initializers that DXC may not fold.
    "static const int z = 0; static const int spare = 1 % z;",
    "static const int spare = 1 / 0;",
    "static const int spare = 1 /;",
    'static const int spare = "ab";',
    "static const vector<float, 2> spare = vector(1, 2);",
    "static const int spare = 1 / (1 - 1);",
    "static const int spare = (int)1.5 / 0;",
    "static const int spare = -1.5 / 0;",
    "static const int spare = 1 / 65536;",
    "static const int z = 1 - 1; static const int spare = 1 / z;",
    "static const float spare = sqrt(2);",
    "static const float two = 2; static const float spare = two(2);",
    "static const float2 spare = -float2(1, 2);",
    "static const float2 spare = float2(1, 2) * 2;",
    "static const float2 spare = int2(1, 2);",
    "static const float2 spare[1] = float2(1, 2);",
    "struct P { float v; }; static const P spare = P(1);",
    "static float open = 1; static const float spare = open;",
    "static const float2 pair = 1; static const float2 spare = pair;",
    "static const float table[1] = { 1 }; static const float spare = table;",
    "static const float root = sqrt(2); static const float spare = root;",
    "enum { one }; static const float spare = one;",
    "enum { one }; static const int spare = one + 1.5;",
    "enum { one }; static const int spare = (float)one;",
    "static const float real = 1; static const int spare = real;",
    "namespace a { static int n = 1; } enum { n }; static const int spare = n;",
    "static const float spare = sqrt(2), other = 1;",
    "static const float spare = " + "(" * 9 + "1" + ")" * 9 + ";",
]
LEAVES = [
    "static inline precise float spare(float x) { if (x) return abs(x); else switch (1) { default: return x; } }",
    "void spare() { struct Line { float4 a, b[2]; } first; class Point { uint bits : 3; }; }",
    "void spare(float x) { float a[2][2] = { { 1, abs(x) }, { 2, (x) } }, b = max(x, abs(x)); for (;; x++, abs(x)) {} }",
    "[noinline] [NumThreads(1, 1, 1)] void spare() {}",
    "[[vk::binding(1)]] Texture2D spare;",
    "unsigned int spare(float);",
    "struct P {}; void spare(); void spare(void); void spare(in P); void spare(P p);",
    "struct spare; struct spare { float v : 3; float get(); float operator+(float x) { return x; } operator float(); };",
    "struct A { float v; }; struct spare : A { static const int n = 1; struct Inner { float v; } inner; };",
    "struct H { Texture2D t; static Texture2D other; }; struct spare { H held; };",
    "struct H { float v; static Texture2D other; }; static H spare;",
    "struct H { struct Inner { float v; } inner; Inner more; enum E { e }; E which; }; static H spare;",
    "template <typename T, int N = 2> T spare(T x) { return x; } template <> float spare<float, 1>(float x) { return 1; }",
    "template <typename T> struct Box { T v; }; static Box<float> spare;",
    "template <typename T> struct Box { T v; }; template <typename T> using Same = Box<T>; static Same<float> spare;",
    "template <typename T> struct Heap { T get() { return (T)0; } }; static Heap<Texture2D> spare;",
    "template <int N> struct T { static const int v = N; }; int spare() { return T<1>::v; }",
    "static const int n = 2; static vector<float, n> spare;",
    "typedef struct { float v; } Named; static Named spare;",
    "typedef float Real; enum Mode : uint { on = 1, }; namespace n { struct P { Real r; Mode m; }; } static n::P spare;",
    "cbuffer spare : register(b0) { float4 v : packoffset(c0); ; }",
    "float other; float spare;",
    "float distance(); static float spare, float3x3;",
    "float spare(float x) { return x; } namespace n { static float spare; }",
    "groupshared row_major float2x2 spare[2];",
    "Buffer<int> spare;",
    "struct U { float v; }; RWBuffer<U> spare;",
    "struct F { float e[3] : SV_TessFactor; }; void spare() { F f; }",
    "static const int spare = 1 / 2 + (1u << 3) * -0x10, other = true ? 1 : 2;",
    "static const float spare = 1.0 / 0 + 1 / 2.5f + float(1) + (float)1e3;",
    "static const uint n = 4; static const float half_of = 1 / n; static const float spare = half_of * n;",
    "enum { one }; static const int spare = one;",
    "static const int n = 1; static const int spare = n;",
    "static const float spare = float(1) + 1;",
    "struct spare { float get(Other) const; struct { float v; }; };",
    "struct A {}; struct B {}; struct spare : A, B {};",
    "struct spare { float operator+(float x) { return x; } };",
    'float first() {\n#include "one.hlsli"\n;}\nstatic int second =\n#include "one.hlsli"\n;\nvoid spare() { first(); }',
    "struct spare { float e[3] : SV_TessFactor; };",
    "struct H { static const int n = 2; vector<float, n> v; template <typename T = int> T get(); }; static H spare;",
    "typedef struct N { float v; } Several[2]; static Several spare;",
    "struct P { float v; }; namespace n { float P(); } static P spare;",
    "using spare = float[2];",
    "unsigned spare();",
    "template <typename T> typename T::template Inner<int> spare();",
    "static vector<unorm float, 2> spare;",
    "static struct S { float v; } other; static float spare;",
    "static float2 (other) = (float2)1; static float2 spare;",
    "#pragma pack_matrix(row_major)\nvoid spare() {}",
    # Only a class template's use before a later overload or specialization decides anything for later code.
    "template <typename T> struct B {}; void spare() { B<int> b; } template <typename T> T f(T x) { return late(x); } float late(int);",
    "template <typename T> struct B { float f(T t) { return t.get(); } }; void spare() { B<int> b; } struct S { float get() { return 1; } };",
    "template <typename T> T f(T x); void spare() { f(1); } template <typename T> struct B {}; template <typename T> struct B<T[2]> {};",
    "struct P { float get(); }; template <typename T> struct B {}; void spare() { B<int> b; } float P::get() { return 1; }",
    "struct P { float get(); }; void spare(P p) {} template <typename T> struct B {}; template <typename T> struct B<T[2]> {};",
    "template <typename T> struct B {}; template <typename T> T f(T x) { return A; } typedef struct N { B<int> b; } A, spare;",
    "static const float2x2 spare = float2x2(1, 0, 0, 1);",
    "static const float2 spare[] = { float2(1, 2), { 3, 4 } };",
]


@pytest.mark.parametrize("header", STAYS)
def test_it_stays_in_the_slice(header):
    assert "spare" in sliced_text(header, inside="static int i;\n", one="1\n")


@pytest.mark.parametrize("header", LEAVES)
def test_it_is_left_out(header):
    assert "spare" not in sliced_text(header, one="1\n")


TEMPLATES = "template <typename T> T outer(T x) { return x; }\ntemplate <typename T> T inner(T x) { return x; }\n"
SAMPLED = "struct Sampled { float operator[](int i) { return outer(1.0); } float Load(int i) { return i; } };\n"
PAIR = "struct P { float v; };\n"


@pytest.mark.parametrize(
    ("header", "value", "stays"),
    [
        (f"{TEMPLATES}float spare() {{ return outer(1); }}", "outer(x)", True),
        (f"{TEMPLATES}float spare() {{ return inner(1); }}", "outer(x)", False),
        (f"{TEMPLATES}float spare() {{ return inner(1); }} float get() {{ return inner(1); }}", "get()", False),
        # A method's name passes on the templates of its own signature, and not those of its struct.
        (f"{TEMPLATES}{SAMPLED}Buffer<float> Map; float spare() {{ return Map.Load(0); }}", "outer(x)", False),
        (f"{TEMPLATES}{SAMPLED}Buffer<float> Map; float spare() {{ return outer(1); }}", "Map.Load(0)", False),
        (f"{TEMPLATES}{SAMPLED}float spare(Sampled s) {{ return s.Load(0); }}", "outer(x)", True),
        (f"{TEMPLATES}struct S {{ int get(int n = outer(1)) {{ return n; }} }}; int spare(S s) {{ return s.get(); }}", "outer(x)", True),
        # A template finds an overload that is declared after it, and so may use the templates that this one uses.
        (f"{TEMPLATES}template <typename T> T call(T x) {{ return late(x); }} float spare() {{ return inner(1); }}\n"
         "template <typename T> T late(T x) { return inner(x); }", "call(x)", True),
        ("struct L; template <typename T> struct B { T v; }; void spare(L l); struct L { B<float> b; }; float get(L l);", "get((L)0)", True),
        (f"{PAIR}static P spare; StructuredBuffer<P> Ps;", "Ps[i].v", True),
        (f"{PAIR}static P spare;", "x", False),
        (f"{PAIR}struct Q {{ float v; }}; StructuredBuffer<Q> spare; StructuredBuffer<P> Ps;", "Ps[i].v", False),
        ("Buffer<uint> spare; Buffer<float> Weights;", "Weights[i]", True),
        ("Buffer<uint> first; Buffer<uint> spare; Buffer<float> Weights;", "Weights[i]", False),
        ("typedef uint U; Buffer<U> first; Buffer<U> spare; Buffer<float> Weights;", "Weights[i]", True),
        ("struct S { float v; float spare() { return 1; } };", "((S)x).v", False),
        ("static float spare; struct S { float get() { return spare; } }; float get() { return 1; }", "get()", False),
        ("struct S { float get() { return spare; } }; float g() { return s.get(); } float f() { return g(); }", "(S)x + f()", True),
        ("struct S { float spare; float other() { return 1; } };", "(S)x", True),
        (f"{PAIR}struct Q {{ P p; }}; static Q spare; StructuredBuffer<P> Ps;", "Ps[i].v", True),
        (f"{PAIR}namespace n {{ float P(); }} typedef P Q; static Q spare; StructuredBuffer<P> Ps;", "Ps[i].v", True),
        (f"{PAIR}struct spare {{ P p; }}; StructuredBuffer<P> Ps;", "Ps[i].v", False),
        ("Buffer<unorm float> first; Buffer<unorm float> spare; Buffer<float> Weights;", "Weights[i]", False),
        ("float late(); float spare() { return late(); }", "late()", False),
        ("static float spare; float loose;", "loose", False),
        ("struct S { float get() { return spare; } }; S make(); float get() { return make().v; }", "get()", True),
        ("struct S { float operator+(float x) { return spare; } };", "(S)x", True),
        ("struct S { template <typename T> T spare() { return 1; } };", "(S)x", True),
        ("struct A {}; struct S : A { float spare() { return 1; } };", "(S)x", True),
        ("struct S { float spare() { return 1; } spare other; };", "(S)x", True),
        ('float spare() { return 1; } [patchconstantfunc("spare")] float get() { return 1; }', "get()", True),
        ("namespace spare { namespace b { float get() { return 1; } } } using namespace std;", "get()", True),
        ("float spare; float loose;", "loose", True),
        ("cbuffer C { float spare; }; float loose;", "loose", False),
    ],
)  # fmt: skip
def test_it_stays_only_for_a_shader_that_it_may_matter_to(header, value, stays):
    assert ("spare" in sliced_text(header, value)) == stays


@pytest.mark.parametrize(
    ("header", "args", "profile"),
    [
        ("Texture2D spare;", ["-spirv"], "cs_6_6"),
        ("enum { spare };", ["-spirv"], "cs_6_6"),
        ("struct spare { static const int n = 1; };", ["-spirv"], "cs_6_6"),
        (
            "template <int N> struct T { static const int v = N; }; int spare() { return T<1>::v; }",
            ["-spirv"],
            "cs_6_6",
        ),
        ("void spare() {}", [], "lib_6_3"),
    ],
)
def test_it_stays_for_some_targets(header, args, profile):
    def is_in_slice(*args, profile):
        texts = (header, header.replace("spare", "other"))
        return len({analysis_of(each, "x", *args, profile=profile).slice.digest for each in texts}) == 2

    assert (is_in_slice(profile="cs_6_6"), is_in_slice(*args, profile=profile)) == (False, True)


CALL = "template <typename T> float call(T x) { return late(x); }\n"
USER = "float user() { return call(1); }\n"
SAME = "#define SAME(a, b) (a == b)\n"


@pytest.mark.parametrize(
    ("header", "old", "new", "differs"),
    [
        ("float other() { return @; } float user() { return other(); }", "1", "2", False),
        ("float other(@) { return 1; } float user() { return other(); }", "", "int i", True),
        ("struct P { @ v; }; P other(); float user() { return other().v; }", "int", "float", True),
        ("struct P { @ v; }; float other() { P p; } float user() { return other(); }", "int", "float", False),
        ("@ float other(int i); float user() { return other(1); }", "", "float other(uint u);", True),
        ("float user() { return 1; } @", "", "float other();", False),
        ("float user() {\n@return 1; }", "", "// a long comment\n" * 20, False),
        ("struct T {}; struct user { @ T t; };", "", "float T() { return 1; }", True),
        ("float late(); float user() { return late(); } @", "", "float user(int i);", False),
        (f"{SAME}float other(int x) {{ return @; }}\nfloat user() {{ return other(1); }}", "SAME(x, 1)", "(x == 1)", False),
        ("#if @\n#define ABS abs\n#endif\n#include \"more.hlsli\"\nfloat user() { return ABS(1); }", "0", "1", True),
        ("#define ONE 1\n#if 0\n#define ONE @\n#endif\nfloat user() { return ONE; }", "2", "3", False),
        ("#define ONE other\nfloat user() { return ONE; } // @", "a", "b", False),
        ("#define A B\n#define B C\n#define C B\nfloat user() { return A; } @", "", "#undef C", True),
        ("float user() { return @; }", "1+2", "1 + 2", False),
        ("#define PICK(a) a\nfloat user() { return PICK(\n#if 1\n@\n#endif\n); }\n#define ONE 1", "(1)", "PICK((1))", True),
        ("float user(int x) { if (x); }\n@", "", "// a comment", False),
        ("#line 9 \"h.hlsli\"\n#pragma pack_matrix(row_major)\nfloat user() { return @; }", "1+2", "1 + 2", False),
        ("@ float user() { return 1; }", "", "struct Other {};", False),
        ("namespace @ { float user() { return 1; } }", "a", "b", True),
        ("namespace @ { } float user() { return 1; }", "a", "b", False),
        ("namespace n { } @ float user() { return 1; }", "", "using namespace n;", True),
        ("@\nfloat user() { return 1; }", "", "#pragma pack_matrix(row_major)", True),
        ("@ float user() { return 1; }", "", "static float (other);", True),
        ("struct S { float user() { return other(); } float other(@) { return 1; } };", "", "int i", True),
        ("struct S { float user() { return other(); } float other() { return @; } };", "1", "2", False),
        ("struct S { @ v; float user() { return 1; } };", "int", "float", True),
        ("template <typename T> T call(T x) { return @; } " + USER, "1", "2", True),
        (f"{SAME}template <typename T> T call(T x) {{ return @; }}\n{USER}", "SAME(x, 1)", "(x == 1)", True),
        # What is declared later.
        (f"{CALL}{USER}@", "", "float late(int i);", True),
        (f"{CALL}{USER}float late(@);", "int i", "uint u", True),
        (f"{CALL}{USER}@", "", "float other(int i);", False),
        (f"{CALL}{USER}@", "", "static float late;", False),
        (f"{CALL}{USER}@", "", "static float (other);", True),
        (f"{CALL}{USER}struct S {{}}; @", "", "float operator+(S a, S b);", True),
        (f"{CALL}@", f"{USER}float late(int i);", f"float late(int i);\n{USER}", True),
        (f"{CALL}float user() {{ return 1; }}\n@", "", "float late(int i);", False),
        ("static float late(); float user() { return late(); } @", "", "static float late() { return 1; }", True),
        ("struct S { float late(); }; float user(S s) { return s.late(); } @", "", "float S::late() { return 1; }", True),
        ("struct L; void other(L l); float user() { other(0); } @", "", "struct L {};", True),
        ("template <typename T> struct B {}; @ template <typename T> struct B<T[2]> {}; float user() { B<int> b; }", "", "void other() { B<int[2]> b; }", True),
        # How it is spelled.
        (f"{SAME}float user(int x) {{ return @; }}", "SAME(x, 1)", "(x == 1)", True),
        (f"{SAME}float user(int x) {{ return @; }}", "SAME(x, 1)", "SAME( x,\n1 ) /* a comment */", False),
        (f"{SAME}float user(int x) {{\nreturn\n@\n; }}", "SAME(x, 1)\n+\n(x == 1)", "(x == 1)\n+\nSAME(x, 1)", True),
        (f"{SAME}float user(int x) {{ return SAME(x,\n#if 1\n@\n#endif\n); }}\n#define ONE 1", "1", "(1)", True),
        (f"{SAME}float other(int x) {{ return @; }}\nfloat user() {{ return 1; }}", "SAME(x, 1)", "(x == 1)", False),
        (f"{SAME}float user(int x) {{ return SAME(x, 1); }}\n#if 0\n@\n#endif", "a", "b", False),
        ("#define PICK(a, b) @\nfloat user(int x) { return PICK(x, x); }", "a", "b", True),
        ("#define PICK(a, b) @\n#define OUTER PICK\nfloat user(int x) { return OUTER(x, x); }", "a", "b", True),
        ("#define ONE @\nfloat user() { return ONE; }\n#define UNO 1", "1", " 1 // one", False),
        ("#define abs(x) abs(x)\n@\nfloat user() { return abs(1); }", "", "#undef abs", True),
        ("#define abs(x) other(x)\n#define other abs\n@\nfloat user() { return abs(1); }", "", "#undef abs", True),
        ("#define abs(x) (abs(x) + 1)\n@\nfloat user() { return abs(1); }", "", "// a comment", False),
        ("#if @\n#define ABS abs\n#else\n#define ABS(x) abs(x)\n#endif\nfloat user() { return ABS(1); }", "0", "1", True),
        (f"{SAME}#line 9\nfloat user(int x) {{ return @; }}", "SAME(x, 1)", "(x == 1)", True),
        ("#line 9\nfloat user(int x) { if (x)@; }", "", "\n", True),
        ("#line 9\nfloat user() { return 1; } // @", "a", "b", False),
        ("#line 9\nfloat user() { return @; }", "2021", "__HLSL_VERSION", True),
        ("float user() { return 1; } // @ ??/ a", "a", "b", True),
        ("float user(int x) { if (x)@; }", "", "\n", True),
        ("float user(int x) { for (;(x);)@; }", "", "\n", True),
        ("float user(int x) { do { } while (x)@; }", "", "\n", False),
        ("float user(int x) { x @ 1; }", "= -", "=-", True),
    ],
)  # fmt: skip
def test_what_a_witness_holds(header, old, new, differs):
    more = "#ifndef ABS\n#define ABS(x) abs(x)\n#endif\n"
    before, after = (witness_of_user(header.replace("@", each), more=more) for each in (old, new))
    assert (before != after) == differs


def test_a_macro_of_the_command_line_is_spelling_too():
    header = "float user(int x) { return PICK(x, x); }"
    assert len({witness_of_user(header, defines=(("PICK(a, b)", each),)) for each in "ab"}) == 2


@pytest.mark.parametrize(
    ("header", "old", "new"),
    [
        ("struct S { @ };", "struct T {}; void get(T t) {}", "void get(T t) {} struct T {};"),
        (
            "struct P { @ v; }; template <typename T> T get(T x) { return x; } void spare(P p) { get(p.v); }",
            "int",
            "float",
        ),
    ],
)
def test_what_the_key_holds_beside_tokens(header, old, new):
    before, after = (analysis_of(header.replace("@", each), "get((S)x)").slice.digest for each in (old, new))
    assert before != after


@pytest.mark.parametrize(
    "header",
    [
        "float get() { if (true); return 1; }",
        "#define HASH #\nfloat get() { return HASH; }",
        "#undef __HLSL_VERSION\nfloat get() { return __HLSL_VERSION; }",
    ],
)
def test_a_slice_that_dxc_might_read_otherwise_is_not_compiled(header):
    assert [bool(analysis_of(header, value).slice_call) for value in ("x", "get()")] == [True, False]


@pytest.mark.parametrize(
    ("template", "args", "counts"),
    [
        ("template <typename T> struct B { static const int v = 1; };", ["-spirv"], True),
        ("template <typename T> struct B { static const int v = 1; };", [], False),
        ("template <typename T> struct B { T v; };", ["-spirv"], False),
        ("template <typename T> struct B { [unknown] void f() {} };", [], True),
        ("struct B { [unknown] void f() {} };", [], False),
    ],
)
def test_an_instance_that_may_emit_code_brings_in_all_that_its_user_calls(template, args, counts):
    header = f"{template} struct S {{ float get() {{ return @; }} }}; void spare(S s) {{ B<S> b; s.get(); }}"
    digests = {analysis_of(header.replace("@", each), "x", *args).slice.digest for each in "12"}
    assert (len(digests) == 2) == counts


@pytest.mark.parametrize("stray", ["}", "} using namespace n;", "namespace n {", "static int unfinished"])
def test_a_stray_end_stays(stray):
    assert analysis_of("", after=stray).slice.digest != analysis_of("").slice.digest


def test_the_key_of_reached_code_is_its_tokens_and_not_its_witness():
    header = "float late(); float get() { return late(); } float other(); @"
    before, after = (analysis_of(header.replace("@", each), "get()") for each in ("", "float other() { return 1; }"))
    assert before.slice.digest == after.slice.digest


def test_each_include_is_placed_on_its_line_whatever_the_name_of_its_file():
    header = '#include "é.hlsli"\n\n#include "sub\\x.hlsli"\nstatic int b;\n\n#include "é.hlsli"\n'
    sliced = analysis_of(header, unchecked=ALL, **{"é": "float f();", "sub/x": "float g();"}).slice
    assert [each.span.first for each in sliced.includes if each.span.file == "./h.hlsli"][:3] == [2, 4, 7]
    assert [each.span.file for each in sliced.parts[1:3]] == ["./é.hlsli", "./sub/x.hlsli"]
    assert len({each.route for each in sliced.includes}) == len(sliced.includes)


def test_a_check_has_the_unchecked_code_and_all_that_it_needs():
    header = "namespace n { struct S { float v; float spare() { return 1; } }; }\n#pragma pack_matrix(row_major)\n"
    assert analysis_of(header).check is None
    text = analysis_of(header, unchecked=ALL).check.text.decode()
    assert "namespace n { struct S { float v; float spare() { return 1; } }; } #pragma pack_matrix(row_major)" in " ".join(text.split())  # fmt: skip
    assert "Out" not in text


def test_a_check_has_no_checked_code_but_what_can_decide_its_verdict():
    header = "template <typename T> struct B {}; void early() { B<int[2]> b; } template <typename T> struct B<T[2]> {};"
    header += " void checked() {} void user() {}"
    text = analysis_of(header, unchecked=[witness_of_user(header)]).check.text.decode()
    assert [each in text for each in ("early", "checked", "user")] == [True, False, True]


def test_a_part_names_its_file_and_says_which_code_changed():
    header = "float late(); float get() { return late() * @; } static float (unknown); "
    before, after = (
        {each.label: (each.file, each.digest) for each in analysis_of(header.replace("@", n), "get()").slice.parts}
        for n in "12"
    )  # fmt: skip
    assert [label for label in before if before[label] != after[label]] == ["function get"]
    assert (before["function get"][0], before["function main"][0], "" in before) == ("h.hlsli", "a.hlsl", True)


@pytest.mark.parametrize(
    ("header", "level"),
    [
        ("void f() { {", 1),
        ("void f() <% %>", 1),
        ("template <typename T> T same(T x); void f() { struct { int v; } s; }", 1),
        ("template <typename T> T same(T x); typedef struct { int v; } Several[2];", 1),
        ("template <typename T> T same(T x); typedef struct { int v; } Named;", 4),
        ("template float same(float); void f() { class { int v; } s; }", 1),
        ("void f() { struct { int v; } s; s.template get<int>(); }", 4),
        ("#pragma clang system_header", 2),
    ],
)
def test_what_limits_the_level(header, level):
    assert analysis_of(header).limit.level == level


def test_only_a_file_with_an_empty_body_keeps_its_layout():
    header = "void f() { if (true); }"
    assert analysis_of(header).slice.layout_files == {"h.hlsli"}
    assert analysis_of(f'#line 1 "elsewhere"\n{header}').slice.layout_files == {"h.hlsli", "a.hlsl"}
    assert analysis_of("#line 1").slice.layout_files == set()


def test_a_method_that_opens_with_a_macro_does_not_change_its_struct():
    header = "#define real float\nstruct S {\n  real v;\n@};"
    texts = (header.replace("@", method) for method in ("", "  real spare() {\n    return v;\n  }\n"))
    assert len({analysis_of(each, "((S)x).v").slice.digest for each in texts}) == 1
