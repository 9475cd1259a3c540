"""File operations that several layers share. A no-op build imports this, so it imports little."""

from __future__ import annotations

import codecs
import itertools
import os
import sys
import time

TYPE_CHECKING = False  # Importing `typing` or `collections` would slow down the launcher.
if TYPE_CHECKING:
    from collections.abc import Iterable

PACKAGE_FOLDER = os.path.dirname(os.path.abspath(__file__))
MAX_SOURCE_BYTES = 64 * 2**20
# A file system's clock ticks at least this often. Two changes within one tick may get the same time stamp.
CLOCK_TICK_NS = 20_000_000
_SECOND_NS = 10**9
_BINARY = getattr(os, "O_BINARY", 0)
_READ_SIZE = 2**16
_ENCODINGS = ((codecs.BOM_UTF32_LE, "utf-32"), (codecs.BOM_UTF16_LE, "utf-16"), (codecs.BOM_UTF16_BE, "utf-16"))
_temporary_names = itertools.count(int.from_bytes(os.urandom(12)))
_TEMPORARY_PREFIX, _TEMPORARY_SUFFIX = ".shaderlink-", ".tmp"

# `fingerprint` gives MISSING if there is no such file, and UNTRUSTED if the file could change without that showing.
MISSING, UNTRUSTED = 0, 1

if sys.platform == "win32":
    import ctypes

    _kernel = ctypes.WinDLL("kernel32")
    _kernel.CreateFileW.restype = ctypes.c_void_p
    _READ_ATTRIBUTES, _SHARE_ALL, _OPEN_EXISTING, _FOLDERS_TOO = 0x80, 7, 3, 0x02000000
    _UNIX_EPOCH = 116444736000000000

    def _change_time(path: str, status: os.stat_result) -> int:
        """`st_ctime` is the creation time here; the time of the last change is in FILE_BASIC_INFO."""
        opened = _kernel.CreateFileW(path, _READ_ATTRIBUTES, _SHARE_ALL, None, _OPEN_EXISTING, _FOLDERS_TOO, None)
        handle, info = ctypes.c_void_p(opened), (ctypes.c_int64 * 5)()
        _kernel.GetFileInformationByHandleEx(handle, 0, info, ctypes.sizeof(info))
        _kernel.CloseHandle(handle)
        return max(0, int(info[3]) - _UNIX_EPOCH) * 100

else:

    def _change_time(path: str, status: os.stat_result) -> int:
        return status.st_ctime_ns


def fingerprint(path: str, *, just_written: bool = False) -> int:
    """A number that differs once the file or folder changes, even if its size and mtime are put back.

    Take the fingerprint before reading the file. It is UNTRUSTED while a second change could still get the same time
    stamp, unless the caller has `just_written` the file and waits for CLOCK_TICK_NS itself.
    """
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return MISSING
    return _fingerprint_of(path, status, just_written)


def fingerprint_before_reading(path: str) -> int:
    """The fingerprint to remember with a file's content. It is never MISSING.

    A file may be absent now and back when it is read, as during `git checkout`. With MISSING as its fingerprint, it
    would count as unchanged once it is deleted for good.
    """
    seen = fingerprint(path)
    return UNTRUSTED if seen == MISSING else seen


def fingerprint_after_move(path: str, moved: os.stat_result) -> int:
    """The fingerprint of a file that the caller has just moved to `path`. `moved` is its status from before the move.

    It is UNTRUSTED if another program has already deleted, replaced or edited the file. Otherwise what that program
    left would pass for the caller's own file from then on.
    """
    try:
        status = os.stat(path)
    except OSError:
        return UNTRUSTED
    if (status.st_ino, status.st_size, status.st_mtime_ns) != (moved.st_ino, moved.st_size, moved.st_mtime_ns):
        return UNTRUSTED
    return _fingerprint_of(path, status, just_written=True)


def _fingerprint_of(path: str, status: os.stat_result, just_written: bool) -> int:
    changed = _change_time(path, status)
    window = 0 if just_written else CLOCK_TICK_NS
    if changed % _SECOND_NS == 0:  # The file system seems to keep only whole seconds, and FAT keeps only even ones.
        window = 2 * _SECOND_NS
    if not changed or (window and time.time_ns() - changed < window):
        return UNTRUSTED
    return hash((changed, status.st_mtime_ns, status.st_size, status.st_ino))


def is_unchanged(path: str, earlier: int) -> bool:
    return earlier != UNTRUSTED and fingerprint(path, just_written=True) == earlier


def all_unchanged(paths: Iterable[str], fingerprints: Iterable[int]) -> bool:
    return all(map(is_unchanged, paths, fingerprints))


def read_bytes(path: str, limit: int | None = None) -> bytes:
    """Read a whole file. `open()` makes extra system calls, and each releases the GIL."""
    descriptor = os.open(path, os.O_RDONLY | _BINARY)
    try:
        chunks = [os.read(descriptor, _READ_SIZE)]
        if len(chunks[0]) == _READ_SIZE and limit is not None and os.fstat(descriptor).st_size > limit:
            raise OSError(0, f"it is larger than the limit of {limit // 2**20} MiB", path)
        while chunk := os.read(descriptor, _READ_SIZE):
            chunks.append(chunk)
        return b"".join(chunks)
    finally:
        os.close(descriptor)


def decode(data: bytes) -> str:
    """Text in the encoding that its byte-order mark states, or else UTF-8. A byte that does not fit is escaped."""
    encoding = next((name for mark, name in _ENCODINGS if data.startswith(mark)), "utf-8-sig")
    return data.decode(encoding, "surrogateescape" if encoding == "utf-8-sig" else "backslashreplace")


def to_utf8(data: bytes) -> bytes:
    """Convert a file that has a byte-order mark to UTF-8 without one. Any other file's bytes are returned as is."""
    return data if data.isascii() else decode(data).encode(errors="surrogateescape")


def write_atomically(path: str, data: bytes) -> os.stat_result:
    """Replace a file. A reader sees the old one or the new one, never a part. Returns the new one's status."""
    folder = os.path.dirname(path) or "."
    # The name has the process id too, because a forked process goes on from the same count as its parent.
    temporary = os.path.join(
        folder, f"{_TEMPORARY_PREFIX}{next(_temporary_names):x}{os.getpid():08x}{_TEMPORARY_SUFFIX}"
    )
    try:
        try:
            _write(temporary, data)
        except FileNotFoundError:
            os.makedirs(folder, exist_ok=True)
            _write(temporary, data)
        status = os.stat(temporary)
        _replace(temporary, path)
    except BaseException:
        remove_if_present(temporary)
        raise
    return status


def write_through(path: str, data: bytes) -> None:
    """Write a file that a user has named. A link, a pipe or a device, such as /dev/stdout, is not replaced."""
    if os.path.islink(path) or (os.path.exists(path) and not os.path.isfile(path)):
        with open(path, "wb") as file:
            file.write(data)
    else:
        write_atomically(path, data)


def is_temporary(name: str) -> bool:
    """Whether `write_atomically` gave this name. Such a file stays behind if its writer is killed."""
    return name.startswith(_TEMPORARY_PREFIX) and name.endswith(_TEMPORARY_SUFFIX)


def _write(path: str, data: bytes) -> None:
    descriptor, rest = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL | _BINARY, 0o666), memoryview(data)
    try:
        while rest:
            rest = rest[os.write(descriptor, rest) :]
    finally:
        os.close(descriptor)


def _replace(source: str, destination: str) -> None:
    # Windows refuses while a game or a virus scanner has the destination open, which is usually brief.
    if sys.platform == "win32":
        for delay in (0.01, 0.05, 0.1, 0.3, 0.5, 1.0):
            try:
                return os.replace(source, destination)
            except PermissionError:
                time.sleep(delay)
    return os.replace(source, destination)


def remove_if_present(path: str) -> bool:
    try:
        os.unlink(path)
    except OSError:
        return False
    return True


def absolute_path(path: str) -> str:
    """Like `os.path.abspath`, but `..` after a symbolic link leads where the system says."""
    parts = path.split("/")
    if ".." not in parts or sys.platform == "win32":  # Windows itself takes `..` as text.
        return os.path.abspath(path)
    resolved = "/" if path.startswith("/") else os.getcwd()
    for part in parts:
        if part == ".." and os.path.islink(resolved):
            resolved = os.path.realpath(resolved)
        resolved = os.path.normpath(os.path.join(resolved, part))
    return resolved


def relative_as_text(path: str, start: str) -> str:
    """Make a path relative, with forward slashes, ignoring symbolic links. A path on another drive stays absolute."""
    try:
        return os.path.relpath(path, start).replace(os.sep, "/")
    except ValueError:
        return os.path.abspath(path).replace(os.sep, "/")


def relative_path(path: str, start: str) -> str:
    """A path that leads from `start` to `path`, even if `start` was reached through a symbolic link."""
    path, start = absolute_path(path), absolute_path(start)
    relative = relative_as_text(path, start)
    if relative.startswith("..") and absolute_path(f"{start}/{relative}") != path:
        return relative_as_text(os.path.realpath(path), os.path.realpath(start))
    return relative
