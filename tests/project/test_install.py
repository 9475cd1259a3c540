"""Installed outside the checkout, it does the same job, and the tutorial works word for word."""

import os
import shutil
import sys

import shaderlink

from support import walkthrough
from support.tree import REPOSITORY, Tree, run, tool


def test_a_copy_that_is_installed_from_git_builds_the_example(tmp_path):
    checkout, venv, project = tmp_path / "checkout", tmp_path / "venv", Tree(tmp_path / "project")
    shutil.copytree(REPOSITORY, checkout, ignore=shutil.ignore_patterns(".*", "build", "__pycache__"))
    run(sys.executable, "-m", "venv", venv)
    for arguments in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "commit", "-m", "all"],
    ):
        run(tool("git"), *arguments, cwd=checkout)
    run(venv / "bin/pip", "install", "--no-compile", f"shaderlink[dxc] @ git+file://localhost{checkout}")
    for name in ("configs", "examples", "site_scons", "SConstruct"):
        shutil.move(checkout / name, project.root)
    shutil.rmtree(checkout)
    left_out = ("PYTHONPATH", "PYTHONDONTWRITEBYTECODE")
    environment = {name: value for name, value in os.environ.items() if name not in left_out}
    tool("cmake")
    activated = environment | {"PATH": f"{venv / 'bin'}{os.pathsep}{os.environ['PATH']}"}
    assert walkthrough.follow(Tree(tmp_path / "first project"), activated) == 10
    run(venv / "bin/scons", "-j2", cwd=project.root, env=environment)
    assert "bytes of DXBC" in run(project.root / "build/find_shader", cwd=project.root).stdout
    done = run(
        venv / "bin/shaderlink",
        "build",
        "configs/game.yaml",
        "--variant",
        "release",
        "--out",
        "out",
        cwd=project.root,
        env=environment,
    )
    assert "0 compiled, 12 cached" in done.stdout
    shaderlink.build(
        REPOSITORY / "configs/game.yaml", variant="release", out=tmp_path / "ours", cache_dir=tmp_path / "another"
    )
    assert project.outputs() == project.outputs(project.root / "build/shaders") == project.outputs(tmp_path / "ours")
