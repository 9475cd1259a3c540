import concurrent.futures
import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import threading
import time
from pathlib import Path

import pytest

from shaderlink.builder.watch import Watcher
from shaderlink.cli.arguments import parse
from shaderlink.cli.inputs import load
from shaderlink.cli.watch import Events, Printer
from shaderlink.sources.snapshot import Snapshot

from support.tree import COMMAND, ONE_SHADER, PIXEL, children_of, read_each, wait_until, without_digest

TWO_SHADERS = "shaders: {a: {source: a.hlsl, profile: ps_6_0}, b: {source: b.hlsl, profile: ps_6_0}}\n"


@contextlib.contextmanager
def watcher_of(tree, *options):
    """A watcher in this process. It looks at the files only when the test calls `refresh`."""
    given = parse(["watch", str(tree.root / "shaderlink.yaml"), "--out", str(tree.out), *options])
    audience = Events(given) if given.events else Printer(given)
    with contextlib.ExitStack() as stack:
        yield Watcher(lambda: load(given), given.config, given.out, audience, stack, given.only)


def test_an_editing_session(tree, tmp_path):
    tree.configure(f"include_dirs: [inc]\n{ONE_SHADER}", a='#include "h.hlsli"\n' + PIXEL % "V").write(
        {"inc/h.hlsli": "#define V 1"}
    )
    lines, log = tmp_path / "lines", tmp_path / "log"
    with lines.open("w") as output, log.open("w") as errors:
        watch = subprocess.Popen(
            [*COMMAND, "watch", "--out", "out", "--json"], cwd=tree.root, stdout=output, stderr=errors
        )
    seen = 0

    def next_output(name="a"):
        nonlocal seen
        wait_until(lambda: lines.read_text().count("\n") > seen)
        line, seen = json.loads(lines.read_text().splitlines()[seen]), seen + 1
        assert (line["name"], line["path"]) == (name, str(tree.out / f"{name}.dxil"))
        assert without_digest(tree.output(line["output"])) == tree.directly(f"{name}.hlsl", "-T", "ps_6_0", "-I", "inc")

    def save(name, text):
        (tmp_path / "saving").write_text(text)
        os.replace(tmp_path / "saving", tree.root / name)

    try:
        next_output()
        tree.write({"inc/h.hlsli": "#define V 2"})
        next_output()
        save("inc/h.hlsli", "#define V 3")
        next_output()
        save("inc/h.hlsli", '#include "later.hlsli"')
        wait_until(lambda: "'later.hlsli' file not found" in log.read_text())
        assert tree.output(), "a running game keeps the last good shader"
        save("inc/later.hlsli", "#define V 4")
        next_output()
        save("shaderlink.yaml", "shaders: [")
        wait_until(lambda: "not valid YAML" in log.read_text())
        save("b.hlsl", PIXEL % 5)
        save("shaderlink.yaml", "shaders: {b: {source: b.hlsl, profile: ps_6_0}}")
        next_output("b")
        assert list(tree.outputs()) == ["b.dxil"]
    finally:
        watch.send_signal(signal.SIGTERM)
    assert watch.wait(30) == 130
    assert lines.read_text().count("\n") == seen
    assert "Traceback" not in log.read_text()


def test_events_tell_of_whole_rounds_over_the_chosen_shaders(tree, capsys):
    config = "shaders: {%s}" % ", ".join(
        f"{name}: {{source: {name}.hlsl, profile: ps_6_0}}" for name in ("a1", "a2", "b")
    )
    tree.configure(config, **dict.fromkeys(["a1", "a2", "b"], '#include "h.hlsli"\n' + PIXEL % "V"))

    def after(files):
        tree.write(files)
        watcher.refresh(None)
        lines = [json.loads(each) for each in capsys.readouterr().out.splitlines()]
        return lines, [(each["event"], each.get("ok")) for each in lines]

    started, written, failed = ("started", None), ("written", None), ("failed", None)
    with watcher_of(tree, "--events", "--only", "a*") as watcher:
        lines, events = after({"h.hlsli": "#define V 1"})
        assert events == [started, written, written, ("finished", True)]
        assert sorted(each["path"] for each in lines[1:3]) == [str(tree.out / "a1.dxil"), str(tree.out / "a2.dxil")]
        assert after({"b.hlsl": "nonsense"})[1] == after({})[1] == []
        lines, events = after({"h.hlsli": "#define V 2", "a2.hlsl": PIXEL % "nothing"})
        assert events == [started, written, failed, ("finished", False)]
        assert (lines[2]["name"], "undeclared identifier 'nothing'" in lines[2]["messages"]) == ("a2", True)
        (tree.out / "a1.dxil").unlink()
        assert after({})[1] == [started, written, failed, ("finished", False)]
        assert after({"shaderlink.yaml": "shaders: ["})[1] == [started, failed, ("finished", False)]
        assert after({})[1] == []
        assert after({"shaderlink.yaml": config, "a2.hlsl": PIXEL % 3})[1] == [started, written, ("finished", True)]
    assert tree.cli("explain", "--only", "b").stdout.endswith("1 to build, 0 to restore from the cache, 0 up to date\n")


@contextlib.contextmanager
def watching(tree):
    with subprocess.Popen(
        [*COMMAND, "watch", "--out", "out", "-j1"], cwd=tree.root, stdout=subprocess.DEVNULL
    ) as watch:
        try:
            yield watch
        finally:
            watch.terminate()


def until_right(tree):
    expected = tree.directly("a.hlsl", "-T", "ps_6_0", "-I", "inc")
    wait_until(lambda: without_digest(tree.outputs().get("a.dxil", b"")) == expected)


def watched_inodes(process):
    notes = "".join(read_each(Path(f"/proc/{process.pid}/fdinfo").iterdir(), Path.read_text).values())
    return {int(each, 16) for each in re.findall(r"inotify wd:\w+ ino:(\w+)", notes)}


@pytest.fixture
def included(tree):
    return tree.configure(f"include_dirs: [inc]\n{ONE_SHADER}", a='#include "h.hlsli"\n' + PIXEL % "V").write(
        {"inc/h.hlsli": "#define V 1"}
    )


def test_changes_that_no_event_names_are_built_beside_a_busy_log(included):
    tree, stop = included, threading.Event()

    def write_log():
        while not stop.wait(0.05):
            (tree.root / "game.log").write_text("frame")

    with watching(tree) as watch, concurrent.futures.ThreadPoolExecutor() as threads:
        threads.submit(write_log)
        try:
            until_right(tree)
            tree.write({"new/h.hlsli": "#define V 2"})
            (tree.root / "inc").rename(tree.root / "old")
            (tree.root / "new").rename(tree.root / "inc")
            until_right(tree)
            wait_until(lambda: (tree.root / "inc").stat().st_ino in watched_inodes(watch))
            shutil.rmtree(tree.root / "inc")
            until_right(tree.write({"inc/h.hlsli": "#define V 3"}))
            wait_until(lambda: (tree.root / "inc").stat().st_ino in watched_inodes(watch))
            # The round may still be writing its ledger, so deleting the files one by one could fail.
            tree.out.rename(tree.root / "deleted")
            until_right(tree)
        finally:
            stop.set()


def test_an_edit_that_a_build_reads_and_that_is_undone_before_it_ends(included, monkeypatch):
    tree, look = included, Snapshot.look

    def look_during_an_edit(snapshot, path):
        if path != "inc/h.hlsli" or path in snapshot.files:
            return look(snapshot, path)
        tree.write({path: "#define V 5"})
        try:
            return look(snapshot, path)
        finally:
            tree.write({path: "#define V 1"})

    with watcher_of(tree) as watcher:
        watcher.refresh(None)
        tree.edit("a.hlsl", "V;", "V + 1;")
        with monkeypatch.context() as patched:
            patched.setattr(Snapshot, "look", look_during_an_edit)
            watcher.refresh({"a.hlsl"})
        watcher.refresh({"h.hlsli"})
    tree.assert_as_dxc()


@pytest.fixture
def watcher(tree):
    """A watcher that has built the shaders `a` and `b`."""
    tree.configure(TWO_SHADERS, a=PIXEL % 1, b=PIXEL % 2)
    with watcher_of(tree, "--events", "-j1") as watcher:
        watcher.refresh(None)
        yield watcher


def fail_in_another_build(tree):
    tree.edit("b.hlsl", "2", "nothing")
    tree.failure()
    tree.edit("b.hlsl", "nothing", "2")


@pytest.mark.parametrize("lose", [lambda tree: shutil.rmtree(tree.out), fail_in_another_build], ids=["gone", "failed"])
def test_an_output_that_is_lost_just_before_an_edit_to_another_shader_comes_back(tree, watcher, lose):
    lose(tree)
    tree.edit("a.hlsl", "1", "3")
    watcher.refresh({"a.hlsl"})
    assert "b.dxil" not in tree.outputs()
    watcher.refresh(None)
    tree.assert_as_dxc()


def test_what_another_build_left_is_repaired_after_the_next_edit(tree, watcher):
    watcher.refresh(None)
    tree.edit("b.hlsl", "2", "5")
    tree.build()
    tree.edit("b.hlsl", "5", "2")
    tree.edit("a.hlsl", "1", "3")
    watcher.refresh({"a.hlsl"})
    watcher.refresh(None)
    tree.assert_as_dxc()


def test_an_output_that_goes_after_its_ledger_comes_back(tree, watcher):
    watcher.refresh(None)
    shutil.rmtree(tree.out / ".shaderlink")
    for name in ("a.dxil", "b.dxil"):
        (tree.out / name).unlink()
        watcher.refresh(None)
    tree.assert_as_dxc()


def test_a_build_of_another_variant_is_not_undone_until_an_edit(tree):
    variants = "variants: {first: {outputs: [binary, llvm]}, second: {outputs: [binary, c-header]}}\n"
    tree.configure(variants + TWO_SHADERS, a=PIXEL % 1, b=PIXEL % 2)
    with watcher_of(tree, "--variant", "first") as watcher:
        for _ in range(2):
            watcher.refresh(None)
        tree.build(variant="second")
        watcher.refresh(None)
        assert sorted(tree.outputs()) == ["a.dxil", "a.h", "b.dxil", "b.h"]
        tree.edit("a.hlsl", "1", "3")
        for _ in range(2):
            watcher.refresh(None)
    assert sorted(tree.outputs()) == ["a.dxil", "a.ll", "b.dxil", "b.ll"]


def test_a_shader_that_is_never_current_builds_once_for_an_edit(tree, watcher, capsys):
    tree.write({"a.hlsl": "static const string made = __TIME__;\n" + PIXEL % 1})
    watcher.refresh({"a.hlsl"})
    assert "started" in capsys.readouterr().out
    watcher.refresh(None)
    assert capsys.readouterr().out == ""


def test_a_refused_setting_fails_every_round_until_it_is_mended(tree, watcher, capsys):
    tree.edit("shaderlink.yaml", "shaders:", "remote: ftp://127.0.0.1/\nshaders:")
    time.sleep(0.05)  # The time stamp of a file that has just been written is not trusted.
    capsys.readouterr()
    for _ in range(3):
        watcher.refresh(None)
    assert [json.loads(line).get("ok") for line in capsys.readouterr().out.splitlines()] == [None, None, False]
    tree.edit("shaderlink.yaml", "remote: ftp://127.0.0.1/\n", "")
    tree.edit("a.hlsl", "1", "3")
    watcher.refresh(None)
    tree.assert_as_dxc()


def test_it_ends_with_a_message_if_its_current_folder_is_deleted(included, tmp_path):
    tree, folder = included, tmp_path / "build"
    folder.mkdir()
    command = [*COMMAND, "watch", "../tree/shaderlink.yaml", "--out", "../tree/out", "--events"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as watch:
        try:
            until_right(tree)
            folder.rmdir()
            tree.write({"inc/h.hlsli": "#define V 2"})
            assert "has been deleted; start watch again" in watch.communicate(timeout=60)[1]
        finally:
            watch.terminate()
    assert watch.returncode == 2


def test_an_output_that_cannot_be_written_is_tried_again_ever_more_rarely(tree, watcher, capsys):
    def checks_that_build(count):
        capsys.readouterr()
        return [number for number in range(1, count + 1) if watcher.refresh(None) or capsys.readouterr().out]

    (tree.out / "a.dxil").unlink()
    (tree.out / "a.dxil").mkdir()
    for old, new in ("13", "34"):
        tree.edit("a.hlsl", old, new)
        watcher.refresh({"a.hlsl"})
        assert checks_that_build(7) == [1, 2, 4]
    (tree.out / "a.dxil").rmdir()
    assert checks_that_build(9) == [1]
    tree.assert_as_dxc()


def test_a_worker_does_not_keep_every_version_of_a_header(included):
    tree, code = included, "".join(f"float f{index}() {{ return {'1 + ' * 20}%(n)d; }}\n" for index in range(300))

    def mebibytes_after(saves):
        for number in saves:
            before = tree.output()
            tree.write({"next": f"#define V {number}\n" + f"// {'table ' * 170}\n" * 2000 + code % {"n": number}})
            (tree.root / "next").replace(tree.root / "inc/h.hlsli")
            wait_until(lambda before=before: tree.output() != before)
        (worker,) = children_of(watch.pid)
        return int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{worker}/status").read_text())[1]) / 1024

    with watching(tree) as watch:
        until_right(tree)
        assert -mebibytes_after(range(2, 8)) + mebibytes_after(range(8, 20)) < 20


def test_events_frame_each_round(tree, capsys):
    shaders = "".join(f"  {name}: {{source: {name}.hlsl, profile: ps_6_0}}\n" for name in "abc")
    source = '#include "h.hlsli"\n' + PIXEL
    tree.configure(f"shaders:\n{shaders}", a=source % "A", b=source % "B", c="unwatched")
    tree.write({"h.hlsli": "#define A 1\n#define B 2"})

    def round_after(name, old, new):
        tree.edit(name, old, new)
        watcher.refresh(None)
        events = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
        assert all("error" in each["messages"] for each in events if each["event"] == "failed")
        told = [f"{each['event']} {each.get('name', each.get('ok', ''))}".strip() for each in events]
        return told[:1] + sorted(told[1:-1]) + told[1:][-1:]

    with watcher_of(tree, "--events", "-j1", "--only", "a", "--only", "b") as watcher:
        assert round_after("h.hlsli", "", "") == ["started", "written a", "written b", "finished True"]
        assert round_after("c.hlsl", "un", "not ") == []
        assert round_after("h.hlsli", "1\n#define B", "3\n#define C") == [
            "started",
            "failed b",
            "written a",
            "finished False",
        ]
        assert round_after("a.hlsl", "A;", "A + 1;") == ["started", "failed b", "written a", "finished False"]
        assert round_after("shaderlink.yaml", "shaders", "shades") == ["started", "failed", "finished False"]
        assert round_after("h.hlsli", "C", "B") == []
        assert round_after("shaderlink.yaml", "shades", "shaders") == ["started", "finished True"]
