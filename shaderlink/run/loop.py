"""The main loop of a worker process, which answers requests until the build closes the pipe."""

from __future__ import annotations

import gc
import os
import queue
import sys
import threading
from typing import IO

import msgspec

from shaderlink.diagnostics import ShaderlinkError, UsageError
from shaderlink.run import protocol
from shaderlink.run.answer import answer
from shaderlink.run.protocol import AreChecked, Done, Failed, Need, Task
from shaderlink.run.worker_state import WorkerState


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
    # A parsed IR module has very many objects and no cycles, so frequent garbage collection would only cost time.
    gc.set_threshold(100_000)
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
            reply: Done | Failed = Done(msgspec.Raw(msgspec.msgpack.encode(answer(state, task))))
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
