"""Answers requests until the build closes the pipe."""

from __future__ import annotations

import gc
import os
import queue
import sys
import threading
from typing import IO, Any, cast

import msgspec

from shaderlink.compilers.base import AnalyzingCompiler, Compiler
from shaderlink.diagnostics import ShaderlinkError, UsageError
from shaderlink.job import Artifact
from shaderlink.linker import requests
from shaderlink.linker.requests import Derived
from shaderlink.run import protocol
from shaderlink.run.protocol import AreChecked, Done, Failed, Need, Task
from shaderlink.run.worker_state import WorkerState
from shaderlink.writers.base import Write
from shaderlink.writers.table import WRITERS


def _answer_with_linker(task: Task, compiler: Compiler | None) -> Derived:
    # Most workers only compile, and need not pay for importing the IR model.
    from shaderlink.compilers.dxc.compiler import DxcCompiler
    from shaderlink.linker import describe, link, transform

    request, dxc = task.request, compiler.library if isinstance(compiler, DxcCompiler) else None
    if isinstance(request, requests.TransformText):
        return transform.transform_text(dxc, request, task.root)
    assert dxc
    if isinstance(request, requests.Transform):
        return transform.transform(dxc, request, task.root)
    if isinstance(request, requests.LinkLibraries):
        return link.link(dxc, request)
    assert isinstance(request, requests.Inspect)
    return Derived(Artifact(describe.as_json(describe.inspection_of(dxc, request.container))))


def _answer(state: WorkerState, task: Task) -> object:
    compiler: Any = state.compiler(task) if task.tool else None
    match request := task.request:
        case protocol.Load():
            return True
        case protocol.Identify():
            return compiler.identify()
        case protocol.Analyze():
            return cast(AnalyzingCompiler, compiler).analyze(
                request.call, state.read, request.question, state.find_unchecked
            )
        case protocol.TrySlices():
            return cast(AnalyzingCompiler, compiler).slices_soundly()
        case protocol.Compile():
            return cast(Compiler, compiler).compile(request.call, state.read)
        case Write():
            data, warning = WRITERS[request.format].write("", request.artifact, {task.tool: compiler})
            return Derived(Artifact(data), warning)
    return _answer_with_linker(task, compiler)


def _read_frames(stream: IO[bytes], inbox: queue.SimpleQueue[bytes]) -> None:
    """Read the pipe on a thread of its own, so that a worker stuck in DXC still ends when its build is killed."""
    try:
        while True:
            inbox.put(protocol.receive(stream))
    finally:
        os._exit(0)


def _take_pipes() -> tuple[IO[bytes], IO[bytes]]:
    """Move the protocol off the standard streams, where a compiler or a pass might print."""
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(nowhere, 1)
    return incoming, outgoing


def main() -> None:
    if sys.platform == "win32":
        import ctypes

        ctypes.windll.kernel32.SetErrorMode(0x8003)  # A crash must not wait on a dialog.
    gc.set_threshold(100_000)  # A module is very many objects, and has no cycles.
    incoming, outgoing = _take_pipes()
    inbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_read_frames, args=(incoming, inbox), daemon=True).start()

    def ask(question: Need | AreChecked) -> bytes:
        protocol.send(outgoing, question)
        return inbox.get()

    state = WorkerState(ask)
    while True:
        task = msgspec.msgpack.decode(inbox.get(), type=Task)
        state.begin(task)
        try:
            reply: Done | Failed = Done(msgspec.Raw(msgspec.msgpack.encode(_answer(state, task))))
        except ShaderlinkError as error:
            reply = Failed(str(error).encode(errors="replace").decode(), isinstance(error, UsageError))
        except Exception as error:
            reply = Failed(f"cannot process this input: {type(error).__name__}: {error!a}", False)
            if isinstance(error, OSError) and sys.platform == "win32":
                os._exit(3)  # On Windows this is how ctypes reports a crash, and the library's state is lost.
        try:
            protocol.send(outgoing, reply)
        except OSError:
            os._exit(0)
