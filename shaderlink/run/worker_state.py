"""What a worker keeps between requests: its compilers and the files that it was served."""

from __future__ import annotations

import gc
import hashlib
from collections.abc import Callable
from typing import TYPE_CHECKING

from shaderlink.compilers.dxc.library import Dxc
from shaderlink.compilers.includes import ServedFile
from shaderlink.diagnostics import UsageError
from shaderlink.hlsl import slicing
from shaderlink.hlsl.source_text import SourceText
from shaderlink.run.protocol import Task
from shaderlink.sources.view import Served

if TYPE_CHECKING:
    from shaderlink.compilers.slang.library import Slang

_KEPT_FILES = 2048
_KEPT_OUTDATED_BYTES = 4 * 2**20


class Session:
    def __init__(self, ask: Callable[[str], Served]) -> None:
        self._ask = ask
        self._task: Task | None = None
        self._files: dict[str, ServedFile] = {}
        self._texts: dict[str, SourceText] = {}  # The latest version of each file.
        self._outdated_bytes = 0
        self._dxc: Dxc | None = None
        self._slang: Slang | None = None
        self.root = ""

    def begin(self, task: Task) -> None:
        if self._task is None or self._task.snapshot != task.snapshot or len(self._files) > _KEPT_FILES:
            self._files.clear()
        if len(self._texts) > _KEPT_FILES:
            self._texts.clear()
        if self._outdated_bytes > _KEPT_OUTDATED_BYTES:  # The slicer still remembers those versions.
            self._outdated_bytes = 0
            slicing.forget_all()
            gc.collect()
        self._task, self.root = task, task.root

    def file(self, path: str) -> ServedFile:
        if path not in self._files:
            served = self._ask(path)
            text = self._texts.get(path)
            if text is None or text.data != served.data:
                self._outdated_bytes += len(text.data) if text else 0
                text = self._texts[path] = SourceText(served.data)
            self._files[path] = ServedFile(served, text if served.found and not served.problem else None)
        return self._files[path]

    @property
    def has_dxc(self) -> bool:
        return bool(self._task and self._task.tool == "dxc")

    def _checked_files(self) -> tuple[str, ...]:
        """What is loaded must be what the keys say, and for the embedded copy what was pinned."""
        assert self._task
        for path, expected in zip(self._task.tool_files, self._task.tool_digests, strict=True):
            with open(path, "rb") as library:
                if hashlib.file_digest(library, "sha256").hexdigest() != expected:
                    raise UsageError(f"{path} changed during the build; build again")
        return self._task.tool_files

    @property
    def dxc(self) -> Dxc:
        self._dxc = self._dxc or Dxc(*self._checked_files())
        return self._dxc

    @property
    def slang(self) -> Slang:
        from shaderlink.compilers.slang.library import Slang

        self._slang = self._slang or Slang(self._checked_files()[0])
        return self._slang
