"""The files in an output folder. One is written only if its bytes change, and deleted only if it is as we left it."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Mapping

from shaderlink.diagnostics import BuildError
from shaderlink.engine.ledger import Ledger, Output, digest
from shaderlink.files import (
    CLOCK_TICK_NS,
    MISSING,
    is_unchanged,
    read_bytes,
    remove_if_present,
    signature,
    write_atomically,
)


class OutputFolder:
    def __init__(self, location: str, ledger: Ledger) -> None:
        self.location, self._ledger = location, ledger
        self._prefix = os.path.join(location, "")
        self._last_write = 0

    def path(self, relative: str) -> str:
        return self._prefix + relative

    def read(self, relative: str) -> bytes | None:
        try:
            return read_bytes(self.path(relative))
        except OSError:
            return None

    def _holds(self, relative: str, data: bytes) -> bool:
        try:
            return os.path.getsize(self.path(relative)) == len(data) and self.read(relative) == data
        except OSError:
            return False

    def differing(self, files: Mapping[str, bytes]) -> list[str]:
        return [relative for relative, data in files.items() if not self._holds(relative, data)]

    def is_intact(self, output: Output) -> bool:
        path = self.path(output.path)
        if is_unchanged(path, output.signature):
            return True
        seen = signature(path)
        if (data := self.read(output.path)) is None or digest(data) != output.digest:
            return False
        output.signature, self._ledger.is_dirty = seen, True
        return True

    def write(self, relative: str, data: bytes) -> tuple[Output, bool]:
        """Also returns whether the bytes changed. If not, the file is not touched, so nothing downstream rebuilds."""
        path = self.path(relative)
        seen = signature(path)
        if is_new := seen == MISSING or not self._holds(relative, data):
            try:
                write_atomically(path, data)
            except OSError as error:
                raise BuildError(f"cannot write {path}: {error.strerror}") from None
            seen, self._last_write = signature(path, just_written=True), time.monotonic_ns()
        return Output(relative, digest(data), seen), is_new

    def remove(self, output: Output) -> bool:
        is_inside = os.path.abspath(self.path(output.path)).startswith(os.path.join(os.path.abspath(self.location), ""))
        return is_inside and self.is_intact(output) and remove_if_present(self.path(output.path))

    def remove_empty_folders_above(self, relative: str) -> None:
        path, top = os.path.abspath(self.path(relative)), os.path.abspath(self.location)
        with contextlib.suppress(OSError):
            while (path := os.path.dirname(path)) != top:
                os.rmdir(path)

    def settle(self) -> None:
        """An output's signature was taken as it was written, so no edit may follow in the same tick of the clock."""
        time.sleep(max(0, self._last_write + CLOCK_TICK_NS - time.monotonic_ns()) / 1e9)
