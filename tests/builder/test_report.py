"""What a build says of its shaders besides their status."""

import json
import re

from support.tree import ONE_SHADER, PIXEL, dxc


def test_each_item_has_the_hash_that_dxc_lists(tree):
    tree.configure(f"pack: all.pack\nvariants: {{vulkan: {{target: spirv}}}}\n{ONE_SHADER}", a=PIXEL % 1)
    first, second = tree.build(), tree.build()
    listed = re.search(r"; shader hash: (\w+)", dxc().disassemble(tree.output()))[1]
    assert [(each.shaders[0].status, each.shaders[0].hash) for each in (first, second)] == [
        ("compiled", listed),
        ("unchanged", listed),
    ]
    tree.write({"a.hlsl": PIXEL % 2}).cli("explain", "--report", "report.json")
    assert json.loads((tree.root / "report.json").read_text())["shaders"][0]["hash"] is None
    assert (first.bundles[0].hash, tree.build(variant="vulkan").shaders[0].hash) == (None, None)


def test_the_closing_lines_name_the_axes_that_change_nothing(tree):
    config = "shaders: {a: {source: a.hlsl, profile: ps_6_0, permutations: {A: [0, 1], B: [0, 1], IDLE: [0, 1]}}}"
    tree.configure(config, a=PIXEL % "A * B")
    # While A is 0, B changes nothing either.
    assert "nothing" not in tree.cli("build", "--only", "a.A-0*").stdout
    for _ in ("the rest", "a no-op"):
        assert tree.cli("build").stdout.splitlines()[-2] == "the axis IDLE changes nothing in a"


def test_an_axis_is_not_named_if_exclude_hides_its_effect(tree):
    config = """
        shaders:
          a: {source: a.hlsl, profile: ps_6_0, permutations: {A: [0, 1], B: [0, 1]}, exclude: [{A: 1, B: 0}]}
          b: {source: b.hlsl, profile: ps_6_0, permutations: {A: [0, 1], B: [null, 1]}, exclude: [{A: 1, B: 1}]}
    """
    assert tree.configure(config, a=PIXEL % "A * B", b=PIXEL % "A").build().unused_axes == {"b": ["B"]}
