"""`shaderlink.Session`: shaders from Python, with no config and no output folder."""

from __future__ import annotations

import contextlib
import functools
import logging
import os
import posixpath
import threading
import time
import weakref
from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple, Self

import msgspec

from shaderlink.config.planner import plan_from_python
from shaderlink.config.settings import resolve_settings
from shaderlink.diagnostics import BuildError, UsageError, as_error
from shaderlink.files import MAX_SOURCE_BYTES, all_unchanged
from shaderlink.job import Job, Plan, Settings
from shaderlink.run.pool import CancelledError
from shaderlink.service.context import Context, Tally
from shaderlink.service.service import Service
from shaderlink.sources.disk import DiskFiles
from shaderlink.sources.memory import MemoryFiles
from shaderlink.sources.snapshot import Snapshot

_Path = str | os.PathLike[str]
_FLUSH_SECONDS = 30
_SEARCH_SECONDS = 1
_KEPT_PLANS = 1024
_PLANNING = threading.Lock()  # Loading a user's pass changes `sys.path` for a moment.


class CompileResult(NamedTuple):
    """What came of one shader. If it failed, `binary` is empty and `messages` says why."""

    binary: bytes
    messages: str
    status: Literal["compiled", "cached", "failed"]

    @property
    def ok(self) -> bool:
        return self.status != "failed"


def _as_bytes(name: _Path, content: object) -> bytes:
    try:
        data = content.encode() if isinstance(content, str) else memoryview(content).tobytes()  # type: ignore[arg-type]
    except (TypeError, UnicodeError) as error:
        raise UsageError(f"files['{name}'] must be text or bytes: {error}") from None
    if len(data) > MAX_SOURCE_BYTES:
        raise UsageError(f"files['{name}'] is larger than the limit of {MAX_SOURCE_BYTES // 2**20} MiB")
    return data


def _plan_for(source: str, keys: Mapping[str, object], root: str) -> Plan:
    name = posixpath.basename(source.replace("\\", "/")) or "shader"
    with _PLANNING:
        return plan_from_python({"shaders": {name: {"source": source, **keys}}}, root, "Session.compile", 0)


def _only_job(plan: Plan) -> Job:
    if len(plan.units) != 1 or not isinstance(job := plan.units[0], Job) or job.formats != ("binary",):
        raise UsageError(
            "Session.compile gives one binary. Call it once for each file, entry point and permutation, and leave out "
            "'outputs'"
        )
    return job


def _close_in(process: int, service: Service) -> None:
    if os.getpid() == process:  # A forked child must not end its parent's workers.
        service.close()


class Session:
    """Compiles shaders through the cache, with workers that stay warm. Any number of threads may share one."""

    def __init__(self, cache_dir: _Path | None = None, remote: str | None = None, jobs: int | None = None) -> None:
        options = {"cache_dir": cache_dir and os.fspath(cache_dir), "remote": remote, "jobs": jobs}
        self._service = Service(resolve_settings(Settings(), options), logging.getLogger("shaderlink").warning)
        self._disk_at = functools.lru_cache(maxsize=8)(DiskFiles)
        self._process = os.getpid()
        self._end_workers = weakref.finalize(self, _close_in, self._process, self._service)
        self._changed = threading.Condition()
        self._calls_under_way, self._is_closed = 0, False
        self._last_flush = self._last_search = time.monotonic()
        self._environment = os.environ.copy()
        self._plans: dict[bytes, Plan] = {}

    def compile(
        self, source: _Path, *, files: Mapping[_Path, str | bytes] | None = None, **keys: object
    ) -> CompileResult:
        """`keys` are those of a shader in a config. `files` stand in front of the disk, for this call only.

        Relative paths start from the current folder. A shader that fails gives a result; a wrong call raises
        UsageError.
        """
        with self._counted():
            root, tally = os.getcwd(), Tally()
            job = _only_job(self._plan(os.fspath(source), keys, root))
            in_memory = {os.fspath(name): _as_bytes(name, content) for name, content in (files or {}).items()}
            context = Context(job.label, Snapshot(MemoryFiles(in_memory, self._disk_at(root))))
            self._refresh_if_due()
            try:
                binary = self._service.produce(job, (), context, tally).binary
            except BuildError as error:
                return CompileResult(b"", tally.printed(as_error(error)), "failed")
            except CancelledError:  # Ctrl-C reaches the workers too.
                raise KeyboardInterrupt from None
            self._flush_if_due()
        return CompileResult(binary, tally.printed(), "compiled" if tally.was_compiled else "cached")

    def _plan(self, source: str, keys: Mapping[str, object], root: str) -> Plan:
        """Check the keys. That is a third of a cached call, so the plans of plain values are remembered."""
        try:
            call = msgspec.msgpack.encode((source, keys, root), enc_hook=os.fspath)
        except (TypeError, ValueError, OverflowError):
            return _plan_for(source, keys, root)
        plan = self._plans.get(call)
        if plan is None or not all_unchanged(plan.evidence, plan.evidence.values()):
            if len(self._plans) >= _KEPT_PLANS:
                self._plans.clear()
            plan = self._plans[call] = _plan_for(source, keys, root)
        return plan

    def _refresh_if_due(self) -> None:
        """Take up a compiler that was replaced or named anew at once, and one that was installed within a second."""
        environment, now = os.environ.copy(), time.monotonic()
        is_due = environment != self._environment or now - self._last_search > _SEARCH_SECONDS
        if is_due or not self._service.toolchain.has_intact_files():
            self._service.refresh()
            self._environment, self._last_search = environment, now

    @contextlib.contextmanager
    def _counted(self) -> Iterator[None]:
        if os.getpid() != self._process:
            raise UsageError("a Session cannot be used after a fork; make one in each process")
        with self._changed:
            if self._is_closed:
                raise UsageError("this Session is closed")
            self._calls_under_way += 1
        try:
            yield
        finally:
            with self._changed:
                self._calls_under_way -= 1
                self._changed.notify_all()

    def _flush_if_due(self) -> None:
        """A session may last for days, and must keep the cache to its size meanwhile."""
        with self._changed:
            if is_due := time.monotonic() - self._last_flush > _FLUSH_SECONDS:
                self._last_flush = time.monotonic()
        if is_due:
            self._service.flush()

    def close(self) -> None:
        """Wait for the calls under way and for uploads, then end the workers."""
        if os.getpid() != self._process:
            return
        try:
            with self._changed:
                self._is_closed = True
                self._changed.wait_for(lambda: not self._calls_under_way)
            self._service.flush()
        finally:
            self._end_workers()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        if kind is KeyboardInterrupt:
            self._is_closed = True
            self._end_workers()
        else:
            self.close()
