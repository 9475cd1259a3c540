"""Lets one build at a time change an output folder."""

from __future__ import annotations

import os
import sys
import time

from shaderlink.builder.stamp import STATE_FOLDER
from shaderlink.diagnostics import say
from shaderlink.file_lock import FileLock

_POLL_SECONDS = 0.02  # A blocking call would not see Ctrl-C on Windows.


def lock_path(folder: str) -> str:
    return os.path.join(folder, STATE_FOLDER, "lock")


class FolderLock(FileLock):
    """The lock of one output folder. A `with` block waits for it."""

    def __init__(self, folder: str) -> None:
        super().__init__(lock_path(folder))
        self._folder = folder

    def acquire(self) -> None:
        if not self.try_acquire():
            say(f"shaderlink: waiting for another build to finish with {self._folder}\n", sys.stderr)
            while not self.try_acquire():
                time.sleep(_POLL_SECONDS)

    def __enter__(self) -> None:
        self.acquire()

    def __exit__(self, *_: object) -> None:
        self.release()
