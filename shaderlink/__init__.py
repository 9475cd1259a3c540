"""Builds HLSL through DXC: never a stale byte, never the same compile twice."""

from shaderlink.diagnostics import ConfigError, ShaderlinkError, UsageError

TYPE_CHECKING = False  # Importing `typing` would slow down a no-op build.
if TYPE_CHECKING:
    from shaderlink.api import build
    from shaderlink.builder.report import Report
    from shaderlink.session import Session

__version__ = "0.3.0"
__all__ = ["ConfigError", "Report", "Session", "ShaderlinkError", "UsageError", "build", "include_dir"]


def include_dir() -> str:
    """The folder that holds `shaderlink_pack.h`."""
    import os

    return os.path.join(os.path.dirname(os.path.abspath(__file__)), "include")


def __getattr__(name: str) -> object:
    import importlib

    if name in ("build", "Report"):
        return getattr(importlib.import_module("shaderlink.api"), name)
    if name == "Session":
        return importlib.import_module("shaderlink.session").Session
    if name == "scons":
        return importlib.import_module("shaderlink.scons")
    raise AttributeError(f"module 'shaderlink' has no attribute '{name}'")
