"""Changes that a build by time stamps misses. Each goes through the command line twice first, to arm the no-op path."""

import os
import re
import shutil
import threading
import time

import pytest

from shaderlink import files
from shaderlink.cli import main
from shaderlink.sources.disk import DiskFiles
from shaderlink.sources.snapshot import Snapshot

from support.tree import (
    ONE_SHADER,
    PIXEL,
    REPOSITORY,
    another_dxc,
    compile_directly,
    dxc,
    inspect,
    permuted,
    without_digest,
)

INCLUDING = '#include "h.hlsli"\n' + PIXEL % "V"


def settle(tree, **options):
    for _ in range(3):
        done = tree.cli("build", **options)
    assert " unchanged; saved" in done.stdout, "the stamp should answer by now"


def overwrite_unseen(path, old, new):
    before = path.stat()
    path.write_bytes(path.read_bytes().replace(old, new))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size


@pytest.fixture
def built(tree):
    tree.configure(f"include_dirs: [first, second]\ndefines: {{K: 1}}\n{ONE_SHADER}", a=INCLUDING)
    settle(
        tree.write(
            {"second/h.hlsli": '#if __has_include("extra.hlsli")\n#define V 9\n#else\n#define V (1 + K)\n#endif\n'}
        )
    )
    return tree


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda tree: overwrite_unseen(tree.root / "second/h.hlsli", b"1 +", b"2 +"), "second/h.hlsli changed"),
        (lambda tree: overwrite_unseen(tree.root / "shaderlink.yaml", b"K: 1", b"K: 2"), "define K=2 added"),
        (lambda tree: tree.write({"first/h.hlsli": "#define V 3"}), "first/h.hlsli appeared"),
        (lambda tree: tree.write({"H.hlsli": "#define V 3", "second/h.hlsli": "#define V 4"}), "H.hlsli appeared"),
        (lambda tree: tree.write({"second/extra.hlsli": ""}), "second/extra.hlsli appeared"),
        (lambda tree: overwrite_unseen(tree.out / "a.dxil", b"DXBC", b"XXXX"), "the output a.dxil was edited"),
        (lambda tree: (tree.out / "a.dxil").unlink(), "the output a.dxil was deleted"),
    ],
    ids=["same size and mtime", "config", "shadow", "other case", "has_include", "edited output", "deleted output"],
)
def test_it_is_seen_and_named(built, change, reason):
    change(built)
    assert f" a: {reason}" in built.cli("build").stdout
    built.assert_as_fresh()


def test_a_retargeted_link_and_a_new_glob_match(tree):
    tree.configure("shaders: {all: {source: 'src/**/*.hlsl', profile: ps_6_0, include_dirs: [chosen]}}")
    tree.write({"src/deep/a.hlsl": INCLUDING, "one/h.hlsli": "#define V 1", "two/h.hlsli": "#define V 2"})
    (tree.root / "chosen").symlink_to("one")
    settle(tree)
    (tree.root / "chosen").unlink()
    (tree.root / "chosen").symlink_to("two")
    assert "1 compiled" in tree.cli("build").stdout
    settle(tree)
    tree.write({"src/deep/b.hlsl": PIXEL % 1}).cli("build")
    tree.assert_as_fresh()


def test_another_compiler_or_validator(built, tmp_path):
    library = another_dxc(tmp_path / "dxc")
    environment = {"SHADERLINK_DXC": str(library)}
    assert "compiled a: the compiler changed" in built.cli("build", env=environment).stdout
    settle(built, env=environment)
    with library.open("ab") as file:
        file.write(b"\0")
    assert "compiled a: the compiler changed" in built.cli("build", env=environment).stdout
    settle(built, env=environment)
    shutil.copy(library, library.with_name("libdxil.so"))
    assert "a: the compiler changed" in built.cli("explain", env=environment).stdout


@pytest.mark.parametrize("use", ["__TIME__", "__DATE__", "CAT(__TI, ME__)"])
def test_the_clock_is_never_cached(tree, use):
    tree.configure(ONE_SHADER, a=f"#define CAT(a, b) a##b\nstring built = {use};\n" + PIXEL % 1)
    assert ["1 compiled" in tree.cli("build").stdout for _ in range(3)] == [True] * 3


def test_a_mere_mention_of_the_clock_is_cached(tree):
    tree.configure(ONE_SHADER, a="#define UNUSED __TIME__ __LINE__\n" + PIXEL % 1).build()
    tree.edit("a.hlsl", "float4", "\nfloat4")
    assert tree.build().preprocesses == 0


def test_a_file_edited_during_its_compile(tree, monkeypatch):
    tree.configure(ONE_SHADER, a=INCLUDING).write({"h.hlsli": "#define V 1"})
    serve = Snapshot.serve

    def serve_then_edit(snapshot, path):
        served = serve(snapshot, path)
        if path == "h.hlsli":
            overwrite_unseen(tree.root / path, b"1", b"2")
        return served

    with monkeypatch.context() as patched:
        patched.setattr(Snapshot, "serve", serve_then_edit)
        tree.build()
    for value in (2, 1):
        tree.write({"h.hlsli": f"#define V {value}"}).build()
        assert without_digest(tree.output()) == tree.directly("a.hlsl", "-T", "ps_6_0")


def test_edits_throughout_builds_poison_nothing(tree):
    permuted(tree, 6)
    versions, stop = [f"float used() {{ return {n}; }}\n" for n in (2, 3)], threading.Event()

    def churn():
        while not stop.is_set():
            versions.reverse()
            tree.write({"next": versions[0]})
            os.replace(tree.root / "next", tree.root / "h.hlsli")
            time.sleep(0.003)

    thread = threading.Thread(target=churn)
    thread.start()
    try:
        for _ in range(3):
            tree.cli("build")
    finally:
        stop.set()
        thread.join()
    for version in versions:
        tree.write({"h.hlsli": version}).cli("build")
        tree.assert_as_fresh()


@pytest.mark.parametrize("name", ["h.hlsli", "base.yaml", "out/a.dxil"])
def test_a_file_that_was_away_for_a_moment_is_missed_when_it_goes_for_good(tree, monkeypatch, name):
    tree.configure(f"include: [base.yaml]\n{ONE_SHADER}", a='#include "h.hlsli"\n' + PIXEL % "V")
    tree.write({"h.hlsli": "#define V 1", "base.yaml": "version: 1"}).build()
    path, fingerprint = tree.root / name, files.fingerprint

    def missing_at_that_moment(other, **options):
        return files.MISSING if os.path.abspath(other) == str(path) else fingerprint(other, **options)

    for module in ("files", "sources.disk"):
        monkeypatch.setattr(f"shaderlink.{module}.fingerprint", missing_at_that_moment)
    time.sleep(0.05)  # The time stamp of a file that has just been written is not trusted.
    monkeypatch.chdir(tree.root)
    assert main(["build", "--out", "out"]) == 0
    path.unlink()
    status = main(["build", "--out", "out"])
    assert path.exists() if name == "out/a.dxil" else status != 0


def test_only_our_own_outputs_of_removed_shaders_are_deleted(tree):
    entries = [f"{name}: {{source: a.hlsl, profile: ps_6_0, outputs: [binary, llvm]}}" for name in ("a", "deep/b", "c")]
    tree.configure(f"shaders: {{{', '.join(entries)}}}", a=PIXEL % 1).build()
    tree.write({"out/theirs.dxil": "not ours", "out/c.dxil": "taken over"})
    report = tree.configure(ONE_SHADER).build()
    assert sorted(report.removed) == ["a.ll", "c.ll", "deep/b.dxil", "deep/b.ll"]
    assert sorted(tree.outputs()) == ["a.dxil", "c.dxil", "theirs.dxil"]
    assert not (tree.out / "deep").exists()


@pytest.mark.parametrize("damage", [b"", b"garbage\0" * 20])
def test_damaged_state_in_the_output_folder_costs_no_compile(built, damage):
    for path in (built.out / ".shaderlink").iterdir():
        path.write_bytes(damage)
    assert "0 compiled, 0 cached, 1 unchanged" in built.cli("build").stdout


@pytest.mark.parametrize(
    "keys",
    [
        "shaders: {a: {source: a.hlsl, profile: lib_6_6, pipeline: [rename: {from: f, to: g}]}}",
        "links: {a: {inputs: [l.dxil], profile: lib_6_6}}",
    ],
    ids=["pass", "link"],
)
def test_passes_and_links_run_again_under_another_compiler(tree, tmp_path, keys):
    tree.configure(keys, a="export float f() { return 1; }")
    tree.write({"l.dxil": compile_directly(tree.root, "a.hlsl", "-T", "lib_6_6").output}).build()
    tree.cli("build", "--trace", "trace.json", env={"SHADERLINK_DXC": str(another_dxc(tmp_path / "dxc"))})
    assert re.search('"cat":"(Transform|LinkLibraries)"', (tree.root / "trace.json").read_text())


def test_llvm_text_is_built_again_once_there_is_a_dxc_to_repair_its_flags(tree):
    tree.write({"a.hlsl": "export float kept() { return 1; } export double cut(double x) { return x * x; }"})
    text = dxc().disassemble(compile_directly(tree.root, "a.hlsl", "-T", "lib_6_3").output)
    tree.configure("shaders: {a: {source: a.ll, pipeline: [internalize: {exports: kept}, remove-dead]}}").write(
        {"a.ll": text}
    )
    assert "no DXC was found" in tree.cli("build", env={"SHADERLINK_DXC": "absent"}).stderr
    assert "a: the compiler changed" in tree.cli("build").stdout
    assert dxc().validate(dxc().assemble(tree.output("a.ll").decode()).output).ok


@pytest.mark.parametrize("module", ["tools/local.py", "tools/local/__init__.py", "tools/package/local.py"])
def test_a_module_that_a_pass_could_not_import_appears(tree, module):
    code = """
        import dataclasses
        try:
            from %slocal import NAME
        except ImportError:
            NAME = "default"
        @dataclasses.dataclass(frozen=True)
        class Name:
            def run(self, module):
                module.rename({each.name: each.name.replace("f@@", NAME + "@@") for each in module.functions})
        """ % ("package." * ("package" in module))
    tree.configure(
        "shaders: {a: {source: a.hlsl, profile: lib_6_3, pipeline: [tools/name.py]}}", a="export void f() {}"
    )
    settle(tree.write({"tools/name.py": code, "tools/package/__init__.py": ""}))
    tree.write({module: "NAME = 'chosen'"}).cli("build")
    assert inspect(tree.output())["exports"] == ["chosen"]


def test_a_second_edit_within_one_tick_of_the_file_systems_clock(tree, monkeypatch):
    tick = time.time_ns() // 10**9 * 10**9  # Whole seconds, as on FAT and some network drives.
    monkeypatch.setattr(files, "_change_time", lambda *_: tick)
    monkeypatch.setattr(time, "time_ns", lambda: tick + 10**9 // 2)
    sources = DiskFiles(str(tree.root))
    for text in (b"one", b"two"):
        tree.write({"a.hlsl": text})
        os.utime(tree.root / "a.hlsl", ns=(tick, tick))
        assert sources.look("a.hlsl").text.data == text


def test_a_ledger_that_has_dropped_old_look_ups_still_knows_every_header(tree):
    tree.configure("shaders: {all: {source: '*.hlsl', profile: ps_6_0}}", a=INCLUDING).write({"h.hlsli": "#define V 1"})
    for note in range(8):
        tree.write({"b.hlsl": f"// {note}\n" + PIXEL % 1}).build()
    tree.write({"h.hlsli": "#define V 2"}).build()
    tree.assert_as_dxc()


def test_a_new_version_of_shaderlink_writes_its_outputs_anew(tree):
    shutil.copytree(REPOSITORY / "shaderlink", tree.root / "shaderlink")  # `python -m` takes this copy.
    tree.configure(f"outputs: [c-header, reflection]\n{ONE_SHADER}", a=PIXEL % 1).cli("build")
    tree.edit("shaderlink/writers/headers.py", "Do not edit.", "Leave it alone.")
    tree.edit("shaderlink/linker/describe.py", "indent=2", "indent=None")
    assert "shaderlink changed" in tree.cli("build").stdout
    assert (b"Leave it alone." in tree.output("a.h"), tree.output("a.json").count(b"\n")) == (True, 1)
