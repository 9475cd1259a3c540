"""Searches for compiler libraries without loading them. A no-op build imports this, so it imports little."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator
from importlib.machinery import PathFinder

# SCons restores sys.path before it builds, so remember where packages were found.
IMPORT_PATH = [os.path.abspath(each) for each in sys.path]

IS_WINDOWS = sys.platform == "win32"
LIBRARY_SUFFIX = ".dll" if IS_WINDOWS else ".dylib" if sys.platform == "darwin" else ".so"
LIBRARY_PREFIX = "" if IS_WINDOWS else "lib"
_BELOW_FOLDER = ("", "lib", "lib64", "bin", "Bin", "bin/x64", "x64", "lib/x86_64-linux-gnu")
_BESIDE_PROGRAM = ("", "../lib", "../lib64", "../lib/x86_64-linux-gnu")


class Installation:
    """Where a compiler is, and how it was found. If an optional one does not work, only its own shaders fail."""

    def __init__(
        self, origin: str, files: Iterable[str], pinned_digests: Iterable[str] = (), *, is_optional: bool = False
    ) -> None:
        self.origin, self.is_optional = origin, is_optional
        self.files = tuple(os.path.abspath(each) for each in files)  # The library, then any that it loads.
        self.pinned_digests = tuple(pinned_digests)


def is_library_name(name: str, stem: str, platform: str = sys.platform) -> bool:
    """A version may follow the suffix (`libx.so.0.1`), or stand before it (`libx.0.1.dylib`, `libx-0.1.so`)."""
    prefix, suffix = {"win32": ("", ".dll"), "darwin": ("lib", ".dylib")}.get(platform, ("lib", ".so"))
    before, found, after = name.lower().partition(suffix)
    is_named = bool(found) and before.startswith(prefix + stem)
    return is_named and not (before.removeprefix(prefix + stem) + after).strip("0123456789.-")


def libraries_in(folders: Iterable[str], *stems: str) -> Iterator[str]:
    for folder in folders:
        try:
            names = sorted(os.listdir(folder), key=len)
        except OSError:
            continue
        for stem in stems:
            matching = (os.path.join(folder, name) for name in names if is_library_name(name, stem))
            yield from filter(os.path.isfile, matching)


def library_for(path: str, *stems: str) -> str | None:
    """The library that `path` is, holds, or (as a program) belongs to."""
    if os.path.isdir(path):
        folders = [os.path.join(path, each) for each in _BELOW_FOLDER]
    elif not os.path.isfile(path):
        return None
    elif LIBRARY_SUFFIX in os.path.basename(path).lower():
        return path
    else:
        homes = dict.fromkeys(os.path.dirname(each) for each in (os.path.realpath(path), os.path.abspath(path)))
        folders = [os.path.join(home, each) for home in homes for each in _BESIDE_PROGRAM]
    return next(libraries_in(folders, *stems), None)


def path_list(variable: str) -> list[str]:
    return [each.strip('"') for each in os.environ.get(variable, "").split(os.pathsep) if each]


def package_folder(name: str) -> str | None:
    spec = PathFinder.find_spec(name, IMPORT_PATH)
    return next(iter(spec.submodule_search_locations or ()), None) if spec else None
