"""The commands and configs in the docs work."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest
import yaml

from shaderlink.config import model
from shaderlink.config.typed import fields_of

from support.tree import ONE_SHADER, PIXEL, REPOSITORY, run

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]
BLOCKS = [
    pytest.param(language, text, id=f"{page.stem}-{index}")
    for page in PAGES
    if page.stem != "tutorial"  # test_install.py follows it.
    for index, (language, text) in enumerate(re.findall(r"```(sh|yaml|python)\n(.*?)```", page.read_text(), re.DOTALL))
    if not re.search(
        r"^(python3 -m venv|pip install|python (benchmarks|tests)/)", text, re.MULTILINE
    )  # see test_install.py and test_benchmark.py
]


@pytest.mark.parametrize(("language", "text"), BLOCKS)
def test_a_block(tree, language, text):
    for folder in ("configs", "examples", "tests/filecheck"):
        shutil.copytree(REPOSITORY / folder, tree.root / folder)
    if text.startswith("# .github"):
        tree.configure("shaders: {a: {source: a.hlsl, profile: ps_6_0}}", a=PIXEL % 1)
        steps = [step.get("run", "") for job in yaml.safe_load(text)["jobs"].values() for step in job["steps"]]
        language, text = (
            "sh",
            "\n".join(each.replace("${{ matrix.shard }}", "1") for each in steps if each.startswith("shaderlink")),
        )
        if "shaderlink diff" in text:
            commit = "git -c user.name=a -c user.email=a@example.com commit -qm a --allow-empty"
            text = (
                f"git init -q; {commit}; git add .; {commit}; GITHUB_STEP_SUMMARY=summary\n{text}\ngrep added summary"
            )
    if language == "sh":
        environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
        assert run("sh", "-ec", text, cwd=tree.root, env=environment).stdout
    elif language == "yaml":
        for folder in ("examples/shaders", "examples/shaders/include"):
            shutil.copytree(tree.root / folder, tree.root, dirs_exist_ok=True)
        assert tree.write({"effects/glowPS.hlsl": PIXEL % 1}).configure(text).build().compiles
        for name, variant in yaml.safe_load(text).get("variants", {}).items():
            assert tree.try_build(variant=name).ok == (variant.get("target") != "dxbc")  # FXC is tested under Wine.
    elif text.startswith("# shaderlink/writers/"):
        shutil.copytree(REPOSITORY / "shaderlink", tree.root / "shaderlink")  # `python -m` takes this copy.
        tree.write({text[2:].partition("\n")[0]: text}).configure(f"outputs: [binary, size]\n{ONE_SHADER}", a=PIXEL % 1)
        row = 'from shaderlink.writers.size import Size\nWRITERS = {"size": Size(),'
        tree.edit("shaderlink/writers/table.py", "WRITERS: dict[str, Writer] = {", row)
        tree.cli("build")
        assert tree.output("a.size") == b"g_a_dxil %d\n" % len(tree.output())
    elif text.startswith("# sizes.py"):
        tree.write({"sizes.py": text}).configure(
            f'outputs: [binary, "sizes.py:Sizes"]\n{ONE_SHADER}', a=PIXEL % 1
        ).build()
        assert str(len(tree.output())).encode() in tree.output("a.sizes")
    elif text.startswith("# SConstruct"):
        assert "Building shader" in tree.write({"SConstruct": text}).scons("-j2").stdout
    else:
        assert ".dxil" in run(sys.executable, "-c", text, cwd=tree.root).stdout


def test_every_key_is_documented_and_every_link_leads_somewhere():
    everything = "".join(page.read_text() for page in PAGES)
    assert [
        key
        for owner in (model.Config, model.ShaderEntry, model.LinkEntry, model.Msl, model.Glsl)
        for key in fields_of(owner)
        if f"`{key}`" not in everything
    ] == []
    for page in PAGES:
        for file, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", page.read_text()):
            titles = re.findall(r"^#+ (.*)", (page.parent / (file or page.name)).read_text(), re.MULTILINE)
            assert heading in ["", *(re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in titles)], (
                file,
                heading,
            )


def test_the_page_of_arguments_is_that_of_the_tables():
    printed = run(sys.executable, "-X", "utf8", REPOSITORY / "docs/write_arguments.py").stdout
    assert printed == (REPOSITORY / "docs/arguments.md").read_text()
