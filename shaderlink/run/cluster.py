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
from shaderlink.run.cluster_worker import Order, Receipt
from shaderlink.run.pool import CancelledError
from shaderlink.run.toolchain import Tool, own_code
from shaderlink.sources.snapshot import Snapshot
from shaderlink.sources.view import Served

_CONNECT_TIMEOUT = 10
_POLL_SECONDS = 2
_PATIENCE_WITHOUT_WORKERS = 30
_ORDERS_PER_THREAD = 2  # one running and one on its way


class Cluster:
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
        self._shelf = f"shaderlink-{os.urandom(8).hex()}"
        self._lock = threading.Lock()
        self._sent: set[str] = set()
        self._refused: set[str] = set()
        self._has_failed = False
        try:
            self._client: Any = distributed.Client(address, timeout=_CONNECT_TIMEOUT, set_as_default=False)
        except (OSError, ValueError) as error:
            raise UsageError(f"cannot reach a Dask scheduler at {address}: {error}") from None
        answers = self._client.run(cluster_worker.objection, self._tools, on_error="return")
        for worker, objection in answers.items():
            if objection:
                self._refuse(worker, str(objection))
        if answers and not self._accepted():
            self._client.close()
            raise UsageError(f"every worker of the cluster at {address} was refused")

    def _workers(self) -> dict[str, Any]:
        return dict(self._client.scheduler_info(n_workers=-1)["workers"])

    def _accepted(self) -> dict[str, Any]:
        return {address: worker for address, worker in self._workers().items() if address not in self._refused}

    def _refuse(self, address: str, objection: str) -> None:
        self._refused.add(address)
        self._warn(
            f"cluster worker '{self._workers().get(address, {}).get('name', '')}' at {address} is refused: {objection}"
        )

    def capacity(self) -> int:
        return _ORDERS_PER_THREAD * max(1, sum(int(worker["nthreads"]) for worker in self._accepted().values()))

    def _shelve(self, served: Served) -> str:
        digest = hashlib.sha256(served.data).hexdigest()
        with self._lock:
            if digest not in self._sent:
                self._client.set_metadata([self._shelf, digest], served.data)
                self._sent.add(digest)
        return digest

    def _submit(self, order: bytes, stop: threading.Event) -> Receipt | None:
        """None if the workers that it was restricted to are gone."""
        allowed = list(self._accepted()) if self._refused else None
        if allowed == []:
            raise OSError("no worker is left that was not refused")
        future = self._client.submit(
            cluster_worker.fulfil, order, key=f"shaderlink-{os.urandom(12).hex()}", workers=allowed
        )
        last_staffed = time.monotonic()
        while True:
            with contextlib.suppress(TimeoutError):
                return msgspec.msgpack.decode(future.result(_POLL_SECONDS), type=Receipt)
            if stop.is_set():
                raise CancelledError
            present = self._accepted()
            if allowed and present.keys().isdisjoint(allowed):
                return None
            if present:
                last_staffed = time.monotonic()
            elif time.monotonic() - last_staffed > _PATIENCE_WITHOUT_WORKERS:
                raise OSError(f"it has had no worker for {_PATIENCE_WITHOUT_WORKERS} s")

    def _place(self, order: bytes, stop: threading.Event) -> Receipt:
        while (receipt := self._submit(order, stop)) is None or receipt.objection:
            if receipt:
                self._refuse(receipt.worker, receipt.objection)
        return receipt

    def compile(self, call: Call, paths: list[str], snapshot: Snapshot, stop: threading.Event) -> Compiled | None:
        """None if it must be compiled here after all."""
        if self._has_failed:
            return None
        try:
            served = {path: snapshot.serve(path) for path in paths}
            files = {
                path: (msgspec.structs.replace(each, data=b""), self._shelve(each)) for path, each in served.items()
            }
            receipt = self._place(
                msgspec.msgpack.encode(Order(call, files, self._shelf, self._tools, self._timeout)), stop
            )
        except CancelledError:
            raise
        except Exception as error:
            if not self._has_failed:
                self._has_failed = True
                self._warn(f"the cluster at {self._address} failed ({error or type(error).__name__}); compiling here")
            return None
        if receipt.error:
            raise BuildError(receipt.error)
        return receipt.compiled

    def close(self) -> None:
        with contextlib.suppress(Exception):
            if not self._has_failed:
                self._client.set_metadata([self._shelf], None)
            self._client.close(timeout=2)
