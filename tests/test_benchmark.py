"""The benchmark runs. What it measures is not judged here."""

import sys

from support import REPOSITORY, Tree, permuted, run, tool


def test_any_config_is_measured_beside_the_peers_and_an_edit_is_put_back(tmp_path):
    tool("ninja"), tool("cc")
    tree = Tree(tmp_path / "my shaders")
    header = permuted(tree, 2).root / "h.hlsli"
    before = header.read_bytes()
    options = ("--config", tree.root / "shaderlink.yaml", "--rounds", "1", "--edit", header, "return 3", "return 1{}")
    printed = run(sys.executable, REPOSITORY / "benchmarks/run.py", *options).stdout
    for expected in ("bare DXC", "ninja", "2 of 2 outputs are DXC's own bytes", "no-op", "shaderlink compiled 1"):
        assert expected in printed
    assert header.read_bytes() == before
