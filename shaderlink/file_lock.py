"""A lock that processes share through a file.

The operating system holds the lock, so it ends with a process that is killed. The `filelock` package does the same, but
importing it takes longer than a small build.
"""

from __future__ import annotations

import errno
import os
import sys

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


class FileLock:
    """An exclusive lock on a path. Two instances with the same path exclude each other, even within one process."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._descriptor: int | None = None

    def try_acquire(self) -> bool:
        """False if the lock is taken. A file that cannot be locked, as in a read-only folder, counts as acquired."""
        descriptor = None
        try:
            os.makedirs(os.path.dirname(self._path), exist_ok=True)
            descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o666)
            _set_locked(descriptor, True)
        except OSError as error:
            if descriptor is None:
                return True
            os.close(descriptor)
            return error.errno not in (errno.EAGAIN, errno.EACCES)
        self._descriptor = descriptor
        return True

    def release(self) -> None:
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is not None:
            # Closing alone would leave the lock with any process that was forked while we had it.
            _set_locked(descriptor, False)
            os.close(descriptor)
