"""A file that a user's pass or writer opens is a dependency, in every front end and in the cache."""

import hashlib
import os
import shutil
import subprocess
import textwrap

import pytest

import shaderlink
from shaderlink.cache.entry import seal, unseal
from shaderlink.job import Artifact
from shaderlink.linker.requests import Derived, Opened

from support.libraries import HELPER, library
from support.sconstruct import ENV
from support.stores import serving, status
from support.tree import COMMAND, PIXEL, Tree, linkages, run, tool, wait_until

CONFIG = "shaders: {a: {source: a.hlsl, profile: ps_6_0, outputs: [tools/w.py]}}"
WRITER = """
import dataclasses, functools, glob, importlib, os, pathlib, subprocess, sys, tempfile
HERE = pathlib.Path(__file__).parent
%s
@dataclasses.dataclass(frozen=True)
class W:
    suffixes = (".txt",)
    def write(self, name, permutations):
        if log := os.environ.get("RUNS"):
            with open(log, "a") as file:
                file.write("x")
        return {".txt": %s}
"""
BESIDE = '(HERE / "t.in").read_text()'
HIDE = """
import dataclasses, pathlib
from shaderlink.passes import select

@dataclasses.dataclass(frozen=True)
class Hide:
    def run(self, module):
        for function in select(module, pathlib.Path("hidden.txt").read_text().split()):
            function.linkage = "internal"
"""


def writing(tree, expression, top="", config=CONFIG):
    code = WRITER % (textwrap.dedent(top), expression)
    return tree.configure(config, a=PIXEL % 1).write({"tools/w.py": code, "tools/t.in": "old"})


@pytest.fixture
def runs(tmp_path, monkeypatch):
    """How often the writer has run."""
    (log := tmp_path / "runs").touch()
    monkeypatch.setenv("RUNS", str(log))
    return lambda: len(log.read_text())


def text(tree, name="a.txt"):
    return tree.output(name).decode()


STAGED = """
def staged(link):
    with tempfile.TemporaryDirectory() as folder:
        link(HERE / "t.in", copy := pathlib.Path(folder, "copy"))
        return copy.read_text()
"""
WAYS = {
    "resolved": ('(HERE / "t.in").resolve().read_text()', ""),
    "relative to the config": ('os.read(os.open("tools/t.in", os.O_RDONLY), 9)', ""),
    "on import": ("TEXT", f"TEXT = {BESIDE}"),
    "remembered": ("load()", f"load = functools.cache(lambda: {BESIDE})"),
    "remembered by linecache": ('linecache.getline(str(HERE / "t.in"), 1).strip()', "import linecache"),
    "beside a scratch file": (f"tempfile.NamedTemporaryFile(dir=HERE).close() or {BESIDE}", ""),
    "after a nameless scratch file": (f"tempfile.TemporaryFile(dir=HERE).close() or {BESIDE}", ""),
    "through a symbolic link": ("staged(os.symlink)", STAGED),
    "through a hard link": ("staged(os.link)", STAGED),
    "after it could not be created": (BESIDE, 'try: open(HERE / "t.in", "x")\nexcept FileExistsError: pass'),
    "below a descriptor": ('os.read(os.open("t.in", os.O_RDONLY, dir_fd=os.open(HERE, os.O_RDONLY)), 9)', ""),
}


@pytest.mark.parametrize("way", WAYS)
def test_each_version_of_a_template_is_run_once_for_each_shader(tree, runs, way):
    config = "outputs: [tools/w.py]\nshaders: {a: &a {source: a.hlsl, profile: ps_6_0}, b: *a}"
    writing(tree, *WAYS[way], config)
    for version, runs_so_far in [("old", 2), ("new", 4), ("old", 4)]:
        report = tree.write({"tools/t.in": version}).build(jobs=1)
        assert (text(tree), text(tree, "b.txt"), runs()) == (version, version, runs_so_far)
    assert (report.compiles, report.bundles[0].reason) == (0, "tools/t.in changed")
    assert tree.build().bundles[0].reason == "up to date"


@pytest.mark.parametrize(
    ("expression", "edit"),
    [
        ('open("late.in").read() if os.path.exists("late.in") else "old"', {"late.in": "new"}),
        ('"new" if (HERE / "late").is_dir() else "old"', {"tools/late/x": ""}),
        ('min(each.read_text() for each in HERE.glob("*.in"))', {"tools/u.in": "new"}),
        ('min(["old", *(open(each).read() for each in glob.glob("parts/deep/*"))])', {"parts/deep/u": "new"}),
        ('importlib.import_module("wo" + "rds").TEXT', {"tools/words.py": 'TEXT = "new"'}),
        ('"new" if importlib.util.find_spec("late") else "old"', {"tools/late.py": ""}),
        ('"new" if importlib.util.find_spec("late") else "old"', {"tools/late/__init__.py": ""}),
    ],
    ids=[
        "a new file",
        "a new folder",
        "a glob",
        "a glob in a new folder",
        "an import by name",
        "a new module",
        "a new package",
    ],
)
def test_what_is_looked_for_or_listed_counts_too(tree, runs, expression, edit):
    writing(tree, expression, "import importlib.util").write({"tools/words.py": 'TEXT = "old"'})
    for _ in range(2):  # The second build leaves a stamp.
        tree.cli("build")
    assert (text(tree), runs()) == ("old", 1)
    tree.write(edit).cli("build")
    assert text(tree) == "new"


def test_a_folder_counts_by_whether_it_is_there(tree, runs):
    writing(tree, 'str((HERE / "extra").is_dir())')
    for name in ("one", "two"):
        tree.write({f"tools/extra/{name}": ""}).cli("build")
    assert (text(tree), runs()) == ("True", 1)
    shutil.rmtree(tree.root / "tools/extra")
    tree.cli("build")
    assert text(tree) == "False"


def test_a_module_that_is_imported_as_it_runs_is_the_one_in_its_digest(tree, monkeypatch):
    """One worker lives through an edit and its undoing, and runs two passes whose helpers have one name."""
    code = (
        "import dataclasses\n@dataclasses.dataclass\nclass P:\n def run(self, _):\n  import words\n  print(words.TEXT)"
    )
    monkeypatch.chdir(tree.write({"a/p.py": code, "b/q.py": code}).root)
    with shaderlink.Session(jobs=1) as session:
        for number, word in enumerate(["old", "new", "old"]):
            tree.write({"a.hlsl": PIXEL % number, "a/words.py": f"TEXT = '{word}'", "b/words.py": "TEXT = 'other'"})
            result = session.compile("a.hlsl", profile="ps_6_0", pipeline=["a/p.py", "b/q.py"])
            assert result.messages.split() == [word, "other"]


def test_a_file_that_another_names(tree):
    writing(tree, f"(HERE / {BESIDE}).read_text()")
    for edit, expected in [
        ({"tools/old": "1"}, "1"),
        ({"tools/t.in": "x", "tools/x": "2"}, "2"),
        ({"tools/x": "3"}, "3"),
    ]:
        tree.write(edit).build()
        assert text(tree) == expected
    (tree.root / "tools/x").unlink()
    assert "FileNotFoundError" in tree.try_build().bundles[0].messages


def test_another_checkout_shares_the_result_only_if_its_files_agree(tree, runs, tmp_path):
    writing(tree, BESIDE).build()
    (other := tree.copy_to(tmp_path / "other")).build()
    assert (text(other), runs()) == ("old", 1)
    (third := tree.copy_to(tmp_path / "third")).write({"tools/t.in": "new"}).build()
    assert text(third) == "new"


def test_a_file_above_the_config_is_each_checkouts_own(tmp_path):
    for name in ("one", "two"):
        tree = writing(Tree(tmp_path / name / "shaders"), '(HERE.parent.parent / "t.in").read_text()')
        for version in (name, "edited"):
            tree.write({"../t.in": version}).build()
            assert text(tree) == version
        tree.write({"../t.in": name})


def test_a_stored_result_cannot_have_a_file_outside_the_project_read(tree, cache, tmp_path):
    (tmp_path / "private").write_text("mine")
    writing(tree, BESIDE).build()
    for path in cache.glob("*/??/*"):
        if (derived := unseal(path.name, path.read_bytes(), Derived)) and derived.opened.digests:
            opened = Opened((("../private", hashlib.sha256(b"mine").digest()),))
            (forged := path).write_bytes(seal(path.name, Derived(Artifact(extras=((".txt", b"guessed"),)), "", opened)))
    tree.build(out=tree.root / "fresh")
    assert forged
    assert (tree.root / "fresh/a.txt").read_text() == "old"


def test_scratch_files_and_libraries_are_no_dependencies(tree, runs, tmp_path):
    top = """
        def through_a_file():
            import colorsys, yaml
            tempfile.TemporaryFile().close(), pathlib.Path(yaml.__file__).resolve()
            with tempfile.TemporaryDirectory() as folder:
                (scratch := pathlib.Path(folder, "scratch").resolve()).write_text("made")
                return scratch.read_text()
        """
    writing(tree, "through_a_file()", top).build()
    (other := tree.copy_to(tmp_path / "other")).build()
    assert (text(other), runs()) == ("made", 1)


@pytest.mark.parametrize(
    ("expression", "reason"),
    [
        (
            'subprocess.check_output([sys.executable, "-c", "print(end=open(\'tools/t.in\').read())"])',
            "starts a program",
        ),
        (
            'multiprocessing.get_context("spawn").Pool(1).apply(pathlib.Path.read_text, [HERE / "t.in"])',
            "starts a program",
        ),
        ('open("tools/t.in").read(3)', "too large"),
    ],
)
def test_a_writer_whose_inputs_cannot_be_followed_runs_in_every_build(tree, expression, reason):
    writing(tree, expression, "import multiprocessing")
    for version in ("old", "new"):
        tree.write({"tools/t.in": version})
        if reason == "too large":
            os.truncate(tree.root / "tools/t.in", 65 * 2**20)
        said = tree.cli("build").stdout
        assert text(tree) == version
    assert reason in said


def test_so_does_one_that_asks_a_server(tree):
    with serving(lambda handler: status(200, f"Word: {word}\r\n")(handler)) as (address, _):
        writing(tree, f'urllib.request.urlopen("http://{address}").headers["Word"]', "import urllib.request")
        for word in ("old", "new"):
            tree.build()
            assert text(tree) == word


def test_so_does_one_that_loads_a_library_of_its_own(tree):
    writing(tree, 'str(ctypes.CDLL(str(HERE / "own.so")).number())', "import ctypes")
    for number in ("1", "2"):
        run(
            tool("cc"),
            "-shared",
            "-xc",
            "-",
            "-o",
            tree.root / "tools/own.so",
            input="int number() { return %s; }" % number,
        )
        tree.build()
        assert text(tree) == number


def test_a_result_is_not_stored_if_its_file_changed_as_it_ran(tree):
    top = f"""
        def read():
            (HERE / "t.in").read_text()
            if os.environ.get("EDITS"):
                (HERE / "t.in").write_text("new")
            return {BESIDE}
        """
    writing(tree, "read()", top).cli("build", env={"EDITS": "1"})
    assert text(tree) == "new"
    tree.write({"tools/t.in": "old"}).cli("build")
    assert text(tree) == "old"


def test_a_pass_in_a_build_and_in_a_session(tree, monkeypatch):
    library(tree, HELPER, "[hide.py]", "lib_6_x").write({"hide.py": HIDE})
    with shaderlink.Session(jobs=1) as session:
        for hidden in ("helper", "api"):
            monkeypatch.chdir(tree.root.parent)
            report = tree.write({"hidden.txt": hidden}).build()
            assert linkages(tree.output()) == {"helper": "export", "api": "export", hidden: "internal"}
            monkeypatch.chdir(tree.root)
            assert session.compile("a.hlsl", profile="lib_6_x", pipeline=["hide.py"]).binary == tree.output()
    assert report.compiles == 0


def test_scons_and_a_template_that_it_generates(tree):
    script = ENV + 'env.Shaders("out", "shaderlink.yaml")\n'
    writing(tree, BESIDE).write({"SConstruct": script}).scons()
    tree.write({"tools/t.in": "new"}).scons()
    assert text(tree) == "new"
    tree.write({"SConstruct": script + 'env.Textfile("tools/t.in", ["made"], TEXTFILESUFFIX="")'}).scons("out/a.txt")
    assert text(tree).strip() == "made"
    tree.scons("-q")


def test_the_depfile_names_it(tree):
    writing(tree, BESIDE).cli("build", "--depfile", "out.d")
    assert "tools/t.in" in (tree.root / "out.d").read_text()


def test_watch_wakes_for_a_file_that_made_the_writer_fail(tree, tmp_path):
    writing(tree, f"str(int({BESIDE}))")
    log = tmp_path / "log"
    with log.open("w") as file, subprocess.Popen([*COMMAND, "watch", "-o", "out"], cwd=tree.root, stderr=file) as watch:
        try:
            wait_until(lambda: "ValueError" in log.read_text())
            for version in ("1", "2"):
                tree.write({"tools/t.in": version})
                wait_until(lambda: tree.outputs() == {"a.txt": version.encode()})  # noqa: B023
        finally:
            watch.terminate()
