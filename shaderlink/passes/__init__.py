"""Passes turn IR into IR. A pass is a frozen dataclass whose fields are its options and whose `run` edits a module."""

from shaderlink.passes.base import Pass, PassError, select

__all__ = ["Pass", "PassError", "select"]
