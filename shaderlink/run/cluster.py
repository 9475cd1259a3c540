"""Sends compiles to a dask.distributed cluster whose workers share no file system with us.

The client preprocesses each job anyway, for its keys, so it knows exactly which files a compile will ask for. Their
contents go to the scheduler once, by digest, and each worker fetches those that it has not seen.
"""

from __future__ import annotations

import contextlib
import hashlib
import logging
import os
import threading
import time
from collections.abc import Callable
from typing import Any

import msgspec

from shaderlink.compilers.call import Call, Compiled
from shaderlink.diagnostics import BuildError, UsageError
from shaderlink.run import cluster_worker
from shaderlink.run.cluster_worker import RemoteCompile, RemoteResult
from shaderlink.run.pool import CancelledError
from shaderlink.run.tool import Tool, own_code
from shaderlink.sources.snapshot import Snapshot
from shaderlink.sources.view import Served

_CONNECT_TIMEOUT = 10
_POLL_SECONDS = 2
_PATIENCE_WITHOUT_WORKERS = 30
_REQUESTS_PER_THREAD = 2  # One request runs while the next is on its way.


class Cluster:
    """A connection to a Dask scheduler."""

    def __init__(self, address: str, dxc: Tool, timeout: float, warn: Callable[[str], None]) -> None:
        try:
            import distributed
        except ImportError:
            raise UsageError(
                "--cluster needs the extra 'cluster': pip install \".[cluster]\" in shaderlink's checkout"
            ) from None
        for logger in ("distributed", "distributed.client"):
            logging.getLogger(logger).setLevel(logging.CRITICAL)
        self._address, self._timeout, self._warn = address, timeout, warn
        self._tools = (*dxc.digests, *own_code().digests)
        self._metadata_key = f"shaderlink-{os.urandom(8).hex()}"
        self._lock = threading.Lock()
        self._sent: set[str] = set()
        self._refused: set[str] = set()
        self._has_failed = False
        try:
            self._client: Any = distributed.Client(address, timeout=_CONNECT_TIMEOUT, set_as_default=False)
        except (OSError, ValueError) as error:
            raise UsageError(f"cannot reach a Dask scheduler at {address}: {error}") from None
        answers = self._client.run(cluster_worker.why_unusable, self._tools, on_error="return")
        for worker, why_unusable in answers.items():
            if why_unusable:
                self._refuse(worker, str(why_unusable))
        if answers and not self._accepted():
            self._client.close()
            raise UsageError(f"every worker of the cluster at {address} was refused")

    def _workers(self) -> dict[str, Any]:
        return dict(self._client.scheduler_info(n_workers=-1)["workers"])

    def _accepted(self) -> dict[str, Any]:
        return {address: worker for address, worker in self._workers().items() if address not in self._refused}

    def _refuse(self, address: str, why: str) -> None:
        self._refused.add(address)
        name = self._workers().get(address, {}).get("name", "")
        self._warn(f"cluster worker '{name}' at {address} is refused: {why}")

    def capacity(self) -> int:
        return _REQUESTS_PER_THREAD * max(1, sum(int(worker["nthreads"]) for worker in self._accepted().values()))

    def _upload(self, served: Served) -> str:
        digest = hashlib.sha256(served.data).hexdigest()
        with self._lock:
            if digest not in self._sent:
                self._client.set_metadata([self._metadata_key, digest], served.data)
                self._sent.add(digest)
        return digest

    def _submit(self, request: bytes, stop: threading.Event) -> RemoteResult | None:
        """Run a request on the cluster. None if the workers that it was restricted to are gone."""
        allowed = list(self._accepted()) if self._refused else None
        if allowed == []:
            raise OSError("no worker is left that was not refused")
        future = self._client.submit(
            cluster_worker.compile_remotely, request, key=f"shaderlink-{os.urandom(12).hex()}", workers=allowed
        )
        last_had_workers = time.monotonic()
        while True:
            with contextlib.suppress(TimeoutError):
                return msgspec.msgpack.decode(future.result(_POLL_SECONDS), type=RemoteResult)
            if stop.is_set():
                raise CancelledError
            present = self._accepted()
            if allowed and present.keys().isdisjoint(allowed):
                return None
            if present:
                last_had_workers = time.monotonic()
            elif time.monotonic() - last_had_workers > _PATIENCE_WITHOUT_WORKERS:
                raise OSError(f"it has had no worker for {_PATIENCE_WITHOUT_WORKERS} s")

    def _run_on_a_usable_worker(self, request: bytes, stop: threading.Event) -> RemoteResult:
        while (result := self._submit(request, stop)) is None or result.why_unusable:
            if result:
                self._refuse(result.worker, result.why_unusable)
        return result

    def compile(self, call: Call, paths: list[str], snapshot: Snapshot, stop: threading.Event) -> Compiled | None:
        """Compile on the cluster. None if the call must be compiled on this machine after all."""
        if self._has_failed:
            return None
        try:
            served = {path: snapshot.serve(path) for path in paths}
            files = {
                path: (msgspec.structs.replace(each, data=b""), self._upload(each)) for path, each in served.items()
            }
            result = self._run_on_a_usable_worker(
                msgspec.msgpack.encode(RemoteCompile(call, files, self._metadata_key, self._tools, self._timeout)), stop
            )
        except CancelledError:
            raise
        except Exception as error:
            if not self._has_failed:
                self._has_failed = True
                self._warn(f"the cluster at {self._address} failed ({error or type(error).__name__}); compiling here")
            return None
        if result.error:
            raise BuildError(result.error)
        return result.compiled

    def close(self) -> None:
        with contextlib.suppress(Exception):
            if not self._has_failed:
                self._client.set_metadata([self._metadata_key], None)
            self._client.close(timeout=2)
