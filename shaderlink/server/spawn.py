"""Starts a server. Of many clients that find none at once, one starts it and the others wait."""

from __future__ import annotations

import os
import subprocess
import sys
import time
from collections.abc import Callable

from shaderlink.file_lock import FileLock
from shaderlink.files import PACKAGE_FOLDER
from shaderlink.server.channel import Channel

START_SCRIPT = os.path.join(PACKAGE_FOLDER, "server", "start.py")
_PATIENCE_SECONDS = 10
_POLL_SECONDS = 0.01


def _start_detached(place: str, environment: dict[str, str]) -> subprocess.Popen[bytes]:
    """The server gets none of our pipes, locks, folders or signals, so no build waits for it or kills it."""
    command, nothing = [sys.executable, "-P", START_SCRIPT, "serve", place], subprocess.DEVNULL

    def start(*, flags: int = 0) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            command,
            stdin=nothing,
            stdout=nothing,
            stderr=nothing,
            cwd=os.path.dirname(place),
            env=environment,
            start_new_session=True,
            creationflags=flags,
        )

    if sys.platform != "win32":
        return start()
    flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
    try:
        return start(flags=flags | subprocess.CREATE_BREAKAWAY_FROM_JOB)
    except PermissionError:  # Our job object lets no process leave it, so the server may end with the build.
        return start(flags=flags)


def connect_to_new_server(
    place: str, environment: dict[str, str], connect_at: Callable[[str], Channel | None]
) -> Channel | None:
    """None if no server comes up in time."""
    lock, deadline = FileLock(os.path.join(os.path.dirname(place), "start.lock")), time.monotonic() + _PATIENCE_SECONDS
    while not lock.try_acquire():
        if (channel := connect_at(place)) or time.monotonic() > deadline:
            return channel
        time.sleep(_POLL_SECONDS)
    try:
        if channel := connect_at(place):
            return channel
        server = _start_detached(place, environment)
        while not (channel := connect_at(place)) and server.poll() is None and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
        return channel
    finally:
        lock.release()
