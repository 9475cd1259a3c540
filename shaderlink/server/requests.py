"""Answers the requests of the launcher and the stand-in, from services that stay warm.

The launcher sends `dxc`, its folder and its command line, and gets `done` with the fields of `Effects`.
`engine_calls.py` has the stand-in's messages. Either may be told `yourself`, and then does the work without the server.
"""

from __future__ import annotations

import collections
import contextlib
import functools
import gc
import os
import threading
from collections.abc import Iterator

from shaderlink.compilers.discovery import Installation
from shaderlink.config.settings import resolve_settings
from shaderlink.diagnostics import for_log
from shaderlink.job import Settings
from shaderlink.program.command_line import CommandLine
from shaderlink.program.compiling import compile_command
from shaderlink.program.named_compiler import take_compiler
from shaderlink.server import engine_calls
from shaderlink.server.channel import GoneError
from shaderlink.server.client_view import Client
from shaderlink.service.context import Context
from shaderlink.service.service import Service
from shaderlink.sources.disk import DiskFiles
from shaderlink.sources.snapshot import Snapshot

YOURSELF = [b"yourself"]
_PATHS_OF_THE_OWN_PROCESS = ("/proc/self/", "/proc/thread-self/", "/dev/fd/", "/dev/std")
_MOST_SERVICES = 3
_MOST_FOLDERS = 16
_MOST_BYTES_READ = 32 * 2**20  # What is worked out from a source takes several times its size.


class _Warm:
    """A service for one compiler. Its warnings and notes go to whichever client is answered next."""

    def __init__(self, dxc: Installation | None) -> None:
        self.users = 0
        self._beginning = threading.Lock()
        self._notes: collections.deque[str] = collections.deque()
        self.service = Service(
            resolve_settings(Settings(), {"cluster": ""}),
            functools.partial(self._note, "warning"),
            note=functools.partial(self._note, "note"),
            dxc=dxc,
            serves_clients=True,
        )

    def _note(self, kind: str, message: str) -> None:
        self._notes.append(for_log(f"shaderlink: {kind}: {message}\n"))

    def begin_request(self) -> None:
        with self._beginning:
            self.service.begin_build()

    def finish_request(self, *warnings: str) -> str:
        """Returns what the client is to print. All is saved first, since a CI job may end with this client."""
        self.service.flush()
        # Each client is a command of its own, so each hears of a compiler that was passed over.
        for warning in (*self.service.toolchain.get("dxc").warnings, *warnings):
            self._note("warning", warning)
        said: dict[str, None] = {}
        with contextlib.suppress(IndexError):
            while True:
                said[self._notes.popleft()] = None
        return "".join(said)


def _may_differ_for_the_client(files: Snapshot) -> bool:
    """A path such as `/proc/self/cwd` leads elsewhere in the server, which may also have run out of descriptors."""
    return any(path.startswith(_PATHS_OF_THE_OWN_PROCESS) or file.lookup.problem for path, file in files.files.items())


class Requests:
    """Any number of threads may call it."""

    def __init__(self) -> None:
        gc.set_threshold(100_000)  # Imports make many objects that stay, and requests make few cycles.
        self._lock = threading.Lock()
        self._warm: dict[tuple[str, ...], _Warm] = {}  # By the compiler's files, in the order of last use.
        self._disks: dict[str, DiskFiles] = {}
        self._texts = engine_calls.Texts()

    @contextlib.contextmanager
    def _borrowed(self, dxc: Installation | None) -> Iterator[_Warm]:
        with self._lock:
            files = dxc.files if dxc else ()
            warm = self._warm[files] = self._warm.pop(files) if files in self._warm else _Warm(dxc)
            warm.users += 1
            for unused in [key for key in list(self._warm)[:-_MOST_SERVICES] if not self._warm[key].users]:
                self._warm.pop(unused).service.close()
        try:
            warm.begin_request()
            yield warm
        finally:
            with self._lock:
                warm.users -= 1

    def _files_in(self, folder: str) -> Snapshot:
        """Each file is looked at anew, but one that has not changed need not be read and scanned again."""
        with self._lock:
            if (
                len(self._disks) > _MOST_FOLDERS
                or sum(each.bytes_read for each in self._disks.values()) > _MOST_BYTES_READ
            ):
                self._disks = {}
            return Snapshot(self._disks.setdefault(folder, DiskFiles(folder)))

    def _for_launcher(self, client: Client, folder: str, own_path: str, *words: str) -> list[bytes]:
        dxc, arguments = take_compiler(own_path, list(words), folder)
        if not (command := CommandLine(arguments, folder)).is_a_compile:
            return YOURSELF
        with self._borrowed(dxc) as warm:
            context = Context(command.source, self._files_in(folder), client.is_gone)
            effects = compile_command(warm.service, command, context)
            if _may_differ_for_the_client(context.files):
                return YOURSELF
            effects.errors = warm.finish_request(*command.warnings) + effects.errors
        return [b"done", *effects.as_fields()]

    def _for_stand_in(self, client: Client, fields: list[bytes]) -> list[bytes]:
        request = engine_calls.read_request(fields)
        with self._borrowed(request.dxc) as warm:
            answer = engine_calls.compile_request(warm.service, request, client, self._texts)
            if notes := warm.finish_request():
                client.send(b"note", notes.encode(errors="backslashreplace"))
        return [b"done", *answer] if answer else YOURSELF

    def answer(self, client: Client, request: list[bytes]) -> list[bytes]:
        try:
            if request[0] == b"dxc":
                return self._for_launcher(client, *map(os.fsdecode, request[1:]))
            return self._for_stand_in(client, request[1:]) if request[0] == b"compile 1" else YOURSELF
        except GoneError:
            raise
        except Exception:  # If the request is at fault, the client will meet the same error, and can report it.
            return YOURSELF

    def close(self) -> None:
        for warm in self._warm.values():
            warm.service.close()
