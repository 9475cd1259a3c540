"""Messages between the server and one client. `stand_in/channel.h` has the same format in C.

    message = u32:size field*
    field   = u32:size byte*

Numbers are little-endian. The first field of a message says what it is. Every client imports this, so it imports
little.
"""

from __future__ import annotations

import sys

if sys.platform == "win32":
    from shaderlink.server import pipes as system
else:
    from shaderlink.server import sockets as system

__all__ = ["SIGN_OF_LIFE", "SILENCE_SECONDS", "Channel", "GoneError", "SilentError", "as_field", "system"]

# While the server works, it sends this twice a second. So one that is silent for much longer is stuck.
SIGN_OF_LIFE = b"wait"
SILENCE_SECONDS = 5
_LARGEST_MESSAGE = 2**30


class GoneError(Exception):
    """The other side has closed the connection, or does not speak this format."""


class SilentError(GoneError):
    """The other side has neither read nor written in the time that it was given."""


def as_field(number: int) -> bytes:
    return (number & 0xFFFFFFFF).to_bytes(4, "little")


class Channel:
    """One connection. Its methods raise GoneError."""

    def __init__(self, connection: system.Connection) -> None:
        self._connection, self._unread = connection, bytearray()

    def send(self, *fields: bytes) -> None:
        pieces = [piece for field in fields for piece in (as_field(len(field)), field)]
        try:
            self._connection.write(b"".join([as_field(sum(map(len, pieces))), *pieces]), SILENCE_SECONDS)
        except OSError as error:
            raise (SilentError if isinstance(error, TimeoutError) else GoneError) from None

    def _take(self, size: int, patience: float | None) -> bytes:
        while len(self._unread) < size:
            try:
                piece = self._connection.read(patience)
            except OSError as error:
                raise (SilentError if isinstance(error, TimeoutError) else GoneError) from None
            if not piece or size > _LARGEST_MESSAGE:
                raise GoneError
            self._unread += piece
        taken = bytes(self._unread[:size])
        del self._unread[:size]
        return taken

    def receive(self, patience: float | None = SILENCE_SECONDS) -> list[bytes]:
        """The fields of the next message that is not a mere sign of life. It has at least one."""
        fields = [SIGN_OF_LIFE]
        while fields == [SIGN_OF_LIFE]:
            message = self._take(int.from_bytes(self._take(4, patience), "little"), patience)
            fields, end = [], 0
            while end < len(message):
                start = end + 4
                end = start + int.from_bytes(message[end:start], "little")
                fields.append(message[start:end])
            if end != len(message) or not fields:
                raise GoneError
        return fields

    def close(self) -> None:
        self._connection.close()
