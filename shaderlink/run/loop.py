"""Answers requests until the build closes the pipe."""

from __future__ import annotations

import gc
import os
import queue
import sys
import threading
from typing import IO

import msgspec

from shaderlink.compilers.dxc.analyze import analyze
from shaderlink.compilers.dxc.compile import compile_source
from shaderlink.compilers.dxc.identify import identify
from shaderlink.diagnostics import ShaderlinkError, UsageError
from shaderlink.linker import requests
from shaderlink.run import protocol
from shaderlink.run.protocol import Done, Failed, Need, Task
from shaderlink.run.worker_state import Session
from shaderlink.sources.view import Served


def _answer(session: Session, request: protocol.AnyRequest) -> object:
    match request:
        case protocol.Load():
            return bool(session.dxc if session.has_dxc else session.slang)
        case protocol.Identify():
            return identify(session)
        case protocol.Analyze():
            return analyze(session, request)
        case protocol.Compile() if request.call.tool != "slang":
            return compile_source(session, request)
    # Most workers only compile, and need not pay for importing the IR model or Slang.
    from shaderlink.compilers.slang import translate
    from shaderlink.linker import describe, link, transform

    match request:
        case protocol.Compile():
            return translate.translate(session, request)
        case requests.Transform():
            return transform.transform(session, request)
        case requests.TransformText():
            return transform.transform_text(session, request)
        case requests.LinkLibraries():
            return link.link(session.dxc, request)
        case requests.Describe():
            return describe.describe(session.dxc, request)


def _read_frames(stream: IO[bytes], inbox: queue.SimpleQueue[bytes]) -> None:
    """On a thread of its own, so that a worker stuck in DXC still ends when its build is killed."""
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

        ctypes.windll.kernel32.SetErrorMode(0x8003)  # a crash must not wait on a dialog
    gc.set_threshold(100_000)  # a module is very many objects and no cycles
    incoming, outgoing = _take_pipes()
    inbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_read_frames, args=(incoming, inbox), daemon=True).start()

    def ask(path: str) -> Served:
        protocol.send(outgoing, Need(path))
        return msgspec.msgpack.decode(inbox.get(), type=Served)

    session = Session(ask)
    while True:
        task = msgspec.msgpack.decode(inbox.get(), type=Task)
        session.begin(task)
        try:
            reply: Done | Failed = Done(msgspec.Raw(msgspec.msgpack.encode(_answer(session, task.request))))
        except ShaderlinkError as error:
            reply = Failed(str(error).encode(errors="replace").decode(), isinstance(error, UsageError))
        except Exception as error:
            reply = Failed(f"cannot process this input: {type(error).__name__}: {error!a}", False)
            if isinstance(error, OSError) and sys.platform == "win32":
                os._exit(3)  # ctypes reports a crash this way there, and the library's state is lost
        try:
            protocol.send(outgoing, reply)
        except OSError:
            os._exit(0)
