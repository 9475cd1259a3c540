"""Run as a script, because the build's import path is not in force yet."""

import os
import sys

if __name__ == "__main__":
    sys.path[:] = os.environ["SHADERLINK_IMPORT_PATH"].split(os.pathsep)
    from shaderlink.engine.worker.loop import main

    main()
