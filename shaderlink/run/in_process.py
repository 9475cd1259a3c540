"""A worker without a process, for a program that runs one compile and may crash with it, as `dxc` does."""

from __future__ import annotations

from typing import Any

import msgspec

from shaderlink.hlsl.slicer.parts import FindUnchecked
from shaderlink.run.answer import answer
from shaderlink.run.protocol import AnyRequest, AreChecked, Need, task_for
from shaderlink.run.tool import Tool
from shaderlink.run.worker_state import WorkerState
from shaderlink.sources.snapshot import Snapshot


class InProcess:
    """Answers requests on the calling thread, and has no time limit."""

    def __init__(self) -> None:
        self._state = WorkerState(self._ask)

    def _ask(self, question: Need | AreChecked) -> bytes:
        return msgspec.msgpack.encode(question.answer(self._files, self._find_unchecked))

    def call(
        self, request: AnyRequest, files: Snapshot, tool: Tool | None, find_unchecked: FindUnchecked | None
    ) -> Any:
        self._files, self._find_unchecked = files, find_unchecked
        self._state.begin(task := task_for(request, files, tool))
        return answer(self._state, task)
