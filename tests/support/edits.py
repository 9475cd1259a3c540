"""A small shader tree, and random edits to it."""

import copy
import random
import re

HEADERS = ["inc/base.hlsli", "inc/more.hlsli"]
FLAGS = [
    [],
    [],
    [],
    ["-WX"],
    ["-WX"],
    ["-Od"],
    ["-O1"],
    ["-Zi"],
    ["-rootsig-define", "ROOT"],
    ["/rootsig-define", "CALLED_ROOT"],
    ["-Zpr"],
    ["-Od", "-WX"],
    ["-Qstrip_reflect"],
    ["-flegacy-resource-reservation"],
    ["-Wall"],
    ["-spirv"],
    ["-spirv", "-Od"],
    ["-spirv", "-WX"],
]
FLAGS_FOR_LEVEL_FOUR = [
    [],
    ["-Od"],
    ["-auto-binding-space", "1"],
    ["-Zi"],
    ["-Zi", "-Qstrip_debug"],
    ["-Zi", "-Qstrip_debug", "-Od"],
    ["-Zs", "-WX"],
    *[["-spirv"]] * 2,
    ["-spirv", "-fspv-target-env=vulkan1.3", "-fspv-reflect"],
    ["-spirv", "-fspv-preserve-bindings"],
    ["-spirv", "-Od"],
    ["-spirv", "-Zi"],
]
SHADERS = {"a": "ps_6_0", "b": "ps_6_0", "c": "vs_6_0", "d": "ps_6_0", "e": "lib_6_3", "k": "lib_6_3"}
STUBS = {"dim": "DIM", "bright": "BRIGHT"}  # Each defines its macro and includes the code that they share.
STUBBED = "stubbed.hlsl"
ENCODINGS = ["utf-8"] * 4 + ["utf-8-sig", "utf-16", "latin-1"]
HEADS = {
    "c": "float4 main(float x : X) : SV_Position",
    "e": "export float4 shade(float x)",
    "k": "float4 shade(float x)\n#ifdef __spirv__\n{ return x; }\n#endif\n;\n"
    '[shader("pixel")] float4 main(float x : X) : SV_Target',
}
BASE = [
    '#pragma once\n#define ROOT "CBV(b0)"\n#define CALLED_ROOT() "CBV(b0)"\n#define CAT(a, b) a##b',
    "#ifndef K\n#define K 2\n#endif",
    "#if K > 2\n#define ORDER row_major\n#else\n#define ORDER column_major\n#endif",
    "cbuffer Frame : register(b0) { float4x4 m; float gain; };",
    "struct S { float v; float get() { return v + 1; } float other() { return v * 3; } };",
    "template <typename T> T twice(T x) { return x + x; }",
    "template <int N> struct Fixed { static const int value = N; enum { twice = 2 * N }; };",
    "static const int unit = 1;",
    # Reached and unreached code both use these, so that either may be the first.
    "template <typename T> T wave(T x) { return sin(x); }\ntemplate <typename T> T lift(T x) { return max(x, 2); }",
    "#define LIFT(x) lift(x)\n#define SAME(a, b) (a == b)",
    "struct A { float a; };\nstruct B { float b; };",
    # Enough unreached code that a shader is compiled as its slice.
    f"float padding(float {(LONG := 'x' * 2500)}) {{ return {LONG}; }}",
]
BUFFERS = "\n".join(
    f"StructuredBuffer<{kind}> {name};"
    for kind, name in [("float", "Weights"), ("uint", "Counts"), ("A", "As"), ("B", "Bs")]
)
# Half of these are folded to a constant. The others run before the entry point, reached or not.
INITIALIZERS = [
    ("uint", "(1u << %d) / unit"), ("float", "1.0 / %d"), ("float3", "float3(1, unit, %d)"), ("int", "-%d * unit"),
    ("float2x2", "float2x2(1, 0, 0, %d)"), ("S", "{%d}"), ("bool", "%d > unit"), ("float", "sqrt(%d)"),
    ("float3", "float3(1, 2, 3) * %d"), ("float", "gain + %d"), ("S", "(S)%d"), ("int", "4 / (%d - unit)"),
    ("float", "float2(1, %d).y"), ("float", "5.5 %% %d"),
]  # fmt: skip
# Level 4 leaves each of these out of the key, though it changes the bytes of SPIR-V or of a library.
TRACES = [
    "Texture2D<float> trace%d : register(t40);", "StructuredBuffer<uint> trace%d : register(t41);",
    "RWTexture1D<int> trace%d[2] : register(u42);", "static const uint trace%d[2] = {2, 1};",
    "float trace%d(float x) { return max(x, 3) + sin(x); }", "float trace%d() { return m[1][1] + gain; }",
]  # fmt: skip
KINDS = ["comment", "layout", "body", "add"] * 3 + [
    "member",
    "member",
    "rename",
    "remove",
    "move",
    "macro",
    "number",
    "error",
    "include",
    "flags",
    "character",
    "saving",
    "spelling",
]


class Generator:
    def __init__(self, seed, all_flags=FLAGS):
        self.random, self.all_flags = random.Random(seed), all_flags
        self.count = 0
        self.flags = self.random.choice(all_flags)
        self.files = {HEADERS[0]: list(BASE), HEADERS[1]: ['#pragma once\n#include "base.hlsli"']}
        if self.random.random() < 0.15:
            self.files[HEADERS[0]].insert(3, "#pragma pack_matrix(ORDER)")
        if header_comes_first := self.random.random() < 0.6:
            self.files[HEADERS[0]].append("struct Own { float p; float q; };")
        for header in HEADERS:
            for _ in range(6):
                self.files[header].append(self.declaration(header))
        self.files[HEADERS[1]].append(BUFFERS)
        if all_flags is FLAGS_FOR_LEVEL_FOUR and self.random.random() < 0.7:
            numbers = iter(range(20, 30))
            self.files[HEADERS[1]][-1] = re.sub(";", lambda _: f" : register(t{next(numbers)});", BUFFERS)
        for file in [*(f"{name}.hlsl" for name in SHADERS), STUBBED]:
            own = "struct Own { float p; };" if file[0] in "ab" else "struct Own { float p; float q; };"
            items = self.files[file] = [own, '#include "more.hlsli"']
            if header_comes_first:
                items[0] = self.random.choice(["", "#define UNRELATED 1", "#ifndef K\n#define K 3\n#endif"])
                items.append(self.declaration(file))
            head = HEADS.get(file[0], "float4 main(float x : X) : SV_Target")
            value = f"{self.expression(file)} + {self.random.choice(['x', 'wave(x) + lift(x)'])}"
            value += self.random.choice(["", " + Weights[x] + Counts[x]", " + As[x].a + Bs[x].b"])
            value += {"k.hlsl": " + shade(x)", STUBBED: "\n#ifdef BRIGHT\n + 1\n#else\n + 2\n#endif\n"}.get(file, "")
            items.append(f"{head} {{ return {value}; }}")
        self.files |= {f"{name}.hlsl": [f"#define {macro}", f'#include "{STUBBED}"'] for name, macro in STUBS.items()}
        self.savings = {name: self.saving() for name in self.files}

    def saving(self):
        """How an editor saves a file: its encoding, its line ending, and whether the last line has one."""
        choose = self.random.choice
        return choose(ENCODINGS), choose(["\n", "\n", "\r\n"]), choose([True, False])

    def state(self):
        return copy.deepcopy((self.files, self.flags))

    def restore(self, state):
        self.files, self.flags = copy.deepcopy(state)

    def functions(self, file):
        visible = [*HEADERS[: HEADERS.index(file)], file] if file in HEADERS else [*HEADERS, file]
        text = " ".join(item for name in visible for item in self.files.get(name, ()))
        return [
            ("n::" if scope else "") + name
            for scope, name in re.findall(r"(namespace n \{ )?float (f\d+)\(float", text)
        ]

    def expression(self, file):
        terms = ["x", "K", "gain", "m[0][1]", "twice(x)", str(self.random.randrange(9)), "((S)x).get()"]
        terms += ["wave(x)", "LIFT(x)", "lift(1)", "SAME(x, 1)"]
        terms += [f"{name}({self.random.choice(['x', '1', '2u'])})" for name in self.functions(file)]
        return " + ".join(self.random.sample(terms, 2))

    def declaration(self, file):
        self.count += 1
        choose, n, value, digit = self.random.choice, self.count, self.expression(file), self.random.randrange(1, 5)
        known = choose([*(each for each in self.functions(file) if "::" not in each), "abs"])

        kind, initializer = choose(INITIALIZERS)

        def function(result=value, before=""):
            return f"float f{n}(float x) {{ {before}return {result}; }}"

        def used(declaration, use):
            return f"{declaration}\n{function(use)}" if self.random.random() < 0.7 else declaration

        rare = [
            f"namespace n {{ {function()} }}",
            f"float {known}({choose(['uint', 'int'])} x) {{ return {n}; }}",
            function(f"w.x + {value}", "float2 w = x.xxx; "),
            function(before="if (x > 1) \n; "),
            function(choose(["__LINE__", "CAT(__LI, NE__)", "__COUNTER__"])),
            function(f"o.{choose('pq')}", "Own o = (Own)x; "),
            function("\n#if K > 2\nx\n#else\n" + value + "\n#endif\n"),
            function("kept", f"static float kept = {digit}; "),
            function("l.v", "struct Local { float v; } l = {x}; "),
            # Declarations that come before, or after, their definitions.
            f"float late{n}(float x);\n{function(f'late{n}(x)')}\nfloat late{n}(float x) {{ return {value}; }}",
            used(f"float never{n}(float x);", f"never{n}(x)"),
            f"{choose(['', 'static ', 'inline ', 'precise ', '[noinline] '])}float {known}(float x{choose(['', ' = 1'])});",
            used(f"struct F{n}; struct F{n} {{ float go(float x); }};\nfloat F{n}::go(float x) {{ return {value}; }}", f"((F{n})0).go(x)"),
            # Templates.
            f"struct L{n};\ntemplate <typename T> float get{n}() {{ return ((T)0).v; }}\n{function(f'get{n}<L{n}>()')}\nstruct L{n} {{ float v; }};",
            used(f"namespace h{n} {{ typedef float Texture2D; Texture2D hidden; }}", f"h{n}::hidden"),
            used(f"template <typename T> T t{n}(T x) {{ return {known}(x); }}", f"t{n}(x)"),
            function(f"Fixed<{digit}>::{choose(['value', 'twice'])}"),
            f"template <> {(scalar := choose(['uint', 'int', 'float']))} twice<{scalar}>({scalar} x) {{ return {digit}; }}",
            used(f"template <typename T> struct Box{n} {{ T v; T get() {{ return v + {digit}; }} }};", f"((Box{n}<float>)x).get()"),
            # What only reached code uses otherwise.
            *[f"{choose(['', 'RW'])}StructuredBuffer<{choose(['uint', 'float', 'A', 'B'])}> spare{n};"] * 2,
            f"{choose(['groupshared', 'static', ''])} {choose('AB')} spare{n};",
            f"cbuffer Spare{n} {{ {choose('AB')} spare{n}; }};",
            *[function(before=f"if ({choose(['SAME(x, 1)', '(x == 1)'])}) x++; ")] * 2,
            f"struct A f{n}(uint k) {{ A r = {{0}}; if (k) {{ r.a = 1; }} else switch (k) {{ case 0: r.a = {digit}; }} return r; }}",
            # Every other kind.
            used(f"static float g{n} = {known}(1.0f);", f"g{n}"),
            used(f"static const float c{n} = (float){n};", f"c{n}"),
            used(f"static const float table{n}[2] = {{1, {digit}}};", f"table{n}[x > 0]"),
            *[used(f"static {choose(['const ', ''])}{kind} k{n} = {initializer % digit};", f"(float)k{n}")] * 4,
            used(f"static const int z{n} = {digit} - 1;\nstatic const int q{n} = 4 / z{n}, r{n} = q{n};", f"r{n}"),
            used(f"static const {choose(['float', 'float2'])} v{n} = {digit};\nstatic const float w{n} = v{n};", f"w{n}"),
            used(f"float loose{n};", f"loose{n}"),
            f"float placed{n} : register(c{digit});",
            used(f"struct {{ float v; }} unnamed{n};", f"unnamed{n}.v"),
            used(f"struct N{n} {{ struct {{ float v; }} inner; }};\nStructuredBuffer<N{n}> nested{n};", f"nested{n}[0].inner.v"),
            used(f"namespace m{n} {{ cbuffer Twin {{ float twin{n}; }}; Texture2D<float> map; }}", f"twin{n} + m{n}::map.Load(0)"),
            used(f"Texture2D<{choose(['', 'unorm ', 'snorm '])}float> at{n}{choose(['', '[2]'])} : register({choose('tttu')}{digit});", f"at{n}.Load(0)"),
            used(f"StructuredBuffer<{choose(['row', 'column'])}_major float2x3> rows{n};", f"rows{n}[0][1].x"),
            used(f"cbuffer P{n} {{ float4 p{n} : packoffset(c1); float o{n} : packoffset(c{digit}); }}", f"o{n}"),
            f"SamplerState sampler{n}{choose(['', ' : register(s0)', ' : register(s0) { Filter = LINEAR; }'])};",
            f"struct Big{n} {{ float4 v[{digit}00]; }};\n{choose(['Structured', 'Constant'])}Buffer<Big{n}> big{n};",
            used(f"struct H{n} {{ Texture2D<float> t; float v; }};\nH{n} holder{n};", f"holder{n}.v"),
            used(f"struct C{n} {{ static const int count = {digit}; float v[count]; }};", f"C{n}::count"),
            used(f"using Other{n} = {choose(['S', 'Own', 'float'])};", f"(float)((Other{n})x)"),
            used(f"interface I{n} {{ float get(); }};\nclass A{n} : I{n} {{ float v; float get() {{ return {digit}; }} }};", f"((A{n})x).get()"),
            f"groupshared float shared{n}[{digit}];",
            f"StructuredBuffer<{choose(['float', 'float2', 'S', 'Own'])}> b{n};",
            used(f"Texture2D<float> map{n};", f"map{n}.Load(0)"),
            used(f"ConstantBuffer<S> held{n};", f"held{n}.v"),
            used(f"{choose(['c', 't'])}buffer B{n} {{ float2x{digit} in{n}; }};", f"in{n}[1][0]"),
            used(f"typedef float{digit} Alias{n};", f"((Alias{n})x).x"),
            used(f"enum {choose(['', 'class '])}E{n} {{ first{n}, second{n} = {digit} }};", f"(int)E{n}::second{n}"),
            used(f"struct T{n} {{ float go(float x) {{ return {value}; }} }};", f"((T{n})0).go(x)"),
            used(f"struct D{n} : S {{ uint bits : {digit}; float operator+(float x) {{ return v * x; }} }};", f"((D{n})x + x)"),
            f"#pragma pack_matrix({choose(['row_major', 'column_major', 'ORDER'])})",
            f'#pragma dxc diagnostic {choose(["ignored", "warning", "error"])} "-Wconversion"',
            f"#undef K\n#define K {digit}",
            '#if __has_include("optional.hlsli")\n#undef K\n#define K 8\n#endif',
        ]  # fmt: skip
        if self.random.random() < 0.1:
            condition = choose(["#ifdef BRIGHT", "#ifdef DIM", "#if K > 2"])
            return f"{condition}\n{function()}\n#else\n{function(self.expression(file))}\n#endif"
        return function() if self.random.random() < 0.4 else choose(rare)

    def substitute(self, items, pattern, replacements):
        places = [(index, match) for index, item in enumerate(items) for match in re.finditer(pattern, item)]
        if places:
            index, match = self.random.choice(places)
            items[index] = (
                items[index][: match.start()] + self.random.choice(replacements) + items[index][match.end() :]
            )

    def edit(self):
        """Returns the kind of edit."""
        choose = self.random.choice
        file, kind = choose([*HEADERS * 5, STUBBED, *(f"{name}.hlsl" for name in [*SHADERS, *STUBS])]), choose(KINDS)
        items = self.files[file]
        index = self.random.randrange(len(items))
        if self.all_flags is FLAGS_FOR_LEVEL_FOUR and self.random.random() < 0.25:
            kind, self.count = "trace", self.count + 1
            self.files[HEADERS[0]].insert(len(BASE), choose(TRACES) % self.count)
        elif kind == "comment":
            items.insert(
                index, choose(["// note", "/* a\n b */", "// don't", "// café", "", "/* /* */", "// on \\", '// "'])
            )
        elif kind == "layout":
            self.substitute(items, r"\s", ["  ", "\n", "\t", " /* c */ ", " \\\n", "", " // c\n"])
        elif kind == "body":
            self.substitute(items, r"(?<=return )\w+\b(?![(:.\[<])|(?<=\+ )x\b", ["x", "K", "gain", *"12345"])
        elif kind == "add":
            items.insert(choose([len(items)] * 3 + [index]), self.declaration(file))
        elif kind in ("remove", "move"):
            item = items.pop(index) if len(items) > 1 else ""
            items.insert(self.random.randrange(len(items) + 1), item if kind == "move" else "")
        elif kind == "member":
            self.count += 1
            name = choose([f"member{self.count}"] * 4 + ["get", "gain", "S", "v"])
            members = [
                f"float {name}; ",
                f"float {name}() {{ return 3; }} ",
                f"static const int {name} = 2; ",
                f"S {name}; ",
            ]
            self.substitute(items, r"(?<=[\w)] \{ )(?=float\w* \w+[;\[ ])", members)
        elif kind == "rename":
            names = re.findall(r"\b[a-zA-Z]+\d+\b", " ".join(items))
            self.substitute(items, r"\b(?!float)[a-zA-Z]+\d+\b", [*names, "gain", "Own", "main", "abs"])
        elif kind == "macro":
            self.substitute(self.files[HEADERS[0]], *choose([
                (r"(?<=#define K )\d", "123"),
                (r"(?<=CBV\(b0)[^)]*", ["", ", flags=DATA_STATIC"]),
                (r"(?<=ORDER )\w+", ["row_major", "column_major"]),
            ]))  # fmt: skip
        elif kind == "number":
            self.substitute(items, r"(?<=[<= \[])[1-4]\b", "1234")
        elif kind == "error":
            self.substitute(items, r"return|;|float\b", ["return nowhere +", "", "S", "}", "void"])
        elif kind == "character":
            self.substitute(items, r"(?s).", [*"{}();#\"'/*\\ x", ""])
        elif kind == "saving":
            self.savings[file] = self.saving()
        elif kind == "spelling":
            self.substitute(items, r"SAME\(x, 1\)|\(x == 1\)", ["SAME(x, 1)", "(x == 1)"])
        elif kind == "include":
            name = choose(["more.hlsli", "inc/optional.hlsli"])
            if self.files.pop(name, None) is None:
                self.files[name] = [*self.files[HEADERS[1]], "float shadow() { return 1; }"]
        else:
            self.flags = choose(self.all_flags)
        return kind

    def write(self, tree, *, for_dxc=False):
        """DXC called directly cannot read UTF-16, so its copy has UTF-8 there."""
        for name in ("more.hlsli", "inc/optional.hlsli"):
            (tree.root / name).unlink(missing_ok=True)
        # SPIR-V for Vulkan cannot export a function, and so `k` has its own `shade` there.
        shaders = {name: profile for name, profile in SHADERS.items() if name != "e" or "-spirv" not in self.flags}
        entries = [f"{name}: {{source: {name}.hlsl, profile: {profile}}}" for name, profile in shaders.items()]
        entries += [f"{name}: {{source: {name}.hlsl, profile: ps_6_0}}" for name in STUBS]
        entries.append("p: {source: a.hlsl, profile: ps_6_0, permutations: {K: [2, 3]}}")
        rest = "target: spirv" if "-spirv" in self.flags else "links: {l: {inputs: [e, k], profile: ps_6_3}}"
        arguments = [each for each in self.flags if each != "-spirv"]
        tree.configure(
            f"include_dirs: [inc]\nargs: {arguments}\npack: all.pack\nshaders: {{{', '.join(entries)}}}\n{rest}"
        )
        for name, items in self.files.items():
            encoding, line_end, ends_last_line = self.savings.get(name, ("utf-8", "\n", True))
            text = ("\n".join(items) + "\n" * ends_last_line).replace("\n", line_end)
            tree.write({name: text.encode("utf-8" if for_dxc and encoding == "utf-16" else encoding)})
