"""Files as people really save them."""

import ctypes

import pytest

import shaderlink

from support.oracle import compile_directly
from support.tree import COMMAND, ONE_SHADER, PIXEL, Tree, run, without_digest

FILES = {
    "shaderlink.yaml": f"# café\ninclude_dirs: [inc]\n{ONE_SHADER}",
    "a.hlsl": '// café\n#include "h.hlsli"\n' + PIXEL % "V",
    "inc/h.hlsli": "#pragma once\n// déjà\nstatic const float V = \\\n 3;\n",
}
ENCODINGS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16-le": lambda text: ("\ufeff" + text.replace("\n", "\r\n")).encode("utf-16-le"),
    "utf-16-be": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "latin-1": lambda text: text.encode("latin-1"),
}


@pytest.fixture
def clean(tmp_path):
    return Tree(tmp_path / "clean").write(FILES).directly("a.hlsl", "-T", "ps_6_0", "-I", "inc")


@pytest.mark.parametrize("encode", ENCODINGS.values(), ids=ENCODINGS)
def test_encodings(tree, clean, encode):
    assert tree.write({name: encode(text) for name, text in FILES.items()}).cli("build").stderr == ""
    assert without_digest(tree.output()) == clean


@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
def test_backslashes_spaces_and_accents(tmp_path, clean, locale):
    tree = Tree(tmp_path / "my jeu é").write({
        "shaderlink.yaml": "include_dirs: ['ünï code\\inc']\nshaders: {é a: {source: 'dé jà\\-a é.hlsl', profile: ps_6_0}}",
        "dé jà/-a é.hlsl": FILES["a.hlsl"].replace("h.hlsli", "sub\\h é.hlsli"),
        "ünï code/inc/sub/h é.hlsli": FILES["inc/h.hlsli"] + "float t(float4 v) { float2 w = v; return 1; }",
    })  # fmt: skip
    tree.cli("build", env={"LC_ALL": locale})
    assert without_digest(tree.output("é a.dxil")) == clean
    tree.edit("ünï code/inc/sub/h é.hlsli", "#pragma", "\n#pragma")
    done = tree.cli("build", env={"LC_ALL": locale})
    assert "0 compiled" in done.stdout
    assert "ünï code/inc/sub/h é.hlsli:6:" in done.stderr


def test_the_wrong_letter_case_resolves_with_one_warning(tree, clean):
    tree.write(FILES).edit("a.hlsl", '"h.hlsli"', '"INC/H.hlsli"')
    tree.edit("shaderlink.yaml", "profile:", "permutations: {N: [null, 1, 2]}, profile:")
    assert tree.cli("build").stderr.count("inc/h.hlsli: warning: included as 'INC/H.hlsli'") == 1
    assert without_digest(tree.output()) == clean
    tree.write({"inc/h.HLSLI": ""})
    assert "matches both 'inc/h.HLSLI' and 'inc/h.hlsli'" in tree.failure()


def test_the_right_case_further_on_beats_the_wrong_case_nearby(tree, clean):
    assert tree.write({**FILES, "H.hlsli": "#error wrong file"}).cli("build").stderr == ""
    assert without_digest(tree.output()) == clean


@pytest.mark.parametrize(
    "spelling", ["./inc/h.hlsli", "inc/../inc/h.hlsli", "alias.hlsli", "linked/h.hlsli", "H.HLSLI"]
)
def test_pragma_once_holds_across_spellings(tree, clean, spelling):
    tree.write(FILES).edit("a.hlsl", "float4", f'#include "{spelling}"\nfloat4')
    (tree.root / "alias.hlsli").symlink_to("inc/h.hlsli")
    (tree.root / "linked").symlink_to("inc")
    tree.build()
    assert without_digest(tree.output()) == clean


def test_a_link_replaced_by_an_equal_copy_is_another_file(tree):
    tree.write(FILES).edit("a.hlsl", "float4", '#include "alias.hlsli"\nfloat4')
    (tree.root / "alias.hlsli").symlink_to("inc/h.hlsli")
    for _ in range(3):
        tree.cli("build")
    (tree.root / "alias.hlsli").unlink()
    assert "redefinition" in tree.write({"alias.hlsli": FILES["inc/h.hlsli"]}).cli("build", status=1).stderr


def test_inactive_includes_and_guarded_cycles(tree, clean):
    tree.write({**FILES, "inc/loop.hlsli": '#ifndef LOOP\n#define LOOP\n#include "../inc/h.hlsli"\n#endif\n'})
    tree.edit("inc/h.hlsli", "// déjà", '#include "loop.hlsli"\n#ifdef __cplusplus\n#include <vector>\n#endif')
    tree.build()
    assert without_digest(tree.output()) == clean


def test_an_oversized_source_and_a_folder_are_refused(tree):
    tree.write(FILES)
    with (tree.root / "inc/h.hlsli").open("wb") as file:
        file.truncate(65 * 2**20)
    assert "cannot read 'inc/h.hlsli': it is larger than the limit of 64 MiB" in tree.failure()
    tree.edit("a.hlsl", "h.hlsli", "inc")
    assert "a.hlsl:2:10: fatal error: 'inc' file not found" in tree.failure()


def test_a_file_name_that_is_not_utf8_is_named(tree):
    tree.configure("shaders: {all: {source: '*.hlsl', profile: ps_6_0}}").write({"caf\udce9.hlsl": PIXEL % 1})
    assert "caf\\xe9.hlsl' is not UTF-8" in tree.cli("build", status=2).stderr


CFG = """
// A comment.
# Another.
blit.hlsl -T ps -D ARRAY={0,1} -D TYPE={float4,int4} -D FLAG   // and another
#ifdef TOOLS
..\\src\\two.hlsl -Tvs -E {main,Other} -O1 -o "my tools" -s _x -m 6_2
#else
absent.hlsl -T ps
#endif
#if 0
absent.hlsl -T ps
#endif
blit.hlsl --profile=ps --define ARRAY=2 -D TYPE=float4 --compilerOptionsDXIL "-Zpr -WX"
"""


def test_a_shadermake_config_imports_and_builds_under_shadermakes_names(tree):
    vertex = PIXEL.replace("Target", "Position")
    tree.write(
        {
            "src/a.cfg": CFG,
            "src/blit.hlsl": PIXEL % "(TYPE)ARRAY",
            "src/two.hlsl": vertex % "TOOLS" + vertex.replace("main", "Other") % 2,
        }
    )
    text = tree.cli("import", "src/a.cfg", "-D", "TOOLS").stdout
    assert (
        "my tools/two_Other_x: {source: ../src/two.hlsl, profile: vs_6_2, entry: Other, args: [-O1, -enable-16bit-types]}"
        in text
    )
    assert "dxil_args: [-Zpr, -WX]" in text
    tree.write({"src/a.yaml": text.replace("[binary]", "[blob]")}).cli("build", "src/a.yaml")
    assert sorted(tree.outputs()) == ["blit.bin", "my tools/two_Other_x.bin", "my tools/two_x.bin"]
    assert tree.output("blit.bin").count(b"DXBC") == 5
    assert b"ARRAY=1 FLAG=1 TYPE=int4DXBC" in tree.output("blit.bin")


def test_shadermake_errors_come_all_at_once(tree):
    tree.write(
        {
            "a.cfg": "a.hlsl\na.hlsl -T ps -D X={0,1\na.hlsl -T ps -Z\n#endif\n#if X\n"
            + "#endif\na.hlsl -T ps -s "
            + "{a,b}" * 40
        }
    )
    errors = tree.cli("import", "a.cfg", status=2).stderr.splitlines()
    expected = {1: "no profile", 2: "braces", 3: "unknown option '-Z'", 4: "has no #if", 5: "cannot read", 7: "limit"}
    assert len(errors) == len(expected)
    assert all(
        error.startswith(f"a.cfg:{line}:1: error:") and words in error
        for error, (line, words) in zip(errors, expected.items(), strict=True)
    )


def test_dxc_gets_a_sources_own_bytes(tree):
    """Debug information holds them."""
    for data in (b"// \x93quoted\x94 \x85 caf\xe9\n", "// \u5f71\n".encode("gbk"), b"\xef\xbb\xbf// marked\n"):
        tree.configure(f"args: [-Zi]\n{ONE_SHADER}").write({"a.hlsl": data + (PIXEL % 1).encode()})
        assert tree.build().shaders[0].messages == ""
        tree.assert_as_dxc()


def test_latin_1_code_that_dxc_rejects_fails_with_its_line_and_advice(tree):
    tree.write(
        {
            **FILES,
            "inc/é.hlsli": FILES["inc/h.hlsli"],
            "a.hlsl": FILES["a.hlsl"].replace("h.hlsli", "é.hlsli").encode("latin-1"),
        }
    )
    line = FILES["a.hlsl"].lstrip("\n").partition("h.hlsli")[0].count("\n") + 1
    assert f"a.hlsl:{line}: note: the code on this line is not UTF-8; save the file as UTF-8" in tree.failure()


def test_a_shift_jis_comment_that_swallows_a_line_is_named(tree):
    source = "float4 main(float x : X) : SV_Target {\n// %s\nx *= 2;\nreturn x; }"
    for comment, is_doubtful in (
        ("\u5f71", False),
        ("\u6a5f\u80fd", True),
        ("\u6a5f\u80fd ", True),
        ("\u6a5f\u80fd.", False),
    ):
        report = tree.configure(ONE_SHADER).write({"a.hlsl": (source % comment).encode("shift_jis")}).build()
        assert ("a.hlsl:2: warning: this comment is not UTF-8" in report.shaders[0].messages) == is_doubtful
        tree.assert_as_dxc()


def test_a_config_in_a_windows_code_page(tree, clean):
    comment = "# \u201cfast\u201d \u2013 later\u2026defines: {V: 5}\n"
    tree.write({**FILES, "shaderlink.yaml": (comment + FILES["shaderlink.yaml"]).encode("cp1252")})
    assert (tree.build().warnings, without_digest(tree.output())) == ([], clean)
    tree.write({"shaderlink.yaml": FILES["shaderlink.yaml"].replace("{a:", "{é:").encode("cp1252")})
    assert "shaderlink.yaml:3: 'é' is not UTF-8 and was read as Latin-1" in tree.build().warnings[0]
    tree.write({"shaderlink.yaml": FILES["shaderlink.yaml"].replace("{a:", "{\u201ca\u201d:").encode("cp1252")})
    assert "shaderlink.yaml:3:11: error: this value is neither UTF-8 nor Latin-1" in tree.cli("build", status=2).stderr
    tree.write({"a.cfg": "// later\u2026b.hlsl -T ps\na.hlsl -T ps\n".encode("cp1252")})
    assert "b.hlsl" not in tree.cli("import", "a.cfg").stdout


@pytest.mark.parametrize(
    ("config", "path"),
    [
        ("include: [../base.yaml]\n" + ONE_SHADER, "linked/shaderlink.yaml"),
        ("include_dirs: [../inc]\n" + ONE_SHADER, "linked/../shaders/shaderlink.yaml"),
        ("include_dirs: [alias/../inc]\n" + ONE_SHADER, "linked/shaderlink.yaml"),
        ("include_dirs: [../inc]\nshaders: {all: {source: 'alias/../shaders/*.hlsl', profile: ps_6_0}}", "engine/shaders/shaderlink.yaml"),
    ],
)  # fmt: skip
def test_a_step_up_from_a_link_leads_where_the_system_says(tree, clean, config, path):
    tree.write({
        "engine/base.yaml": "include_dirs: [inc]", "engine/inc/h.hlsli": FILES["inc/h.hlsli"], "engine/shaders/a.hlsl": FILES["a.hlsl"],
        "engine/shaders/shaderlink.yaml": config, "inc/h.hlsli": "#error wrong", "engine/shaders/inc/h.hlsli": "#error wrong",
    })  # fmt: skip
    (tree.root / "linked").symlink_to("engine/shaders")
    (tree.root / "engine/shaders/alias").symlink_to("../inc")
    assert shaderlink.build(f"{tree.root}/{path}", out=f"{tree.root}/linked/../../out").ok
    assert without_digest(tree.output()) == clean


def heed_permissions():
    """Drops the two capabilities that let root read anything."""
    for capability in (1, 2):
        ctypes.CDLL(None).prctl(24, ctypes.c_ulong(capability), *[ctypes.c_ulong(0)] * 3)


@pytest.mark.parametrize(
    ("locked", "status", "expected"),
    [
        ("first/h.hlsli", 1, "cannot read 'first/h.hlsli'"),
        ("first", 1, "cannot read 'first/h.hlsli'"),
        ("src/deep", 2, "the glob cannot read"),
    ],
)
def test_what_cannot_be_read_is_an_error_and_not_absent(tree, locked, status, expected):
    tree.configure("include_dirs: [first, inc]\nshaders: {all: {source: 'src/**/*.hlsl', profile: ps_6_0}}")
    tree.write(
        {
            "src/a.hlsl": FILES["a.hlsl"],
            "src/deep/b.hlsl": PIXEL % 1,
            "first/h.hlsli": "#define V 1",
            "inc/h.hlsli": "#define V 2",
        }
    ).build()
    (tree.root / locked).chmod(0)
    try:
        assert (
            expected
            in run(*COMMAND, "build", "--out", "out", cwd=tree.root, status=status, preexec_fn=heed_permissions).stderr
        )
    finally:
        (tree.root / locked).chmod(0o755)
    assert "deep/b.dxil" in tree.outputs()


@pytest.mark.parametrize("guard", ["", "#ifndef A_H\n#define AH\n"])
def test_headers_that_include_each_other_without_guards_fail_as_in_dxc(tree, guard):
    tree.configure(f"timeout: 5\n{ONE_SHADER}", a='#include "a.h"\n' + PIXEL % 1)
    both = f'{guard}#include "b.h"\n#include "c.h"\nstruct S {{}};\n' + ("#endif" if guard else "")
    tree.write({"a.h": both, "b.h": '#include "a.h"\n', "c.h": '#include "a.h"\n'})
    assert tree.failure() == compile_directly(tree.root, "a.hlsl", "-T", "ps_6_0").messages


def test_a_file_that_includes_itself_a_few_times_is_cached(tree):
    source = f'#if __INCLUDE_LEVEL__ < 2\n#include "a.hlsl"\n#else\n{PIXEL % "__LINE__"}#endif\n'
    tree.configure(ONE_SHADER, a=source).build()
    tree.assert_as_dxc()
    assert tree.write({"a.hlsl": f"{source}// A note."}).build().compiles == 0


def test_a_builtin_macro_on_the_command_line_keeps_its_warning(tree):
    report = tree.configure(f"args: [-D__LINE__=3]\n{ONE_SHADER}", a=f"float {'x' * 5000}();\n" + PIXEL % 1).build()
    assert (
        report.shaders[0].messages
        == compile_directly(tree.root, "a.hlsl", "-T", "ps_6_0", "-D__LINE__=3").messages
        != ""
    )


def test_dxcs_limit_on_files_is_named(tree):
    headers = {f"h{number}.hlsli": "" for number in range(1000)}
    tree.write(headers).configure(ONE_SHADER, a="".join(f'#include "{name}"\n' for name in headers) + PIXEL % 1)
    assert "at most 1,000 files" in tree.failure()
    tree.edit("a.hlsl", '#include "h0.hlsli"', "")
    assert tree.build().shaders[0].messages == ""
