"""The PDBs of `-Fd FOLDER/`, whose names only the compile tells."""

import subprocess

import pytest

from support.oracle import side_outputs
from support.sconstruct import ENV
from support.tree import COMMAND, PIXEL, statuses, wait_until

ARGUMENTS = ["-Zi", "-Qstrip_debug", "-Fd", "symbols/"]
SHADER = "args: [-Zi, -Qstrip_debug, -Fd symbols/]\nshaders: {a: {source: a.hlsl, profile: ps_6_0%s}}"
SCRIPTS = {
    "Shaders": ENV + 'env.Shaders("out", "shaderlink.yaml")',
    "ShaderPack": ENV + 'env.ShaderPack("out/all.pack", "shaderlink.yaml")',
}


@pytest.mark.parametrize("front_end", ["build", *SCRIPTS])
def test_a_deleted_or_edited_one_comes_back(tree, front_end):
    tree.configure(SHADER % "", a=PIXEL % 1).write({"SConstruct": SCRIPTS.get(front_end, "")})
    build = tree.scons if front_end in SCRIPTS else lambda: tree.cli("build")
    build()
    [pdb] = tree.out.glob("symbols/*.pdb")
    expected = side_outputs(tree.root, "a.hlsl", "-T", "ps_6_0", "-E", "main", *ARGUMENTS)["Fd"]
    for damage in (pdb.unlink, lambda: pdb.write_bytes(b"cut")):
        build()  # This one leaves a stamp.
        damage()
        build()
        assert pdb.read_bytes() == expected


def test_shaders_with_one_hash_share_it_and_come_to_rest(tree):
    tree.configure(SHADER % ", permutations: {UNUSED: [1, 2]}", a=PIXEL % 1).build()
    [pdb] = tree.out.glob("symbols/*.pdb")
    pdb.unlink()
    report = tree.build()
    assert (report.compiles, report.shaders[0].reason) == (0, f"the output symbols/{pdb.name} was deleted")
    assert set(statuses(report).values()) == {"cached"}
    assert {each.reason for each in tree.build().shaders} == {"up to date"}


def test_watch_puts_it_back(tree):
    tree.configure(SHADER % "", a=PIXEL % 1)
    with subprocess.Popen([*COMMAND, "watch", "-o", "out"], cwd=tree.root, stdout=subprocess.DEVNULL) as watch:
        try:
            [pdb] = wait_until(lambda: list(tree.out.glob("symbols/*.pdb")))
            pdb.unlink()
            wait_until(pdb.exists)
        finally:
            watch.terminate()
