"""The shared cache, against nginx and MinIO on loopback, and against servers that misbehave."""

import base64
import contextlib
import logging
import os
import shutil
import socket
import subprocess
import sys
import threading
import time
import urllib.request

import pytest
from msgspec import structs

from shaderlink import UsageError
from shaderlink.cache.entry import seal, unseal
from shaderlink.config.settings import resolve_settings
from shaderlink.job import Settings
from shaderlink.keys.manifest import Candidate
from shaderlink.service.service import Service
from shaderlink.sources.disk import DiskFiles
from shaderlink.sources.view import Lookup

from support.stores import serving, status
from support.tree import CHAIN, PIXEL, REPOSITORY, compiled, free_port, is_listening, permuted, run, tool, wait_until

SECRET = "s3cr3t-for-tests"
NGINX = """
daemon off; master_process off; pid nginx.pid; error_log error.log; user root;
events {}
http {
    access_log off; client_body_temp_path body; proxy_temp_path body; fastcgi_temp_path body; uwsgi_temp_path body; scgi_temp_path body;
    server {
        listen 127.0.0.1:%(port)d; root store; dav_methods PUT; create_full_put_path on; client_max_body_size 0;
        location /small { client_max_body_size 1k; }
        location /token { if ($http_authorization != "Bearer %(secret)s") { return 401; } }
        location /basic { if ($http_authorization != "Basic %(basic)s") { return 401; } }
    }
}
"""


@contextlib.contextmanager
def running(port, *command, **options):
    with subprocess.Popen(
        list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options
    ) as server:
        try:
            wait_until(lambda: is_listening(port))
            yield
        finally:
            server.kill()


@pytest.fixture
def nginx(tmp_path):
    port, basic = free_port(), base64.b64encode(f"ci:{SECRET}/@".encode()).decode()
    (tmp_path / "nginx.conf").write_text(NGINX % {"port": port, "secret": SECRET, "basic": basic})
    with running(port, tool("nginx"), "-p", tmp_path, "-c", "nginx.conf", "-e", "error.log"):
        yield f"127.0.0.1:{port}"


@pytest.fixture
def minio(tmp_path, monkeypatch):
    port = free_port()
    (tmp_path / "minio/shaders").mkdir(parents=True)
    settings = {
        "MINIO_ROOT_USER": "tester",
        "MINIO_ROOT_PASSWORD": SECRET,
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
        "HOME": str(tmp_path),
    }
    credentials = {
        "ACCESS_KEY_ID": "tester",
        "SECRET_ACCESS_KEY": SECRET,
        "ENDPOINT": f"http://127.0.0.1:{port}",
        "REGION": "us-east-1",
    }
    for name, value in credentials.items():
        monkeypatch.setenv(f"AWS_{name}", value)

    def is_ready():
        with contextlib.suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/minio/health/cluster"):
            return True

    with running(port, tool("minio"), "server", "--address", f"127.0.0.1:{port}", tmp_path / "minio", env=settings):
        wait_until(is_ready)
        yield "s3://shaders/team"


@pytest.fixture
def machine(tree, tmp_path):
    """Builds the tree as a machine that has never seen it."""

    def build(remote, **options):
        for folder in (tree.out, tmp_path / "cache"):
            shutil.rmtree(folder, ignore_errors=True)
        return tree.build(remote=remote, **options)

    return build


@pytest.mark.parametrize("kind", ["token", "basic", "s3", "folder"])
def test_every_key_level_works_through_every_back_end(tree, machine, kind, request, monkeypatch, tmp_path):
    if kind == "token":
        monkeypatch.setenv("SHADERLINK_REMOTE_TOKEN", SECRET)
    remote = {
        "token": lambda: f"http://{request.getfixturevalue('nginx')}/token",
        "basic": lambda: f"http://ci:{SECRET}%2F%40@{request.getfixturevalue('nginx')}/basic/",
        "s3": lambda: request.getfixturevalue("minio"),
        "folder": lambda: str(tmp_path / "team"),
    }[kind]()
    permuted(tree, 4)
    edits = [
        ("", "", 4, 4),
        ("", "", 0, 0),
        ("float used", "// note\nfloat used", 0, 0),
        ("return 3", "return 4", 1, None),
        ("{ return 2", "{return 2", 0, 4),
    ]
    for old, new, compiles, preprocesses in edits:
        tree.edit("h.hlsli", old, new)
        report = machine(remote)
        assert (report.compiles, report.warnings) == (compiles, [])
        assert preprocesses in (None, report.preprocesses)
    tree.edit("h.hlsli", "return 4", "return 5")
    machine(remote, shard=(1, 4))
    assert machine(remote).compiles == 0, "a colleague's compile has checked the edited function"
    tree.assert_as_fresh()


def test_read_only_uploads_nothing_and_a_new_remote_is_filled(tree, machine, tmp_path):
    permuted(tree, 2, "remote: ../team\nremote_read_only: true").build()
    assert not (tmp_path / "team").exists()
    tree.cli("build", env={"SHADERLINK_REMOTE_READ_ONLY": "0"})
    assert machine(None).compiles == 0


@pytest.mark.parametrize("edit", [("", ""), ("return 2", "return 7")], ids=["new", "edited"])
def test_what_a_failing_remote_missed_is_sent_by_the_next_build_that_it_answers(tree, machine, tmp_path, edit):
    team, aside = tmp_path / "team", tmp_path / "aside"
    team.mkdir()
    permuted(tree, 3)
    if edit[0]:
        tree.build(remote=str(team))
        tree.edit("h.hlsli", *edit)
    team.rename(aside)
    team.write_text("a file, so that no upload succeeds")
    report = tree.build(remote=str(team))
    assert (report.compiles, len(report.warnings)) == (3, 1)
    assert tree.build(remote=str(team)).warnings == [], "a build with nothing to do does not ask it"
    team.unlink()
    aside.rename(team)
    tree.edit("shaderlink.yaml", "[0, 1, 2]", "[0, 1, 2, 3]")
    assert tree.build(remote=str(team)).compiles == 1
    assert machine(str(team)).compiles == 0


def test_two_writers_of_one_manifest(tree, machine, tmp_path):
    other = permuted(tree, 2).copy_to(tmp_path / "other")
    other.edit("h.hlsli", "return 2", "return 7")
    remote, reports = str(tmp_path / "team"), []
    threads = [
        threading.Thread(target=lambda each=each: reports.append(each.build(remote=remote, cache_dir=each.root / "c")))
        for each in (tree, other)
    ]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, threads))
    assert [each.compiles for each in reports] == [2, 2]
    for header in ((tree.root / "h.hlsli").read_bytes(), (other.root / "h.hlsli").read_bytes()):
        tree.write({"h.hlsli": header})
        assert machine(remote).compiles == 0
        tree.assert_as_fresh()


@pytest.mark.parametrize("fault", ["damaged", "swapped", "oversized", "wrong type"])
def test_a_bad_entry_is_a_miss(tree, machine, tmp_path, fault):
    permuted(tree, 2)
    machine(str(tmp_path / "team"))
    expected, paths = tree.outputs(), sorted((tmp_path / "team").glob("v1/??/*"))
    contents = [path.read_bytes() for path in paths]
    for path, own, other in zip(paths, contents, contents[1:] + contents[:1], strict=True):
        path.write_bytes(
            {"damaged": own[:-1] + b"?", "swapped": other, "oversized": own, "wrong type": seal(path.name, {"a": 1.5})}[
                fault
            ]
        )
        if fault == "oversized":
            os.truncate(path, 2**29)
    assert (machine(str(tmp_path / "team")).compiles, tree.outputs()) == (2, expected)


def test_a_manifest_cannot_have_a_file_outside_the_search_read(tree, machine, tmp_path, monkeypatch):
    tree.configure("shaders: {a: {source: src/a.hlsl, profile: ps_6_0}}")
    tree.write(
        {"src/a.hlsl": '#include "../common/h.hlsli"\n' + PIXEL % 1, "common/h.hlsli": "", "private.txt": "private"}
    )
    machine(str(tmp_path / "team"))
    assert machine(str(tmp_path / "team")).preprocesses == 0, "an include that a source spells out is within the search"
    for path in (tmp_path / "team").glob("v1/??/*"):
        if manifest := unseal(path.name, path.read_bytes(), list[Candidate]):
            lures = ("private.txt", "src/../private.txt", "src/..\\private.txt", str(tree.root / "private.txt"))
            hostile = [structs.replace(manifest[0], lookups=(Lookup(each),), shapes=(b"",)) for each in lures]
            path.write_bytes(seal(path.name, hostile))
    looked_up, look = [], DiskFiles.look
    monkeypatch.setattr(DiskFiles, "look", lambda self, path: looked_up.append(path) or look(self, path))
    assert machine(str(tmp_path / "team")).preprocesses == 1
    assert set(looked_up) == {"src/a.hlsl", "src/../common/h.hlsli"}


def drip(handler):
    handler.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 1000\r\n\r\n")
    for _ in range(1000):
        time.sleep(0.1)
        handler.wfile.write(b"x")


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (None, "Connection refused"),
        (status(401), "status 401"),
        (status(500), "status 500"),
        (lambda handler: time.sleep(100), "no answer within 1 s"),
        (drip, "no answer within 1 s"),
        (lambda handler: handler.wfile.write(b"nonsense\r\n\r\n"), "not HTTP"),
        (lambda handler: status(403 if handler.command == "PUT" else 404)(handler), "going on without uploads"),
    ],
    ids=["dead", "refusing", "failing", "silent", "dripping", "garbled", "no uploads"],
)
def test_a_bad_server_costs_one_warning_and_leaks_no_secret(tree, answer, expected):
    with serving(answer) as (address, _):
        remote = f"http://ci:{SECRET}@{address if answer else f'127.0.0.1:{free_port()}'}/cache"
        done = permuted(tree, 10, "remote_timeout: 1").cli("build", "--remote", remote, "--report", "report.json")
    assert len(done.stderr.splitlines()) == 1
    assert expected in done.stderr
    assert "10 compiled" in done.stdout
    files = [path.read_bytes() for path in tree.root.rglob("*") if path.is_file()]
    assert not any(SECRET.encode() in each for each in [*files, (done.stdout + done.stderr).encode()])


def test_a_redirect_is_not_followed(tree, monkeypatch):
    monkeypatch.setenv("SHADERLINK_REMOTE_TOKEN", SECRET)
    with (
        serving(status(404)) as (elsewhere, strayed),
        serving(status(307, f"Location: http://{elsewhere}/\r\n")) as (address, _),
    ):
        assert "redirect" in permuted(tree, 1).build(remote=f"http://{address}").warnings[0]
    assert strayed == []


def test_look_ups_overlap_on_kept_connections(tree):
    together = threading.Barrier(4)

    def answer(handler):
        with contextlib.suppress(threading.BrokenBarrierError):
            if 1 < len(requests) <= 5:  # The first asks, alone, whether an audit has put a hold on this cache.
                together.wait(4)
        status(201 if handler.command == "PUT" else 404)(handler)

    with serving(answer) as (address, requests):
        assert permuted(tree, 40).build(remote=f"http://{address}").warnings == []
    assert not together.broken
    assert len({port for _, port in requests}) < len(requests) / 3


@pytest.mark.parametrize(
    "remote", [f"ftp://ci:{SECRET}@127.0.0.1/x", f"http://ci:{SECRET}/x@127.0.0.1/", f"http://ci:1/{SECRET}@127.0.0.1/"]
)
def test_a_wrong_url_is_refused_without_being_quoted(tree, remote):
    assert SECRET not in permuted(tree, 1).cli("build", "--remote", remote, status=2).stderr


@pytest.mark.parametrize(
    ("option", "location", "said"),
    [
        ("remote", f"s3://tester:{SECRET}@shaders", "only a bucket"),
        ("remote", "s3://localhost:9000/shaders", "only a bucket"),
        ("remote", "s3://shaders?region=eu-west-1", "only a bucket"),
        ("remote", "file://{root}/c#1", "percent-encode"),
        ("remote", "file://{root}/c?1", "only a whole path"),
        ("remote", "file:/{root}/c", "only a whole path"),
        ("cache_dir", f"http://ci:{SECRET}@127.0.0.1/c", "takes a folder"),
    ],
)
def test_no_part_of_a_location_is_dropped(tree, monkeypatch, option, location, said):
    monkeypatch.chdir(tree.root)
    with pytest.raises(UsageError, match=said) as caught:
        permuted(tree, 1).try_build(**{option: location.format(root=tree.root)})
    assert SECRET not in str(caught.value)


def test_each_spelling_of_a_location_leads_to_one_cache(tree, machine, tmp_path):
    folder = tmp_path / "our team"
    permuted(tree, 1).build(remote=str(folder))
    for remote in (folder.as_uri(), f"file://localhost{folder}", f" {folder.as_uri()} "):
        assert machine(remote).compiles == 0


def test_shards_split_evenly_and_the_last_build_only_gathers(tree, machine, tmp_path):
    config = f"""
        pack: all.pack
        shaders:
          a: {{source: a.hlsl, profile: lib_6_x, permutations: {{N: [1, 2, 3, 4, 5, 6]}}, pipeline: {CHAIN}}}
          b: {{source: b.hlsl, profile: lib_6_x}}
        links: {{l: {{inputs: [a, b], profile: ps_6_6}}}}
        """
    tree.configure(config, a="export float f() { return N; }", b='float f(); [shader("pixel")] ' + PIXEL % "f()")
    shards = [compiled(machine(str(tmp_path / "team"), shard=(index, 3))) for index in (1, 2, 3)]
    assert sorted(map(len, shards)) == [2, 2, 3]
    assert len({label for shard in shards for label in shard}) == 7
    assert machine(str(tmp_path / "team")).compiles == 0
    tree.assert_as_fresh()
    assert "counted from 1" in tree.cli("build", "--shard", "0/3", status=2).stderr


def store(entries, refusals):
    """A cache that first gives each of the `refusals`: a status, or None to hang up."""

    def answer(handler):
        if refusals and (refusal := refusals.pop()) != 200:
            handler.close_connection = refusal is None
            return refusal and status(refusal)(handler)
        if handler.command == "PUT":
            entries[handler.path] = handler.body
        body = entries.get(handler.path, b"") * (handler.command == "GET")
        handler.wfile.write(
            b"HTTP/1.1 %d X\r\nContent-Length: %d\r\n\r\n%s"
            % (200 if handler.path in entries else 404, len(body), body)
        )

    return answer


def test_a_passing_failure_is_tried_again(tree, machine):
    refusals = [200, 200, 503, 200, 200, 200, 200, 200, 200, 200, 200, 429]
    with serving(store({}, refusals)) as (address, _):
        permuted(tree, 4)
        assert machine(f"http://{address}").warnings == []
        refusals += [502, 200, None, None, 503]
        report = machine(f"http://{address}")
    assert (report.compiles, report.warnings) == (0, [])


def test_a_long_lived_process_comes_back_to_a_remote_that_failed(tree, monkeypatch):
    monkeypatch.setattr("shaderlink.cache.remote._FIRST_REST", 0)
    refusals = [401]
    with (
        serving(store(entries := {}, refusals)) as (address, _),
        Service(Settings(cache_dir=str(tree.root / "cache"), remote=f"http://{address}"), lambda _: None) as service,
    ):
        assert (service.cache.get("0" * 64, bytes), len(service.warnings)) == (None, 1)
        service.cache.put("1" * 64, b"missed")
        service.flush()
        assert entries == {}
        service.begin_build()
        service.cache.get("0" * 64, bytes)
        service.flush()
        assert (list(entries), service.warnings) == (["/" + "1" * 64], [])


def test_under_scons_owed_uploads_are_sent_and_uploads_grow_linearly(tree, machine, tmp_path):
    header = "".join(f"float f{index}() {{ return N + {index}; }}\n" for index in range(100))
    script = 'import shaderlink\nEnvironment(tools=[shaderlink.scons.generate]).Shaders("out", "shaderlink.yaml")'
    refusals = [401] * 1000
    with serving(store(entries := {}, refusals)) as (address, requests):
        permuted(tree, 2, f"remote: http://{address}").write(
            {"h.hlsli": header + "float used() { return 2; }", "SConstruct": script}
        ).scons()
        refusals.clear()
        requests.clear()
        permuted(tree, 8, f"remote: http://{address}").write({"h.hlsli": header + "float used() { return 2; }"}).scons()
        assert sum(method == "PUT" for method, _ in requests) <= len(entries) + 2
        assert machine(None).compiles == 0


def test_explain_sees_a_build_with_a_remote_as_current_and_the_home_folder_is_expanded(tree, tmp_path):
    permuted(tree, 1, "remote: ~/team").cli("build", env={"HOME": str(tmp_path / "one")})
    assert (
        tree.cli("explain", env={"HOME": str(tmp_path / "one")}).stdout
        == "0 to build, 0 to restore from the cache, 1 up to date\n"
    )
    tree.cli("build", env={"HOME": str(tmp_path / "two"), "SHADERLINK_REMOTE": "~/shared"})
    assert [(tmp_path / each).exists() for each in ("one/team", "two/shared", "tree/~")] == [True, True, False]


@pytest.mark.parametrize(
    "given",
    ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_CREDENTIALS_FULL_URI"],
)
def test_half_set_credentials_are_refused_before_any_client_is_made(tree, monkeypatch, given):
    monkeypatch.setitem(sys.modules, "obstore", None)  # So that no client can be made, whatever the code does.
    monkeypatch.setenv(given, SECRET)
    with pytest.raises(UsageError, match=f"^{given} is set but AWS_\\w+ is not"):
        permuted(tree, 1).try_build(remote="s3://shaders/team")


def in_part(how):
    """A cache whose first answer with each entry breaks off."""
    entries, broken = {}, set()

    def answer(handler):
        if handler.command != "GET" or handler.path not in entries or handler.path in broken:
            return store(entries, [])(handler)
        broken.add(handler.path)
        handler.close_connection = True
        handler.wfile.write(b"HTTP/1.1 200 OK\r\n" + how % (len(entries[handler.path]), entries[handler.path][:20]))

    return answer, broken


@pytest.mark.parametrize(
    "how",
    [b"Content-Length: %d\r\n\r\n%s", b"Transfer-Encoding: chunked\r\n\r\n%x\r\n%s", b"Transfer-Encoding: chunked\r\nX: %d\r\n\r\n14\r\n%s\r\n"],
    ids=["by length", "in a chunk", "between chunks"],
)  # fmt: skip
def test_an_answer_that_breaks_off_is_asked_for_again(tree, machine, how):
    answer, broken = in_part(how)
    with serving(answer) as (address, _):
        permuted(tree, 1)
        machine(f"http://{address}")
        report = machine(f"http://{address}")
    assert (report.compiles, report.warnings, bool(broken)) == (0, [], True)
    tree.assert_as_dxc()


@pytest.fixture
def service_for(tree):
    return lambda remote: Service(Settings(cache_dir=str(tree.root / "cache"), remote=remote), lambda _: None)


def test_an_entry_too_large_for_nginx_is_dropped_and_the_others_arrive(tmp_path, nginx, service_for):
    large, small = "a" * 64, [f"{number:064}" for number in range(40)]
    with service_for(f"http://{nginx}/small") as service:
        service.cache.put(large, os.urandom(2**23))
        service.flush()
        for key in small:
            service.cache.put(key, b"small")
    assert [each.endswith("it answered PUT with status 413") for each in service.warnings] == [True]
    assert sorted(os.listdir(tmp_path / "store/small")) == small
    with service_for(f"http://{nginx}/small") as service:
        assert service.cache.get(large, bytes)
        service.cache.put("b" * 64, b"small")
    assert service.warnings == []


@pytest.mark.parametrize("refusal", [403, 500, None], ids=["forbidden", "failing", "hanging up"])
def test_an_entry_that_fails_again_while_others_arrive_is_dropped(service_for, monkeypatch, refusal):
    monkeypatch.setattr("shaderlink.cache.remote._RETRY_DELAYS", ())
    entries, bad, warnings = {}, "a" * 64, []

    def answer(handler):
        store(entries, [refusal] if (handler.command, handler.path) == ("PUT", f"/{bad}") else [])(handler)

    with serving(answer) as (address, _):
        for key in (bad, "1" * 64, "2" * 64):
            with service_for(f"http://{address}") as service:
                service.cache.put(key, b"entry")
            warnings.append(len(service.warnings))
    assert (warnings, sorted(entries)) == ([1, 1, 0], ["/" + "1" * 64, "/" + "2" * 64])


def test_a_server_that_takes_nothing_for_several_builds_is_still_owed_everything(service_for):
    entries, is_open = {}, False

    def answer(handler):
        store(entries, [] if is_open or handler.command != "PUT" else [403])(handler)

    with serving(answer) as (address, _):
        for build in range(4):
            is_open = build == 3
            with service_for(f"http://{address}") as service:
                service.cache.get("0" * 64, bytes) if build else service.cache.put("a" * 64, b"entry")
    assert list(entries) == ["/" + "a" * 64]


def test_the_launcher_outlives_a_server_that_hangs_up_on_an_upload(tree):
    """DXC is loaded in the launcher's own process, and would end it on SIGPIPE."""
    script = """if True:
        import socket
        from shaderlink.cache.bounded import BoundedCalls
        from support.tree import dxc
        dxc()
        ours, theirs = socket.socketpair()
        theirs.close()
        try:
            BoundedCalls(60).call(lambda: ours.send(b"entry"))
        except BrokenPipeError:
            print("refused")
        """
    assert run(sys.executable, "-c", script, cwd=REPOSITORY / "tests").stdout == "refused\n"


@pytest.mark.parametrize(
    "remote",
    [f"ci:{SECRET}@127.0.0.1:9/shaders", f"ci:a/{SECRET}@cache", f"c:{SECRET}@cache", "cache.example.com/shaders", "nas.local",
     "cache:8080", "localhost/x", "127.0.0.1/x", "[::1]/x", "https:/cache/x", "https:\\\\cache", "http//cache", "s3:bucket"],
)  # fmt: skip
def test_a_url_without_its_scheme_is_refused_wherever_it_is_given(tree, monkeypatch, remote):
    def refusal(**options):
        with pytest.raises(UsageError, match="looks like a URL without its scheme") as caught:
            tree.try_build(**options)
        assert SECRET not in str(caught.value)
        return str(caught.value)

    permuted(tree, 1, f"remote: '{remote}'")
    monkeypatch.chdir(tree.root)
    assert "shaderlink.yaml:1:9: error: 'remote'" in refusal()
    permuted(tree, 1)
    assert refusal(remote=remote).startswith("--remote")
    monkeypatch.setenv("SHADERLINK_REMOTE", remote)
    assert refusal().startswith("SHADERLINK_REMOTE")
    assert sorted(os.listdir()) == ["a.hlsl", "h.hlsli", "shaderlink.yaml"]


@pytest.mark.parametrize(
    "folder", ["team", "shader.cache", "dxc-1.8.2405/x", ".team", "../a.b.c", "./cache:8080", "/ci/job@2", "C:/team", "Z:\\a@b", "\\\\nas.local\\x"]
)  # fmt: skip
def test_a_folder_is_not_taken_for_a_url(folder):
    assert resolve_settings(Settings(), {"remote": folder}).remote == folder


@pytest.fixture
def named_server(monkeypatch):
    """A cache on loopback that goes by the name `cache.test`. No other name resolves."""
    resolve, seen = socket.getaddrinfo, []

    def to_loopback(host, *arguments):
        assert host in ("cache.test", "localhost", "127.0.0.1")
        return resolve("127.0.0.1", *arguments)

    def answer(handler):
        seen.append(f"{handler.path} {handler.headers['Authorization']}")
        status(404)(handler)

    monkeypatch.setattr(socket, "getaddrinfo", to_loopback)
    with serving(answer) as (address, _):
        yield address.partition(":")[2], seen


S3 = {"AWS_ACCESS_KEY_ID": "tester", "AWS_SECRET_ACCESS_KEY": SECRET, "AWS_SESSION_TOKEN": SECRET}


@pytest.mark.parametrize(
    ("remote", "variables", "sent"),
    [
        ("http://{}/c", {"SHADERLINK_REMOTE_TOKEN": SECRET}, f"Bearer {SECRET}"),
        (f"http://ci:{SECRET}@{{}}/c", {}, "Basic "),
        (f"http://{{}}/c?sig={SECRET}", {}, SECRET),
        *(("s3://shaders", {**S3, name: "http://{}"}, SECRET) for name in ("AWS_ENDPOINT", "AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3")),
    ],
    ids=["token", "password", "query", "AWS_ENDPOINT", "AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"],
)  # fmt: skip
def test_credentials_go_over_plain_http_only_to_loopback_or_by_leave(
    named_server, service_for, monkeypatch, caplog, remote, variables, sent
):
    port, seen = named_server
    caplog.set_level(logging.DEBUG)

    def ask(host):
        for name, value in variables.items():
            monkeypatch.setenv(name, value.format(f"{host}:{port}"))
        with service_for(remote.format(f"{host}:{port}")) as service:
            service.cache.get("0" * 64, bytes)

    for leave in ("", "0"):
        monkeypatch.setenv("SHADERLINK_REMOTE_PLAIN_HTTP", leave)
        with pytest.raises(UsageError, match=r"go to cache\.test over http://.*SHADERLINK_REMOTE_PLAIN_HTTP=1"):
            ask("cache.test")
    assert seen == []
    ask("localhost")
    monkeypatch.setenv("SHADERLINK_REMOTE_PLAIN_HTTP", "1")
    ask("cache.test")
    assert [sent in each for each in seen] == [True, True]
    assert SECRET not in caplog.text


def test_plain_http_without_credentials_needs_no_leave(named_server, service_for):
    port, seen = named_server
    with service_for(f"http://cache.test:{port}/c") as service:
        service.cache.get("0" * 64, bytes)
    assert (seen, service.warnings) == ([f"/c/{'0' * 64} None"], [])


def test_https_checks_the_servers_certificate(tree, tmp_path):
    certificate, key, port = tmp_path / "cache.pem", tmp_path / "cache.key", free_port()
    run(tool("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=cache",
        "-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key)  # fmt: skip
    config = NGINX % {"port": port, "secret": SECRET, "basic": ""}
    secure = f"{port} ssl; ssl_certificate {certificate}; ssl_certificate_key {key};"
    (tmp_path / "nginx.conf").write_text(config.replace(f"{port};", secure))
    variables = {"SHADERLINK_REMOTE": f"https://127.0.0.1:{port}/token", "SHADERLINK_REMOTE_TOKEN": SECRET}
    with running(port, tool("nginx"), "-p", tmp_path, "-c", "nginx.conf", "-e", "error.log"):
        assert "certificate verify failed" in permuted(tree, 1).cli("build", env=variables).stderr
        assert not (tmp_path / "store").exists()
        assert permuted(tree, 2).cli("build", env={**variables, "SSL_CERT_FILE": str(certificate)}).stderr == ""
    assert os.listdir(tmp_path / "store/token")


def test_the_endpoint_for_s3_alone_comes_before_the_general_one(tree, machine, minio, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", os.environ["AWS_ENDPOINT"])
    monkeypatch.setenv("AWS_ENDPOINT", f"http://127.0.0.1:{free_port()}")
    permuted(tree, 1)
    assert [(report.compiles, report.warnings) for report in (machine(f"{minio}/a"), machine(f"{minio}//a/"))] == [
        (1, []),
        (0, []),
    ]
