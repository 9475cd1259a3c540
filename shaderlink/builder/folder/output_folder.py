"""The files in an output folder. Each is written only if its bytes change, and deleted only if nobody edited it."""

from __future__ import annotations

import contextlib
import itertools
import os
import threading
import time
from collections.abc import Iterable, Mapping

from shaderlink.builder.folder.ledger import Ledger, Output, digest
from shaderlink.diagnostics import BuildError
from shaderlink.files import (
    CLOCK_TICK_NS,
    UNTRUSTED,
    fingerprint_after_move,
    fingerprint_before_reading,
    is_temporary,
    is_unchanged,
    read_bytes,
    remove_if_present,
    write_atomically,
)
from shaderlink.service.produce import Product


class CannotWriteError(BuildError):
    """The system refused to write an output. Unlike an error in a shader, this can pass without an edit."""


class OutputFolder:
    """One config's view of the folder. `state` is the path, without an extension, of its files in `.shaderlink`."""

    def __init__(self, location: str, state: str) -> None:
        self.location, self.state, self.ledger = location, state, Ledger(state)
        self._prefix = os.path.join(location, "")
        self._last_write = 0
        self._shared_lock = threading.Lock()
        self._withdrawn: dict[str, str] = {}  # For each withdrawn output, the path to which it was moved.
        self._withdrawn_folder = f"{state}.withdrawn"
        self._numbers = itertools.count()

    def path(self, relative: str) -> str:
        return self._prefix + relative

    def _current_path(self, relative: str) -> str:
        return self._withdrawn.get(relative) or self._prefix + relative

    def read(self, relative: str) -> bytes | None:
        try:
            return read_bytes(self._current_path(relative))
        except OSError:
            return None

    def _has_content(self, relative: str, data: bytes) -> bool:
        try:
            return os.path.getsize(self._current_path(relative)) == len(data) and self.read(relative) == data
        except OSError:
            return False

    def differing(self, files: Mapping[str, bytes]) -> list[str]:
        return [relative for relative, data in files.items() if not self._has_content(relative, data)]

    def is_intact(self, output: Output) -> bool:
        """Whether the file still has the recorded bytes. If only its fingerprint differs, that is recorded anew."""
        path = self._current_path(output.path)
        if is_unchanged(path, output.fingerprint):
            return True
        seen = fingerprint_before_reading(path)
        if (data := self.read(output.path)) is None or digest(data) != output.digest:
            return False
        output.fingerprint, self.ledger.is_dirty = seen, True
        return True

    def _fingerprint_after_move(self, relative: str, moved: os.stat_result) -> int:
        self._last_write = time.monotonic_ns()
        return fingerprint_after_move(self.path(relative), moved)

    def write_file(self, relative: str, data: bytes) -> int:
        """Write a file, and return its fingerprint."""
        try:
            return self._fingerprint_after_move(relative, write_atomically(self.path(relative), data))
        except OSError as error:
            raise self._cannot_write(relative, error) from None

    def _cannot_write(self, relative: str, error: OSError) -> CannotWriteError:
        return CannotWriteError(f"cannot write {self.path(relative)}: {error.strerror}")

    def write(self, unit_id: str, product: Product, changed: list[str]) -> list[Output]:
        """Write the product's files that are in `changed`. The others keep their mtime, so nothing else rebuilds."""
        outputs = {relative: Output(relative, product.digest_of(relative), UNTRUSTED) for relative in product.files}
        if changed:
            self.ledger.announce(unit_id, [outputs[relative] for relative in changed])
        for relative, output in outputs.items():
            if relative in changed:
                output.fingerprint = self.write_file(relative, product.files[relative])
                self._withdrawn.pop(relative, None)
            elif relative in self._withdrawn:
                self.put_back([output])
            else:
                self.is_intact(output)  # This takes its fingerprint.
        return list(outputs.values())

    def write_shared(self, files: Mapping[str, bytes]) -> list[str]:
        """Write files that other units may be writing too. Returns those whose bytes changed."""
        if not files:
            return []
        with self._shared_lock:
            changed = self.differing(files)
            for relative, data in files.items():
                output = Output(relative, digest(data), UNTRUSTED)
                if relative in changed:
                    output.fingerprint = self.write_file(relative, data)
                else:
                    self.is_intact(output)  # This takes its fingerprint.
                self.ledger.shared[relative] = output
        return changed

    def is_ours(self, output: Output) -> bool:
        """Whether we may delete the file. A damaged or forged ledger must not make us delete outside the folder."""
        is_inside = os.path.abspath(self.path(output.path)).startswith(os.path.join(os.path.abspath(self.location), ""))
        return is_inside and self.is_intact(output)

    def remove(self, output: Output) -> bool:
        if not (self.is_ours(output) and remove_if_present(self._current_path(output.path))):
            return False
        self._withdrawn.pop(output.path, None)
        return True

    def remove_empty_folders_above(self, relative: str) -> None:
        path, top = os.path.abspath(self.path(relative)), os.path.abspath(self.location)
        with contextlib.suppress(OSError):
            while (path := os.path.dirname(path)) != top:
                os.rmdir(path)

    # A file that may be out of date is *withdrawn*: it is moved into `.shaderlink`, so that it cannot ship if the build
    # goes no further. If it turns out to be right, it is put back with its old mtime.

    def withdraw(self, output: Output) -> None:
        if output.path not in self._withdrawn and self.is_ours(output):
            aside = os.path.join(self._withdrawn_folder, str(next(self._numbers)))
            with contextlib.suppress(OSError):  # Windows refuses while a game has it open.
                os.makedirs(self._withdrawn_folder, exist_ok=True)
                os.replace(self.path(output.path), aside)
                self._withdrawn[output.path] = aside

    def put_back(self, outputs: Iterable[Output]) -> None:
        for output in outputs:
            if aside := self._withdrawn.pop(output.path, None):
                try:
                    moved = os.stat(aside)
                    os.replace(aside, self.path(output.path))
                except OSError as error:
                    raise self._cannot_write(output.path, error) from None
                output.fingerprint, self.ledger.is_dirty = self._fingerprint_after_move(output.path, moved), True

    def drop_withdrawn(self) -> list[str]:
        """Delete the files that this build or a killed one withdrew and never put back. Returns this build's."""
        if os.path.isdir(self._withdrawn_folder):
            import shutil  # Importing this at the top would slow down every build.

            shutil.rmtree(self._withdrawn_folder, ignore_errors=True)
        dropped, self._withdrawn = list(self._withdrawn), {}
        return dropped

    def remove_leftovers(self) -> None:
        """Delete the temporary files of a build that was killed as it wrote. Call this only with the folder's lock."""
        outputs = (output.path for record in self.ledger.records.values() for output in record.outputs)
        for folder in {os.path.dirname(self.state), *map(self.path, set(map(os.path.dirname, outputs)))}:
            with contextlib.suppress(OSError):
                for name in filter(is_temporary, os.listdir(folder)):
                    remove_if_present(os.path.join(folder, name))

    def fingerprints(self) -> dict[str, int]:
        outputs = (output for record in self.ledger.records.values() for output in self.ledger.files_of(record))
        return {self.path(output.path): output.fingerprint for output in outputs}

    def wait_for_clock_tick(self) -> None:
        """Wait until the file system's clock has moved on from our last write.

        Each fingerprint was taken right after its write. An edit within the same tick would get the same time stamp,
        and the next build would miss it.
        """
        time.sleep(max(0, self._last_write + CLOCK_TICK_NS - time.monotonic_ns()) / 1e9)
