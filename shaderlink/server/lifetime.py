"""The server's life: it takes connections until it has been idle for long, is stopped, or must not go on."""

from __future__ import annotations

import contextlib
import operator
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, NoReturn

from shaderlink.files import PACKAGE_FOLDER, remove_if_present
from shaderlink.server.channel import Channel, GoneError, system
from shaderlink.server.client_view import Client

if TYPE_CHECKING:
    from shaderlink.server.requests import Requests

IDLE_SECONDS = 600
_CHECK_SECONDS = 0.5
_DESCRIPTORS_WANTED = 8192  # Each client takes two, and macOS starts a process with 256.
_WHAT_AN_EDIT_CHANGES = operator.attrgetter("st_size", "st_mtime_ns", "st_ctime_ns")


def _identity_of(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _state_of_code(folder: str) -> list[object]:
    """The sizes and times of our source files. It uses `scandir`, since on Windows `os.stat` would open each file."""
    state: list[object] = []
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.endswith(".py"):
                state.append(_WHAT_AN_EDIT_CHANGES(entry.stat()))
            elif entry.name != "__pycache__" and entry.is_dir():
                state.append(_state_of_code(entry.path))
    return state


class _Server:
    """It listens before it imports the engine, so that its first clients see at once that it lives."""

    def __init__(self, place: str) -> None:
        self._own_code = _state_of_code(PACKAGE_FOLDER)
        self._cache = os.environ["SHADERLINK_CACHE_DIR"]
        with contextlib.suppress(OSError):
            os.makedirs(self._cache, exist_ok=True)
        self._place, self._listener = place, system.Listener(place)
        self._identities = {path: _identity_of(path) for path in (place, self._cache)}
        self._changed, self._loading = threading.Condition(), threading.Lock()
        self._requests: Requests | None = None
        self._under_way = self._answered = 0
        self._started = self._last_use = time.monotonic()
        self._is_ending = False

    def _begin_to_end(self) -> None:
        """The next client starts another server. Requests that are under way are still answered."""
        with self._changed:
            if not self._is_ending and _identity_of(self._place) == self._identities[self._place]:
                remove_if_present(self._place)
            self._is_ending = True

    @contextlib.contextmanager
    def _working_for(self, client: Client) -> Iterator[None]:
        with self._changed:
            if self._is_ending:
                raise GoneError
            self._under_way += 1
        client.is_waiting = True
        try:
            yield
        finally:
            client.is_waiting = False
            with self._changed:
                self._under_way, self._answered = self._under_way - 1, self._answered + 1
                self._last_use = time.monotonic()
                self._changed.notify_all()

    def _loaded_requests(self) -> Requests:
        with self._loading:
            if self._requests is None:
                from shaderlink.server.requests import Requests

                self._requests = Requests()
            return self._requests

    def _answer(self, client: Client, request: list[bytes]) -> None:
        if request == [b"status"]:
            figures = (os.getpid(), time.monotonic() - self._started, self._answered, self._under_way)
            client.send(b"done", *(b"%d" % each for each in figures))
        elif request == [b"stop"]:
            client.is_waiting = True  # The client waits for the connection to close, which shows that we have ended.
            self._begin_to_end()
        else:
            with self._working_for(client):
                client.send(*self._loaded_requests().answer(client, request))

    def _serve(self, client: Client) -> None:
        try:
            # The client runs the code that is installed now. If that is not ours any more, it needs another server.
            if _state_of_code(PACKAGE_FOLDER) != self._own_code:
                self._begin_to_end()
                return
            client.send(self._listener.greeting.encode())
            while True:
                self._answer(client, client.next_request())
        except GoneError:
            pass
        finally:
            client.close()

    def _is_over(self) -> bool:
        is_idle = not self._under_way and time.monotonic() - self._last_use > IDLE_SECONDS
        return is_idle or any(_identity_of(path) != then for path, then in self._identities.items())

    def run(self) -> None:
        while not self._is_ending:
            with contextlib.suppress(TimeoutError):
                client = Client(Channel(self._listener.accept(_CHECK_SECONDS)))
                threading.Thread(target=self._serve, args=(client,), daemon=True).start()
            if self._is_over():
                self._begin_to_end()

    def end(self) -> None:
        self._begin_to_end()
        self._listener.close()
        with self._changed:
            self._changed.wait_for(lambda: not self._under_way)
        if self._requests:
            self._requests.close()


def _undo_first_clients_settings() -> None:
    """An engine may start us from a thread that is pinned to one core, and that blocks or ignores signals."""
    if sys.platform == "win32":
        return
    import resource

    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    for each in (signal.SIGTERM, signal.SIGCHLD):  # If SIGCHLD is ignored, we cannot learn how a worker has ended.
        signal.signal(each, signal.SIG_DFL)
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, _DESCRIPTORS_WANTED)), hard))
    if sys.platform == "linux":
        with contextlib.suppress(OSError):  # The kernel keeps us to the cores that our container has.
            os.sched_setaffinity(0, range(os.sysconf("SC_NPROCESSORS_CONF")))


def serve(place: str) -> NoReturn:
    _undo_first_clients_settings()
    server = _Server(place)
    try:
        server.run()
    finally:
        server.end()
        os._exit(0)  # A thread may still be waiting for a shared cache that has hung.
