"""What runs on a Dask worker. DXC is in a child process there too, so a crash fails one shader and no more."""

from __future__ import annotations

import functools
import hashlib
import itertools
import threading
from typing import Any

import msgspec
from msgspec import Struct, structs

from shaderlink.cache.tiers import Cache
from shaderlink.compilers.call import Call, Compiled
from shaderlink.diagnostics import BuildError, UsageError
from shaderlink.run.pool import Pool
from shaderlink.run.protocol import Compile
from shaderlink.run.toolchain import Toolchain, own_code
from shaderlink.sources.view import Served

_KEPT_BYTES = 512 * 2**20

_lock = threading.Lock()
_contents: dict[str, bytes] = {}
_order_ids = itertools.count(1)
_toolchain = Toolchain(Cache(None, None, 0, print))


class Order(Struct):
    call: Call
    files: dict[str, tuple[Served, str]]  # each without its data, and the digest of that
    shelf: str  # where the scheduler has the contents
    tools: tuple[str, ...]
    timeout: float


class Receipt(Struct):
    worker: str
    objection: str = ""
    error: str = ""
    compiled: Compiled | None = None  # None, with no error, if it needed a file that was not sent


class _Bundle:
    root = ""

    def __init__(self, files: dict[str, Served]) -> None:
        self.id = next(_order_ids)
        self._files = files
        self.is_complete = True

    def serve(self, path: str) -> Served:
        self.is_complete &= path in self._files
        return self._files.get(path, Served())


@functools.cache
def _pool(size: int) -> Pool:
    return Pool(size)


def objection(tools: tuple[str, ...]) -> str:
    """Why this worker would not give the client's bytes."""
    _toolchain.forget_if_changed()
    try:
        dxc = _toolchain.get("dxc")
    except UsageError as error:
        return str(error)
    if dxc.digests != tuple(tools[:-1]):
        return f"it has another DXC ({dxc.files[0]}, SHA-256 {dxc.digests[0][:12]}, not {tools[0][:12]})"
    return "" if own_code().digests[0] == tools[-1] else "it has another version of shaderlink"


def _fetch(client: Any, shelf: str, digest: str) -> bytes:
    with _lock:
        if digest not in _contents:
            data = bytes(client.get_metadata([shelf, digest]))
            if hashlib.sha256(data).hexdigest() != digest:
                raise OSError("the scheduler returned a damaged source")
            if len(_contents) % 256 == 0 and sum(map(len, _contents.values())) > _KEPT_BYTES:
                _contents.clear()
            _contents[digest] = data
        return _contents[digest]


def fulfil(encoded: bytes) -> bytes:
    import distributed

    order, here = msgspec.msgpack.decode(encoded, type=Order), distributed.get_worker()
    receipt = Receipt(here.address, objection(order.tools))
    if not receipt.objection:
        client = distributed.get_client()
        files = _Bundle(
            {
                path: structs.replace(each, data=_fetch(client, order.shelf, digest))
                for path, (each, digest) in order.files.items()
            }
        )
        with _lock:
            pool = _pool(here.state.nthreads)
        try:
            with pool.worker() as worker:
                compiled = worker.call(Compile(order.call), Compiled, files, _toolchain.get("dxc"), order.timeout)
            receipt.compiled = compiled if files.is_complete else None
        except BuildError as error:
            receipt.error = str(error)
        except UsageError as error:
            receipt.objection = str(error)
    return msgspec.msgpack.encode(receipt)
