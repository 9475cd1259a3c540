"""Where the local cache and its entries are. The launcher imports this for every command, so it imports little."""

from __future__ import annotations

import os
import sys

FORMAT_VERSION = 1


def default_folder() -> str:
    """The folder that the package `platformdirs` would give. Importing it would make the launcher much slower."""
    if sys.platform == "win32":
        return os.path.join(
            os.environ.get("LOCALAPPDATA") or os.path.expanduser(r"~\AppData\Local"), "shaderlink", "Cache"
        )
    usual = "~/Library/Caches" if sys.platform == "darwin" else "~/.cache"
    return os.path.join(os.environ.get("XDG_CACHE_HOME", "").strip() or os.path.expanduser(usual), "shaderlink")


def entries_folder(folder: str) -> str:
    return os.path.join(folder, f"v{FORMAT_VERSION}")


def entry_path(folder: str, key: str) -> str:
    return f"{entries_folder(folder)}{os.sep}{key[:2]}{os.sep}{key}"
