"""Has the operating system end a worker when its build ends, even if the build is killed.

A worker also ends by itself when its input closes, but only if a Python thread gets to run, which a long call into C
can prevent. Linux's PR_SET_PDEATHSIG would not do: it fires when the thread that started the child ends.
"""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from subprocess import PIPE

if sys.platform == "win32":
    import ctypes

    _kernel = ctypes.WinDLL("kernel32")
    _kernel.CreateJobObjectW.restype = _kernel.OpenProcess.restype = ctypes.c_void_p
    _EXTENDED_LIMITS, _KILL_ON_CLOSE, _SET_QUOTA_AND_TERMINATE = 9, 0x2000, 0x101

    class Lifeline:
        """A job object, which kills its processes when its last handle closes."""

        def __init__(self) -> None:
            self._job = ctypes.c_void_p(_kernel.CreateJobObjectW(None, None))
            limits = (ctypes.c_uint32 * 36)(0, 0, 0, 0, _KILL_ON_CLOSE)  # JOBOBJECT_EXTENDED_LIMIT_INFORMATION
            _kernel.SetInformationJobObject(self._job, _EXTENDED_LIMITS, limits, ctypes.sizeof(limits))

        def start(self, command: Sequence[str], environment: Mapping[str, str]) -> subprocess.Popen[bytes]:
            process = subprocess.Popen(command, stdin=PIPE, stdout=PIPE, env=environment)
            handle = ctypes.c_void_p(_kernel.OpenProcess(_SET_QUOTA_AND_TERMINATE, False, process.pid))
            _kernel.AssignProcessToJobObject(self._job, handle)
            _kernel.CloseHandle(handle)
            return process

        def close(self) -> None:
            _kernel.CloseHandle(self._job)

else:
    import fcntl
    import signal

    class Lifeline:
        """A pipe that nothing is written to. When our end closes, Linux sends SIGKILL to the worker."""

        def __init__(self) -> None:
            self._theirs, self._ours = os.pipe()

        def start(self, command: Sequence[str], environment: Mapping[str, str]) -> subprocess.Popen[bytes]:
            try:
                process = subprocess.Popen(command, stdin=PIPE, stdout=PIPE, env=environment, pass_fds=[self._theirs])
                if sys.platform == "linux":
                    fcntl.fcntl(self._theirs, fcntl.F_SETOWN, process.pid)
                    fcntl.fcntl(self._theirs, fcntl.F_SETSIG, signal.SIGKILL)
                    fcntl.fcntl(self._theirs, fcntl.F_SETFL, os.O_ASYNC)
                return process
            finally:
                os.close(self._theirs)

        def close(self) -> None:
            os.close(self._ours)
