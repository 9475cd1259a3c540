"""The CMake package, under each generator that people use."""

import os
import re
import sys
import time
from pathlib import Path

import pytest

import shaderlink
from shaderlink.writers.bundles import read_bundle

from support.tree import ONE_SHADER, PIXEL, REPOSITORY, run, tool, without_digest

PROJECT = """
    cmake_minimum_required(VERSION 3.19)
    project(game C)
    find_package(shaderlink CONFIG REQUIRED)
    shaderlink_add_shaders(game_shaders CONFIG "my shaders/shaderlink.yaml" OUT shaders VARIANTS d3d vk
        INCLUDE_DIRECTORIES "more headers" DEFINES "PAIR=max(1,2)" "LEVEL=$<IF:$<CONFIG:Release>,5,6>" $<$<BOOL:0>:NEVER>)
    add_executable(game main.c)
    target_link_libraries(game PRIVATE game_shaders)
    """
CONFIG = """
    outputs: [c-header]
    output: "{variant}/{name}"
    header_variable: "g_{stem}"
    variants: {d3d: {}, vk: {target: spirv}}
    shaders: {all: {source: "*.hlsl", profile: ps_6_0}}
    """
MAIN = '#include <stdio.h>\n#include "d3d/sky.h"\nint main(void) { FILE *f = fopen("linked", "wb"); return !fwrite(g_sky, sizeof g_sky, 1, f); }'


@pytest.mark.parametrize("generator", ["Ninja", "Ninja Multi-Config", "Unix Makefiles"])
def test_one_build_after_an_edit_links_the_new_shader(tree, generator):
    tool("ninja"), tool("make"), tool("cc")
    tree.write(
        {
            "CMakeLists.txt": PROJECT,
            "main.c": MAIN,
            "my shaders/shaderlink.yaml": CONFIG,
            "more headers/h.hlsli": "#define H 1",
        }
    )
    tree.write({"my shaders/sky.hlsl": '#include "h.hlsli"\n' + PIXEL % "H + PAIR + LEVEL"})
    # With the environment on PATH, CMake needs no hint. Otherwise the command gives one.
    on_path = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    hint = [] if generator == "Ninja" else [f"-Dshaderlink_DIR={tree.cli('cmake-dir').stdout.strip()}"]
    out = tree.root / ("build/shaders/Release" if "Multi" in generator else "build/shaders")
    run(tool("cmake"), "-G", generator, "-B", "build", "-DCMAKE_BUILD_TYPE=Release", *hint, cwd=tree.root, env=on_path)

    def build():
        printed = run(tool("cmake"), "--build", "build", "--config", "Release", cwd=tree.root).stdout
        run(next(each for each in (tree.root / "build").rglob("game") if each.is_file()), cwd=tree.root)
        expected = tree.directly(
            "my shaders/sky.hlsl", "-Tps_6_0", "-I", "more headers", "-DPAIR=max(1,2)", "-DLEVEL=5"
        )
        assert without_digest((tree.root / "linked").read_bytes()) == expected
        return {"configured": "Configuring done" in printed, "linked": bool(re.search("Linking C", printed))}

    assert build()["linked"]
    assert build() == {"configured": False, "linked": False}
    time.sleep(1.05)  # Some versions of make see only whole seconds.
    tree.edit("more headers/h.hlsli", "H 1", "H 2")
    assert build() == {"configured": False, "linked": True}
    (out / "vk/sky.h").unlink()
    tree.write({"my shaders/sea.hlsl": PIXEL % 1})
    assert build() == {"configured": True, "linked": False}
    run(tool("cmake"), "--build", "build", "--config", "Release", "--target", "clean", cwd=tree.root)
    assert tree.outputs(out) == {}  # So every output was declared.


FIND = "find_package(shaderlink CONFIG REQUIRED)\n"


def configure(tree, lines, *options, languages="NONE", generator="Ninja", status=0):
    """Returns what CMake said, on one line."""
    tool("ninja"), tool("make")
    tree.write({"CMakeLists.txt": f"cmake_minimum_required(VERSION 3.19)\nproject(game {languages})\n{lines}\n"})
    package = f"-Dshaderlink_DIR={REPOSITORY}/shaderlink/cmake"
    program = f"-DSHADERLINK_EXECUTABLE={Path(sys.executable).with_name('shaderlink')}"
    done = run(tool("cmake"), "-G", generator, "-B", "build", package, program, *options, cwd=tree.root, status=status)
    return " ".join((done.stdout + done.stderr).split())


def cmake_build(tree, *options, status=0):
    return run(tool("cmake"), "--build", "build", *options, cwd=tree.root, status=status).stdout


def built(tree, path):
    return without_digest((tree.root / "build" / path).read_bytes())


def test_configurations_that_are_built_together_each_embed_their_own_shader(tree):
    tree.configure(f"outputs: [c-header]\nheader_variable: g_sky\n{ONE_SHADER}", a=PIXEL % "V")
    tree.write({"main.c": MAIN.replace("d3d/sky.h", "a.h")})
    lines = """
        add_executable(game main.c)
        target_compile_definitions(game PRIVATE V=$<IF:$<CONFIG:Debug>,1,2> $<$<COMPILE_LANGUAGE:CXX>:V=3>)
        shaderlink_add_shaders(s CONFIG shaderlink.yaml DEFINES $<TARGET_PROPERTY:game,COMPILE_DEFINITIONS>)
        shaderlink_add_shaders(alike CONFIG shaderlink.yaml OUT alike DEFINES V=4)
        shaderlink_add_shaders(apart CONFIG shaderlink.yaml OUT $<CONFIG>/data DEFINES V=5)
        shaderlink_add_shaders(beside CONFIG shaderlink.yaml OUT alike$<CONFIG> DEFINES V=6)
        target_link_libraries(game PRIVATE s)"""
    crossed = ("-DCMAKE_CONFIGURATION_TYPES=Debug;Release", "-DCMAKE_CROSS_CONFIGS=all", "-DCMAKE_DEFAULT_CONFIGS=all")
    configure(tree, FIND + lines, *crossed, languages="C", generator="Ninja Multi-Config")
    cmake_build(tree)
    for name, value in (("Debug", 1), ("Release", 2)):
        run(tree.root / "build" / name / "game", cwd=tree.root / "build")
        assert built(tree, "linked") == tree.directly("a.hlsl", "-Tps_6_0", f"-DV={value}")
    headers = sorted(each for each in tree.outputs(tree.root / "build") if each.endswith(".h"))
    folders = ["Debug/data", "Release/data", "alike", "alikeDebug", "alikeRelease", "shaders/Debug", "shaders/Release"]
    assert headers == [f"{each}/a.h" for each in folders]


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_no_define_or_name_is_lost_to_lists_or_to_words_for_false(tree, generator):
    source = (
        '#include "h.hlsli"\n' + PIXEL % "float4(OPEN 0 CLOSE, N + OFF, LIST + TOO + CACHE + PARENT_SCOPE, MORE + H)"
    )
    shaders = "shaders: {'a[b': &a {source: a.hlsl, profile: ps_6_0}, z: *a, '${c} d]': *a}"
    tree.write(
        {
            "NO": f"include: ['[first.yaml', second.yaml]\nvariants: {{'0': {{}}}}\n{shaders}",
            "[first.yaml": "{}",
            "second.yaml": "{}",
            "a.hlsl": "static const float table[] = {7};\nvoid f() { TWO }\n" + source,
            "IGNORE/h.hlsli": "#define H 1",
        }
    )
    call = r"""shaderlink_add_shaders(N CONFIG NO OUT OFF VARIANTS 0 INCLUDE_DIRECTORIES [[none\]] IGNORE
        DEFINES "OPEN=table[" N "" CACHE PARENT_SCOPE "TWO=int a\;int b\;" "CLOSE=]" $<1:OFF;MORE=2> "LIST=3;-DTOO=4")"""
    configure(tree, FIND + call, "-Downer=someone", generator=generator)  # The function has a variable of that name.
    cmake_build(tree)
    defines = [
        "OPEN=table[",
        "CLOSE=]",
        "N",
        "OFF",
        "TWO=int a;int b;",
        "MORE=2",
        "LIST=3",
        "TOO=4",
        "CACHE",
        "PARENT_SCOPE",
    ]
    expected = tree.directly("a.hlsl", "-Tps_6_0", "-IIGNORE", *(f"-D{each}" for each in defines))
    out = tree.root / "build/OFF"
    assert {name: without_digest(data) for name, data in tree.outputs(out).items()} == dict.fromkeys(
        ["a[b.dxil", "z.dxil", "${c} d].dxil"], expected
    )
    time.sleep(1.05)  # Some versions of make see only whole seconds.
    tree.write({"second.yaml": "shaders: {new: {source: a.hlsl, profile: ps_6_0}}"})
    assert "Configuring done" in cmake_build(tree)
    if generator == "Ninja":  # The script that CMake writes for make's `clean` expands `${c}` itself.
        assert "Configuring done" not in cmake_build(tree)
        cmake_build(tree, "--target", "clean")
        assert tree.outputs(out) == {}  # So every output was declared.


def test_two_calls_with_one_config_and_folder_keep_their_own_files(tree):
    tree.configure(f"variants: {{file: {{}}, text: {{outputs: [c-header]}}}}\n{ONE_SHADER}", a=PIXEL % 1)
    calls = "".join(
        f"shaderlink_add_shaders({each} CONFIG shaderlink.yaml VARIANTS {each})\n" for each in ("file", "text")
    )
    configure(tree, FIND + calls)
    cmake_build(tree)
    assert sorted(tree.outputs(tree.root / "build/shaders")) == ["a.dxil", "a.h"]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("CONFIG shaderlink.yaml DEFINES V=2", "(second) and shaderlink_add_shaders(first) would both write"),
        ("CONFIG shaderlink.yaml OUT ./Shaders/", "would both write"),
        ("CONFIG shaderlink.yaml OUT shaders$<CONFIG>", "would both write"),  # The build has no type.
        ("CONFIG odd.yaml", "a;b.dxil, because of its ';'"),
        ("CONFIG shaderlink.yaml OUT a#b", "because of its '#'"),
        ("CONFIG shaderlink.yaml DEFINES A OUT", "OUT lacks its value"),
        ("CONFIG shaderlink.yaml DEFINES CONFIG B", "cannot place 'B'"),
        ("OFF CONFIG shaderlink.yaml", "cannot place 'OFF'"),
        ("", "CONFIG is missing"),
        ("CONFIG shaderlink.yaml VARIANTS $<CONFIG>", "VARIANTS can have no generator expression"),
        ("CONFIG shaderlink.yaml OUT $<LOWER_CASE:$<CONFIG>>", "no generator expression but $<CONFIG>"),
    ],
)
def test_a_call_that_cannot_be_served_is_refused_by_name(tree, arguments, said):
    tree.configure(ONE_SHADER, a=PIXEL % 1).write({"odd.yaml": ONE_SHADER.replace("{a:", "{'a;b':")})
    calls = f"shaderlink_add_shaders(first CONFIG shaderlink.yaml)\nshaderlink_add_shaders(second {arguments.replace('a#b', '[[a#b]]')})"
    assert said in configure(tree, FIND + calls, generator="Unix Makefiles", status=1)


def test_find_package_takes_a_version_and_knows_its_components(tree):
    version = shaderlink.__version__
    major, minor = map(int, version.split(".")[:2])
    served = [f"{major}.{minor}", f"{version} EXACT", f"{major}", f"0.1...{version}", f"0.1...<{major + 1}"]
    refused = [f"{major}.{minor + 1}", f"{major + 1}", "0.1 EXACT", f"0.1...<{version}", "COMPONENTS Other"]
    lines = (
        f'set(shaderlink_DIR "{REPOSITORY}/shaderlink/cmake")\nfind_package(shaderlink {each} CONFIG QUIET NO_DEFAULT_PATH)\n'
        'message("found=${shaderlink_FOUND}")\n'
        for each in served + refused
    )
    assert re.findall(r"found=(\w+)", configure(tree, "".join(lines))) == ["1"] * len(served) + ["0"] * len(refused)


TAKE_OVER = "find_package(shaderlink CONFIG REQUIRED COMPONENTS ShaderMake)\n"
# The ways in which ShaderMake's own CMakeLists.txt, or a project, provides the program.
BUILT = 'add_executable(ShaderMake main.c)\nset(SHADERMAKE_PATH ShaderMake CACHE INTERNAL "")'
EXTERNAL = 'add_custom_target(ShaderMake)\nset(SHADERMAKE_PATH /absent/ShaderMake CACHE INTERNAL "")'
IMPORTED = """add_executable(ShaderMake IMPORTED GLOBAL)
    set_target_properties(ShaderMake PROPERTIES IMPORTED_CONFIGURATIONS Release IMPORTED_LOCATION_RELEASE /absent)"""


@pytest.mark.parametrize(
    ("provided", "program"),
    [
        (BUILT, "ShaderMake"),
        (BUILT, "${SHADERMAKE_PATH}"),
        (EXTERNAL, "${SHADERMAKE_PATH}"),
        (IMPORTED, "ShaderMake"),
        ("", "ShaderMake"),
    ],
    ids=["target", "variable", "external", "imported", "absent"],
)
def test_one_line_takes_over_from_shadermake(tree, provided, program):
    assert TAKE_OVER in (REPOSITORY / "docs/cmake.md").read_text()
    tree.write({"tool/CMakeLists.txt": f"cmake_minimum_required(VERSION 3.15)\n{provided}", "tool/main.c": "#error"})
    tree.write({"s.cfg": "a.hlsl -T ps -m 6_0", "a.hlsl": PIXEL % 1})
    lines = f"""add_subdirectory(tool)
        add_custom_target(shaders ALL {program} -p DXIL -b -c ../s.cfg -o "my shaders" DEPENDS ShaderMake VERBATIM)"""
    for _ in range(2):  # The second run has ShaderMake's value in the cache.
        configure(tree, TAKE_OVER + lines, languages="C")
    cmake_build(tree)
    assert built(tree, "my shaders/a.dxil") == tree.directly("a.hlsl", "-Tps_6_0")
    tree.write({"a.hlsl": PIXEL % "nowhere"})
    assert "nowhere" in cmake_build(tree, status=1)


@pytest.mark.parametrize(("reader", "key"), [("int GetSortedConstantsIndices;", "A=2 B=1"), ("int other;", "B=1 A=2")])
def test_a_blobs_keys_are_in_the_order_that_the_projects_reader_looks_for(tree, reader, key):
    provided = "add_library(ShaderMakeBlob src/ShaderBlob.cpp)\nadd_executable(ShaderMake src/ShaderBlob.cpp)"
    tree.write({"tool/CMakeLists.txt": provided, "tool/src/ShaderBlob.cpp": reader})
    tree.write({"s.cfg": "a.hlsl -T ps -D B=1 -D A=2", "a.hlsl": PIXEL % 1})
    lines = "add_subdirectory(tool)\nadd_custom_target(shaders ALL ShaderMake -p SPIRV -B -c ../s.cfg -o out)"
    configure(tree, TAKE_OVER + lines, languages="CXX")
    cmake_build(tree)
    assert [each for each, _ in read_bundle(built(tree, "out/a.spirv"))[1]] == [key]


def test_the_line_is_refused_where_it_would_come_too_late(tree):
    tree.write({"tool/CMakeLists.txt": EXTERNAL, "inner/CMakeLists.txt": TAKE_OVER})
    for lines in ("add_subdirectory(inner)\nadd_subdirectory(tool)", f"add_subdirectory(tool)\n{TAKE_OVER}"):
        assert "before ShaderMake is added" in configure(tree, lines, status=1)
