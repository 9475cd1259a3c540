"""Notes, in a worker, the files that a user's pass or writer looks at, so that its result can depend on them.

Python's audit events tell of each file that is opened and each folder that is listed, by whichever library. A test
such as `os.path.exists` raises no event, and the event of `os.open` leaves out `dir_fd`, so those functions are
wrapped. An audit hook cannot be removed, which is why only workers do this.
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
import importlib
import linecache
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import PurePath
from typing import Any

from msgspec import structs

from shaderlink import plugins
from shaderlink.files import PACKAGE_FOLDER, absolute_path, relative_as_text
from shaderlink.linker.requests import Derived, Opened
from shaderlink.sources.listing import LISTING, PRESENCE, folder_digest, is_about_a_folder

_NOT_THE_USERS = (PACKAGE_FOLDER, os.path.dirname(os.__file__), "/proc", "/sys")
_ASKS_ANOTHER_PROCESS = frozenset((
    "subprocess.Popen", "os.system", "os.fork", "os.forkpty", "os.posix_spawn", "os.spawn", "os.startfile",
    "_posixsubprocess.fork_exec", "_winapi.CreateProcess", "socket.connect",
))  # fmt: skip
# These events use the content of the file in their first argument, and no `open` event comes with them.
_TAKES_A_FILE = ("os.link", "os.rename", "_winapi.CopyFile2", "sqlite3.connect")
_PROBES = ((os, ("stat", "lstat", "access")), (os.path, ("exists", "lexists", "isfile", "isdir")))


def digest_at(root: str, path: str) -> bytes:
    """The digest of the file or folder as it is now. The result is empty if there is no such file or folder."""
    if is_about_a_folder(path):
        return folder_digest(root, path)
    location = os.path.join(root, path)
    with contextlib.suppress(OSError, ValueError):
        if os.path.isfile(location):
            with open(location, "rb") as file:
                return hashlib.file_digest(file, "sha256").digest()
    return b""


def _is_within(location: str, folder: str) -> bool:
    return PurePath(location).is_relative_to(folder)


class _Notes:
    """What users' code has looked at during one request."""

    def __init__(self, root: str) -> None:
        self.root = root
        self.digests: dict[str, bytes] = {}  # The digest of each path when it was first looked at.
        self.has_hidden_inputs = False
        # The real paths of the files and folders that the code made, which are no inputs.
        self._scratch: set[str] = set()

    def _is_an_input(self, location: str, code: plugins.CodeInUse) -> bool:
        if plugins.is_installed(location):
            # Other installed packages are in the key by their version. The package of the pass itself is in it by its
            # files, so its data files are inputs.
            return not location.endswith(".py") and not code.files.keys().isdisjoint(
                (location, os.path.dirname(location))
            )
        bytecode = os.path.join(code.folder, plugins.NO_BYTECODE)
        if any(_is_within(location, each) for each in (*_NOT_THE_USERS, bytecode)):
            return False
        real = os.path.realpath(location)
        return not any(_is_within(real, each) for each in self._scratch)

    def look(self, given: str, code: plugins.CodeInUse, suffix: str = "") -> None:
        location = absolute_path(given)
        if os.path.islink(location) and os.path.realpath(os.path.dirname(location)) in self._scratch:
            given = location = os.path.realpath(location)  # The link will be gone when the build looks.
        if (location in code.files and location.endswith(".py")) or not self._is_an_input(location, code):
            return
        # A portable path is stored relative to the root, so that another checkout can use the result.
        is_portable = not os.path.isabs(given) or any(_is_within(location, each) for each in (self.root, code.folder))
        path = (relative_as_text(location, self.root) if is_portable else location.replace(os.sep, "/")) + suffix
        if path not in self.digests:
            self.digests[path] = digest_at(self.root, path)

    def probe(self, given: str, code: plugins.CodeInUse) -> None:
        if not os.path.isdir(given):
            self.look(given, code)
        # A folder that contains the root, the code or a scratch file is sure to exist. Noting one that is above the
        # project would keep the result out of the cache.
        is_sure = any(_is_within(each, absolute_path(given)) for each in (self.root, code.folder, *self._scratch))
        if not (is_sure or os.path.isfile(given)):
            self.look(given, code, PRESENCE)

    def open(self, given: str, flags: int, code: plugins.CodeInUse) -> None:
        """Note a file that is being opened, as an input or as scratch.

        The event comes before the call, which may still fail. So a file counts as scratch only if the call is sure to
        leave none of its old content.
        """
        if os.path.isdir(given):  # `tempfile` opens the folder in which it makes a file.
            return
        if os.path.exists(given):
            is_emptied = flags & (os.O_TRUNC | os.O_EXCL) == os.O_TRUNC and os.access(given, os.W_OK)
        else:
            is_emptied = bool(flags & (os.O_TRUNC | os.O_EXCL))
        if is_emptied:
            self._scratch.add(os.path.realpath(given))
        elif flags & os.O_EXCL or not flags & os.O_WRONLY:
            self.look(given, code)

    def take(self, event: str, given: str, details: tuple[Any, ...], code: plugins.CodeInUse) -> None:
        if event == "probe":
            # `Path.resolve` calls `lstat` on every folder above a file, and its answer does not depend on them.
            if not (details[0] == "lstat" and os.path.isdir(given)):
                self.probe(given, code)
        elif event in ("os.listdir", "os.scandir"):
            self.look(given, code, LISTING)
        elif event == "os.mkdir":
            if not os.path.exists(given):
                self._scratch.add(os.path.realpath(given))
        elif event == "open":
            self.open(given, details[1], code)
        elif event == "ctypes.dlopen":
            self.has_hidden_inputs |= os.path.isfile(given) and self._is_an_input(absolute_path(given), code)
        else:
            self.look(given, code)


_notes: _Notes | None = None
# The threads that are taking a note. That opens files too, and those must not be noted.
_noting_threads: set[int] = set()
_opened_at: dict[int, str] = {}  # The path of each descriptor from `os.open`, for a later call with `dir_fd`.
_FILE_EVENTS = frozenset(("open", "os.listdir", "os.scandir", "os.mkdir", "ctypes.dlopen", "probe", *_TAKES_A_FILE))


@contextlib.contextmanager
def _unnoted() -> Iterator[None]:
    _noting_threads.add(threading.get_ident())
    try:
        yield
    finally:
        _noting_threads.discard(threading.get_ident())


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if (notes := _notes) is None or (code := plugins.code_in_use()) is None:
        return
    if event in _ASKS_ANOTHER_PROCESS:
        notes.has_hidden_inputs = True
    if event not in _FILE_EVENTS or threading.get_ident() in _noting_threads:
        return
    given = "." if arguments[0] is None else arguments[0]
    if isinstance(given, int) and event != "open":
        given = _opened_at.get(given)
    # An import lists every folder on its path, and those listings are no inputs. A module that it finds is either in
    # the digest of the code already, or is noted when it is opened.
    is_a_search = event == "os.listdir" and sys._getframe(1).f_code.co_filename.startswith("<frozen importlib")
    if isinstance(given, str | bytes | os.PathLike) and not is_a_search:
        with _unnoted():
            notes.take(event, os.fsdecode(given), arguments[1:], code)


def _from_descriptor(path: Any, dir_fd: int | None) -> Any:
    return path if dir_fd is None else os.path.join(_opened_at.get(dir_fd, ""), os.fsdecode(path))


def _announced(probe: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(probe)
    def announce(*arguments: Any, **keywords: Any) -> Any:
        if arguments and not isinstance(arguments[0], int):
            _on_event("probe", (_from_descriptor(arguments[0], keywords.get("dir_fd")), probe.__name__))
        return probe(*arguments, **keywords)

    return announce


def _announced_open(real_open: Callable[..., int]) -> Callable[..., int]:
    @functools.wraps(real_open)
    def announce(path: Any, flags: int, mode: int = 0o777, *, dir_fd: int | None = None) -> int:
        if plugins.code_in_use() is None:
            return real_open(path, flags, mode, dir_fd=dir_fd)
        whole_path = os.fsdecode(_from_descriptor(path, dir_fd))
        _on_event("open", (whole_path, None, flags))
        with _unnoted():
            descriptor = real_open(path, flags, mode, dir_fd=dir_fd)
        _opened_at[descriptor] = absolute_path(whole_path)
        return descriptor

    return announce


def _announced_start(fork_exec: Callable[..., int]) -> Callable[..., int]:
    """`multiprocessing` starts its processes with this function, which has an event only from Python 3.14."""

    def announce(*arguments: Any) -> int:
        _on_event("_posixsubprocess.fork_exec", arguments)
        return fork_exec(*arguments)

    return announce


class _LastFinder:
    """Notes the places where a failed import looked, since a new file there would change what the code does.

    This is the last finder in `sys.meta_path`, so Python asks it only for a module that no other finder has.
    """

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, _target: object = None, /) -> None:
        if code := plugins.code_in_use():
            for folder in path or [code.folder]:
                for ending in (".py", ""):
                    _on_event("probe", (os.path.join(folder, name.rpartition(".")[2] + ending), "stat"))


def _replace(module: object, name: str, wrap: Callable[[Any], Any]) -> None:
    function = getattr(module, name)
    setattr(module, name, wrapper := wrap(function))
    # `shutil` looks a function up in these sets to learn which arguments it takes, so the wrapper must be there too.
    for abilities in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks, os.supports_effective_ids):
        if function in abilities:
            abilities.add(wrapper)


@functools.cache
def _listen() -> None:
    sys.addaudithook(_on_event)
    for module, names in _PROBES:
        for name in names:
            _replace(module, name, _announced)
    _replace(os, "open", _announced_open)
    if sys.platform != "win32":
        _replace(importlib.import_module("_posixsubprocess"), "fork_exec", _announced_start)
    sys.meta_path.append(_LastFinder)


@contextlib.contextmanager
def _noting(root: str) -> Iterator[_Notes]:
    global _notes
    _listen()
    _notes = notes = _Notes(root)
    try:
        yield notes
    finally:
        _notes = None
        if notes.digests or notes.has_hidden_inputs:
            # The code may have kept what it read in a global. Then its next run would open nothing, and see no edit.
            plugins.forget_loaded({absolute_path(os.path.join(root, path)) for path in notes.digests})
            linecache.clearcache()


def with_opened_files(run: Callable[[], Derived], root: str, tell_the_build: Callable[[str], object]) -> Derived:
    """Run a request that has users' code, and add the files that the code looked at to the result.

    A failure has no result, so each file is then passed to `tell_the_build`. Otherwise `watch` would not build again
    when one of them is fixed.
    """
    with _noting(root) as notes:
        try:
            derived = run()
        except Exception:
            for path in list(notes.digests):
                tell_the_build(path)
            raise
    return structs.replace(derived, opened=Opened(tuple(notes.digests.items()), notes.has_hidden_inputs))
