"""`shaderlink-dxc` writes what the `dxc` program would, through the cache."""

import os
import re
import time

import pytest

from shaderlink.dxil.container import debug_name, read_parts
from shaderlink.dxil.digest import digest_state

from support.launcher import PLAIN, assert_as_dxc, launch, read
from support.oracle import compile_as_the_program, compile_directly, link_directly, side_outputs
from support.tree import PIXEL, another_dxc, counted, dxc, free_port, upgrade, without_digest


def how_far(tree, *words, env=None):
    """Launch, and say what that took: a compile, or a hit at which level."""
    cache = (env or {}).get("SHADERLINK_CACHE_DIR")
    before = counted(cache)
    launch(tree, *words, env=env)
    return ", ".join(name for name in counted(cache) - before if not name.startswith("held"))


@pytest.mark.parametrize(
    "words",
    [
        ["-T", "ps_6_0", "-E", "main", "-D", "N=5", "-I", "inc", "-Fo", "a.dxil", "a.hlsl"],
        ["a.hlsl", "/nologo", "/Tps_6_0", "/Emain", "/DN=5", "/Iinc", "/Foa.dxil"],
        ["-T ps_6_0", "-D N=5", "-Iinc", "ignored.hlsl", "{root}/a.hlsl", "/Fo", "{root}/a.dxil"],
        ["-T", "vs_6_0", "-Fo", "first", "-Tps_6_0", "-DN=5", "-I", "inc", ".\\a.hlsl", "-Fo", "a.dxil", "-Ni"],
    ],
)
def test_each_spelling_gives_the_signed_bytes_of_dxc(sources, words):
    done = launch(sources, *(each.format(root=sources.root) for each in words))
    assert (done.stdout, done.stderr, digest_state(read(sources, "a.dxil"))) == ("", "", "valid")
    assert without_digest(read(sources, "a.dxil")) == sources.directly("a.hlsl", "-T", "ps_6_0", "-Iinc", "-DN=5")
    assert sorted(each.name for each in sources.root.iterdir()) == ["a.dxil", "a.hlsl", "inc"]


def test_include_folders_are_searched_in_the_order_given(sources):
    folders = ("inc", "a", "z")
    sources.write({f"{name}/h.hlsli": f"float used() {{ return {ord(name)}; }}" for name in "az"})
    outputs = set()
    for first in range(len(folders)):
        words = ("-T", "ps_6_0", *(f"-I{each}" for each in folders[first:] + folders[:first]))
        launch(sources, *words, "a.hlsl", "-Fo", "a.dxil")
        assert without_digest(read(sources, "a.dxil")) == sources.directly("a.hlsl", *words)
        outputs.add(read(sources, "a.dxil"))
    assert len(outputs) == len(folders)


@pytest.mark.parametrize("empty", [("-I", ""), ("-Fd", ""), ("-Fre", ""), ("-MF", ""), ("-E", ""), ("",)])
def test_an_empty_word_is_the_value_of_the_option_before_it(sources, empty):
    words = ("-T", "ps_6_0", *empty, "-DN=5", "-Iinc")
    launch(sources, "", *words, "a.hlsl", "", "-Fo", "a.dxil")
    assert without_digest(read(sources, "a.dxil")) == sources.directly("a.hlsl", *words)
    assert sorted(each.name for each in sources.root.iterdir()) == ["a.dxil", "a.hlsl", "inc"]


@pytest.mark.parametrize("padded", [("-I ", "-DN=5"), ("-D ", "N=5"), ("-D  N=5 ",)])
def test_an_option_with_only_spaces_after_it_takes_the_next_word(sources, padded):
    launch(sources, *PLAIN, *padded)
    assert without_digest(read(sources, "a.dxil")) == sources.directly("a.hlsl", *PLAIN[:4], *padded)


def test_debug_information_is_embedded_if_the_name_of_the_pdb_is_empty(sources):
    launch(sources, *PLAIN, "-Zi", "-Fd", "")
    assert "ILDB" in read_parts(read(sources, "a.dxil"))


@pytest.mark.parametrize("option", ["spirv", "Wall", "fvk-invert-y"])
def test_an_option_that_takes_no_slash_is_passed_over_with_a_warning(sources, option):
    for _ in range(2):
        assert launch(sources, f"/{option}", *PLAIN).stderr.endswith(f"passes over it; write -{option}\n")
    assert_as_dxc(sources)
    assert f"write -{option}" in launch(sources, *PLAIN, f"/{option}", status=1).stderr


@pytest.mark.parametrize("encoding", ["wide", "UTF32"])
def test_a_wide_encoding_is_for_files_and_not_for_the_terminal(sources, encoding):
    def run_all(*words):
        files = ("-Fh", "a.h", "-Fc", "a.txt", "-Fe", "log")
        printed = [launch(sources, *PLAIN, *words, *more).stderr for more in (["-P"], ["-MD"], [], files)]
        return printed, [read(sources, name) for name in ("a.i", "a.d", "a.h", "a.txt", "log")]

    sources.edit("inc/h.hlsli", "return 3;", "return float2(1, 2); /* \u00e9 */")
    printed, files = run_all()
    assert "implicit truncation" in printed[2]
    assert run_all("-encoding", encoding) == (
        printed,
        [b"\xff\xfe" + each.decode().encode("utf-32-le") for each in files],
    )
    assert_as_dxc(sources)
    sources.edit("inc/h.hlsli", "float2(1, 2)", "nowhere")
    error = compile_directly(sources.root, "a.hlsl", *PLAIN[:4]).messages
    assert launch(sources, *PLAIN, "-encoding", encoding, status=5).stderr == f"{error}\n\n"


def test_each_repeat_takes_the_shortest_way(sources, tmp_path):
    assert [how_far(sources, *PLAIN) for _ in range(2)] == ["compiles", "hits at level 1"]
    copy = sources.copy_to(tmp_path / "copy")
    assert how_far(copy, *PLAIN) == "hits at level 1"
    assert how_far(sources, *PLAIN, "-Fo", "other.dxil") == "hits at level 1"
    copy.edit("inc/h.hlsli", "float used", "// A note.\nfloat used")
    assert [how_far(copy, *PLAIN) for _ in range(2)] == ["hits at level 2"] * 2
    assert_as_dxc(copy)


@pytest.mark.parametrize(
    "files",
    [{"inc/h.hlsli": "float used() { return 8; }"}, {"h.hlsli": "float used() { return 9; }"}, {"a.hlsl": PIXEL % 7}],
    ids=["edited", "shadowed", "source"],
)
def test_any_change_to_what_was_read_is_seen(sources, files):
    launch(sources, *PLAIN)
    before = read(sources, "a.dxil")
    launch(sources.write(files), *PLAIN)
    assert read(sources, "a.dxil") != before
    assert_as_dxc(sources)


def test_a_replaced_compiler_and_the_clock_are_seen(sources, tmp_path):
    environment = {"SHADERLINK_DXC": str(library := another_dxc(tmp_path / "dxc"))}
    time.sleep(0.05)
    assert [how_far(sources, *PLAIN, env=environment) for _ in range(2)] == ["compiles", "hits at level 1"]
    upgrade(library)
    launch(sources, *PLAIN, env=environment)
    assert b"dxc(upgrade)" in read(sources, "a.dxil") or "dxc(upgrade)" in dxc().disassemble(read(sources, "a.dxil"))
    sources.write({"a.hlsl": "static const string now = __TIME__;" + PIXEL % 1})
    assert [how_far(sources, *PLAIN) for _ in range(2)] == ["compiles"] * 2


def test_another_compiler_that_is_found_first_is_used(sources, tmp_path):
    upgrade(another_dxc(tmp_path / "sdk"))
    launch(sources, *PLAIN)
    launch(sources, *PLAIN, env={"VULKAN_SDK": str(tmp_path / "sdk")})
    assert "dxc(upgrade)" in dxc().disassemble(read(sources, "a.dxil"))


def test_each_command_has_its_own_settings(sources):
    launch(sources, *PLAIN)
    launch(sources, *PLAIN, env={"SHADERLINK_CACHE_LEVEL": "9"}, status=1)
    sources.write({"a.hlsl": PIXEL % 7})
    unreachable = {"SHADERLINK_REMOTE": f"http://127.0.0.1:{free_port()}/cache"}
    assert [how_far(sources, *PLAIN, env=unreachable) for _ in range(2)] == ["compiles", "hits at level 1"]


def test_one_file_under_two_names_may_become_two(sources):
    header = "#pragma once\nfloat used() { return 2; }"
    sources.write({"a.hlsl": '#include "h.hlsli"\n#include "g.hlsli"\n' + PIXEL % "used()", "inc/h.hlsli": header})
    os.link(sources.root / "inc/h.hlsli", sources.root / "inc/g.hlsli")
    launch(sources, *PLAIN)
    (sources.root / "inc/g.hlsli").unlink()
    assert "redefinition of 'used'" in launch(sources.write({"inc/g.hlsli": header}), *PLAIN, status=5).stderr


def test_another_machine_takes_the_result_from_the_shared_cache(sources, tmp_path):
    shared = {"SHADERLINK_REMOTE": str(tmp_path / "shared")}
    (tmp_path / "shared").mkdir()
    assert how_far(sources, *PLAIN, env=shared) == "compiles"
    assert how_far(sources, *PLAIN, env=shared | {"SHADERLINK_CACHE_DIR": str(tmp_path / "other")}) == "hits at level 1"


def test_an_unchanged_file_is_fresh_and_a_lost_one_comes_back(sources):
    launch(sources, *PLAIN)
    os.utime(output := sources.root / "a.dxil", (1, 1))
    launch(sources, *PLAIN)
    assert output.stat().st_mtime >= (sources.root / "a.hlsl").stat().st_mtime
    output.write_bytes(b"damaged")
    launch(sources, *PLAIN)
    assert_as_dxc(sources)


def test_the_header_and_the_listing(sources):
    printed = launch(sources, *PLAIN[:-2]).stdout
    launch(sources, *PLAIN, "-Fh", "a.h", "-Vn", "Sky", "-Fc", "a.txt")
    binary, listing = read(sources, "a.dxil"), dxc().disassemble(read(sources, "a.dxil"))
    assert (printed, read(sources, "a.txt").decode()) == (listing + "\n", listing)
    array = "".join(
        f"{',' * bool(at)}{chr(10) + ' ' if at % 12 == 0 else ''} {byte:#04x}" for at, byte in enumerate(binary)
    )
    expected = f"#if 0\n{listing}\n#endif\n\nconst unsigned char Sky[] = {{{array}\n}};\n"
    assert read(sources, "a.h").decode() == expected.replace("\n", "\r\n")
    launch(sources, *PLAIN[:-2], "-spirv", "-Fh", "a.h")
    spirv = bytes(int(each, 16) for each in re.findall(rb"0x(..)", read(sources, "a.h").partition(b"g_main[]")[2]))
    assert spirv == sources.directly("a.hlsl", "-T", "ps_6_0", "-Iinc", "-spirv")


def test_debug_information_holds_the_arguments_as_the_program_passes_them(sources):
    done = launch(sources, "a.hlsl", "/Zi", "/Tps_6_0", "/DN=5", "/Iinc", "/Foa.dxil")
    words = ("/Zi", "/D", "N=5", "/I", "inc", "/Fo", "a.dxil")
    expected = compile_as_the_program(sources.root, "a.hlsl", "ps_6_0", *words, defines=[("N", "5")])
    assert (without_digest(read(sources, "a.dxil")), done.stderr) == (
        without_digest(expected.output),
        f"{expected.messages}\n\n",
    )


def test_a_pdb_goes_to_a_file_or_under_its_hash_into_a_folder(sources):
    (sources.root / "pdb").mkdir()
    for place in ("named.pdb", "pdb/"):
        launch(sources, *PLAIN, "-Zi", "-Qstrip_debug", "-Fd", place)
        name = debug_name(read_parts(read(sources, "a.dxil")))
        words = ("-E", "main", "-T", "ps_6_0", "-I", "inc", "-Fo", "a.dxil", "-Zi", "-Qstrip_debug", "-Fd", place)
        assert (
            read(sources, name if place == name else place + name) == side_outputs(sources.root, "a.hlsl", *words)["Fd"]
        )
    (sources.root / "a.dxil").unlink()
    assert "no Debug Info" in launch(sources, *PLAIN, "-Fd", "x.pdb", status=1).stderr
    assert_as_dxc(sources)


def test_the_reflection_the_root_signature_and_the_hash(tree):
    tree.write({"a.hlsl": '[RootSignature("CBV(b0)")]' + PIXEL % 1, "b.hlsl": PIXEL % 1})
    words = ("-T", "ps_6_0", "-Fo", "a.dxil", "-Fre", "Fre", "-Frs", "Frs", "-Fsh", "Fsh")
    launch(tree, "b.hlsl", *words)
    assert not (tree.root / "Frs").exists()
    launch(tree, "a.hlsl", *words)
    expected = side_outputs(tree.root, "a.hlsl", *words)
    for name in ("Fre", "Frs", "Fsh"):
        assert without_digest(read(tree, name)) == without_digest(expected[name]) != b""
    assert digest_state(read(tree, "Frs")) == "valid"


def test_messages_and_statuses(sources):
    sources.edit("inc/h.hlsli", "return 3", "return float2(1, 2)")
    warning = compile_directly(sources.root, "a.hlsl", *PLAIN[:4]).messages
    assert [launch(sources, *PLAIN).stderr for _ in range(2)] == [f"{warning}\n\n"] * 2
    assert launch(sources, *PLAIN, "-no-warnings").stderr == launch(sources, *PLAIN, "-Fe", "log").stderr == ""
    assert read(sources, "log").decode() == f"{warning}\n"
    before = read(sources, "a.dxil")
    sources.edit("inc/h.hlsli", "float2(1, 2)", "nowhere")
    error = compile_directly(sources.root, "a.hlsl", *PLAIN[:4]).messages
    assert (launch(sources, *PLAIN, status=5).stderr, read(sources, "a.dxil")) == (f"{error}\n\n", before)
    assert "Promoting older" in launch(sources.write({"a.hlsl": PIXEL % 1}), *PLAIN, "-Tps_5_0").stderr


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["a.hlsl"], "Target profile argument is missing"),
        (["-T", "ps_6_0"], "Required input file"),
        ([*PLAIN, "-nonsense"], "Unknown argument: '-nonsense'"),
        (["-nonsense", *PLAIN[4:], *PLAIN[:4]], "Unknown argument: '-nonsense'"),
        ([*PLAIN, "-Zpr", "-Zpc"], "Cannot specify /Zpr and /Zpc"),
        ([*PLAIN, "-encoding", "latin1"], "Unsupported value 'latin1"),
        ([*PLAIN, "-Vn", "x"], "header variable name"),
        ([*PLAIN, "-E"], "'-E' is missing"),
        ([*PLAIN, "absent.hlsl"], "absent.hlsl"),
        ([*PLAIN, "empty.hlsl"], "0x80070057. empty.hlsl is empty"),
        ([*PLAIN, "-Fo", "absent/a.dxil"], "cannot write absent/a.dxil"),
        ([*PLAIN, "-recompile"], "does not take -recompile"),
        ([*PLAIN, "-spirv", "-Fc", "a.txt"], "cannot disassemble SPIR-V"),
        (["-dumpbin", "a.hlsl"], "not a DXIL container"),
    ],
)
def test_a_wrong_command(sources, words, said):
    printed = launch(sources.write({"empty.hlsl": ""}), *words, status=1).stderr
    assert printed.startswith("dxc failed : ")
    assert said in printed


def test_what_is_no_compile(sources):
    assert re.match(r"libdxcompiler.so: 1\.\d+\(\d+-", launch(sources, "--version").stdout)
    assert "USAGE" in launch(sources, "-help").stdout
    text = compile_directly(sources.root, "a.hlsl", "-Iinc", "-P").output.rstrip(b"\0")
    for name, words in {"a.i": ["-P"], "b.i": ["-P", "-Fi", "b.i"], "c.i": ["-Po", "c.i"]}.items():
        launch(sources, "a.hlsl", "-Iinc", *words)
        assert read(sources, name) == text
    assert "not found" in launch(sources, "a.hlsl", "-P").stderr
    launch(sources, *PLAIN, "-MF", "a.d")
    assert read(sources, "a.d") == compile_directly(sources.root, "a.hlsl", *PLAIN[:4], *PLAIN[5:], "-M").output.rstrip(
        b"\0"
    )
    assert not (sources.root / "a.dxil").exists()


def test_a_link_and_a_dump(tree):
    tree.write({"f.hlsl": "export float f() { return 2; }", "k.hlsl": 'float f(); [shader("pixel")]' + PIXEL % "f()"})
    for name in "fk":
        launch(tree, f"{name}.hlsl", "-T", "lib_6_3", "-Fo", name)
    launch(tree, "-link", "f;k", "-T", "ps_6_3", "-Fo", "linked")
    expected = link_directly({name: read(tree, name) for name in "fk"}, "main", "ps_6_3").output
    assert (without_digest(read(tree, "linked")), digest_state(read(tree, "linked"))) == (
        without_digest(expected),
        "valid",
    )
    assert launch(tree, "-dumpbin", "linked").stdout == dxc().disassemble(read(tree, "linked")) + "\n"
    assert launch(tree, "-link", "k", "-T", "ps_6_3", status=1).stdout.startswith("Link failed:")
