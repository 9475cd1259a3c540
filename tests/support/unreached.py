"""Headers in which DXC sees an edit to code that a kernel does not reach, or that is hard to read."""

TEMPLATES = """
template <typename T> T wave(T x) { return sin(x); }
template <typename T> T lift(T x) { return max(x, 2); }
"""
BOX = "template <typename T> struct Box { T v; T wave() { return sin(v); } T lift() { return max(v, 2); } };\n"
BUFFERS = "\nStructuredBuffer<float> Weights;\nStructuredBuffer<uint> Counts;"
STRUCTS = "struct A { float a; };\nstruct B { float b; };\n@\nStructuredBuffer<A> As;\nStructuredBuffer<B> Bs;"
BOTH, WEIGHED, A_AND_B = "wave(x) + lift(x)", "Weights[i] + Counts[i]", "As[i].a + Bs[i].b"
BOTH_METHODS = "((Box<float>)x).wave() + ((Box<float>)x).lift()"
# Each is a header, two texts for its `@`, and what the kernel computes.
FIRST_USES = {
    "a buffer": (f"@{BUFFERS}", "", "StructuredBuffer<uint> Spare;", WEIGHED),
    "an array of buffers": (f"@{BUFFERS}", "", "StructuredBuffer<uint> Spare[2];", WEIGHED),
    "a buffer in a namespace": (f"@{BUFFERS}", "", "namespace n { StructuredBuffer<uint> Spare; }", WEIGHED),
    "another name of the element": (f"typedef uint U;\n@{BUFFERS}", "", "StructuredBuffer<U> Spare;", WEIGHED),
    "another spelling of the element": (f"@{BUFFERS}", "", "StructuredBuffer<unsigned int> Spare;", WEIGHED),
    "a name that has changed its meaning": (
        f"namespace a {{ typedef int U; StructuredBuffer<U> First; }}\ntypedef uint U;\n@{BUFFERS}", "", "StructuredBuffer<U> Spare;", WEIGHED,
    ),
    "a buffer of a struct": (STRUCTS, "", "RWStructuredBuffer<B> Spare;", A_AND_B),
    "a cbuffer": (STRUCTS, "", "cbuffer Spare { B spare; };", A_AND_B),
    "a ConstantBuffer": (STRUCTS, "", "ConstantBuffer<B> Spare;", A_AND_B),
    "a groupshared variable": (STRUCTS, "", "groupshared B spare;", A_AND_B),
    "a loose uniform": (STRUCTS, "", "B spare;", A_AND_B),
    "a struct that holds it": (STRUCTS, "", "struct C { B held; }; struct D { C held; }; StructuredBuffer<D> Spare;", A_AND_B),
    "a struct that derives from it": (STRUCTS, "", "struct C : B { float c; }; StructuredBuffer<C> Spare;", A_AND_B),
    "a typedef of it": (STRUCTS, "", "typedef B C; StructuredBuffer<C> Spare;", A_AND_B),
    "a template that holds it": (STRUCTS, "", f"{BOX}StructuredBuffer<Box<B> > Spare;", A_AND_B),
    "a caller": (f"{TEMPLATES}@", "", "float spare(float x) { return lift(x); }", BOTH),
    "a method": (f"{TEMPLATES}@", "", "struct S { float spare(float x) { return lift(x); } };", BOTH),
    "a caller through a macro": (f"{TEMPLATES}#define LIFT lift\n@", "", "float spare(float x) { return LIFT(x); }", BOTH),
    "a caller of another instance": (f"{TEMPLATES}float spare(@ x) {{ return lift(x); }}", "int", "float", BOTH),
    "a caller whose argument changes": (f"{TEMPLATES}struct S {{ @ v; }};\nfloat spare(S s) {{ return lift(s.v); }}", "int", "float", BOTH),
    "a caller of a method of a template": (
        f"{BOX}@", "", "float spare(Box<float> box) { return box.lift(); }", BOTH_METHODS,
    ),
    "a caller with a local struct": (f"{TEMPLATES}@", "", "float spare(float x) { struct L { float v; } l = {x}; return lift(l.v); }", BOTH),
    "a caller of a template that a method returns": (
        f"{BOX}struct S {{ Box<float> get() {{ return (Box<float>)0; }} }};\n@", "", "float spare(S s) { return s.get().lift(); }", BOTH_METHODS,
    ),
    "a method that uses a field": (f"{BOX}struct S {{ Box<float> box; @ }};", "", "float spare() { return box.lift(); }", BOTH_METHODS),
    **{
        f"a caller through {early}": (f"{BOX}{early}\n{late} {{ Box<float> box; }};\n@", "", f"float spare() {{ return {use}.box.lift(); }}", BOTH_METHODS)
        for early, late, use in [
            ("typedef struct S Early;", "struct S", "((Early)0)"),
            ("struct S make();", "struct S", "make()"),
            ("struct O { struct I; static I make(); };", "struct O::I", "O::make()"),
        ]
    },
    "a use before a partial specialization": (
        "template <typename T, int N> struct P { static float get() { return 1; } };\n@\n"
        "template <typename T> struct P<T, 1> { static float get() { return 2; } };",
        "", "float spare() { return P<float, 1>::get(); }", "P<float, 1>::get()",
    ),
}  # fmt: skip
TRACE = "struct Hit { float t; };\n%s trace(uint kind, float x) {\n Hit hit = {0};\n if (x < 0) { hit.t = 1; }\n %s\n return hit;\n}\nstatic const int last = 1;"
STRANGE_FORMS = {
    "else switch": (TRACE % ("struct Hit", "else switch (kind) { case 0: hit.t = @; break; }"), "2", "9", "trace(i, x).t"),
    "else while": (TRACE % ("struct Hit", "else while (hit.t < x) { hit.t += @; }"), "2", "9", "trace(i, x).t"),
    "a class as the result": (TRACE % ("class Hit", "else for (;;) { hit.t = @; break; }"), "2", "9", "trace(i, x).t"),
    "a name in parentheses": ("float (get)(float x) { return x * @; }\nfloat other() { return 1; }", "2", "9", "get(x)"),
    "digraphs": ("float get(float x) <% return x * @; %>\nfloat other() { return 1; }", "2", "9", "get(x)"),
    "a variable after its struct": ("static struct S { float v; } s = {@};", "2", "9", "s.v"),
    "a type declared by a parameter": ("void f(struct Late late);\nstruct Late { float v[@]; };", "2", "9", "sizeof(Late)"),
    "a no-break space before a call": ("float helper(float x) { return x * @; }\nfloat get(float x) { return 1 +\xa0helper(x); }", "2", "9", "get(x)"),
    "a no-break space before a directive": ("\xa0#define ON\n#ifdef ON\n#define K @\n#else\n#define K 1\n#endif\n", "2", "9", "x * K"),
    "a name with an escape": ("float h\\u00e9(float x) { return x * @; }\n", "2", "9", "h\xe9(x)"),
    "using": ("namespace n { float get() { return @; } }\nusing namespace n;", "2", "9", "get()"),
    "an inherited method": ("struct A { float get() { return @; } };\nstruct B : A { float v; };\nstatic B b;", "2", "9", "b.get()"),
    "a static member": ("struct S { static float v; };\nfloat S::v = @;", "2", "9", "S::v"),
    "a prototype after a comma": ("void spare() { int a, get(float); }\nfloat get(@ x) { return x; }", "int", "float", "x"),
    "a factor of tessellation": ("struct F { float e[3] : SV_TessFactor; };\n@", "", "F patch(float x : X) { return (F)cos(x); }", "sin(x) + cos(x)"),
}  # fmt: skip
SAME = "#define SAME(a, b) (a == b)\n"
MESSAGES = {
    "a macro written out": (f"{SAME}float f(int a) {{ if (@) return 1; return 0; }}", "SAME(a, 1)", "(a == 1)", "f(i)"),
    "the same, unreached": (f"{SAME}float f(int a) {{ if (@) return 1; return 0; }}", "SAME(a, 1)", "(a == 1)", "x"),
    "the same, in a method": (f"{SAME}struct S {{ float f(int a) {{ if (@) return 1; return 0; }} }};", "SAME(a, 1)", "(a == 1)", "x"),
    "the same, in a template": (f"{SAME}template <typename T> T f(T a) {{ if (@) return 1; return 0; }}\nint g() {{ return f(1); }}", "SAME(a, 1)", "(a == 1)", "x"),
    "a branch of #if": (f"{SAME}#define BY_HAND @\nfloat f(int a) {{\n#if BY_HAND\nif ((a == 1))\n#else\nif (SAME(a, 1))\n#endif\nreturn 1; return 0; }}", "0", "1", "f(i)"),
    "a macro that is defined as itself": ("@\nfloat f(int a) { if ((a == 1)) return 1; return 0; }", "#define if(x) if(x)", "", "f(i)"),
    "two definitions that give the same tokens": ("#if @\n#define DO(s) s\n#else\n#define DO(s) a + 1\n#endif\nfloat f(int a) { DO(a + 1); return a; }", "0", "1", "x"),
    "a no-break space in an unused macro": ("#define UNUSED 2@\n", "", "\xa0", "x"),
    "a stray character in a dropped argument": ("#define LOG(x)\nfloat f() { LOG(@); return 1; }", "a", "a \xd7 b", "x"),
    "a macro call of many lines that makes a method": ("#define F(name, body) float name(float4 v) { body }\nstruct S {\nfloat w;\nF(spare,\nv += 1;\nreturn @;\n)\n};", "1", "v", "((S)x).w"),
    "an empty body": ("float f(int a) { if (a)@; return 1; }", "\n", "", "x"),
    "an empty body before a comment": ("float f(int a) { while (a);\n@{ a--; } return 1; }", "a++;", "", "x"),
    "a macro call of many lines": ("#define F(name, body) float name(float4 v) { body }\nF(spare,\n" + "v += 1;\n" * 12 + "return @;\n)\nfloat after() { return 1; }", "1", "v", "x"),
    "an instance of a template": ("template <typename T> float2 f(T v) { return v; }\nfloat2 spare(@ v) { return f(v); }", "float2", "float3", "x"),
    "a query that is not used": ("@", "", "static RayQuery<0> query;", "x"),
    "an array of them": ("static @ queries[2];", "int", "RayQuery<0>", "x"),
    "a typedef of one": ("typedef @ Q;\nstatic Q query;", "int", "RayQuery<0>", "x"),
    "an error in a method of a reached struct": ("struct S { float v; float spare() { return @; } };", "v", "nowhere", "((S)x).v"),
    "an error in a method of an unreached struct": ("struct S { float v; float spare() { return @; } };", "v", "nowhere", "x"),
    "an error in a namespace": ("namespace n { float spare() { return @; } }", "1", "nowhere", "x"),
    "a namespace that is not closed": ("namespace n { float spare() { return 1; } @", "}", "", "x"),
    "a brace that closes nothing": ("float spare() { return 1; } @", "", "}", "x"),
    "a name that `using` makes ambiguous": ("namespace n { static float v; }\nstatic float v;\n@\nfloat spare() { return v; }", "", "using namespace n;", "x"),
    "a pragma that hid a warning": ('@\nfloat2 spare(float3 v) { return v; }', '#pragma dxc diagnostic ignored "-Wconversion"', "", "x"),
}  # fmt: skip
CASES = FIRST_USES | STRANGE_FORMS | MESSAGES
