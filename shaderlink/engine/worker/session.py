"""What a worker keeps between requests: its compilers and the files that it was served."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from shaderlink.compilers.dxc import Dxc
from shaderlink.diagnostics import UsageError
from shaderlink.engine.protocol import Served, Task
from shaderlink.hlsl.source_text import SourceText

if TYPE_CHECKING:
    from shaderlink.compilers.slang import Slang

_KEPT_FILES = 2048


class File(NamedTuple):
    served: Served
    text: SourceText | None


class Session:
    def __init__(self, ask: Callable[[str], Served]) -> None:
        self._ask = ask
        self._task: Task | None = None
        self._files: dict[str, File] = {}
        self._texts: dict[bytes, SourceText] = {}
        self._dxc: Dxc | None = None
        self._slang: Slang | None = None
        self.root = ""

    def begin(self, task: Task) -> None:
        if self._task is None or self._task.snapshot != task.snapshot or len(self._files) > _KEPT_FILES:
            self._files.clear()
        if len(self._texts) > _KEPT_FILES:
            self._texts.clear()
        self._task, self.root = task, task.root

    def file(self, path: str) -> File:
        if path not in self._files:
            served = self._ask(path)
            text = self._texts.get(served.data) or self._texts.setdefault(served.data, SourceText(served.data))
            self._files[path] = File(served, text if served.found else None)
        return self._files[path]

    @property
    def has_dxc(self) -> bool:
        return bool(self._task and self._task.dxc_files)

    @property
    def dxc(self) -> Dxc:
        if self._dxc is None:
            assert self._task
            # What is loaded must be what the keys say, and for the embedded copy what was pinned.
            for path, expected in zip(self._task.dxc_files, self._task.dxc_digests, strict=True):
                with open(path, "rb") as library:
                    if hashlib.file_digest(library, "sha256").hexdigest() != expected:
                        raise UsageError(f"{path} changed during the build; build again")
            self._dxc = Dxc(*self._task.dxc_files)
        return self._dxc

    def slang(self, library: str) -> Slang:
        from shaderlink.compilers.slang import Slang

        self._slang = self._slang or Slang(library)
        return self._slang
