"""How a server is reached on Linux and macOS: by a socket in a folder that only its user can enter.

`pipes.py` has the same names for Windows. Every client imports this, so it uses `_socket`, which loads ten times as
fast as `socket`.
"""

from __future__ import annotations

import _socket
import os
import stat

_GREETING = "ready"
_READ_SIZE = 2**18
_BACKLOG = 4096


def private_folder() -> str:
    """It is not under TMPDIR, which builds change from step to step, or in the cache, whose path may be too long."""
    folder = f"/tmp/shaderlink-{os.geteuid()}"
    if not os.path.lexists(folder):
        os.makedirs(folder, 0o700, exist_ok=True)
    status = os.lstat(folder)
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.geteuid() or status.st_mode & 0o077:
        raise PermissionError(0, "it is not a folder that only this user can enter", folder)
    return folder


def read_address(place: str) -> tuple[str, str]:
    """The name to connect to, and the word that the server at this place greets with."""
    return place, _GREETING


class Connection:
    """Its methods raise OSError, which is a TimeoutError if their patience ends."""

    def __init__(self, socket: _socket.socket) -> None:
        self._socket = socket
        # A time limit belongs to a socket object. One thread may write while another reads, so each has its own object.
        self._writer = _socket.socket(fileno=os.dup(socket.fileno()))

    def read(self, patience: float | None) -> bytes:
        # A limit of None would switch the socket to blocking, and the writer's limit would then no longer hold.
        self._socket.settimeout(patience or 10**9)
        return self._socket.recv(_READ_SIZE)

    def write(self, data: bytes, patience: float) -> None:
        self._writer.settimeout(patience)
        self._writer.sendall(data)

    def close(self) -> None:
        self._socket.close()
        self._writer.close()


def connect(name: str, patience: float) -> Connection:
    socket = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
    try:
        socket.settimeout(patience)
        socket.connect(name)
        return Connection(socket)
    except OSError:
        socket.close()
        raise


class Listener:
    """Takes connections. It replaces whatever was at its place, and a client never finds it half made."""

    greeting = _GREETING

    def __init__(self, place: str) -> None:
        self._socket = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
        self._socket.bind(unseen := f"{place}.{os.getpid()}")
        self._socket.listen(_BACKLOG)
        os.replace(unseen, place)

    def accept(self, patience: float) -> Connection:
        self._socket.settimeout(patience)
        descriptor, _ = self._socket._accept()  # type: ignore[attr-defined]
        return Connection(_socket.socket(fileno=descriptor))

    def close(self) -> None:
        self._socket.close()
