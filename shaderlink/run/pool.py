"""Persistent worker processes, each of which answers one request at a time.

Workers are plain child processes on pipes. `multiprocessing` misbehaves under SCons, and one crash would break a whole
`ProcessPoolExecutor`.
"""

from __future__ import annotations

import contextlib
import math
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import TypeVar

import msgspec

from shaderlink.compilers.discovery import IMPORT_PATH
from shaderlink.diagnostics import BuildError, UsageError
from shaderlink.files import PACKAGE_FOLDER
from shaderlink.hlsl.slicer.parts import FindUnchecked
from shaderlink.run import protocol
from shaderlink.run.lifeline import Lifeline
from shaderlink.run.protocol import AnyRequest, AreChecked, Done, Failed, Files, Load, Need, Task, task_for
from shaderlink.run.tool import Tool

T = TypeVar("T")

_FROM_WORKER = msgspec.msgpack.Decoder(Need | AreChecked | Done | Failed)
_ENDED_BY_CTRL_C = (-signal.SIGINT, 0xC000013A)
_DEADLINE_CHECK_SECONDS = 0.25
# Starting a worker pays only for this many analyses, since it must load its compiler and parse the shared headers.
_ANALYSES_WORTH_A_START = 16
# A process grows as it works, and DXC gets slower in a fragmented heap. A new process costs about 1% of this time.
_BUSY_SECONDS_OF_A_PROCESS = 180


class CancelledError(Exception):
    """The build is stopping, so this work was not done."""


class CrashError(BuildError):
    """The worker died, or was stopped at its deadline."""


def never() -> bool:
    """The `is_cancelled` of work that cannot be cancelled."""
    return False


def cpu_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextlib.contextmanager
def _interrupts_held_back() -> Iterator[None]:
    """Block Ctrl-C in this thread. A child inherits the block, so it prints no traceback while Python starts."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


class Worker:
    """One child process, which is started on demand and again after a crash."""

    def __init__(self, lane: int) -> None:
        self.lane = lane
        self._process: subprocess.Popen[bytes] | None = None
        self._loaded: dict[str, tuple[str, ...]] = {}  # The digests of each compiler that the process has used.
        self._lifeline: Lifeline | None = None
        self._deadline = math.inf
        self._busy_seconds = 0.0
        self.is_retired = False  # If this is set, the next request gets a new process.
        self.is_cancelled: Callable[[], bool] = never  # Once this returns true, the running request is killed.

    @property
    def is_running(self) -> bool:
        return self._process is not None

    def _start(self) -> subprocess.Popen[bytes]:
        package_home = os.path.dirname(PACKAGE_FOLDER)
        environment = {**os.environ, "SHADERLINK_IMPORT_PATH": os.pathsep.join([*IMPORT_PATH, package_home])}
        if sys.platform == "linux":
            environment["LC_ALL"] = "C.UTF-8"  # DXC converts paths through the locale.
        script = os.path.join(PACKAGE_FOLDER, "run", "start.py")
        self._loaded, self._lifeline, self._busy_seconds = {}, Lifeline(), 0.0
        with _interrupts_held_back():
            return self._lifeline.start([sys.executable, "-P", script], environment)

    def _enforce_deadlines(self, process: subprocess.Popen[bytes], timeout: float) -> None:
        """Kill the process when a request overruns. A timer would cost a new thread for each request."""
        while self._process is process:
            if time.monotonic() >= self._deadline or (self._deadline < math.inf and self.is_cancelled()):
                process.kill()
            time.sleep(min(timeout, _DEADLINE_CHECK_SECONDS))

    def _exchange(
        self, task: Task, files: Files, timeout: float, find_unchecked: FindUnchecked | None = None
    ) -> msgspec.Raw:
        process = self._process
        assert process and process.stdin and process.stdout
        started = time.monotonic()
        self._deadline = deadline = started + timeout
        try:
            protocol.send(process.stdin, task)
            while isinstance(message := _FROM_WORKER.decode(protocol.receive(process.stdout)), Need | AreChecked):
                protocol.send(process.stdin, message.answer(files, find_unchecked))
        except (EOFError, OSError, ValueError):
            status = self.stop(patience=1)
            if status in _ENDED_BY_CTRL_C or self.is_cancelled():
                raise CancelledError from None
            if time.monotonic() >= deadline:
                raise CrashError(f"the compiler timed out after {timeout:g} s and was stopped") from None
            raise CrashError(f"the compiler crashed ({_describe_exit(status)})") from None
        except BaseException:
            self.stop()
            raise
        finally:
            self._deadline = math.inf
            self._busy_seconds += time.monotonic() - started
            self.is_retired |= self._busy_seconds > _BUSY_SECONDS_OF_A_PROCESS
        if isinstance(message, Failed):
            raise UsageError(message.message) if message.is_usage_error else BuildError(message.message)
        assert isinstance(message, Done)
        return message.answer

    def call(
        self,
        request: AnyRequest,
        kind: type[T],
        files: Files,
        tool: Tool | None,
        timeout: float,
        find_unchecked: FindUnchecked | None = None,
    ) -> T:
        # A library cannot be unloaded, so another version of it needs another process.
        has_another_version = tool is not None and self._loaded.get(tool.name, tool.digests) != tool.digests
        if self._process is None or self._process.poll() is not None or has_another_version or self.is_retired:
            self.stop()
            self.is_retired = False
            self._process = self._start()
            threading.Thread(target=self._enforce_deadlines, args=(self._process, timeout), daemon=True).start()
        if tool and tool.name not in self._loaded:
            try:
                self._exchange(task_for(Load(tool.name), files, tool), files, max(timeout, 60))
            except CrashError as error:
                failure = BuildError if tool.is_optional else UsageError
                raise failure(
                    f"{' or '.join(tool.files)} is not a compiler that shaderlink can use: on loading, {error}"
                ) from None
            self._loaded[tool.name] = tool.digests
        return msgspec.msgpack.decode(
            self._exchange(task_for(request, files, tool), files, timeout, find_unchecked), type=kind
        )

    def kill(self) -> None:
        if process := self._process:
            process.kill()

    def stop(self, patience: float = 0) -> int:
        process, self._process = self._process, None
        if process is None:
            return 0
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(patience)
        process.kill()
        for pipe in filter(None, (process.stdin, process.stdout)):
            with contextlib.suppress(OSError):
                pipe.close()
        if self._lifeline:
            self._lifeline.close()
        return process.wait()


def _describe_exit(status: int) -> str:
    with contextlib.suppress(ValueError):
        return signal.Signals(-status).name
    return f"exit status {status:#x}" if status > 255 else f"exit status {status}"


class Pool:
    """A fixed number of workers, each lent to one thread at a time."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._workers = [Worker(lane) for lane in range(size)]
        self._idle = self._workers[::-1]  # This is a stack, so that a running worker is reused before another starts.
        self._free = threading.Semaphore(size)

    @contextlib.contextmanager
    def worker(self, is_cancelled: Callable[[], bool] = never) -> Iterator[Worker]:
        with self._free:
            if is_cancelled():
                raise CancelledError
            worker = self._idle.pop()
            try:
                yield worker
            finally:
                self._idle.append(worker)

    def analysis_slots(self, count: int) -> threading.Semaphore:
        """A semaphore with a slot for each worker that is running, or is worth starting for `count` analyses."""
        running = sum(worker.is_running for worker in self._workers)
        return threading.Semaphore(max(running, 1 + count // _ANALYSES_WORTH_A_START))

    def retire_workers(self) -> None:
        """Give each worker a new process for its next request."""
        for worker in self._workers:
            worker.is_retired = True

    def kill(self) -> None:
        """End the requests under way. Any thread may call this."""
        for worker in self._workers:
            worker.kill()

    def stop(self) -> None:
        """End the processes. They start again on demand."""
        self.kill()
        for worker in self._workers:
            worker.stop()
