"""An output folder has an owner: no file is lost, and nothing stale stays in it unannounced."""

import fcntl
import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import shaderlink
from shaderlink import ConfigError, UsageError
from shaderlink.builder.driver import Driver
from shaderlink.config.planner import load_plan
from shaderlink.dxil.container import read_parts
from shaderlink.job import Settings
from shaderlink.service.service import Service

from support.tree import COMMAND, ONE_SHADER, PIXEL, run, statuses

INCLUDING = '#include "%s"\n' + PIXEL % "V"


def config(*names, keys=""):
    return f"{keys}\nshaders: {{{', '.join(f'{name}: {{source: {name}.hlsl, profile: ps_6_0}}' for name in names)}}}"


def build(tree, name, **options):
    return shaderlink.build(tree.root / f"{name}.yaml", out=tree.out, jobs=1, **options)


# No output lands on an input.


@pytest.mark.parametrize(
    ("text", "files", "victim"),
    [
        (config("a", keys="outputs: c-header"), {"a.hlsl": INCLUDING % "a.h", "a.h": "#define V 1"}, "a.h"),
        (config("a", "b", keys="outputs: c-header"), {"b.hlsl": INCLUDING % "a.h", "a.h": "#define V 1"}, "a.h"),
        (config("a", "b", keys="outputs: c-header"), {"b.hlsl": "#define S(x) #x\n#include S(a.h)\n" + PIXEL % "V", "a.h": "#define V 1"}, "a.h"),
        (config("a", "b", keys="outputs: c-header"), {"b.hlsl": '#if 0\n#include "a.h"\n#endif\n' + PIXEL % 1, "a.h": "#define V 1"}, "a.h"),
        (config("a", keys="extension: .hlsl"), {}, "a.hlsl"),
        (config("a", keys="pack: shaderlink.yaml"), {}, "shaderlink.yaml"),
        (config("a", keys="include: [base.yaml]\npack: base.yaml"), {"base.yaml": "version: 1"}, "base.yaml"),
        (config("a", keys="args: [-setprivate, a.dxil]"), {"a.dxil": "DXBC, and someone's own"}, "a.dxil"),
        ("shaders: {a: {source: a.ll}}", {"a.ll": "define void @f() { ret void }"}, "a.ll"),
        (config("a") + "\nlinks: {l: {inputs: [l.dxil], profile: ps_6_6}}", {"l.dxil": "DXBC, prebuilt"}, "l.dxil"),
    ],
    ids=["own header", "another's", "computed", "inactive", "source", "config", "included config", "argument", "llvm", "prebuilt"],
)  # fmt: skip
def test_no_output_lands_on_what_the_build_reads(tree, text, files, victim):
    tree.configure(text, a=PIXEL % 1).write(files)
    before = (tree.root / victim).read_bytes()
    for _ in range(2):
        try:
            said = tree.failure(out=tree.root, jobs=1)
        except UsageError as error:
            said = str(error)
        assert f"{victim} is read by this build" in said
        assert (tree.root / victim).read_bytes() == before


def test_nor_through_a_link_or_in_front_of_a_header(tree):
    tree.configure(config("a", keys="outputs: c-header\ninclude_dirs: [inc]"), a=INCLUDING % "a.h")
    assert "a.h is read by this build" in tree.write({"inc/a.h": "#define V 1"}).failure(out=tree.root)
    assert not (tree.root / "a.h").exists()
    tree.out.symlink_to("inc")
    assert "a.h is read by this build" in tree.failure()
    assert (tree.root / "inc/a.h").read_text() == "#define V 1"


def test_nor_does_a_report_and_a_file_that_nothing_reads_is_replaced(tree):
    tree.configure(ONE_SHADER, a=INCLUDING % "h.hlsli").write({"h.hlsli": "#define V 1", "out/a.dxil": "junk"})
    for option, victim in (("--report", "shaderlink.yaml"), ("--stamp", "a.hlsl"), ("--depfile", "h.hlsli")):
        before = (tree.root / victim).read_bytes()
        assert f"{option}: {victim} is read" in tree.cli("build", option, victim, status=2).stderr
        assert (tree.root / victim).read_bytes() == before
    tree.assert_as_dxc()


def test_an_output_that_became_a_prebuilt_library_is_not_deleted(tree):
    tree.configure("shaders: {a: {source: a.hlsl, profile: lib_6_6}}", a='[shader("pixel")] ' + PIXEL % 1).build()
    assert tree.configure("links: {l: {inputs: [out/a.dxil], profile: ps_6_6}}").build().removed == []
    assert sorted(tree.outputs()) == ["a.dxil", "l.dxil"]


# Several configs, and several builds.


def test_two_configs_cannot_have_one_path_and_a_shader_can_move_between_them(tree):
    tree.write({f"{name}.hlsl": PIXEL % index for index, name in enumerate(("sky", "blur", "hud"))})
    tree.write({"engine.yaml": config("sky", "blur"), "game.yaml": config("hud", "blur")})
    assert build(tree, "engine").ok
    with pytest.raises(UsageError, match=r"blur\.dxil belongs to .*engine\.yaml"):
        build(tree, "game")
    assert build(tree.write({"engine.yaml": config("sky")}), "engine").removed == ["blur.dxil"]
    assert build(tree, "game").ok
    assert build(tree, "engine").removed == []
    assert sorted(tree.outputs()) == ["blur.dxil", "hud.dxil", "sky.dxil"]


def test_a_renamed_config_takes_its_files_along_for_good(tree):
    assert build(tree.write({"old.yaml": config("a"), "a.hlsl": PIXEL % 1, "b.hlsl": PIXEL % 2}), "old").ok
    (tree.root / "old.yaml").rename(tree.root / "new.yaml")
    assert build(tree, "new").warnings == []
    assert build(tree.write({"old.yaml": config("b")}), "old").removed == []
    assert build(tree.write({"new.yaml": "version: 1"}), "new").removed == ["a.dxil"]


def test_a_second_build_waits_and_says_so(tree):
    tree.configure(ONE_SHADER, a=PIXEL % 1).write({"out/.shaderlink/lock": ""})
    with (tree.out / ".shaderlink/lock").open() as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        second = subprocess.Popen([*COMMAND, "build", "--out", "out"], cwd=tree.root, stderr=subprocess.PIPE, text=True)
        assert "waiting for another build" in second.stderr.readline()
        assert tree.outputs() == {}
    assert second.wait(60) == 0
    tree.assert_as_dxc()


def test_builds_in_threads_take_turns_too(tree):
    variants = ", ".join(f"v{index}: {{defines: {{N: {index}}}}}" for index in range(4))
    tree.configure(f"pack: all.pack\nvariants: {{{variants}}}\n{ONE_SHADER}", a=PIXEL % "N")
    threads = [threading.Thread(target=tree.build, kwargs={"variant": f"v{index}"}) for index in range(4)]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, threads))
    assert tree.output() in tree.output("all.pack")
    tree.build(variant="v0")
    tree.assert_as_dxc("v0")


# Packs, blobs and links never outlive their members' bytes.

BUNDLED = """
    pack: all.pack
    outputs: [binary, blob]
    shaders: {a: {source: a.hlsl, profile: lib_6_6}, b: {source: b.hlsl, profile: lib_6_6}}
    links: {l: {inputs: [a], profile: ps_6_6}}
    """
KILLED = """
import os, signal, sys, shaderlink
def die(event, arguments):
    if event == "os.rename" and sys.argv[1] in os.fspath(arguments[1]):
        os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(die)
shaderlink.build(out="out", jobs=1)
"""


@pytest.fixture
def bundled(tree):
    tree.configure(BUNDLED, a='[shader("pixel")] ' + PIXEL % 1, b="export float f() { return 2; }").build()
    return tree


def holders(tree, old):
    return [name for name, content in tree.outputs().items() if any(each in content for each in old)]


def programs_of_a(tree):
    return [read_parts(tree.output(name))["DXIL"] for name in ("a.dxil", "l.dxil")]


@pytest.mark.parametrize("keep_going", [False, True])
def test_a_failed_shader_leaves_no_byte_behind(bundled, keep_going):
    old = programs_of_a(bundled)
    bundled.edit("a.hlsl", "return 1", "return nowhere")
    bundled.failure(keep_going=keep_going)
    assert (holders(bundled, old), sorted(bundled.outputs())) == ([], ["b.bin", "b.dxil"])


def test_nor_does_a_shard_or_a_build_that_stops_at_another_shader(bundled):
    old = programs_of_a(bundled)
    bundled.edit("a.hlsl", "return 1", "return 3")
    assert sorted(bundled.build(shard=(2, 2)).removed) == ["a.bin", "all.pack", "l.bin", "l.dxil"]
    assert holders(bundled, old) == ["a.dxil"], "which is the other shard's"
    bundled.build()
    bundled.assert_as_fresh()


@pytest.mark.parametrize("moment", ["/cache/", "out/a.dxil", "out/all.pack", ".ledger"])
def test_nor_a_killed_build_whose_files_the_next_one_still_owns(bundled, moment):
    old = programs_of_a(bundled)
    bundled.edit("a.hlsl", "return 1", "return 3")
    run(sys.executable, "-c", KILLED, moment, cwd=bundled.root, status=-9)
    assert holders(bundled, old) in ([], ["a.dxil"])
    bundled.edit("a.hlsl", "return 3", "return nowhere")
    bundled.failure()
    assert sorted(os.listdir(bundled.out)) == [".shaderlink", "b.bin", "b.dxil"]
    assert sorted(each.suffix for each in (bundled.out / ".shaderlink").iterdir()) == ["", ".ledger"]


def test_a_pack_that_comes_out_the_same_keeps_its_time(bundled):
    before = {name: (bundled.out / name).stat().st_mtime_ns for name in bundled.outputs()}
    bundled.edit("a.hlsl", "float4", "// note\nfloat4")
    report = bundled.build()
    assert (report.removed, set(statuses(report).values())) == ([], {"unchanged"})
    assert {name: (bundled.out / name).stat().st_mtime_ns for name in bundled.outputs()} == before


def replace_with_as_many_bytes(path):
    (other := path.with_name("other")).write_bytes(b"x" * path.stat().st_size)
    os.utime(other, ns=(0, path.stat().st_mtime_ns))
    other.rename(path)


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(b"cut"), replace_with_as_many_bytes])
@pytest.mark.parametrize(
    ("victim", "new"),
    [(".dxil", "2 * float4(1"), (".pdb", "2 * float4(1"), (".pack", "2 * float4(1"), (".pack", "/* put back */ float4(1")],
)  # fmt: skip
def test_an_output_that_is_damaged_the_moment_it_appears_comes_back(tree, monkeypatch, damage, victim, new):
    keys = "args: [-Zi, -Qstrip_debug, -Fd symbols/]" if victim == ".pdb" else "pack: all.pack"
    tree.configure(config("a", keys=keys), a=PIXEL % "float4(1, 1, 1, 1)").build()
    tree.edit("a.hlsl", "float4(1", new)
    replace, moved = os.replace, {}

    def replace_and_damage(source, destination):
        replace(source, destination)
        if (path := Path(destination)).suffix == victim:
            moved[path] = path.read_bytes()
            damage(path)

    with monkeypatch.context() as patched:
        patched.setattr(os, "replace", replace_and_damage)
        tree.build()
    tree.build()
    [(path, content)] = moved.items()
    assert path.read_bytes() == content


def test_a_stale_pack_that_is_not_ours_is_named(bundled):
    bundled.write({"out/all.pack": bundled.output("all.pack") + b"patched"}).edit("a.hlsl", "return 1", "return 3")
    assert ["all.pack may be out of date" in each for each in bundled.build(shard=(1, 2)).warnings] == [True]
    bundled.edit("a.hlsl", "return 3", "return nowhere")
    assert "all.pack stays as it was" in next(
        each.messages for each in bundled.try_build().bundles if each.name == "all.pack"
    )


def test_a_pack_follows_a_member_that_is_renamed_but_keeps_its_file_and_bytes(tree):
    entry = "pack: all.pack\nshaders: {%s: {source: a.hlsl, profile: ps_6_0, output: same}}"
    tree.configure(entry % "before", a=PIXEL % 1).build()
    tree.configure(entry % "after").build()
    assert b"after\0" in tree.output("all.pack")


def test_a_ledger_cannot_have_a_file_outside_the_folder_deleted(tree):
    from shaderlink.builder.folder.ledger import Ledger
    from shaderlink.builder.stamp import state_path

    tree.configure(ONE_SHADER, a=PIXEL % 1).build()
    ledger = Ledger(state_path(str(tree.out), str(tree.root / "shaderlink.yaml")))
    ledger.records["a.dxil"].outputs[0].path, ledger.is_dirty = "../copy.dxil", True
    ledger.save()
    assert tree.write({"copy.dxil": tree.output()}).configure("version: 1").build().removed == []


# Names.


@pytest.mark.parametrize("names", [["a-b", "a_b"], ["a/b", "a.b"]])
def test_two_headers_cannot_have_one_array(tree, names):
    entries = ", ".join(f"{name}: {{source: a.hlsl, profile: ps_6_0}}" for name in names)
    assert tree.configure(f"shaders: {{{entries}}}", a=PIXEL % 1).build()
    with pytest.raises(ConfigError, match="the same array in their headers, g_a_b_dxil"):
        tree.configure(f"outputs: cpp-header\nshaders: {{{entries}}}").try_build()


def test_a_name_is_cut_only_if_a_file_system_would_refuse_it(tree):
    names = ["n" * 250, "n" * 251, "n" * 252, "\u5f71" * 90, "f" * 300 + "/a"]
    entries = ", ".join(
        f"{name}: {{source: a.hlsl, profile: lib_6_6, permutations: {{N: [null, 1]}}}}" for name in names
    )
    links = f"links: {{{'l' * 300}: {{inputs: [{names[0]}], profile: lib_6_6}}}}"
    report = tree.configure(
        f"pack: {'p' * 300}\noutputs: [binary, blob]\nshaders: {{{entries}}}\n{links}", a="export void f() {}"
    ).build()
    assert report.shaders[0].output == "n" * 250 + ".dxil"
    assert len(tree.outputs()) == 6 * 3 + 1
    assert all((tree.out / each.output).exists() for each in report.shaders)


def test_a_long_lived_build_takes_up_what_another_recorded_meanwhile(tree):
    path = str(tree.configure(config("a"), a=PIXEL % 1).root / "shaderlink.yaml")
    with Service(Settings(jobs=1)) as service:
        driver = Driver(service, plan := load_plan(path), path, str(tree.out))
        tree.configure(config("a", "b"), b=PIXEL % 2).build()
        assert driver.build(plan.units).removed == ["b.dxil"]
