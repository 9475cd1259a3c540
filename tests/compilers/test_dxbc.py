"""DXBC on Linux, where vkd3d has FXC's API. `wine_fxc.py` tests Microsoft's library."""

import json
import os
import sys

from shaderlink.dxil.container import target_of
from shaderlink.dxil.digest import digest_state

from support.device import set_up
from support.tree import PIXEL, run

CONFIG = "shaders: {a: {source: a.hlsl, profile: ps_5_0, target: dxbc, outputs: [binary, reflection]}, b: {source: a.hlsl, profile: ps_6_0}}"


def project(tree):
    return tree.configure(CONFIG, a='#include "sub/h.hlsli"\nfloat4 tint;\n' + PIXEL % "tint * V").write(
        {"sub/h.hlsli": "#define V 2"}
    )


def test_without_fxc_only_its_shaders_fail(tree):
    assert "set SHADERLINK_FXC" in project(tree).failure()
    assert list(tree.outputs()) == ["b.dxil"]
    assert "set SHADERLINK_FXC" in tree.cli("doctor").stdout


def test_a_library_with_the_same_api_may_be_named(tree):
    libraries = set_up("root") / "usr/lib/x86_64-linux-gnu"
    environment = {**os.environ, "SHADERLINK_FXC": str(libraries), "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [
        set_up("python"),
        "-c",
        f"import site; [site.addsitedir(each) for each in {sys.path}]; import shaderlink.cli; shaderlink.cli.run()",
    ]

    def build(status=0):
        run(
            *command,
            "build",
            "-k",
            "--out",
            "out",
            "--report",
            "report.json",
            cwd=tree.root,
            env=environment,
            status=status,
        )
        return json.loads((tree.root / "report.json").read_text())["shaders"][0]

    project(tree)
    assert build()["status"] == "compiled"
    first = tree.output("a.dxbc")
    assert (target_of(first), digest_state(first)) == ("dxbc", "valid")
    assert json.loads(tree.output("a.json"))["resources"][0]["members"] == [
        {"name": "tint", "offset": 0, "type": "float4"}
    ]
    tree.write({"sub/h.hlsli": "// A comment.\n#define V 2"})
    assert build()["status"] == "unchanged"
    tree.write({"sub/h.hlsli": "#define V 3"})
    assert (build()["status"], tree.output("a.dxbc") != first) == ("compiled", True)
    tree.write({"sub/h.hlsli": "#define V 3\nfloat f() { return nonsense; }"})
    assert '"nonsense" is not declared' in build(status=1)["messages"]
