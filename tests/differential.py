"""Random edits to generated shader trees, each checked against uncached DXC.

A long run: python tests/differential.py EDITS [FIRST_SEED]
"""

import collections
import copy
import random
import re
import shutil
import sys
import tempfile
from pathlib import Path

from support import Tree, compile_directly, without_digest

from shaderlink import driver
from shaderlink.config.planner import load_plan
from shaderlink.engine.build import Build
from shaderlink.engine.engine import Engine
from shaderlink.job import Settings

EDITS_PER_TREE = 100
HEADERS = ["inc/base.hlsli", "inc/more.hlsli"]
FLAGS = [
    [],
    [],
    [],
    ["-WX"],
    ["-Od"],
    ["-O1"],
    ["-Zi", "-Qembed_debug"],
    ["-rootsig-define", "ROOT"],
    ["-Zpr"],
    ["-Wall"],
]
SHADERS = {"a": "ps_6_0", "b": "ps_6_0", "c": "vs_6_0", "d": "ps_6_0", "e": "lib_6_3"}
BASE = [
    '#pragma once\n#define ROOT "CBV(b0)"\n#define CAT(a, b) a##b',
    "#ifndef K\n#define K 2\n#endif",
    "cbuffer Frame : register(b0) { float4x4 m; float gain; };",
    "struct S { float v; float get() { return v + 1; } float other() { return v * 3; } };",
    "template <typename T> T twice(T x) { return x + x; }",
]


class Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.count = 0
        self.flags = self.random.choice(FLAGS)
        self.files = {HEADERS[0]: list(BASE), HEADERS[1]: ['#pragma once\n#include "base.hlsli"']}
        for header in HEADERS:
            for _ in range(6):
                self.files[header].append(self.declaration(header))
        for name, profile in SHADERS.items():
            own = "struct Own { float p; };" if name in "ab" else "struct Own { float p; float q; };"
            self.files[f"{name}.hlsl"] = [own, '#include "more.hlsli"']
            head = {
                "ps": "float4 main(float x : X) : SV_Target",
                "vs": "float4 main(float x : X) : SV_Position",
                "li": "export float4 main(float x)",
            }
            self.files[f"{name}.hlsl"].append(f"{head[profile[:2]]} {{ return {self.expression(f'{name}.hlsl')}; }}")

    def functions(self, file):
        visible = [*HEADERS[: HEADERS.index(file)], file] if file in HEADERS else [*HEADERS, file]
        text = " ".join(item for name in visible for item in self.files.get(name, ()))
        return [
            ("n::" if scope else "") + name
            for scope, name in re.findall(r"(namespace n \{ )?float (f\d+)\(float", text)
        ]

    def expression(self, file):
        terms = ["x", "K", "gain", "m[0][1]", "twice(x)", str(self.random.randrange(9)), "((S)x).get()"]
        terms += [f"{name}({self.random.choice(['x', '1', '2u'])})" for name in self.functions(file)]
        return " + ".join(self.random.sample(terms, 2))

    def declaration(self, file):
        self.count += 1
        name, value = f"f{self.count}", self.expression(file)
        known = self.random.choice([*(each for each in self.functions(file) if "::" not in each), "abs"])
        plain = f"float {name}(float x) {{ return {value}; }}"
        rare = [
            f"namespace n {{ {plain} }}",
            f"float {known}({self.random.choice(['uint', 'int'])} x) {{ return {self.count}; }}",
            f"float {name}(float x) {{ float2 w = x.xxx; return w.x + {value}; }}",
            f"float {name}(float x) {{ if (x > 1) \n; return {value}; }}",
            f"float {name}(float x) {{ return {self.random.choice(['__LINE__', 'CAT(__LI, NE__)', '__COUNTER__'])}; }}",
            f"float {name}(float x) {{ Own o = (Own)x; return o.{self.random.choice('pq')}; }}",
            f"float {name}(float x) {{\n#if K > 2\nreturn x;\n#else\nreturn {value};\n#endif\n}}",
            f"static float g{self.count} = {known}(1.0f);",
            f"StructuredBuffer<{self.random.choice(['float', 'float2', 'S', 'Own'])}> b{self.count};",
            f"static const float c{self.count} = (float){self.count};",
            f"struct T{self.count} {{ float go(float x) {{ return {value}; }} }};",
            f"template <typename T> T t{self.count}(T x) {{ return {known}(x); }} float {name}(float x) {{ return t{self.count}(x); }}",
            f"#pragma pack_matrix({self.random.choice(['row', 'column'])}_major)",
            f"#undef K\n#define K {self.random.randrange(5)}",
            '#if __has_include("optional.hlsli")\n#undef K\n#define K 8\n#endif',
        ]
        return plain if self.random.random() < 0.5 else self.random.choice(rare)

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
        file = choose([*HEADERS * 4, *(f"{name}.hlsl" for name in SHADERS)])
        items, kind = (
            self.files[file],
            choose(
                ["comment", "layout", "body", "add"] * 3
                + ["remove", "move", "macro", "error", "include", "flags", "character"]
            ),
        )
        index = self.random.randrange(len(items))
        if kind == "comment":
            items.insert(index, choose(["// note", "/* a\n b */", "// don't", "", "/* /* */", "// on \\", '// "']))
        elif kind == "layout":
            self.substitute(items, r"\s", ["  ", "\n", "\t", " /* c */ ", " \\\n", "", " // c\n"])
        elif kind == "body":
            self.substitute(items, r"(?<=return )\w+\b(?![(:.\[])|(?<=\+ )x\b", ["x", "K", "gain", *"12345"])
        elif kind == "add":
            items.insert(choose([len(items)] * 3 + [index]), self.declaration(file))
        elif kind in ("remove", "move"):
            item = items.pop(index) if len(items) > 1 else ""
            items.insert(self.random.randrange(len(items) + 1), item if kind == "move" else "")
        elif kind == "macro":
            self.substitute(
                self.files[HEADERS[0]], r"(?<=#define K )\d|(?<=CBV\(b0)[^)]*", ["3", "1", ", flags=DATA_STATIC"]
            )
        elif kind == "error":
            self.substitute(items, r"return|;|float\b", ["return nowhere +", "", "S", "}", "void"])
        elif kind == "character":
            self.substitute(items, r"(?s).", [*"{}();#\"'/*\\ x", ""])
        elif kind == "include":
            name = choose(["more.hlsli", "inc/optional.hlsli"])
            if self.files.pop(name, None) is None:
                self.files[name] = [*self.files[HEADERS[1]], "float shadow() { return 1; }"]
        else:
            self.flags = choose(FLAGS)
        return kind

    def write(self, tree):
        for name in ("more.hlsli", "inc/optional.hlsli"):
            (tree.root / name).unlink(missing_ok=True)
        entries = [f"{name}: {{source: {name}.hlsl, profile: {profile}}}" for name, profile in SHADERS.items()]
        entries.append("p: {source: a.hlsl, profile: ps_6_0, permutations: {K: [2, 3]}}")
        tree.configure(f"include_dirs: [inc]\nargs: {self.flags}\nshaders: {{{', '.join(entries)}}}")
        tree.write({name: "\n".join(items).encode() + b"\n" for name, items in self.files.items()})


def check(tree, engine, tally):
    plan = load_plan(str(tree.root / "shaderlink.yaml"))
    project = driver.open_project(engine, plan, str(tree.root / "shaderlink.yaml"), str(tree.out))
    keeper = driver.keeper_of(project, plan, str(tree.root / "shaderlink.yaml"))
    report = driver.run(project, keeper, Build(project, keeper, keep_going=True), plan.units)
    tally["compiles"] += report.compiles
    faults = []
    for job, outcome in zip(plan.units, report.shaders, strict=True):
        tally["jobs"] += 1
        if "the compiler crashed" in outcome.messages:  # it would take this process with it
            tally["DXC crashes"] += 1
            continue
        entry = [] if job.profile.startswith("lib") else ["-E", "main"]
        defines = [word for name, value in job.defines for word in ("-D", f"{name}={value}")]
        expected = compile_directly(tree.root, job.source, "-T", job.profile, *entry, "-I", "inc", *defines, *job.args)
        tally["jobs that DXC rejects"] += not expected.ok
        if expected.ok != (outcome.status != "failed"):
            faults.append(("false errors" if expected.ok else "missed errors", job.label))
        elif expected.ok and without_digest(tree.output(job.id)) != without_digest(expected.output):
            faults.append(("stale bytes", job.label))
        elif expected.messages != outcome.messages:
            faults.append(("wrong messages", job.label, expected.messages, outcome.messages))
    tally.update(fault[0] for fault in faults)
    return report.ok, faults


def run_tree(folder, seed, edits, tally):
    """Yields each fault."""
    tree, generator = Tree(folder / "tree"), Generator(seed)
    history, engine, was_ok = [], None, True
    try:
        for step in range(edits + 1):
            kind = "first"
            if step and not history:
                generator = Generator(generator.random.random())  # until a tree builds
            elif step and generator.random.random() < (0.1 if was_ok else 0.7):
                kind, (generator.files, generator.flags) = (
                    "revert",
                    copy.deepcopy(generator.random.choice(history[-3:])),
                )
            elif step:
                kind = generator.edit()
            if step % 20 == 0:  # a new process, as far as what is remembered goes
                if engine:
                    engine.close()
                engine = Engine(Settings(cache_dir=str(folder / "cache"), jobs=2))
            if generator.random.random() < 0.05:
                shutil.rmtree(tree.out, ignore_errors=True)
            generator.write(tree)
            was_ok, faults = check(tree, engine, tally)
            tally["edits"] += kind != "first"
            if was_ok:
                history.append(copy.deepcopy((generator.files, generator.flags)))
            yield from ((seed, step, kind, *fault) for fault in faults)
    finally:
        engine.close()


if __name__ == "__main__":
    total, first = collections.Counter({"stale bytes": 0, "missed errors": 0}), int([*sys.argv, 0][2])
    for tree_seed in range(first, first + int(sys.argv[1]) // EDITS_PER_TREE):
        with tempfile.TemporaryDirectory() as scratch:
            for found in run_tree(Path(scratch), tree_seed, EDITS_PER_TREE, total):
                print(found, flush=True)
    print(dict(total))
