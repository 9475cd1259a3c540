"""Starts a worker process. It runs as a script, because the build's import path is not in force yet."""

import os
import signal
import sys

if __name__ == "__main__":
    # Ctrl-C must end a worker without a traceback. The pool holds the signal back until here, where it can.
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
    sys.path[:] = os.environ["SHADERLINK_IMPORT_PATH"].split(os.pathsep)
    from shaderlink.run.loop import main

    main()
