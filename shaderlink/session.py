"""`shaderlink.Session`: shaders from Python, with no config and no output folder."""

from __future__ import annotations

import contextlib
import functools
import logging
import os
import posixpath
import sys
import threading
import time
import weakref
from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple, Self, cast

from msgspec import structs

from shaderlink.cache.address import is_url
from shaderlink.cache.location import default_folder
from shaderlink.config.planner import plan_from_python
from shaderlink.config.python_values import Plain, as_plain
from shaderlink.config.settings import resolve_settings
from shaderlink.diagnostics import BuildError, UsageError, as_error
from shaderlink.files import MAX_SOURCE_BYTES, absolute_path, all_unchanged
from shaderlink.job import Job, Plan, Settings
from shaderlink.run.pool import CancelledError
from shaderlink.service.context import Context, Tally
from shaderlink.service.forks import free_inherited_locks
from shaderlink.service.service import Service
from shaderlink.sources.disk import DiskFiles
from shaderlink.sources.memory import MemoryFiles
from shaderlink.sources.snapshot import Snapshot

_Path = str | os.PathLike[str]
_FLUSH_SECONDS = 30
_SEARCH_SECONDS = 1  # How often to look for a newly installed compiler.
_KEPT_PLANS = 1024
_ONE_BINARY = (
    "Session.compile gives one binary. Call it once for each file, entry point and permutation, and leave out 'outputs'"
)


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


def _plan_for(source: str, keys: dict[str, Plain], root: str) -> Plan:
    axes = None if "exclude" in keys else keys.get("permutations")
    if isinstance(axes, dict) and any(isinstance(each, list | dict) and len(each) > 1 for each in axes.values()):
        raise UsageError(_ONE_BINARY)  # `_only_job` would refuse it too, but only after making up to a million jobs.
    name = posixpath.basename(source.replace("\\", "/")) or "shader"
    return plan_from_python({"shaders": {name: {"source": source, **keys}}}, root, "Session.compile", 0)


def _only_job(plan: Plan) -> Job:
    if len(plan.units) != 1 or not isinstance(job := plan.units[0], Job) or job.formats != ("binary",):
        raise UsageError(_ONE_BINARY)
    return job


def _with_fixed_folders(settings: Settings) -> Settings:
    """Make the caches' folders absolute. A forked child opens them again, maybe from another current folder."""
    remote = settings.remote
    return structs.replace(
        settings,
        cache_dir=absolute_path(settings.cache_dir or default_folder()),
        remote=absolute_path(remote) if remote and not is_url(remote) else remote,
    )


def _close_in(process: int, service: Service) -> None:
    if os.getpid() == process:  # A forked child must not end its parent's workers.
        service.close()


def _recover_from_fork() -> None:
    free_inherited_locks()
    for session in _sessions:
        session._leave_the_parents_service()


_sessions: weakref.WeakSet[Session] = weakref.WeakSet()
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_recover_from_fork)


class Session:
    """Compiles shaders through the cache, with workers that stay warm. Any number of threads may share one."""

    def __init__(
        self,
        cache_dir: _Path | None = None,
        remote: str | None = None,
        jobs: int | None = None,
        *,
        cache_level: int | None = None,
    ) -> None:
        options = {
            "cache_dir": cache_dir and os.fspath(cache_dir),
            "remote": remote,
            "jobs": jobs,
            "cache_level": cache_level,
        }
        self._settings = _with_fixed_folders(resolve_settings(Settings(), options))
        self._disk_at = functools.lru_cache(maxsize=8)(DiskFiles)
        self._condition = threading.Condition()
        self._calls_under_way, self._is_closed = 0, False
        self._plans: dict[str, Plan] = {}
        self._start_service()
        _sessions.add(self)

    def _start_service(self) -> None:
        log = logging.getLogger("shaderlink").warning
        self._service = Service(self._settings, log, note=log)
        self._end_workers = weakref.finalize(self, _close_in, os.getpid(), self._service)
        self._last_flush = self._last_search = time.monotonic()
        self._environment = os.environ.copy()
        self._has_own_service = True

    def _leave_the_parents_service(self) -> None:
        """A forked child cannot use its parent's workers or threads, so its first call starts a new service."""
        self._has_own_service = False
        self._condition, self._calls_under_way = threading.Condition(), 0

    def compile(
        self, source: _Path, *, files: Mapping[_Path, str | bytes] | None = None, **keys: object
    ) -> CompileResult:
        """Compile one shader. `keys` are those of a shader in a config.

        `files` maps paths to contents, which this call reads in place of the files on disk. Relative paths start from
        the current folder. A shader that fails gives a result that is not `ok`; a wrong call raises UsageError.
        """
        with self._call_under_way():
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

    def _plan(self, source: str, given: Mapping[str, object], root: str) -> Plan:
        """Plan the call. Planning takes a third of the time of a cached call, so plans are kept for the same keys."""
        keys = cast(dict[str, Plain], as_plain(given))
        call = repr((source, keys, root))
        plan = self._plans.get(call)
        if plan is None or not all_unchanged(plan.fingerprints, plan.fingerprints.values()):
            if len(self._plans) >= _KEPT_PLANS:
                self._plans.clear()
            plan = self._plans[call] = _plan_for(source, keys, root)
        return plan

    def _refresh_if_due(self) -> None:
        """Look for the compilers again if their files or the environment have changed, and otherwise once a second."""
        environment, now = os.environ.copy(), time.monotonic()
        is_due = environment != self._environment or now - self._last_search > _SEARCH_SECONDS
        if is_due or not self._service.toolchain.has_intact_files():
            self._service.refresh()
            self._environment, self._last_search = environment, now

    @contextlib.contextmanager
    def _call_under_way(self) -> Iterator[None]:
        """Count the call while it runs, so that `close` can wait for it."""
        with self._condition:
            if self._is_closed:
                raise UsageError("this Session is closed")
            if not self._has_own_service:
                self._start_service()
            self._calls_under_way += 1
        try:
            yield
        finally:
            with self._condition:
                self._calls_under_way -= 1
                self._condition.notify_all()

    def _flush_if_due(self) -> None:
        """Flush now and then. A session may last for days, and the cache must be kept to its size meanwhile."""
        with self._condition:
            if is_due := time.monotonic() - self._last_flush > _FLUSH_SECONDS:
                self._last_flush = time.monotonic()
        if is_due:
            self._service.flush()

    def close(self) -> None:
        """Wait for the calls under way and for uploads, then end the workers."""
        try:
            with self._condition:
                self._is_closed = True
                self._condition.wait_for(lambda: not self._calls_under_way)
            if self._has_own_service:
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
