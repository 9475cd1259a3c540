"""`shaderlink_add_shaders`, under each generator that people use."""

import os
import re
import sys
import time
from pathlib import Path

import pytest
from support import PIXEL, run, tool, without_digest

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
    (tree.root / "build/shaders/vk/sky.h").unlink()
    tree.write({"my shaders/sea.hlsl": PIXEL % 1})
    assert build() == {"configured": True, "linked": False}
    run(tool("cmake"), "--build", "build", "--config", "Release", "--target", "clean", cwd=tree.root)
    assert tree.outputs(tree.root / "build/shaders") == {}  # So every output was declared.
