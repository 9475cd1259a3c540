"""Where the local cache and its entries are. The launcher imports this for every command, so it imports little."""

from __future__ import annotations

import os

FORMAT_VERSION = 1


def default_folder() -> str:
    import platformdirs

    return platformdirs.user_cache_dir("shaderlink", appauthor=False)


def entries_folder(folder: str) -> str:
    return os.path.join(folder, f"v{FORMAT_VERSION}")


def entry_path(folder: str, key: str) -> str:
    return f"{entries_folder(folder)}{os.sep}{key[:2]}{os.sep}{key}"
