"""`shaderlink.Session`, held against DXC called directly."""

import collections
import concurrent.futures
import enum
import os
import sys

import pytest

import shaderlink
from shaderlink.dxil.digest import digest_state
from shaderlink.sources.snapshot import Snapshot

from support.libraries import custom
from support.oracle import compile_directly
from support.tree import ONE_SHADER, PIXEL, another_dxc, linkages, run, upgrade, without_digest

INCLUDING = '#include "%s"\n' + PIXEL % "V"
ENDLESS = []
ENDLESS.append(ENDLESS)


@pytest.fixture
def session(tree, monkeypatch):
    monkeypatch.chdir(tree.root)
    with shaderlink.Session(jobs=2) as opened:
        yield opened


@pytest.fixture
def bytes_for(tree, tmp_path):
    def directly(value):
        (tmp_path / "a.hlsl").write_text(PIXEL % value)
        return without_digest(compile_directly(tmp_path, "a.hlsl", "-T", "ps_6_0").output)

    return directly


def binary(session, files, source="a.hlsl", **keys):
    result = session.compile(source, profile="ps_6_0", files=files, **keys)
    assert result.ok, result.messages
    return without_digest(result.binary)


def test_text_in_memory_has_every_key_level_and_writes_no_file(tree, session, bytes_for):
    text = "float uncalled() { return 1; }\n" + PIXEL % "N"
    edits = [text, text, f"// note\n{text}", PIXEL % "N", PIXEL % "N + 1"]
    results = [session.compile("a.hlsl", profile="ps_6_0", defines={"N": 2}, files={"a.hlsl": each}) for each in edits]
    assert [each.status for each in results] == ["compiled", "cached", "cached", "cached", "compiled"]
    assert [without_digest(each.binary) for each in results] == [bytes_for(2)] * 4 + [bytes_for(3)]
    assert (digest_state(results[0].binary), os.listdir(tree.root)) == ("valid", [])


def test_it_shares_its_cache_with_a_build(tree, session):
    tree.configure(ONE_SHADER, a=PIXEL % 1).build()
    assert session.compile("a.hlsl", profile="ps_6_0") == (tree.output(), "", "cached")
    binary(session, {"a.hlsl": PIXEL % 2})
    assert tree.write({"a.hlsl": PIXEL % 2}).build().compiles == 0


def test_memory_stands_in_front_of_the_disk_for_one_call(tree, session, bytes_for):
    tree.write({"a.hlsl": INCLUDING % "h.hlsli", "inc/h.hlsli": "#define V 1"})
    for files, value in (
        ({}, 1),
        ({"inc/h.hlsli": b"#define V 2"}, 2),
        ({tree.root / "h.hlsli": "#define V 3".encode("utf-16")}, 3),
        ({".\\inc\\H.hlsli": "#define V 4", "a.hlsl": INCLUDING % "H.HLSLI"}, 4),
        ({}, 1),
    ):
        assert binary(session, files, include_dirs=[tree.root / "inc"]) == bytes_for(value)
    tree.write({"inc/h.hlsli": "#define V 5"})
    assert binary(session, {}, include_dirs=["inc"]) == bytes_for(5)
    assert binary(session, {"made/up/b.hlsl": INCLUDING % "../../inc/h.hlsli"}, "made/up/b.hlsl") == bytes_for(5)


def test_a_shader_that_fails_gives_dxcs_messages_and_a_warning_is_replayed(tree, session):
    for body in ("nowhere", "(float2)float3(1, 2, 3).xyz.x + float4(1, 2, 3, 4).xyz, 1", "nowhere"):
        expected = compile_directly(tree.write({"a.hlsl": PIXEL % body}).root, "a.hlsl", "-T", "ps_6_0")
        for _ in range(2):
            result = session.compile("a.hlsl", profile="ps_6_0")
            assert (result.ok, bool(result.binary), result.messages) == (expected.ok, expected.ok, expected.messages)
        assert expected.messages
    assert session.compile("absent.hlsl", profile="ps_6_0") == (
        b"",
        "error: the source 'absent.hlsl' does not exist",
        "failed",
    )


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"profile": "px_6_0"}, "did you mean 'ps_6_0'"),
        ({"profile": None}, "'a.hlsl' lacks the key 'profile'"),
        ({"define": {"A": 1}}, "did you mean 'defines'"),
        ({"args": ["-Fo", "a.dxil"]}, "'-Fo' is not allowed"),
        ({"permutations": {"N": [1, 2]}}, "once for each"),
        ({"permutations": {"N": range(10**12)}}, "with 'N' the keywords pass the limit of 2,000,000 values"),
        ({"args": ENDLESS}, "'args' is nested deeper than the limit"),
        ({"include_dirs": {"a", "b"}}, "'include_dirs' takes a list, not a set"),
        ({"defines": {"V": b"1"}}, "'V' takes text, not bytes"),
        ({"outputs": ["reflection"]}, "leave out 'outputs'"),
        ({"files": {"a.hlsl": 3}}, "must be text or bytes"),
        ({"files": {"a.hlsl": bytes(2**26 + 1)}}, "limit of 64 MiB"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_wrong_call_raises(session, keys, expected):
    with pytest.raises(shaderlink.UsageError, match=expected):
        session.compile("a.hlsl", **{"profile": "ps_6_0", **keys})


def test_slang_spirv_and_a_pass_that_is_edited(tree, session):
    files = {"a.slang": "import b;\n" + PIXEL % "value()", "b.slang": "public float value() { return 1; }"}
    assert binary(session, files, "a.slang", target="spirv").startswith(b"\x03\x02\x23\x07")
    for linkage, expected in (("internal", "internal"), ("external", "export")):
        tree.write({"p.py": custom(f"module.functions[0].linkage = '{linkage}'")})
        files = {"a.hlsl": "export float f() { return 1; }"}
        result = session.compile("a.hlsl", profile="lib_6_x", pipeline=["p.py"], files=files)
        assert linkages(result.binary) == {"f": expected}


def test_many_threads_with_one_name_get_their_own_bytes_and_compile_each_once(session, bytes_for):
    def compile_value(value):
        files = {"a.hlsl": INCLUDING % "h.hlsli", "h.hlsli": f"#define V {value}"}
        return session.compile("a.hlsl", profile="ps_6_0", files=files)

    values = [*range(24)] * 8
    with concurrent.futures.ThreadPoolExecutor(16) as threads:
        results = list(threads.map(compile_value, values))
    expected = [bytes_for(value) for value in range(24)] * 8
    assert [without_digest(each.binary) for each in results] == expected
    assert [each.status for each in results].count("compiled") == 24


def test_a_compiler_that_is_replaced_is_taken_up(session, tmp_path, monkeypatch):
    monkeypatch.setenv("SHADERLINK_DXC", str(library := another_dxc(tmp_path / "dxc")))
    before = binary(session, {"a.hlsl": PIXEL % 1})
    upgrade(library)
    assert before != binary(session, {"a.hlsl": PIXEL % 1})


def test_a_compiler_that_another_thread_takes_up_does_not_compile_under_the_old_key(session, tmp_path, monkeypatch):
    files, new = {"a.hlsl": PIXEL % 1}, another_dxc(tmp_path / "dxc")
    upgrade(new)
    serve = Snapshot.serve

    def serve_and_switch(snapshot, path):
        monkeypatch.setenv("SHADERLINK_DXC", str(new))
        session._service.refresh()
        return serve(snapshot, path)

    with monkeypatch.context() as patched:
        patched.setattr(Snapshot, "serve", serve_and_switch)
        assert b"dxc(upgrade)" not in binary(session, files)


class Quality(enum.IntEnum):
    HIGH = 2

    def __str__(self):
        return self.name


class Level(str, enum.Enum):  # noqa: UP042
    LOW = "3"

    def __str__(self):
        return self.name


def test_values_that_are_equal_but_print_otherwise_give_their_own_shaders(session, bytes_for):
    files = {"a.hlsl": "#define HIGH 16\n#define LOW 17\n" + PIXEL % "V / 2"}
    for value, text in ((Quality.HIGH, 16), (2, 2), (Level.LOW, 17), ("3", 3), (1.0, 1.0), (1, 1), (True, 1)):
        assert binary(session, files, defines={"V": value}) == bytes_for(f"{text} / 2")


def test_any_path_and_any_ordered_collection_will_do(tree, session, bytes_for):
    tree.write({"inc/h.hlsli": "#define V 1"})
    for folders in (list(os.scandir()), (each for each in ["inc"]), {"inc": 0}.keys(), collections.deque(["inc"])):
        assert binary(session, {"a.hlsl": INCLUDING % "h.hlsli"}, include_dirs=folders) == bytes_for(1)


FORKING = """
import os, signal, sys, threading, shaderlink
def attempt(session, value, **keys):
    files = {"a.hlsl": "export float f() { return %d; }" % value}
    return session.compile("a.hlsl", profile="lib_6_3", files=files, **keys)
def in_a_child(work):
    if not (child := os.fork()):
        signal.alarm(60)
        work()
        sys.exit()
    assert os.waitpid(child, 0)[1] == 0
"""


def test_a_forked_child_uses_the_session_and_leaves_the_parents_workers_alone(tree):
    script = """
def work():
    os.chdir("..")
    with session:
        print(attempt(session, 1).status, (result := attempt(session, 2)).status, result.binary.hex(), flush=True)
with shaderlink.Session(cache_dir="own", jobs=1) as session:
    attempt(session, 1)
    workers = open(f"/proc/self/task/{os.getpid()}/children").read()
    in_a_child(work)
    in_a_child(session.close)
    print(attempt(session, 2).status, attempt(session, 3).status)
    assert workers == open(f"/proc/self/task/{os.getpid()}/children").read() != ""
"""
    *statuses, made, cached, compiled = run(sys.executable, "-c", FORKING + script, cwd=tree.root).stdout.split()
    assert [*statuses, cached, compiled] == ["cached", "compiled", "cached", "compiled"]
    tree.write({"a.hlsl": "export float f() { return 2; }"})
    assert without_digest(bytes.fromhex(made)) == tree.directly("a.hlsl", "-T", "lib_6_3")


@pytest.mark.parametrize("place", ["loading a pass", "reading a source"])
def test_a_fork_while_another_thread_is_in_a_call(tree, place):
    script = """
import shaderlink.hlsl.source.text as text
parent, path, is_inside, may_leave = os.getpid(), sys.path[:], threading.Event(), threading.Event()
def pause(place):
    if place == sys.argv[1] and os.getpid() == parent:
        is_inside.set()
        may_leave.wait()
to_utf8 = text.to_utf8
text.to_utf8 = lambda data: pause("reading a source") or to_utf8(data)
def work():
    with session, shaderlink.Session() as own:
        print(sys.path == path, [attempt(each, 2, pipeline=["p.py"]).ok for each in (own, session)], flush=True)
with shaderlink.Session() as session:
    threading.Thread(target=lambda: print(attempt(session, 1, pipeline=["p.py"]).ok)).start()
    assert is_inside.wait(60)
    try:
        in_a_child(work)
    finally:
        may_leave.set()
"""
    tree.write({"p.py": "import __main__\ngetattr(__main__, 'pause', str)('loading a pass')\n" + custom("pass")})
    assert run(sys.executable, "-c", FORKING + script, place, cwd=tree.root).stdout == "True [True, True]\nTrue\n"


def test_it_refuses_work_once_closed(session):
    session.close()
    with pytest.raises(shaderlink.UsageError, match="this Session is closed"):
        session.compile("a.hlsl", profile="ps_6_0")
