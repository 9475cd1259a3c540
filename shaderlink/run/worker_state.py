"""What a worker keeps between requests."""

from __future__ import annotations

import gc
from collections.abc import Callable

import msgspec

from shaderlink.compilers import table
from shaderlink.compilers.base import Compiler, ServedFile
from shaderlink.diagnostics import UsageError
from shaderlink.files import UNTRUSTED, fingerprint
from shaderlink.hlsl.slicer import slicing
from shaderlink.hlsl.slicer.parts import WitnessesByFile
from shaderlink.hlsl.source.text import SourceText
from shaderlink.run.protocol import AreChecked, Need, Task
from shaderlink.run.tool import file_digest
from shaderlink.sources.view import Served

_KEPT_FILES = 2048
_KEPT_OUTDATED_BYTES = 4 * 2**20


def _load(task: Task) -> Compiler:
    """Load a compiler, after checking that its files are still those that the keys were made from."""
    for path, expected, seen in zip(task.tool_files, task.tool_digests, task.tool_fingerprints, strict=True):
        if (seen == UNTRUSTED or fingerprint(path) != seen) and file_digest(path) != expected:
            raise UsageError(f"{path} changed during the build; build again")
    return table.load(task.tool, task.tool_files)


class WorkerState:
    """The compilers that a worker has loaded, and the files that it was served. `ask` puts a question to the build."""

    def __init__(self, ask: Callable[[Need | AreChecked], bytes]) -> None:
        self._ask = ask
        self._snapshot: int | None = None
        self._files: dict[str, ServedFile] = {}
        self._texts: dict[str, SourceText] = {}  # The latest version of each file.
        self._outdated_bytes = 0
        self._compilers: dict[str, Compiler] = {}

    def begin(self, task: Task) -> None:
        if self._snapshot != task.snapshot or len(self._files) > _KEPT_FILES:
            self._files.clear()
        if len(self._texts) > _KEPT_FILES:
            self._texts.clear()
        # The slicer's caches still refer to the old versions of edited files, which pile up in a long-lived worker.
        if self._outdated_bytes > _KEPT_OUTDATED_BYTES:
            self._outdated_bytes = 0
            slicing.forget_all()
            gc.collect()
        self._snapshot = task.snapshot

    def read(self, path: str) -> ServedFile:
        if path not in self._files:
            served = msgspec.msgpack.decode(self._ask(Need(path)), type=Served)
            text = self._texts.get(path)
            if text is None or text.data != served.data:
                self._outdated_bytes += len(text.data) if text else 0
                text = self._texts[path] = SourceText(served.data)
            self._files[path] = ServedFile(served, text if served.found and not served.problem else None)
        return self._files[path]

    def find_unchecked(self, witnesses: WitnessesByFile) -> list[bytes]:
        return msgspec.msgpack.decode(self._ask(AreChecked(witnesses)), type=list[bytes])

    def compiler(self, task: Task) -> Compiler:
        if task.tool not in self._compilers:
            self._compilers[task.tool] = _load(task)
        return self._compilers[task.tool]
