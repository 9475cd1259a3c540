"""Sends each request to a worker process, or to the cluster, with the compiler that it needs."""

from __future__ import annotations

import functools
import os
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple, TypeVar, cast

from shaderlink import lookup_lock
from shaderlink.compilers.call import Call, Compiled
from shaderlink.compilers.table import traits_of
from shaderlink.hlsl.slicer.parts import FindUnchecked
from shaderlink.job import Settings
from shaderlink.linker.requests import TransformText
from shaderlink.run.pool import CancelledError, Pool, cpu_count, never
from shaderlink.run.protocol import AnyRequest, Compile
from shaderlink.run.tool import Tool
from shaderlink.run.toolchain import Toolchain
from shaderlink.sources.disk import DiskFiles
from shaderlink.sources.snapshot import Snapshot

if TYPE_CHECKING:
    from shaderlink.run.cluster import Cluster
    from shaderlink.run.in_process import InProcess

T = TypeVar("T")


class Span(NamedTuple):
    """One request to a worker, for a trace."""

    label: str
    phase: str
    lane: int
    start: float
    end: float


class RunInputs(NamedTuple):
    """What a request is run with. `compiler` is the one in the result's key, even if another was installed since."""

    compiler: Tool | None
    files: Snapshot
    stop: threading.Event
    label: str


class Runner:
    """The worker processes, and the cluster if the settings name one. Any number of threads may call it."""

    def __init__(
        self,
        settings: Settings,
        toolchain: Toolchain,
        warn: Callable[[str], None],
        *,
        in_process: bool = False,
        kills_on_stop: bool = False,
    ) -> None:
        self._timeout, self._toolchain = settings.timeout, toolchain
        self._is_in_process, self._kills_on_stop = in_process, kills_on_stop
        self.pool = Pool(settings.jobs or cpu_count())
        self.spans: list[Span] | None = None  # Set this to a list to record a trace.
        self._cluster: Cluster | None = None
        if settings.cluster:
            from shaderlink.run.cluster import Cluster

            self._cluster = Cluster(settings.cluster, toolchain.get("dxc"), settings.timeout, warn)

    @functools.cached_property
    def _here(self) -> InProcess:
        from shaderlink.run.in_process import InProcess

        return InProcess()

    def thread_count(self) -> int:
        """The number of threads that keeps every worker busy while other threads read the cache."""
        return 2 * self.pool.size + (self._cluster.capacity() if self._cluster else 0)

    def compiler_for(self, request: AnyRequest) -> Tool | None:
        if not request.compiler:
            return None
        can_do_without = isinstance(request, TransformText)
        return (self._toolchain.get_if_installed if can_do_without else self._toolchain.get)(request.compiler)

    def call(self, request: AnyRequest, kind: type[T]) -> T:
        """Run a request that reads no source and belongs to no shader."""
        inputs = RunInputs(self.compiler_for(request), Snapshot(DiskFiles(os.getcwd())), threading.Event(), "")
        return self.run(request, kind, inputs)

    def run(
        self,
        request: AnyRequest,
        kind: type[T],
        inputs: RunInputs,
        find_unchecked: FindUnchecked | None = None,
        *,
        in_new_process: bool = False,
    ) -> T:
        """Wait for a worker and for its answer. Raises CancelledError if `stop` is set before the work starts."""
        compiler, files, stop, label = inputs
        if self._is_in_process and not in_new_process:
            return cast(T, self._here.call(request, files, compiler, find_unchecked))
        lookup_lock.release()
        with self.pool.worker(stop.is_set) as worker:
            worker.is_retired |= in_new_process
            worker.is_cancelled = stop.is_set if self._kills_on_stop else never
            started = time.perf_counter()
            try:
                return worker.call(request, kind, files, compiler, self._timeout, find_unchecked)
            finally:
                if self.spans is not None:
                    self.spans.append(Span(label, type(request).__name__, worker.lane, started, time.perf_counter()))

    def compile(self, call: Call, paths: list[str], inputs: RunInputs) -> Compiled:
        """Compile on the cluster if possible, and else here. `paths` are the files to send to the cluster."""
        if self._cluster and traits_of(call).may_run_on_a_cluster:
            if inputs.stop.is_set():
                raise CancelledError
            lookup_lock.release()
            if compiled := self._cluster.compile(call, paths, inputs.files, inputs.stop):
                return compiled
        return self.run(Compile(call), Compiled, inputs)

    def close(self) -> None:
        self.pool.stop()
        if self._cluster:
            self._cluster.close()
