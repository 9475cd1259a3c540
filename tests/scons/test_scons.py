"""Through the real `scons`."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from support.sconstruct import ENV
from support.tree import CHAIN, CRASHING, PIXEL, Tree, another_dxc, dxc, inspect, permuted, upgrade, without_digest

SHADERS = ENV + 'env.Shaders("out", "shaderlink.yaml")\n'
TWO = """
    shaders:
      a: {source: a.hlsl, profile: ps_6_0, permutations: {N: [1, 2]}}
      b: {source: b.hlsl, profile: ps_6_0, defines: {M: 1}, outputs: [binary, c-header]}
    """
ALL = ["out/a.N-1.dxil", "out/a.N-2.dxil", "out/b.dxil"]


def built(done):
    return sorted(re.findall(r"^Building shader .*: (\S+)$", done.stdout, re.MULTILINE))


@pytest.fixture
def project(tree):
    tree.configure(TWO, a='#define NAME "h.hlsli"\n#include NAME\n' + PIXEL % "N * VALUE", b=PIXEL % "M")
    return tree.write({"h.hlsli": "#define VALUE 1\n", "SConstruct": SHADERS})


def test_build_question_dry_run_one_target_and_clean(project):
    assert built(project.scons("-n")) == ALL
    project.scons("-q", status=1)
    assert not project.out.exists()
    assert built(project.scons("out/a.N-2.dxil")) == ["out/a.N-2.dxil"]
    assert built(project.scons("-j4")) == ["out/a.N-1.dxil", "out/b.dxil"]
    assert built(project.scons()) == []
    project.scons("-q")
    project.assert_as_fresh()
    assert project.build(out=project.root / "other").compiles == 0
    project.scons("-c")
    assert not [path for path in project.out.rglob("*") if path.is_file()]


def test_a_macro_include_is_a_dependency_even_with_a_cache_dir_and_the_same_mtime(project):
    project.write({"SConstruct": 'CacheDir("scons-cache")\nDecider("timestamp-match")\n' + SHADERS}).scons()
    before = (project.root / "h.hlsli").stat()
    project.edit("h.hlsli", "1", "5")
    os.utime(project.root / "h.hlsli", ns=(before.st_atime_ns, before.st_mtime_ns))
    done = project.scons("--debug=explain")
    assert built(done) == ALL[:2]
    assert "rebuilding `out/a.N-1.dxil' because h.hlsli changed" in done.stdout
    project.assert_as_fresh()
    assert not list((project.root / "scons-cache").glob("*/*"))


def test_editing_one_entry_rebuilds_it_alone_and_a_removed_one_is_deleted(project):
    project.scons()
    project.edit("shaderlink.yaml", "M: 1", "M: 2")
    done = project.scons("--debug=explain")
    assert built(done) == ["out/b.dxil"]
    assert "define M=2 added" in done.stdout
    project.edit("shaderlink.yaml", "[1, 2]", "[1]")
    assert built(project.scons()) == []
    assert sorted(project.outputs()) == ["a.N-1.dxil", "b.dxil", "b.h"]


def test_a_moved_tree_is_up_to_date_and_an_edited_output_is_not(project, tmp_path):
    project.scons()
    moved = Tree(shutil.move(project.root, tmp_path / "moved"))
    assert built(moved.scons()) == []
    (moved.out / "b.h").write_text("edited")
    assert built(moved.scons()) == ["out/b.dxil"]
    moved.assert_as_fresh()


def test_a_comment_rewrites_nothing_and_rebuilds_nothing_downstream(project):
    project.write({"SConstruct": SHADERS + 'env.Command("copy", "out/b.dxil", Copy("$TARGET", "$SOURCE"))'}).scons()
    before = (project.out / "b.dxil").stat()
    project.edit("b.hlsl", "float4", "// note\nfloat4")
    assert "Copy" not in project.scons().stdout
    assert (project.out / "b.dxil").stat().st_mtime_ns == before.st_mtime_ns


def test_keep_going_past_an_error_and_a_crash(project):
    project.write({"a.hlsl": "#if N == 1\n#error broken\n#else\n" + CRASHING + "#endif"})
    done = project.scons("-k", "-j2", status=2)
    assert "a.hlsl:2:2: error: broken" in done.stderr
    assert "crashed" in done.stderr
    assert sorted(project.outputs()) == ["b.dxil", "b.h"]


def test_config_errors_name_their_place(project):
    project.edit("shaderlink.yaml", "defines", "define")
    assert "shaderlink.yaml:3:40: error: unknown key 'define'" in project.scons(status=2).stderr
    project.write({"SConstruct": ENV + 'env.Shader("x.dxil", "b.hlsl", profil="ps_6_0")'})
    assert "SConstruct:3: error: unknown key 'profil'" in project.scons(status=2).stderr


@pytest.mark.parametrize("duplicate", [True, False])
@pytest.mark.parametrize(
    "call",
    [
        'env.Shader("a.dxil", "a.hlsl", profile="ps_6_0", include_dirs=["include"], defines={"N": 2})',
        'env.Shaders(".", "shaderlink.yaml")',
    ],
    ids=["Shader", "Shaders"],
)
def test_variant_dir_with_generated_headers(tree, call, duplicate):
    generators = """
        env.Textfile("inner.hlsli", ["#define VALUE " + ARGUMENTS["value"], ""])
        env.Textfile("include/outer.hlsli", ['#include "inner.hlsli"', ""])
        """
    tree.write({
        "SConstruct": ENV + f'SConscript("src/SConscript", variant_dir="out", duplicate={duplicate}, exports="env")',
        "src/SConscript": f'Import("env")\nDefault({call})\n' + generators.replace("        ", ""),
        "src/shaderlink.yaml": "shaders: {a: {source: a.hlsl, profile: ps_6_0, include_dirs: [include], defines: {N: 2}}}",
        "src/a.hlsl": '#define NAME "plain.hlsli"\n#include NAME\n' + PIXEL % "N * VALUE",
        "src/include/plain.hlsli": '#include "outer.hlsli"\n',
    })  # fmt: skip
    for value in (3, 4):
        assert built(tree.scons("-j2", f"value={value}")) == ["out/a.dxil"]
        assert without_digest(tree.output()) == tree.write({"e.hlsl": PIXEL % (2 * value)}).directly(
            "e.hlsl", "-T", "ps_6_0"
        )
        assert built(tree.scons(f"value={value}")) == []


def test_a_generated_source_and_a_shadowing_header(tree):
    script = f"""
        env.Textfile("a.hlsl", ['#include "h.hlsli"', {(PIXEL % "VALUE").strip()!r}])
        env.Shader("out/a.dxil", "a.hlsl", profile="ps_6_0", include_dirs=["one", "two"])
        """
    tree.write({"SConstruct": ENV + script.replace("        ", ""), "two/h.hlsli": "#define VALUE 1\n"}).scons()
    tree.write({"one/h.hlsli": "#define VALUE 2\n"}).scons()
    assert without_digest(tree.output()) == tree.directly("a.hlsl", "-T", "ps_6_0", "-I", "one")


def test_shader_link(tree):
    script = f"""
        a = env.Shader("out/a.dxil", "a.hlsl", profile="lib_6_x", pipeline={CHAIN[1:-1].split(", ")}, outputs=["binary", "llvm"])
        b = env.Shader("out/b.dxil", "b.hlsl", profile="lib_6_x")
        env.ShaderLink("out/linked.dxil", [a, b], profile="ps_6_6", entry="main")
        """
    tree.write({
        "SConstruct": ENV + script.replace("        ", ""),
        "a.hlsl": "float helper() { return 1; } export float f() { return helper(); }",
        "b.hlsl": 'float helper() { return 2; } float f(); [shader("pixel")] ' + PIXEL % "f() + helper()",
    }).scons("-j2")  # fmt: skip
    assert inspect(tree.output("linked.dxil"))["digest"] == "valid"
    tree.edit("a.hlsl", "export", "/* note */ export")
    assert built(tree.scons()) == ["out/a.dxil"]


def test_shader_pack_is_one_node(tree):
    permuted(tree, 4, "pack: all.pack").write(
        {"SConstruct": ENV + 'env.ShaderPack("packed/all.pack", "shaderlink.yaml")'}
    )
    for edit in ("return 2", "return 2.5"):
        tree.edit("h.hlsli", edit, f"{edit}.5" if edit == "return 2" else "return 7")
        assert built(tree.scons("-j2")) == ["packed/all.pack"]
        assert [built(tree.scons()) for _ in range(2)] == [[], []]
        assert tree.build().compiles == 0
        assert tree.outputs(tree.root / "packed") == {"all.pack": tree.output("all.pack")}


def test_shader_pack_writes_the_pdbs_that_its_shaders_name(tree):
    permuted(tree, 2, "pack: all.pack\noutputs: [binary, pdb]").build()
    tree.write({"SConstruct": ENV + 'env.ShaderPack("packed/all.pack", "shaderlink.yaml")'})
    packed, expected = (
        tree.root / "packed",
        {name: data for name, data in tree.outputs().items() if ".dxil" not in name},
    )
    assert (tree.scons().stderr, len(expected), tree.outputs(packed)) == ("", 3, expected)
    direct = tree.directly("a.hlsl", "-T", "ps_6_0", "-E", "main", "-D", "N=1", "-Zi", "-Fd", "a.N-1.pdb")
    assert direct[4:] in expected["all.pack"]
    assert built(tree.scons()) == []
    (packed / "a.N-1.pdb").unlink()
    tree.scons()
    assert tree.outputs(packed) == expected
    tree.edit("shaderlink.yaml", "[0, 1]", "[0]")
    tree.scons()
    assert sorted(tree.outputs(packed)) == ["a.N-0.pdb", "all.pack"]
    tree.scons("-c")
    assert tree.outputs(packed) == {}


def test_two_packs_in_a_folder_never_share_a_pdb(tree):
    calls = "".join(f'env.ShaderPack("out/{name}.pack", "shaderlink.yaml", variant="{name}")\n' for name in "xy")
    permuted(tree, 1, "variants: {x: {outputs: [pdb]}, y: {args: [-Od]}}").write({"SConstruct": ENV + calls}).scons()
    assert sorted(tree.outputs()) == ["a.N-0.pdb", "x.pack", "y.pack"]
    tree.edit("shaderlink.yaml", "[-Od]", "[-Od], outputs: [pdb]")
    assert "x.pack and another builder have the same output" in tree.scons(status=2).stderr
    tree.edit("shaderlink.yaml", "variants:", "output: '{variant}/{name}'\nvariants:")
    tree.scons()
    assert sorted(tree.outputs()) == ["x.pack", "x/a.N-0.pdb", "y.pack", "y/a.N-0.pdb"]


def test_shader_pack_names_the_outputs_that_nothing_writes(tree):
    script = ENV + 'env.ShaderPack("packed/all.pack", "shaderlink.yaml")\n'
    permuted(tree, 1, "outputs: [binary, reflection, blob]").write({"SConstruct": script})
    assert "call Shaders for the config's outputs 'reflection', 'blob'" in tree.scons().stderr
    tree.edit("h.hlsli", "return 2", "return 5")
    assert tree.write({"SConstruct": script + 'env.Shaders("out", "shaderlink.yaml")'}).scons().stderr == ""


def test_shader_pack_waits_for_a_generated_header(tree):
    permuted(tree, 2)
    (tree.root / "h.hlsli").unlink()
    script = 'Default(env.ShaderPack("out/all.pack", "shaderlink.yaml"))\nenv.Textfile("h.hlsli", ["float used() { return %s; }" % ARGUMENTS["v"]])'
    tree.write({"SConstruct": ENV + script})
    assert [len(built(tree.scons(f"v={value}"))) for value in (1, 1, 1, 2, 2)] == [1, 0, 0, 1, 0]


def test_a_shared_cache_by_construction_variable(project, tmp_path, cache):
    project.write(
        {"SConstruct": SHADERS.replace("generate])", f"generate], SHADERLINK_REMOTE={str(tmp_path / 'team')!r})")}
    ).scons()
    shutil.rmtree(cache)
    assert project.build(out=tmp_path / "other", remote=str(tmp_path / "team")).compiles == 0


@pytest.mark.parametrize(
    "call",
    [
        'Shader("out/a.dxil", "a.hlsl", profile="ps_6_0", include_dirs=["inc"])',
        'Shaders("out", "shaderlink.yaml")',
        'ShaderPack("out/a.dxil", "shaderlink.yaml")',
    ],
)
def test_a_repository_has_what_the_local_tree_lacks(tree, tmp_path, call):
    shared = Tree(tmp_path / "shared").write({"inc/h.hlsli": "#define V 1"})
    shared.configure(
        "shaders: {a: {source: a.hlsl, profile: ps_6_0, include_dirs: [inc]}}", a='#include "h.hlsli"\n' + PIXEL % "V"
    )
    for local, value in (({"SConstruct": f"{ENV}env.{call}"}, 1), ({"inc/h.hlsli": "#define V 2"}, 2)):
        tree.write(local).scons("-Y", shared.root)
        assert shared.write({"e.hlsl": PIXEL % value}).directly("e.hlsl", "-T", "ps_6_0")[4:] in tree.output()


def test_a_generated_slang_module_and_an_arguments_file_are_built_first(tree):
    script = """
        env.Textfile("lib/the-gain.slang", ["public float gain() { return 3; }"])
        env.Textfile("blob.txt", ["private"])
        env.Shader("out/a.dxil", "a.slang", profile="ps_6_0", args=["-setprivate", "blob.txt"])
        """
    tree.write(
        {"SConstruct": ENV + script.replace("        ", ""), "a.slang": "import lib.the_gain;\n" + PIXEL % "gain()"}
    ).scons("out/a.dxil")
    assert b"private" in tree.output()


def test_each_environment_has_its_own_settings_in_one_folder(tree):
    script = "".join(
        f'env.Clone(SHADERLINK_CACHE_DIR="cache-{name}").Shader("out/{name}.dxil", "{name}.hlsl", profile="ps_6_0")\n'
        for name in "ab"
    )
    tree.write({"SConstruct": ENV + script, "a.hlsl": PIXEL % 1, "b.hlsl": PIXEL % 2}).scons("out")
    assert [(tree.root / f"cache-{name}/v1").exists() for name in "ab"] == [True, True]
    assert built(tree.scons("out")) == []


def test_a_pack_goes_with_a_member_that_fails_or_is_built_alone(tree):
    permuted(tree, 2, "pack: all.pack").write({"SConstruct": SHADERS}).scons()
    tree.edit("h.hlsli", "return 2", "return 5")
    tree.scons("out/a.N-1.dxil")
    assert "all.pack" not in tree.outputs()
    tree.scons()
    tree.assert_as_dxc()
    tree.edit("h.hlsli", "return 5", "return nowhere")
    tree.scons(status=2)
    assert "all.pack" not in tree.outputs()


def test_a_shader_moves_between_two_configs_of_one_run(tree):
    entry = "shaders: {%s: {source: a.hlsl, profile: ps_6_0}}"
    tree.write(
        {"SConstruct": ENV + 'env.Shaders("out", "one.yaml")\nenv.Shaders("out", "two.yaml")', "a.hlsl": PIXEL % 1}
    )
    for first, second in ("ab", "ba"):
        tree.write({"one.yaml": entry % first, "two.yaml": entry % second}).scons()
        assert sorted(tree.outputs()) == ["a.dxil", "b.dxil"]


def test_an_interactive_scons_lets_go_of_the_folder_and_takes_up_a_new_compiler(tree, tmp_path):
    library = another_dxc(tmp_path / "dxc")
    permuted(tree, 1).write({"SConstruct": SHADERS})
    environment = {**os.environ, "SHADERLINK_DXC": str(library), "PYTHONUNBUFFERED": "1"}
    command = [sys.executable, "-m", "SCons", "--interactive"]
    with subprocess.Popen(
        command, cwd=tree.root, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as scons:

        def until_prompt(line):
            os.write(scons.stdin.fileno(), line)
            said = b""
            while not said.endswith(b"scons>>> "):
                said += os.read(scons.stdout.fileno(), 4096) or pytest.fail(said.decode())

        until_prompt(b"")
        until_prompt(b"build out\n")
        assert tree.cli("build", env=environment).stderr == ""
        upgrade(library)
        until_prompt(b"build out\n")
    assert "dxc(upgrade)" in dxc().disassemble(tree.output("a.N-0.dxil"))
