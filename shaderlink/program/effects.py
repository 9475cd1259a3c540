"""What one run of a compiler program leaves behind. The launcher imports this, so it imports little."""

from __future__ import annotations

import errno
import os
import sys

from shaderlink.diagnostics import ShaderlinkError, say
from shaderlink.files import read_bytes, write_through


class ProgramError(ShaderlinkError):
    """A failure that the `dxc` program reports as its own, and not as the compiler's."""


def _write(path: str, data: bytes) -> None:
    """A file that already has these bytes is only touched. Like `dxc`, this makes no folder."""
    if not os.path.isdir(os.path.dirname(path) or "."):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))
    try:
        if os.path.isfile(path) and read_bytes(path) == data:
            return os.utime(path)
    except OSError:
        pass
    write_through(path, data)


class Effects:
    """The files that a run writes, in their order, with what it prints and its exit status."""

    def __init__(self, files: list[tuple[str, bytes]], output: str = "", errors: str = "", status: int = 0) -> None:
        self.files, self.output, self.errors, self.status = files, output, errors, status

    def fail(self, message: str) -> None:
        self.errors, self.status = f"{self.errors}dxc failed : {message}\n", 1

    def as_fields(self) -> list[bytes]:
        texts = (each.encode(errors="surrogatepass") for each in (str(self.status), self.output, self.errors))
        return [*texts, *(field for path, data in self.files for field in (os.fsencode(path), data))]

    @classmethod
    def from_fields(cls, fields: list[bytes]) -> Effects:
        status, output, errors = (each.decode(errors="surrogatepass") for each in fields[:3])
        return cls(list(zip(map(os.fsdecode, fields[3::2]), fields[4::2], strict=True)), output, errors, int(status))

    def apply_and_exit(self) -> None:
        for path, data in self.files:
            try:
                _write(path, data)
            except OSError as error:
                self.fail(f"cannot write {path}: {error.strerror}")
                break
        say(self.errors, sys.stderr, is_trusted=True)
        say(self.output, sys.stdout, is_trusted=True)
        # An HRESULT is the status on Windows, and its low byte elsewhere.
        if sys.platform == "win32":
            os._exit(self.status - 2**32 if self.status >= 2**31 else self.status)
        os._exit(self.status & 0xFF or int(bool(self.status)))
