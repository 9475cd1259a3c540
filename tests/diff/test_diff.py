"""`shaderlink diff`, on real repositories."""

import json
import os

import pytest

from support.tree import COMMAND, ONE_SHADER, PIXEL, Tree, counted, run, tool

USES_HEADER = '#include "%s"\n' + PIXEL % "value()"
VALUE = "float value() { return %s; }\n"
PASS_THAT_DOES_NOTHING = (
    "import dataclasses\n@dataclasses.dataclass(frozen=True)\nclass A:\n def run(self, module): ..."
)


def git(tree, *words):
    settings = ("-c", "user.name=a", "-c", "user.email=a@example.com", "-c", "protocol.file.allow=always")
    return run(tool("git"), *settings, *words, cwd=tree.root).stdout


def commit(tree):
    git(tree, "init", "-q")
    git(tree, "add", "-A")
    git(tree, "commit", "-qm", "a commit", "--allow-empty")
    return tree


def everything_in(folder):
    paths = [folder, *folder.rglob("*")]
    return {path: (path.lstat().st_mtime_ns, path.lstat().st_ctime_ns, path.lstat().st_size) for path in paths}


def diff(tree, *arguments, status=0, revision="HEAD"):
    """Every use also checks that nothing in the checkout, or in its .git, was touched."""
    before = everything_in(tree.root)
    done = tree.cli("diff", revision, *arguments, status=status)
    assert everything_in(tree.root) == before
    return done


def listed(tree, *arguments, **options):
    content = json.loads(diff(tree, *arguments, "--json", **options).stdout)
    assert content["version"] == 1
    return content["shaders"]


def reasons(tree, *arguments, **options):
    return {each["name"]: each["reason"] for each in listed(tree, *arguments, **options)}


def test_what_comes_goes_and_changes(tree):
    config = """
        shaders:
          lit: {source: lit.hlsl, profile: ps_6_0, permutations: {N: [0, 1, 2]}}
          fx: {source: "fx/**/*.hlsl", profile: ps_6_0}
    """
    header = "Texture2D noise : register(t3);\nfloat fog(float x) { return x; }\n" + VALUE % 1
    lit = '#include "h.hlsli"\nfloat4 main(float x : X) : SV_Target { return N ? fog(x) * N : 0; }'
    effects = {f"fx/{name}.hlsl": USES_HEADER % "../h.hlsli" for name in ("same", "small")}
    commit(tree.configure(config, lit=lit).write({"h.hlsli": header, "fx/old/gone.hlsl": PIXEL % 1, **effects}))
    assert diff(tree).stdout == "0 changed, 0 added, 0 removed, 6 unchanged\n"
    tree.edit("h.hlsli", "return x;", "return sin(x) * noise[int2(x, 0)].x;")
    tree.edit("fx/small.hlsl", "value()", "2")
    (tree.root / "fx/old/gone.hlsl").unlink()
    tree.write({"fx/new.hlsl": PIXEL % 3})
    found = listed(tree)
    assert [(each["name"], each["defines"], each["change"]) for each in found] == [
        ("lit", {"N": "1"}, "changed"),
        ("lit", {"N": "2"}, "changed"),
        ("new", {}, "added"),
        ("old/gone", {}, "removed"),
        ("small", {}, "changed"),
    ]
    assert (found[0]["reason"], found[0]["bindings"]) == (
        "h.hlsli changed (function fog)",
        ["noise added: texture f32 2d at t3"],
    )
    assert (found[2]["before"], found[2]["after"]["instructions"], found[3]["after"]) == (None, 5, None)
    compiles = counted()["compiles"]
    text, table = diff(tree).stdout, diff(tree, "--markdown").stdout
    assert counted()["compiles"] == compiles
    before, after = (sum(each[side]["instructions"] for each in found[:2]) for side in ("before", "after"))
    assert text.startswith("changed lit (2 permutations)\n        h.hlsli changed (function fog)\n")
    assert f"instructions {before} -> {after} (+{after - before}), texture_ops 0 -> 2 (+2)\n" in text
    assert "| `lit (2 permutations)` | changed | " in table and "not GPU time" in table
    assert tree.build().compiles == 0
    assert found[0]["after"]["size"] == len(tree.output("lit.N-1.dxil"))


def test_changed_bindings(tree):
    config = """
        dxil_args: [-Qstrip_reflect]
        output: "{variant}/{name}"
        variants: {dxil: {}, spirv: {target: spirv, spirv_args: [-fspv-target-env=vulkan1.2]}}
        shaders: {a: {source: a.hlsl, profile: ps_6_0}}
    """
    source = """
        cbuffer Grown : register(b0) { float4 k; }; cbuffer Swapped : register(b1) { float x, y; };
        Texture2D<unorm float4> moved[] : register(t2, space100); RWStructuredBuffer<float2> gone : register(u3);
        float4 main() : SV_Target { return k * x * y * moved[1][int2(0, 0)] * gone[0].x; }
    """
    commit(tree.configure(config, a=source))
    for old, new in ("k; }", "k, l; }"), ("x, y", "y, x"), ("space100", "space101"), (" * gone[0].x", ""):
        tree.edit("a.hlsl", old, new)
    assert {each["variant"]: each["bindings"] for each in listed(tree, "--variant=dxil", "--variant=spirv")} == {
        "dxil": [
            "gone removed: UAV struct r/w of 8 bytes at u3",
            "Grown changed: cbuffer of 16 bytes at cb0 -> cbuffer of 32 bytes at cb0",
            "Swapped has other members",
            "moved changed: texture unorm_f32 2d[unbounded] at t2,space100 -> texture unorm_f32 2d[unbounded] at t2,space101",
        ],
        "spirv": [
            "gone removed: RWStructuredBuffer of 8 bytes at binding 3, set 0",
            "moved changed: Texture2D[unbounded] at binding 2, set 100 -> Texture2D[unbounded] at binding 2, set 101",
            "Grown changed: ConstantBuffer of 16 bytes at binding 0, set 0 -> ConstantBuffer of 32 bytes at binding 0, set 0",
            "Swapped has other members",
        ],
    }


def test_debug_information_alone_is_no_change(tree):
    config = """
        output: "{variant}/{name}"
        variants:
          embedded: {args: [-Zi, -Zss]}
          apart: {outputs: [binary, pdb]}
          lines: {target: spirv, args: [-Zi]}
          rich: {target: spirv, args: [-fspv-debug=vulkan]}
          names: {target: spirv}
        shaders: {a: {source: a.hlsl, profile: ps_6_0}}
    """
    source = "float4 main(uint i : I) : SV_Target { float row[4] = {i, 2, 3, 4}; row[i / 2] = 7; return row[i]; }"
    variants = [f"--variant={each}" for each in ("embedded", "apart", "lines", "rich", "names")]
    commit(tree.configure(config, a=source)).write({"a.hlsl": "// Moved.\n\n" + source.replace("row", "values")})
    assert listed(tree, *variants) == []
    tree.edit("a.hlsl", "7", "8")
    assert [each["reason"] for each in listed(tree, *variants)] == ["a.hlsl changed (function main)"] * 5


def test_includes_are_read_at_the_revision_wherever_they_lie(tree, tmp_path):
    """The config is in a subfolder, and includes another that has since been renamed."""
    library = commit(Tree(tmp_path / "library").write({"h.hlsli": VALUE % 1}))
    includes = {
        "above": "../common/H.hlsli",
        "absolute": f"{tree.root}/common/h.hlsli",
        "linked": "link/h.hlsli",
        "beside_a_link": "link/../common/h.hlsli",
        "submodule": "../library/h.hlsli",
        "shadowed": "s.hlsli",
        "option": "o.hlsli",
        "outside": "../../library/h.hlsli",
        "ignored": "generated/h.hlsli",
        "untracked": "made.hlsli",
    }
    tree.write({f"game/{name}.hlsl": USES_HEADER % path for name, path in includes.items()})
    shaders = 'include_dirs: [../common]\nshaders: {all: {source: "*.hlsl", profile: ps_6_0}}'
    tree.write({"game/shaderlink.yaml": "include: [old.cfg]", "game/old.cfg": shaders, ".gitignore": "generated/"})
    headers = ("common/h", "common/s", "extra/o", "game/generated/h")
    tree.write({f"{each}.hlsli": VALUE % 1 for each in headers})
    (tree.root / "game/link").symlink_to("../common")
    git(commit(tree), "submodule", "add", "-q", library.root, "library")
    commit(tree)
    (tree.root / "game/old.cfg").rename(tree.root / "game/new.cfg")
    tree.write({"game/shaderlink.yaml": "include: [new.cfg]"})
    tree.write({f"{each}.hlsli": VALUE % 2 for each in ("common/h", "extra/o", "library/h", "game/s", "game/made")})
    done = diff(tree, "game/shaderlink.yaml", "-I", "extra", "--json")
    found = {each["name"]: each["reason"] for each in json.loads(done.stdout)["shaders"]}
    assert found.keys() == includes.keys() - {"outside", "ignored", "untracked"}
    assert found["shadowed"] == "s.hlsli appeared (function value)"
    assert "HEAD is built with today's game/made.hlsli, which git does not track" in done.stderr


def test_a_generated_config_with_absolute_paths(tree, tmp_path):
    commit(tree.write({"a.hlsl": USES_HEADER % "h.hlsli", "inc/h.hlsli": VALUE % 1})).write({"inc/h.hlsli": VALUE % 2})
    shader = f"{{source: {tree.root}/a.hlsl, profile: ps_6_0, include_dirs: [{tree.root}/inc], args: [-spirv, -Zi]}}"
    generated = Tree(tmp_path / "generated").configure(f"shaders: {{a: {shader}}}")
    assert reasons(generated) == {"a": f"{tree.root}/inc/h.hlsli changed (function value)"}
    generated.edit("shaderlink.yaml", "a.hlsl", "*.hlsl")
    assert "*.hlsl' to a revision; make it relative" in diff(generated, status=1).stderr


def test_a_checkout_with_crlf_and_a_filter(tree):
    commit(tree.configure(f"outputs: [binary, pdb]\n{ONE_SHADER}", a=USES_HEADER % "h.hlsli"))
    for name, value in ("core.autocrlf", "true"), ("filter.f.clean", "tr 1 @"), ("filter.f.smudge", "tr @ 1"):
        git(tree, "config", name, value)
    commit(tree.write({".gitattributes": "*.hlsli filter=f", "h.hlsli": VALUE % 1}))
    for name in ("a.hlsl", "h.hlsli"):
        (tree.root / name).unlink()
    git(tree, "checkout", ".")
    assert (tree.root / "h.hlsli").read_bytes().endswith(b"1; }\r\n")
    assert (listed(tree), counted()["compiles"]) == ([], 1)


def test_links_and_users_passes_are_those_of_the_revision(tree):
    config = """
        shaders:
          library: {source: library.hlsl, profile: lib_6_3}
          entry: {source: entry.hlsl, profile: lib_6_3}
          edited: {source: a.hlsl, profile: ps_6_0, pipeline: [tools/swap.py]}
        links: {linked: {inputs: [library, entry], profile: ps_6_3}}
    """
    code = """
        from dataclasses import dataclass
        from pathlib import Path
        from names import FILE

        @dataclass(frozen=True)
        class Swap:
            def run(self, module):
                new = Path(FILE).read_text() if Path(FILE).exists() else "2.0"
                for function in module.functions:
                    function.words[:] = [new if each == "1.000000e+00" else each for each in function.words]
    """
    entry = 'float value();\n[shader("pixel")] ' + PIXEL % "value()"
    tree.configure(config, library="export " + VALUE % 1, entry=entry, a=PIXEL % 1)
    commit(tree.write({"tools/swap.py": code, "tools/names.py": "FILE = 'data/old'", "data/old": "4.0"}))
    tree.write({"library.hlsl": "export " + VALUE % 2, "tools/names.py": "FILE = 'data/new'", "data/new": "2.0"})
    assert reasons(tree) == {
        "library": "library.hlsl changed (function value)",
        "linked": "its input library changed",
        "edited": "the code of pass tools/swap.py changed; data/new appeared",
    }
    assert reasons(commit(tree).write({"data/new": "8.0"})) == {"edited": "data/new changed"}
    # Nothing tells which files a program reads. Were the file missing at the revision, the pass would write 2.0 there.
    program = "__import__('os').popen('cat data/new || echo 2.0').read().strip() #"
    tree.edit("tools/swap.py", "Path(FILE).read_text()", program)
    assert list(reasons(commit(tree).write({"data/new": "2.0"}))) == ["edited"]


def test_a_config_or_a_variant_that_the_revision_lacks(tree):
    commit(tree.write({"a.hlsl": PIXEL % 1}))
    config = 'shaders: {a: {source: a.hlsl, profile: ps_6_0}, more: {source: "new/*.hlsl", profile: ps_6_0}}\n'
    tree.configure(config, a=PIXEL % 2).write({"new/b.hlsl": PIXEL % 1})
    assert reasons(tree) == {"a": "a.hlsl changed (function main)", "b": "it is not in HEAD"}
    assert [each["change"] for each in listed(commit(tree), revision="HEAD~")] == ["added"] * 2
    tree.configure(config + "variants: {metal: {target: msl}}")
    found = listed(tree, "--variant", "metal")
    assert [(each["change"], each["variant"], each["after"]["instructions"]) for each in found] == [
        ("added", "metal", 2)
    ] * 2


def test_a_failure_or_a_passed_budget_is_the_status_and_the_rest_is_listed(tree):
    config = 'shaders: {all: {source: "*.hlsl", profile: ps_6_0}}\n'
    commit(tree.configure(config + "budget: {size: 1}", mended="?", broken=PIXEL % 1, edited=PIXEL % 1))
    tree.configure(config, mended=PIXEL % 1, broken="!", edited=PIXEL % 2)
    done = diff(tree, "--json", status=1)
    assert {each["name"]: each["reason"] for each in json.loads(done.stdout)["shaders"]} == {
        "mended": "it does not build at HEAD",
        "broken": "it does not build",
        "edited": "edited.hlsl changed (function main)",
    }
    assert "in mended at HEAD" in done.stderr and "budget" not in done.stderr
    commit(tree.configure(config, broken=PIXEL % 1)).configure(config + "budget: {instructions: 4}")
    assert "edited is over its budget: instructions is 5" in diff(tree, "--markdown", status=1).stdout
    commit(tree.configure("shader: 1")).configure(config)
    assert diff(tree, status=1).stderr.startswith("HEAD:shaderlink.yaml:1:1: error: unknown key 'shader'")


def test_a_name_stays_text_in_markdown(tree):
    commit(tree.configure("shaders: {}")).configure(
        'shaders: {a: {source: a.hlsl, profile: ps_6_0, permutations: {N: ["`|<b>@all"]}}}', a=PIXEL % 1
    )
    assert "| `` a [N=`\\|<b>@all] `` | added |" in diff(tree, "--markdown").stdout


@pytest.mark.parametrize("revision", ["nowhere", "HEAD:a.hlsl", "HEAD..HEAD", "--all"])
def test_what_is_no_commit_is_refused(tree, revision):
    commit(tree.configure(ONE_SHADER, a=PIXEL % 1))
    assert f"has no commit '{revision}'" in tree.cli("diff", "--", revision, status=2).stderr


def test_a_folder_outside_git_is_refused(tree):
    environment = {**os.environ, "GIT_CEILING_DIRECTORIES": str(tree.root.parent), "LC_ALL": "C"}
    root = tree.configure(ONE_SHADER, a=PIXEL % 1).root
    assert "not a git repository" in run(*COMMAND, "diff", "HEAD", cwd=root, env=environment, status=2).stderr


def test_a_folder_that_has_become_a_link_or_a_submodule(tree, tmp_path):
    library = commit(Tree(tmp_path / "library").write({"h.hlsli": VALUE % 2}))
    config = """
        shaders:
          link: {source: a.hlsl, profile: ps_6_0, include_dirs: [link, last]}
          submodule: {source: a.hlsl, profile: ps_6_0, include_dirs: [submodule, last]}
    """
    tree.configure(config, a=USES_HEADER % "h.hlsli")
    commit(tree.write({"link/old": "", "submodule/old": "", "last/h.hlsli": VALUE % 1}))
    git(tree, "rm", "-qr", "link", "submodule")
    git(tree, "submodule", "add", "-q", library.root, "submodule")
    (tree.root / "link").symlink_to("submodule")
    assert reasons(tree) == {name: f"{name}/h.hlsli appeared (function value)" for name in ("link", "submodule")}


def test_what_fails_a_build_fails_a_diff_and_is_not_unchanged(tree):
    config = """
        structs: types.h
        programs: {both: [vs, ps]}
        shaders:
          vs: {source: vs.hlsl, profile: vs_6_0}
          ps: {source: ps.hlsl, profile: ps_6_0}
    """
    vertex = "cbuffer C { float4 k; }; float4 main() : SV_Position { return k; }"
    pixel = "cbuffer C { float2 k; }; float4 main(float x : MISSING) : SV_Target { return x * k.x; }"
    done = diff(commit(tree.configure(config, vs=vertex, ps=pixel)), status=1)
    assert "in program both" in done.stderr and "in types.h" in done.stderr
    done = diff(commit(tree.write({"ps.hlsl": "?"})), status=1)
    assert (done.stdout, "program" in done.stderr) == ("0 changed, 0 added, 0 removed, 1 unchanged\n", False)


def test_a_reason_names_no_setting_that_is_the_same(tree, tmp_path):
    """The revision is planned in another folder, from which an absolute path is spelled differently."""
    outside = Tree(tmp_path / "outside").write({"private": "1", "nothing.py": PASS_THAT_DOES_NOTHING})
    shader = f"{{source: {tree.root}/a.hlsl, profile: lib_6_3, pipeline: [nothing.py], args: [-setprivate, private]}}"
    outside.configure(f"shaders: {{outside: {shader}}}")
    config = f"""
        include: [{outside.root}/shaderlink.yaml]
        shaders: {{a: {{source: a.hlsl, profile: lib_6_3, args: [-setprivate, {tree.root}/private]}}}}
        links: {{linked: {{inputs: [a], profile: ps_6_3}}}}
    """
    commit(tree.configure(config, a='[shader("pixel")] ' + PIXEL % 1).write({"private": "1"}))
    tree.edit("a.hlsl", "1", "2")
    tree.edit("shaderlink.yaml", "links:", "structs: types.h\nlinks:")
    edit = "a.hlsl changed (function main)"
    assert reasons(tree) == {"a": edit, "outside": edit, "linked": "its input a changed"}


def test_namesakes_and_a_lost_signature_are_changes(tree):
    config = """
        shaders:
          dxil: {source: a.hlsl, profile: ps_6_0}
          spirv: {source: a.hlsl, profile: ps_6_0, target: spirv}
          unsigned: {source: b.hlsl, profile: ps_6_0, args: []}
    """
    source = """
        cbuffer C : register(b0) { float x; }; cbuffer C : register(b1) { float4 y; };
        float4 main() : SV_Target { return x * y; }
    """
    commit(tree.configure(config, a=source, b=PIXEL % 1)).edit("a.hlsl", "float x", "float w, x")
    tree.edit("shaderlink.yaml", "[]", "[-Vd]")
    found = {each["name"]: each for each in listed(tree)}
    assert found["unsigned"]["reason"] == "argument -Vd added"
    other = "and cbuffer of 16 bytes at cb1"
    assert found["dxil"]["bindings"] == [
        f"C changed: cbuffer of 4 bytes at cb0 {other} -> cbuffer of 8 bytes at cb0 {other}"
    ]
    assert "-> ConstantBuffer of 8 bytes at binding 0, set 0 and " in found["spirv"]["bindings"][0]


def test_an_untracked_config_beside_generated_sources_adds_nothing(tree):
    """The empty variant is that of a script's `--variant "$VARIANT"`, and means none, as it does to `build`."""
    shaders = 'shaders: {a: {source: a.hlsl, profile: ps_6_0}, made: {source: "made/*.hlsl", profile: ps_6_0}}'
    commit(tree.configure(f"include: [local.yaml]\n{shaders}"))
    tree.write({"local.yaml": b"defines: {NAME: caf\xe9}", "a.hlsl": PIXEL % 1, "made/b.hlsl": PIXEL % 1})
    done = diff(tree, "--variant", "")
    assert done.stdout == "0 changed, 0 added, 0 removed, 2 unchanged\n"
    assert "is not UTF-8 and was read as Latin-1" in done.stderr
