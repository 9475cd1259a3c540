"""What one run of a compiler program leaves behind. A repeated command imports this, so it imports little."""

from __future__ import annotations

import contextlib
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
    with contextlib.suppress(OSError):
        if os.path.isfile(path) and read_bytes(path) == data:
            return os.utime(path)
    write_through(path, data)


class Effects:
    """Its files in the order of writing, what it prints and its exit status."""

    def __init__(self, files: list[tuple[str, bytes]], output: str = "", errors: str = "", status: int = 0) -> None:
        self.files, self.output, self.errors, self.status = files, output, errors, status

    def fail(self, message: str) -> None:
        self.errors, self.status = f"{self.errors}dxc failed : {message}\n", 1

    def apply(self) -> int:
        for path, data in self.files:
            try:
                _write(path, data)
            except OSError as error:
                self.fail(f"cannot write {path}: {error.strerror}")
                break
        say(self.errors, sys.stderr, is_trusted=True)
        say(self.output, sys.stdout, is_trusted=True)
        return self.status
