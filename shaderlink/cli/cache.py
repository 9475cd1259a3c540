"""`shaderlink cache`."""

from __future__ import annotations

import os
from argparse import Namespace

from shaderlink.cache.folder import FolderStore
from shaderlink.cache.location import default_folder
from shaderlink.cli.arguments import settings_in
from shaderlink.cli.status import DONE
from shaderlink.config.settings import resolve_settings
from shaderlink.job import Settings


def _mebibytes(size: int) -> str:
    return f"{size / 2**20:,.1f} MiB"


def cache(arguments: Namespace) -> int:
    settings = resolve_settings(Settings(), settings_in(arguments))
    store = FolderStore(settings.cache_dir or default_folder())
    if arguments.action != "stats" and os.path.isdir(store.folder):
        removed = store.prune(settings.cache_size) if arguments.action == "prune" else store.clear()
        print(f"removed  {len(removed)} entries, {_mebibytes(sum(each.size for each in removed))}")
    entries = store.entries()
    size = sum(each.size for each in entries)
    print(f"folder   {store.folder}\nentries  {len(entries)}")
    print(f"size     {_mebibytes(size)} of {_mebibytes(settings.cache_size)}")
    return DONE
