"""Tries whether a compiler loads, in a process of its own, since a library that does not may crash."""

from __future__ import annotations

import os

from shaderlink.diagnostics import BuildError, UsageError
from shaderlink.run.pool import Worker
from shaderlink.run.protocol import Load
from shaderlink.run.tool import Tool
from shaderlink.sources.disk import DiskFiles
from shaderlink.sources.snapshot import Snapshot

_TIMEOUT_SECONDS = 60


def why_not_loaded(tool: Tool) -> str:
    """Why the compiler does not load, or "" if it does."""
    worker = Worker(lane=0)
    try:
        worker.call(Load(tool.name), bool, Snapshot(DiskFiles(os.getcwd())), tool, _TIMEOUT_SECONDS)
    except (BuildError, UsageError) as error:
        return str(error)
    finally:
        worker.stop()
    return ""
