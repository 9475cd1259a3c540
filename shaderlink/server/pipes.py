"""How a server is reached on Windows: by a named pipe that only its user can open, and no other machine.

Anyone may create a pipe of any name that is free. So the name is random, and is in a file in the user's own folder.
Beside it is a secret word that the server greets with, since another user could take the name once the server has
ended. `sockets.py` has the same names for other systems.
"""

from __future__ import annotations

import os
import sys
import time

from shaderlink.files import read_bytes, write_atomically

assert sys.platform == "win32"
import _winapi  # noqa: E402

_READ_SIZE = 2**16
_REJECT_REMOTE_CLIENTS = 0x8
_IDENTIFICATION_ONLY = 0x110000  # Whoever serves the pipe cannot act as the client's user.
_TOKEN_QUERY, _TOKEN_USER = 0x8, 1


def private_folder() -> str:
    home = os.environ.get("LOCALAPPDATA") or os.path.expanduser(r"~\AppData\Local")
    os.makedirs(folder := os.path.join(home, "shaderlink", "Servers"), exist_ok=True)
    return folder


def read_address(place: str) -> tuple[str, str]:
    """The name to connect to, and the word that the server at this place greets with."""
    name, _, greeting = read_bytes(place).decode("latin-1").partition("\n")
    return name, greeting


def _finish(operation: _winapi.Overlapped, patience: float | None) -> int:
    """Wait for an operation, and return the number of bytes that it moved."""
    if _winapi.WaitForSingleObject(operation.event, int(patience * 1000) if patience else _winapi.INFINITE):
        operation.cancel()
    count, error = operation.GetOverlappedResult(True)
    if error == _winapi.ERROR_OPERATION_ABORTED:
        raise TimeoutError
    return count


class Connection:
    """Its methods raise OSError, which is a TimeoutError if their patience ends."""

    def __init__(self, handle: int) -> None:
        self._handle = handle

    def read(self, patience: float | None) -> bytes:
        operation, _ = _winapi.ReadFile(self._handle, _READ_SIZE, True)
        _finish(operation, patience)
        return operation.getbuffer() or b""

    def write(self, data: bytes, patience: float) -> None:
        _finish(_winapi.WriteFile(self._handle, data, True)[0], patience)

    def close(self) -> None:
        _winapi.CloseHandle(self._handle)


def connect(name: str, patience: float) -> Connection:
    deadline, access = time.monotonic() + patience, _winapi.GENERIC_READ | _winapi.GENERIC_WRITE
    flags = _winapi.FILE_FLAG_OVERLAPPED | _IDENTIFICATION_ONLY
    while True:
        try:
            return Connection(_winapi.CreateFile(name, access, 0, 0, _winapi.OPEN_EXISTING, flags, 0))
        except OSError as error:
            if error.winerror != _winapi.ERROR_PIPE_BUSY:
                raise
        if time.monotonic() > deadline:
            raise TimeoutError
        time.sleep(0.001)


def _rights_for_this_user() -> object:
    """A SECURITY_ATTRIBUTES that lets no one else in. By default, everyone may read a pipe."""
    import ctypes
    from ctypes import byref, c_size_t, c_uint32, c_void_p, c_wchar_p

    security = ctypes.WinDLL("advapi32", use_last_error=True)
    token, user, name, descriptor = c_void_p(), (c_void_p * 32)(), c_wchar_p(), c_void_p()
    if not (
        security.OpenProcessToken(c_void_p(-1), _TOKEN_QUERY, byref(token))
        and security.GetTokenInformation(token, _TOKEN_USER, user, ctypes.sizeof(user), byref(c_uint32()))
        and security.ConvertSidToStringSidW(c_void_p(user[0]), byref(name))
        and security.ConvertStringSecurityDescriptorToSecurityDescriptorW(
            f"D:P(A;;GA;;;{name.value})", 1, byref(descriptor), None
        )
    ):
        raise ctypes.WinError(ctypes.get_last_error())
    return (c_size_t * 3)(3 * ctypes.sizeof(c_size_t), descriptor.value, 0)


class Listener:
    """Takes connections. It replaces whatever was at its place, and a client never finds it half made."""

    def __init__(self, place: str) -> None:
        self._name, self.greeting = rf"\\.\pipe\shaderlink-{os.urandom(16).hex()}", os.urandom(16).hex()
        self._rights = _rights_for_this_user()
        self._open_instance(_winapi.FILE_FLAG_FIRST_PIPE_INSTANCE)
        write_atomically(place, f"{self._name}\n{self.greeting}".encode())

    def _open_instance(self, flags: int = 0) -> None:
        import ctypes

        flags |= _winapi.PIPE_ACCESS_DUPLEX | _winapi.FILE_FLAG_OVERLAPPED
        limits = (_winapi.PIPE_UNLIMITED_INSTANCES, _READ_SIZE, _READ_SIZE, 0)
        rights = ctypes.addressof(self._rights)  # type: ignore[arg-type]
        self._handle = _winapi.CreateNamedPipe(self._name, flags, _REJECT_REMOTE_CLIENTS, *limits, rights)
        self._waiting: _winapi.Overlapped | None
        try:
            self._waiting = _winapi.ConnectNamedPipe(self._handle, True)
        except OSError:  # A client has come and gone already.
            self._waiting = None

    def accept(self, patience: float) -> Connection:
        if self._waiting and _winapi.WaitForSingleObject(self._waiting.event, int(patience * 1000)):
            raise TimeoutError
        connection = Connection(self._handle)
        self._open_instance()
        return connection

    def close(self) -> None:
        if self._waiting:
            self._waiting.cancel()
        _winapi.CloseHandle(self._handle)
