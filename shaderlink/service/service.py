"""What every build in a process shares: the cache, the workers and the compilers."""

from __future__ import annotations

import os
import sys
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple, Self, TypeVar

from shaderlink import lookup_lock
from shaderlink.cache.entry import key_of
from shaderlink.cache.folder import FolderStore, default_folder
from shaderlink.cache.tiers import Cache
from shaderlink.compilers.call import Call, Compiled, Identity
from shaderlink.compilers.dxc.arguments import parse
from shaderlink.diagnostics import UsageError, say
from shaderlink.files import absolute_path
from shaderlink.job import Settings
from shaderlink.keys.checked import Proofs
from shaderlink.keys.in_flight import Claims
from shaderlink.linker.requests import Derived, TransformText
from shaderlink.run.pool import CancelledError, Pool, cpu_count
from shaderlink.run.protocol import AnyRequest, Compile, Identify
from shaderlink.run.toolchain import Tool, Toolchain, own_code
from shaderlink.service.context import Attempt, WouldRunError
from shaderlink.sources.disk import Sources
from shaderlink.sources.snapshot import Snapshot

if TYPE_CHECKING:
    from shaderlink.run.cluster import Cluster

T = TypeVar("T")


class Span(NamedTuple):
    """One request to a worker, for a trace."""

    label: str
    phase: str
    lane: int
    start: float
    end: float


def _print_warning(message: str) -> None:
    say(f"shaderlink: warning: {message}\n", sys.stderr)


class Engine:
    def __init__(
        self,
        settings: Settings,
        warn: Callable[[str], None] = _print_warning,
        *,
        use_cache: bool = True,
        may_upload: bool = True,
    ) -> None:
        self.settings = settings
        self.warnings: list[str] = []
        self.spans: list[Span] | None = None  # set it to a list to record
        self._on_warning = warn
        self._lock = threading.RLock()
        local = remote = None
        if use_cache:
            local = FolderStore(absolute_path(settings.cache_dir or default_folder()))
        if use_cache and settings.remote:
            from shaderlink.cache.remote import Remote

            remote = Remote(
                settings.remote,
                read_only=settings.remote_read_only or not may_upload,
                timeout=settings.remote_timeout,
                warn=self.warn,
            )
        self.cache = Cache(local, remote, settings.cache_size, self.warn)
        self.toolchain = Toolchain(self.cache)
        self.pool = Pool(settings.jobs or cpu_count())
        self.proofs = Proofs(self.cache)
        self.claims = Claims()
        self._cluster: Cluster | None = None
        if settings.cluster:
            from shaderlink.run.cluster import Cluster

            self._cluster = Cluster(settings.cluster, self.toolchain.get("dxc"), settings.timeout, self.warn)

    def warn(self, message: str) -> None:
        """About the build rather than a shader. Each is given once."""
        with self._lock:
            if message not in self.warnings:
                self.warnings.append(message)
                self._on_warning(message)

    def announce(self, message: str) -> None:
        """Say something at once that is no fault, such as what the build is waiting for."""
        say(f"shaderlink: {message}\n", sys.stderr)

    def begin_build(self) -> bool:
        """Forget what a long-lived process must not carry into its next build. True if a compiler has changed."""
        with self._lock:
            self.warnings = []
        if self.cache.remote:
            self.cache.remote.try_again_if_due()
        return self.toolchain.forget_if_changed()

    def thread_count(self) -> int:
        """Enough that a worker never waits while a thread reads the cache, and that network waits overlap."""
        threads = 2 * self.pool.size + (self._cluster.capacity() if self._cluster else 0)
        return max(threads, self.cache.remote.concurrency if self.cache.remote else 0)

    def _compiler_for(self, request: AnyRequest) -> Tool | None:
        if isinstance(request, Compile) and request.call.tool == "slang":
            return self.toolchain.get("slang")
        if isinstance(request, TransformText):  # which uses DXC only to repair DXIL's flags, and can do without
            return self.toolchain.get_if_installed("dxc") if b"!dx.shaderModel" in request.text else None
        return self.toolchain.get("dxc")

    def call(self, request: AnyRequest, kind: type[T], attempt: Attempt | None = None) -> T:
        attempt = attempt or Attempt("", Snapshot(Sources(os.getcwd())))
        compiler = self._compiler_for(request)
        lookup_lock.give_up()
        with self.pool.worker(attempt.stop.is_set) as worker:
            attempt.compiles += isinstance(request, Compile) and request.call.is_full_compile
            started = time.perf_counter()
            try:
                return worker.call(request, kind, attempt.snapshot, compiler, self.settings.timeout)
            finally:
                if self.spans is not None:
                    self.spans.append(
                        Span(attempt.label, type(request).__name__, worker.lane, started, time.perf_counter())
                    )

    def compile(self, call: Call, paths: list[str], attempt: Attempt) -> Compiled:
        # A cluster's worker could not open a source that has an absolute name.
        if self._cluster and call.tool == "dxc" and not parse(call.profile, call.args).rereads_sources:
            if attempt.stop.is_set():
                raise CancelledError
            lookup_lock.give_up()
            if compiled := self._cluster.compile(call, paths, attempt):
                return compiled
        return self.call(Compile(call), Compiled, attempt)

    def derive(self, request: AnyRequest, attempt: Attempt, *, is_main_work: bool = False) -> Derived:
        """The answer to a request that holds all its own input, from the cache if it is there."""
        dxc = self._compiler_for(request)
        key = key_of("derived", own_code().digests, dxc and dxc.digests, request)
        with self.claims.hold(key):
            if (derived := self.cache.get(key, Derived)) is None:
                attempt.did_main_work |= is_main_work
                if attempt.is_dry_run:
                    raise WouldRunError
                derived = self.call(request, Derived, attempt)
                self.cache.put(key, derived)
        attempt.messages.append(derived.messages)
        return derived

    def identity(self) -> Identity:
        key = key_of("identity", self.toolchain.get("dxc").digests)
        if (identity := self.cache.get_local(key, Identity)) is None:
            identity = self.call(Identify(), Identity)
            self.cache.put_local(key, identity)
        return identity

    def require_version(self, pinned: str | None) -> None:
        if pinned is None:
            return
        dxc = self.toolchain.get("dxc")
        found = f"sha256:{dxc.digests[0]}" if pinned.startswith("sha256:") else self.identity().version
        if not f"{found}.".startswith(f"{pinned}."):
            raise UsageError(f"the config pins DXC {pinned}, but {dxc.files[0]} (from {dxc.origin}) is {found}")

    def flush(self) -> None:
        self.proofs.save()
        self.cache.flush()

    def close(self) -> None:
        self.pool.stop()
        if self.cache.remote:
            self.cache.remote.close()
        if self._cluster:
            self._cluster.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        try:
            if kind is not KeyboardInterrupt:
                self.flush()
        finally:
            self.close()
