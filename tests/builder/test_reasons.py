"""`explain` gives the reasons that docs/why.md lists, in those words."""

import pytest

from support.tree import PIXEL, REPOSITORY

CONFIG = "include_dirs: [inc]\nargs: [-Zpr, -O2]\nshaders: {a: {source: a.hlsl, profile: ps_6_0}}"
HEADER = "float Fog() { return 1; }\n"


def config(old, new):
    return lambda tree: tree.edit("shaderlink.yaml", old, new)


def header(text, folder="inc/"):
    return lambda tree: tree.write({f"{folder}h.hlsli": text})


def built(*steps):
    return lambda tree: [(step(tree), tree.try_build()) for step in steps]


GLSL, PASS = config("args:", "target: glsl\nargs:"), config("args:", "pipeline: [internalize]\nargs:")
REASONS = {
    "not built before": [config("{a:", "{b:")],
    "h.hlsli was removed": [lambda tree: (tree.root / "inc/h.hlsli").unlink()],
    "h.hlsli appeared": [header(HEADER, "")],
    "profile changed from ps_6_0 to ps_6_2": [config("6_0", "6_2")],
    "define A=1 added": [config("args:", "defines: {A: 1}\nargs:")],
    "the order of arguments changed": [config("-Zpr, -O2", "-O2, -Zpr")],
    "the options under 'glsl' changed": [built(GLSL), config("args:", "glsl: {version: 460}\nargs:")],
    "pipeline changed to [internalize]": [PASS],
    "the options of pass internalize changed": [built(PASS), config("[internalize]", "[internalize: {keep: [main]}]")],
    "the output a.dxil was deleted": [lambda tree: (tree.out / "a.dxil").unlink()],
    "the build's settings changed": [config("args:", "cache_level: 2\nargs:")],
    "its last build failed": [built(header("nonsense"))],
    "it uses __TIME__ or __DATE__": [built(header(f"{HEADER}static const string now = __TIME__;"))],
    "function Fog": [header(HEADER.replace("1", "2"))],
    "a declaration outside functions": [header(f"#pragma pack_matrix(column_major)\n{HEADER}")],
    "to check function Haze, which it does not call": [header(f"{HEADER}float Haze() {{ return 2; }}")],
    "its warnings may differ": [
        built(header(f"{HEADER}float Haze() {{ return float2(1, 2); }}")),
        header(HEADER + "float Haze() { return float2(1, 3); }"),
    ],
}


@pytest.mark.parametrize("reason", REASONS)
def test_a_reason(tree, reason):
    tree.configure(CONFIG, a='#include "h.hlsli"\n' + PIXEL % "Fog()").write({"inc/h.hlsli": HEADER}).build()
    for step in REASONS[reason]:
        step(tree)
    assert reason in tree.cli("explain").stdout
    assert f"| `{reason}` |" in (REPOSITORY / "docs/why.md").read_text()
