"""The server behind the launcher is never the reason that a build fails, hangs or is wrong."""

import contextlib
import http.server
import os
import resource
import shutil
import signal
import socket
import stat
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from shaderlink.compilers.dxc.discovery import find as find_dxc
from shaderlink.server import address, client

from support.launcher import LAUNCHER, PLAIN, assert_as_dxc, launch, read
from support.tree import (
    COMMAND,
    CRASHING,
    HANGING,
    PIXEL,
    REPOSITORY,
    Tree,
    children_of,
    counted,
    read_each,
    run,
    servers_under,
    state_and_parent,
    tool,
    wait_until,
    without_digest,
)


@pytest.fixture
def servers(tmp_path):
    return lambda: servers_under(tmp_path)


def start_hanging(tree, servers, **environment):
    """Returns a launcher, and the worker that is stuck in its compile."""
    launch(tree.write({"hangs.hlsl": HANGING}), *PLAIN, env=environment)
    (worker,) = children_of(*servers())
    command = [*LAUNCHER, "-T", "ps_6_0", "hangs.hlsl", "-Fo", "hangs.dxil"]
    launcher = subprocess.Popen(command, cwd=tree.root, env=os.environ | environment, stderr=subprocess.PIPE, text=True)
    wait_until(lambda: "1 under way" in tree.cli("server", "status").stdout and state_and_parent(worker)[0] == "R")
    return launcher, worker


def with_change(tmp_path, file, old, new):
    shutil.copytree(REPOSITORY / "shaderlink", tmp_path / "package/shaderlink")
    Tree(tmp_path / "package/shaderlink").edit(file, old, new)
    return {"PYTHONPATH": str(tmp_path / "package")}


def test_fifty_clients_at_once_start_one_server_that_is_in_none_of_their_groups(sources, servers):
    commands = [[*LAUNCHER, *PLAIN, f"-DN={each % 5}", "-Fo", f"{each}.dxil"] for each in range(50)]
    running = [subprocess.Popen(each, cwd=sources.root, start_new_session=True) for each in commands]
    assert [each.wait() for each in running] == [0] * 50
    expected = [sources.directly("a.hlsl", *PLAIN[:4], f"-DN={each}") for each in range(5)]
    assert [without_digest(read(sources, f"{each}.dxil")) for each in range(50)] == expected * 10
    assert (len(servers()), counted()["compiles"]) == (1, 5)
    for each in running:
        with pytest.raises(ProcessLookupError):
            os.killpg(each.pid, 0)


def test_it_holds_no_pipe_or_folder_of_the_build_and_only_its_user_can_reach_it(sources, servers):
    reading, writing = os.pipe()
    run(*LAUNCHER, *PLAIN, cwd=sources.root, pass_fds=[writing], env=os.environ | {"SECRET_OF_THE_BUILD": "1"})
    os.close(writing)
    assert os.read(reading, 1) == b""
    (server,) = servers()
    for process in (server, *children_of(server)):
        assert not Path(f"/proc/{process}/cwd").resolve().is_relative_to(sources.root)
        assert b"SECRET_OF_THE_BUILD" not in Path(f"/proc/{process}/environ").read_bytes()
    # The local sockets are listed first, because the server may still be closing its last connection.
    local = {f"socket:[{line.split()[6]}]" for line in Path("/proc/net/unix").read_text().splitlines()}
    opened = read_each(Path(f"/proc/{server}/fd").iterdir(), os.readlink).values()
    assert set() < {each for each in opened if each.startswith("socket:")} <= local
    (place,) = address.places_of_this_cache()
    assert stat.S_IMODE(os.stat(os.path.dirname(place)).st_mode) == 0o700


def test_a_folder_that_others_can_enter_is_not_used(monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 2**30 + os.getpid())  # So the folder that it makes is another user's.
    try:
        assert client.connect() is None
    finally:
        os.rmdir(f"/tmp/shaderlink-{os.geteuid()}")


def test_status_and_stop(sources, servers):
    assert sources.cli("server", "status").stdout.startswith("no server is running")
    launch(sources, *PLAIN)
    (server,) = servers()
    assert f"running  process {server}," in sources.cli("server", "status").stdout
    assert sources.cli("server", "stop").stdout == f"stopped  process {server}\n"
    wait_until(lambda: not servers())
    assert sources.cli("server", "stop").stdout.startswith("no server is running")


def test_without_a_server_the_launcher_does_the_work(sources, servers, tmp_path):
    launch(sources, *PLAIN, env={"SHADERLINK_SERVER": "0"})
    assert_as_dxc(sources)
    cannot_start = with_change(tmp_path, "server/lifetime.py", "IDLE_SECONDS = 600", "raise SystemExit")
    launch(sources.write({"a.hlsl": PIXEL % 5}), *PLAIN, env=cannot_start)
    assert_as_dxc(sources)
    assert (servers(), counted()["compiles"]) == ([], 2)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "stuck"])
def test_a_server_that_is_lost_is_replaced(sources, servers, how):
    launch(sources, *PLAIN)
    os.kill(first := servers()[0], how)
    launch(sources.write({"a.hlsl": PIXEL % 5}), *PLAIN)
    assert_as_dxc(sources)
    if how == signal.SIGSTOP:
        os.kill(first, signal.SIGCONT)
    wait_until(lambda: len(servers()) == 1 and first not in servers())


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "stuck"])
def test_a_server_that_is_lost_during_a_compile_costs_no_verdict(sources, servers, how):
    launcher, _ = start_hanging(sources, servers, SHADERLINK_TIMEOUT="20")
    sources.write({"hangs.hlsl": PIXEL % 6})
    os.kill(servers()[0], how)
    assert (launcher.communicate()[1], launcher.returncode) == ("", 0)
    assert without_digest(read(sources, "hangs.dxil")) == sources.directly("hangs.hlsl", "-T", "ps_6_0")


def test_a_client_that_is_killed_cancels_its_compile(sources, servers):
    launcher, worker = start_hanging(sources, servers)
    launcher.kill()
    launcher.communicate()
    wait_until(lambda: not Path(f"/proc/{worker}").exists())
    launch(sources.write({"a.hlsl": PIXEL % 5}), *PLAIN)
    assert_as_dxc(sources)


def test_an_ending_server_finishes_its_work_and_another_takes_the_new(sources, servers):
    patient = {"SHADERLINK_TIMEOUT": "7"}  # That is longer than a client waits in silence.
    launcher, _ = start_hanging(sources, servers, **patient)
    with subprocess.Popen([*COMMAND, "server", "stop"], stdout=subprocess.DEVNULL) as stopping:
        wait_until(lambda: not address.places_of_this_cache())
        launch(sources.write({"a.hlsl": PIXEL % 5}), *PLAIN, env=patient)
        assert (len(servers()), stopping.poll()) == (2, None)
        assert "timed out after 7 s" in launcher.communicate()[1]
    assert_as_dxc(sources)


@pytest.mark.parametrize("server", ["1", "0"])
def test_a_time_out_holds(tree, server):
    environment = {"SHADERLINK_TIMEOUT": "1", "SHADERLINK_SERVER": server}
    said = launch(tree.write({"a.hlsl": HANGING}), *PLAIN, status=5, env=environment).stderr
    assert "the compiler timed out after 1 s" in said


def test_a_crash_costs_one_shader(sources, servers):
    assert "the compiler crashed" in launch(sources.write({"b.hlsl": CRASHING}), *PLAIN, "b.hlsl", status=5).stderr
    before = servers()
    launch(sources, *PLAIN)
    assert_as_dxc(sources)
    assert servers() == before


def test_it_ends_when_it_is_idle_or_its_cache_is_gone(sources, servers, tmp_path, cache):
    launch(sources, *PLAIN, env=with_change(tmp_path, "server/lifetime.py", "IDLE_SECONDS = 600", "IDLE_SECONDS = 2"))
    wait_until(lambda: not servers())
    launch(sources, *PLAIN)
    assert servers()
    cache.rename(tmp_path / "deleted")  # Deleting file by file could fail while the server still writes.
    wait_until(lambda: not servers())
    assert not cache.exists()


def test_a_client_is_served_by_its_own_version(sources, servers, tmp_path):
    environment = with_change(tmp_path, "program/outputs.py", "unsigned char", "unsigned char")
    launch(sources, *PLAIN, "-Fh", "a.h", env=environment)
    (first,) = servers()
    Tree(tmp_path / "package/shaderlink").edit("program/outputs.py", "unsigned char", "UPGRADED")
    launch(sources, *PLAIN, "-Fh", "a.h", env=environment)
    assert b"UPGRADED" in read(sources, "a.h")
    wait_until(lambda: first not in servers())


def test_each_request_has_its_clients_folder(sources, servers, tmp_path):
    other = sources.copy_to(tmp_path / "other").write({"inc/h.hlsli": "float used() { return 8; }"})
    for tree in (sources, other):
        launch(tree, *PLAIN, env={"PATH": f".:bin:{os.environ['PATH']}", "LD_LIBRARY_PATH": "/nowhere:"})
        assert_as_dxc(tree)
    assert len(servers()) == 1
    for tree in (sources, other):
        (tree.root / "shared").mkdir()
        launch(tree, *PLAIN, env={"SHADERLINK_REMOTE": "shared"})
        assert list((tree.root / "shared").iterdir())


def test_a_client_in_a_sandbox_gets_the_files_that_it_sees(sources):
    sandbox = [tool("unshare"), "--mount"]
    if run(*sandbox, "true", status=None).returncode:
        pytest.skip("this user may not make a mount namespace")
    launch(sources.write({"other/h.hlsli": "float used() { return 8; }"}), *PLAIN)
    run(*sandbox, "sh", "-c", 'mount --bind other inc && exec "$@"', "sh", *LAUNCHER, *PLAIN, cwd=sources.root)
    assert without_digest(read(sources, "a.dxil")) == sources.directly("a.hlsl", "-T", "ps_6_0", "-I", "other")


def test_a_path_through_the_clients_own_process_leads_to_its_files(sources):
    launch(sources, *PLAIN[:2], "-I", "/proc/self/cwd/inc", *PLAIN[4:])
    assert_as_dxc(sources)


def test_a_command_with_absolute_paths_works_in_a_removed_folder(sources):
    words = [sources.root / each if each in ("inc", "a.hlsl", "a.dxil") else each for each in PLAIN]
    launcher = Path(COMMAND[0]).with_name("shaderlink-dxc")
    run("sh", "-c", 'mkdir gone && cd gone && rmdir ../gone && exec "$@"', "sh", launcher, *words, cwd=sources.root)
    assert_as_dxc(sources)


def test_it_does_not_keep_its_first_clients_core_signals_or_few_descriptors(sources, servers):
    def as_an_engines_thread():
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        for each in (signal.SIGTERM, signal.SIGCHLD):
            signal.signal(each, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 1000))

    crashing = sources.write({"a.hlsl": CRASHING})
    assert "(SIGSEGV)" in run(*LAUNCHER, *PLAIN, cwd=crashing.root, preexec_fn=as_an_engines_thread, status=5).stderr
    (server,) = servers()
    assert os.sched_getaffinity(server) >= os.sched_getaffinity(0)
    assert resource.prlimit(server, resource.RLIMIT_NOFILE) == (1000, 1000)
    os.kill(server, signal.SIGTERM)
    wait_until(lambda: not servers())


@pytest.mark.parametrize(("limit", "count"), [("-v 8000000", 2), ("-t 600", 1)])
def test_one_clients_limits_do_not_bind_another(sources, servers, limit, count):
    run("sh", "-c", f'ulimit {limit} && exec "$@"', "sh", *LAUNCHER, *PLAIN, cwd=sources.root)
    assert len(servers()) == count - 1
    launch(sources, *PLAIN)
    assert len(servers()) == count


def test_a_server_that_is_out_of_descriptors_fails_no_build(sources, servers):
    time.sleep(0.05)  # The source is then old enough to be remembered, and only the header has to be read.
    launch(sources, *PLAIN)
    sources.write({"inc/h.hlsli": "float used() { return 8; }"})
    with contextlib.closing(client.connect_at(*address.places_of_this_cache())) as channel:
        resource.prlimit(*servers(), resource.RLIMIT_NOFILE, (3, 3))
        channel.send(*map(os.fsencode, ["dxc", sources.root, "shaderlink-dxc", *PLAIN]))
        assert channel.receive() == [b"yourself"]


def test_a_compiler_that_is_copied_over_itself_still_compiles(sources, tmp_path):
    for number in range(2):
        library = shutil.copyfile(find_dxc().files[0], tmp_path / "libdxcompiler.so")
        time.sleep(0.05)  # The time stamp of a file that has just been written is not trusted.
        launch(sources.write({"a.hlsl": PIXEL % number}), *PLAIN, env={"SHADERLINK_DXC": str(library)})
        assert_as_dxc(sources)


def test_each_request_has_its_clients_credentials_and_its_uploads_end_before_it(sources):
    uploads = []

    class Slow(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(404)

        do_HEAD = do_GET  # noqa: N815

        def do_PUT(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            time.sleep(0.3)
            uploads.append(self.headers["Authorization"])
            self.send_error(201)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Slow) as store:
        threading.Thread(target=store.serve_forever, daemon=True).start()
        for token in ("first", "second"):
            remote = {"SHADERLINK_REMOTE": f"http://127.0.0.1:{store.server_port}", "SHADERLINK_REMOTE_TOKEN": token}
            launch(sources, *PLAIN, f"-DN={len(token)}", env=remote)
            when_it_ended, uploads[:] = list(uploads), []
            sources.cli("server", "stop")
            assert (set(when_it_ended), uploads) == ({f"Bearer {token}"}, [])
        store.shutdown()


def test_a_dead_shared_cache_costs_one_wait(sources, tmp_path):
    environment = with_change(tmp_path, "cache/remote.py", "_LONGEST_REST = 4.0, 300.0", "_LONGEST_REST = 0.0, 0.0")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        environment |= {
            "SHADERLINK_REMOTE": f"http://127.0.0.1:{silent.getsockname()[1]}",
            "SHADERLINK_REMOTE_TIMEOUT": "1",
        }
        said = [launch(sources, *PLAIN, f"-DN={each}", env=environment).stderr for each in range(4)]
    assert ["no answer within 1 s" in each for each in said] == [True, False, False, False]


def test_bytes_that_are_no_request_end_only_their_connection(sources, servers):
    launch(sources, *PLAIN)
    before, (place,) = servers(), address.places_of_this_cache()
    for nonsense in (b"\0\0\0\0", b"\xff" * 9, b"\x05\0\0\0\xff\0\0\0x", b"\x07\0\0\0\x03\0\0\0dxc"):
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(place)
            connection.sendall(nonsense)
            connection.shutdown(socket.SHUT_WR)
            assert b"done" not in connection.makefile("rb").read()
    launch(sources, *PLAIN)
    assert servers() == before


def test_it_forgets_old_sources(sources, servers, tmp_path):
    def megabytes():
        status = Path(f"/proc/{servers()[0]}/status").read_text()
        return int(status.partition("VmRSS:")[2].split()[0]) / 1024

    sizes = []
    for index in range(12):
        launch(sources.write({f"big{index}.hlsl": f"// {'x' * 8 * 2**20}\n{PIXEL % 1}"}), *PLAIN, f"big{index}.hlsl")
        sizes.append(megabytes())
    assert max(sizes[6:]) < max(sizes[:6]) + 32


def test_a_hit_imports_next_to_nothing(sources):
    def imported(*command):
        printed = run(*command, cwd=sources.root, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
        return {line.rpartition("|")[2].strip() for line in printed.splitlines()}

    imported(*LAUNCHER, *PLAIN)
    more = imported(*LAUNCHER, *PLAIN) - imported(sys.executable, "-c", "")
    assert {each for each in more if not each.startswith(("shaderlink", "_"))} <= {"errno", "itertools", "resource"}


def test_the_statistics(sources):
    for edit in ("", "", "// A note.\n", "float spare();\n"):
        sources.write({"inc/h.hlsli": edit + "float used() { return 2; }"})
        launch(sources, *PLAIN)
    launch(sources, *PLAIN, "-Zi")
    lines = sources.cli("cache", "stats").stdout.splitlines()[3:]
    assert lines[0] == "hits     3: 1 at level 1, 1 at level 2, 1 at level 3, 0 at level 4"
    assert [each.split()[:2] for each in (lines[1], lines[3])] == [["compiles", "3,"], ["audits", "0,"]]
    assert lines[4:] == ["limit    1 held to level 1: debug information; use cache level 4 for daily work"]
    sources.cli("cache", "clear")
    assert "hits     0:" in sources.cli("cache", "stats").stdout
