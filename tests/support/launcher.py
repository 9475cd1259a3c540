"""Runs `shaderlink-dxc`."""

import os
import sys

from support.tree import run, without_digest

LAUNCHER = [sys.executable, "-c", "from shaderlink.launcher.dxc import run; run()"]
PLAIN = ("-T", "ps_6_0", "-I", "inc", "a.hlsl", "-Fo", "a.dxil")


def launch(tree, *words, status=0, env=None):
    return run(*LAUNCHER, *words, status=status, cwd=tree.root, env={**os.environ, **(env or {})})


def read(tree, name):
    return (tree.root / name).read_bytes()


def assert_as_dxc(tree):
    assert without_digest(read(tree, "a.dxil")) == tree.directly("a.hlsl", "-T", "ps_6_0", "-I", "inc")
