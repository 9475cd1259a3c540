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
from shaderlink.run.tool import own_code
from shaderlink.run.toolchain import Toolchain
from shaderlink.sources.view import Served

_KEPT_BYTES = 512 * 2**20

_lock = threading.Lock()
_contents: dict[str, bytes] = {}
_request_ids = itertools.count(1)
_toolchain = Toolchain(Cache(None, None, 0, print))


class RemoteCompile(Struct):
    """A call, with all that a worker needs to run it."""

    call: Call
    files: dict[str, tuple[Served, str]]  # By path, each file without its data, and the digest of that data.
    metadata_key: str  # The key under which the scheduler keeps the data.
    tools: tuple[str, ...]
    timeout: float


class RemoteResult(Struct):
    """A worker's answer. It has only `worker` if the compile needed a file that was not sent."""

    worker: str
    why_unusable: str = ""
    error: str = ""
    compiled: Compiled | None = None


class _SentFiles:
    """Serves the files that came with a request, and notes whether any other was asked for."""

    root = ""

    def __init__(self, files: dict[str, Served]) -> None:
        self.id = next(_request_ids)
        self._files = files
        self.is_complete = True

    def serve(self, path: str) -> Served:
        self.is_complete &= path in self._files
        return self._files.get(path, Served())


@functools.cache
def _pool(size: int) -> Pool:
    return Pool(size)


def why_unusable(tools: tuple[str, ...]) -> str:
    """Why this worker would not give the same bytes as the client, or "" if it would.

    `tools` has the digests of the client's DXC, and last that of its shaderlink.
    """
    _toolchain.forget_if_changed()
    try:
        dxc = _toolchain.get("dxc")
    except UsageError as error:
        return str(error)
    if dxc.digests != tuple(tools[:-1]):
        return f"it has another DXC ({dxc.files[0]}, SHA-256 {dxc.digests[0][:12]}, not {tools[0][:12]})"
    return "" if own_code().digests[0] == tools[-1] else "it has another version of shaderlink"


def _fetch(client: Any, metadata_key: str, digest: str) -> bytes:
    with _lock:
        if digest not in _contents:
            data = bytes(client.get_metadata([metadata_key, digest]))
            if hashlib.sha256(data).hexdigest() != digest:
                raise OSError("the scheduler returned a damaged source")
            if len(_contents) % 256 == 0 and sum(map(len, _contents.values())) > _KEPT_BYTES:
                _contents.clear()
            _contents[digest] = data
        return _contents[digest]


def compile_remotely(encoded: bytes) -> bytes:
    import distributed

    request, here = msgspec.msgpack.decode(encoded, type=RemoteCompile), distributed.get_worker()
    result = RemoteResult(here.address, why_unusable(request.tools))
    if not result.why_unusable:
        client = distributed.get_client()
        files = _SentFiles(
            {
                path: structs.replace(each, data=_fetch(client, request.metadata_key, digest))
                for path, (each, digest) in request.files.items()
            }
        )
        with _lock:
            pool = _pool(here.state.nthreads)
        try:
            with pool.worker() as worker:
                compiled = worker.call(Compile(request.call), Compiled, files, _toolchain.get("dxc"), request.timeout)
            result.compiled = compiled if files.is_complete else None
        except BuildError as error:
            result.error = str(error)
        except UsageError as error:
            result.why_unusable = str(error)
    return msgspec.msgpack.encode(result)
