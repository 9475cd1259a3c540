"""How this system names its libraries. A no-op build imports this, so it imports little."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator

IS_WINDOWS = sys.platform == "win32"
LIBRARY_SUFFIX = ".dll" if IS_WINDOWS else ".dylib" if sys.platform == "darwin" else ".so"
LIBRARY_PREFIX = "" if IS_WINDOWS else "lib"
LIBRARY_PATH_VARIABLE = "DYLD_LIBRARY_PATH" if sys.platform == "darwin" else "LD_LIBRARY_PATH"


class NoLibraryError(Exception):
    """Says why a program, a folder or a file gives no library that this Python could load."""


def is_library_name(name: str, stem: str, platform: str = sys.platform) -> bool:
    """A version may follow the suffix (`libx.so.0.1`), or stand before it (`libx.0.1.dylib`, `libx-0.1.so`)."""
    prefix, suffix = {"win32": ("", ".dll"), "darwin": ("lib", ".dylib")}.get(platform, ("lib", ".so"))
    before, found, after = name.lower().partition(suffix)
    is_named = bool(found) and before.startswith(prefix + stem)
    return is_named and not (before.removeprefix(prefix + stem) + after).strip("0123456789.-")


def libraries_in(folders: Iterable[str], *stems: str) -> Iterator[str]:
    for folder in folders:
        try:
            names = os.listdir(folder)
        except OSError:
            continue
        for stem in stems:
            matching = [name for name in names if stem in name.lower() and is_library_name(name, stem)]
            matching.sort(key=lambda name: (len(name), name))
            yield from filter(os.path.isfile, (os.path.join(folder, name) for name in matching))


def path_list(variable: str) -> list[str]:
    return [each.strip('"') for each in os.environ.get(variable, "").split(os.pathsep) if each]
