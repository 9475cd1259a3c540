"""The shared cache behind 20 ms of latency, and the client's cost for a cluster. All of it is on loopback."""

import asyncio
import contextlib
import multiprocessing
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

LATENCY = 0.020


def _serve(listener: socket.socket) -> None:
    entries: dict[bytes, bytes] = {}

    async def connection(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.suppress(asyncio.IncompleteReadError, ConnectionError):
            while head := await reader.readuntil(b"\r\n\r\n"):
                method, key, _ = head.split(b" ", 2)
                if method == b"PUT":
                    entries[key] = await reader.readexactly(int(head.lower().split(b"content-length:")[1].split()[0]))
                await asyncio.sleep(LATENCY)
                body = entries.get(key, b"") if method == b"GET" else b""
                writer.write(
                    b"HTTP/1.1 %d X\r\nContent-Length: %d\r\n\r\n%s" % (200 if key in entries else 404, len(body), body)
                )

    async def main() -> None:
        await (await asyncio.start_server(connection, sock=listener)).serve_forever()

    asyncio.run(main())


@contextlib.contextmanager
def slow_cache() -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0), backlog=256) as listener:
        server = multiprocessing.get_context("fork").Process(target=_serve, args=(listener,))
        server.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.kill()


@contextlib.contextmanager
def cluster(folder: Path) -> Iterator[str]:
    import distributed

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    address = f"tcp://127.0.0.1:{port}"
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    roles = [["distributed.cli.dask_scheduler", "--port", str(port)]]
    roles += [["distributed.cli.dask_worker", address, "--nthreads", "1", "--no-nanny"]] * 2
    processes = [
        subprocess.Popen([sys.executable, "-m", *role, *local], cwd=folder, stderr=subprocess.DEVNULL) for role in roles
    ]
    try:
        with distributed.Client(address) as client:
            client.wait_for_workers(2, timeout=60)
        time.sleep(0.5)
        yield address
    finally:
        for process in processes:
            process.kill()
