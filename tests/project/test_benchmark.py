"""The benchmark runs. What it measures is not judged here."""

import csv
import sys

from support.tree import REPOSITORY, Tree, permuted, run, tool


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


def test_a_history_is_replayed_beside_ninja(tmp_path):
    tool("ninja"), tool("cc")
    tree = permuted(Tree(tmp_path / "engine/shaders"), 3)
    git = (tool("git"), "-C", tmp_path / "engine", "-c", "user.name=test", "-c", "user.email=test@example.com")
    run(*git, "init")
    for old, new in (("", ""), ("return 3", "return 4"), ("return 2", "return 5"), ("return 4", "return nowhere")):
        tree.edit("h.hlsli", old, new)
        run(*git, "add", ".")
        run(*git, "commit", "-m", "An edit")
    options = ("--folder", "shaders", "--config", tree.root / "shaderlink.yaml", "--chart", tmp_path / "chart.svg")
    options += ("--ways", "config", "launcher", "stand-in", "--csv", tmp_path / "rows.csv")
    printed = run(sys.executable, REPOSITORY / "benchmarks/history.py", tmp_path / "engine", "HEAD~2", "HEAD", *options)
    rows = list(csv.DictReader((tmp_path / "rows.csv").read_text().splitlines()))
    for way in ("config", "launcher", "stand-in"):
        figures = [[row[each] for each in ("limit", f"{way} compiles", "ninja compiles")] for row in rows[:3]]
        assert figures == [["3", "3", "3"], ["0", "1", "3"], ["2", "3", "3"]]
    assert rows[1]["limit s"] == "0", "no output changed, so no compile time was needed"
    assert "9 outputs and 3 failures were held against DXC's own: 0 differ" in printed.stdout
    assert "ninja with depfiles" in (tmp_path / "chart.svg").read_text()


def test_the_slices_of_a_config_are_held_against_their_originals(tmp_path):
    config = permuted(Tree(tmp_path), 2).root / "shaderlink.yaml"
    assert "2 the same" in run(sys.executable, REPOSITORY / "benchmarks/slices.py", config, "-Od").stdout
