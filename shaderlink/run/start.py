"""Starts a worker process. This runs as a script, because `shaderlink` may not be importable until the path is set."""

import os
import signal
import sys

if __name__ == "__main__":
    # Ctrl-C must end a worker without a traceback. The pool starts us with the signal blocked, and it is unblocked only
    # once Python's own handler is gone.
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
    sys.path[:] = os.environ["SHADERLINK_IMPORT_PATH"].split(os.pathsep)
    from shaderlink.run.loop import main

    main()
