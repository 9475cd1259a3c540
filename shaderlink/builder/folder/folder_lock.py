"""Lets one build at a time change an output folder.

The operating system holds the lock, so it ends with a build that is killed. The `filelock` package does the same, but
importing it takes longer than a small build.
"""

from __future__ import annotations

import errno
import os
import sys
import time

from shaderlink.builder.stamp import STATE_FOLDER
from shaderlink.diagnostics import say

_POLL_SECONDS = 0.02  # A blocking call would not see Ctrl-C on Windows.

if sys.platform == "win32":
    import ctypes
    import msvcrt

    _kernel = ctypes.WinDLL("kernel32", use_last_error=True)

    def _set_locked(descriptor: int, is_locked: bool) -> None:
        """Lock or unlock the first byte. `msvcrt.locking` would not say why it failed under Wine."""
        handle = ctypes.c_void_p(msvcrt.get_osfhandle(descriptor))
        if not (_kernel.LockFile if is_locked else _kernel.UnlockFile)(handle, 0, 0, 1, 0):
            raise ctypes.WinError(ctypes.get_last_error())

else:
    import fcntl

    def _set_locked(descriptor: int, is_locked: bool) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB if is_locked else fcntl.LOCK_UN)


def lock_path(folder: str) -> str:
    return os.path.join(folder, STATE_FOLDER, "lock")


class FolderLock:
    """The lock of one output folder. Two of these exclude each other, within a process too."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._descriptor: int | None = None

    def try_acquire(self) -> bool:
        """False if another build has it. A folder that cannot be locked, such as a read-only one, counts as free."""
        descriptor = None
        try:
            os.makedirs(os.path.dirname(lock_path(self._folder)), exist_ok=True)
            descriptor = os.open(lock_path(self._folder), os.O_RDWR | os.O_CREAT, 0o666)
            _set_locked(descriptor, True)
        except OSError as error:
            if descriptor is None:
                return True
            os.close(descriptor)
            return error.errno not in (errno.EAGAIN, errno.EACCES)
        self._descriptor = descriptor
        return True

    def acquire(self) -> None:
        if not self.try_acquire():
            say(f"shaderlink: waiting for another build to finish with {self._folder}\n", sys.stderr)
            while not self.try_acquire():
                time.sleep(_POLL_SECONDS)

    def release(self) -> None:
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is not None:
            _set_locked(descriptor, False)  # Closing alone would leave it to a process that was forked meanwhile.
            os.close(descriptor)
