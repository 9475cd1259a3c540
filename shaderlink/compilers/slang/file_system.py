"""Serves Slang its files, so that the build sees every one that it reads or looks for."""

from __future__ import annotations

import contextlib
import ctypes
import posixpath
from collections.abc import Callable, Iterator
from ctypes import c_int32, c_size_t, c_void_p
from typing import Any, Protocol

from shaderlink.compilers.com import S_OK, Implementation, guid, store_pointer

_FILE_SYSTEM = guid("003a09fc-3a4d-4ba0-ad60-1fd863a915ab")
_FILE_SYSTEM_EXT = guid("5fb632d2-979d-4481-9fee-663c3f1449e1")
_CASTABLE = guid("87ede0e1-4852-44b0-8bf2-cb31874de239")
_BLOB = guid("8ba5fb08-5195-40e2-ac58-0d989c3a0102")
_NOT_FOUND, _NOT_IMPLEMENTED = 0x82000005 - 2**32, 0x80004001 - 2**32
_PATH_OF_A_FILE = 1


class Files(Protocol):
    """What Slang may read. Both methods give None for a file that does not exist."""

    def load(self, name: str) -> bytes | None: ...
    def identify(self, name: str) -> str | None: ...


def _blob(data: bytes) -> Implementation:
    """An ISlangBlob. Slang's own function for making one is missing from most releases of 2025."""
    held = ctypes.create_string_buffer(data)
    return Implementation([(c_void_p, 0, lambda: ctypes.addressof(held)), (c_size_t, 0, lambda: len(data))], [_BLOB])


def _text(address: int) -> str:
    return ctypes.string_at(address).decode(errors="replace")


@contextlib.contextmanager
def file_system(files: Files) -> Iterator[int]:
    """Gives the address of an ISlangFileSystemExt. It and the blobs that it serves stay valid until the block ends.

    Through a plain ISlangFileSystem, Slang would take two files of the same name and text for one.
    """
    failures: list[BaseException] = []
    stack, blobs = contextlib.ExitStack(), dict[bytes, int]()

    def ask(question: Callable[[str], bytes | str | None], path: int) -> bytes | str | None:
        try:
            return question(_text(path))
        except BaseException as error:  # ctypes would swallow the error, so it is raised when the block ends.
            failures.append(error)
            return None

    def answer(out: int, value: bytes | str | None) -> int:
        if value is None:
            store_pointer(out, None)
            return _NOT_FOUND
        data = value.encode() if isinstance(value, str) else value
        if data not in blobs:
            blobs[data] = stack.enter_context(_blob(data)).address
        store_pointer(out, blobs[data])
        return S_OK

    def combine(kind: int | None, start: int, path: int, out: int) -> int:
        folder = _text(start).replace("\\", "/")
        is_file = (kind or 0) & 0xFFFFFFFF == _PATH_OF_A_FILE
        return answer(out, posixpath.join(posixpath.dirname(folder) if is_file else folder, _text(path)))

    def kind_of(path: int, out: int) -> int:
        c_int32.from_address(out).value = _PATH_OF_A_FILE
        return _NOT_FOUND if ask(files.identify, path) is None else S_OK

    methods: list[Any] = [
        (c_void_p, 1, lambda _interface: None),  # castAs
        (c_int32, 2, lambda path, out: answer(out, ask(files.load, path))),  # loadFile
        (c_int32, 2, lambda path, out: answer(out, ask(files.identify, path))),  # getFileUniqueIdentity
        (c_int32, 4, combine),  # calcCombinedPath
        (c_int32, 2, kind_of),  # getPathType
        (c_int32, 3, lambda _kind, path, out: answer(out, _text(path))),  # getPath
        (None, 0, lambda: None),  # clearCache
        (c_int32, 3, lambda *_: _NOT_IMPLEMENTED),  # enumeratePathContents
        (c_int32, 0, lambda: 0),  # getOSPathKind: these paths do not map to the system's
    ]
    with stack:
        yield stack.enter_context(Implementation(methods, ids=(_FILE_SYSTEM, _FILE_SYSTEM_EXT, _CASTABLE))).address
    if failures:
        raise failures[0]
