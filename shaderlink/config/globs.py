"""Expands source globs. Letter case matters on every system.

Each folder that is listed gets a fingerprint, so that a new file in it is noticed.
"""

from __future__ import annotations

import itertools
import os
import posixpath
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase

from shaderlink.files import fingerprint


def is_glob(pattern: str) -> bool:
    return "*" in pattern or "?" in pattern


class Patterns:
    """An ordered list of file patterns. A pattern without `/`, such as `*PS.hlsl`, matches a name in any folder."""

    def __init__(self, patterns: Iterable[str]) -> None:
        # A generated config may list thousands of plain file names. They go into a dict, since matching each against
        # every file would take quadratic time.
        self._plain: dict[str, int] = {}
        self._wild: list[tuple[int, str]] = []
        for index, pattern in enumerate(each.replace("\\", "/") for each in patterns):
            if is_glob(pattern) or "[" in pattern:
                self._wild.append((index, pattern))
            else:
                self._plain.setdefault(pattern, index)

    def first_match(self, relative: str) -> int | None:
        """The index of the first pattern that matches the path, or None."""
        name = posixpath.basename(relative)
        plain = (self._plain[each] for each in (relative, name) if each in self._plain)
        wild = (index for index, pattern in self._wild if fnmatchcase(relative if "/" in pattern else name, pattern))
        return min((*plain, *itertools.islice(wild, 1)), default=None)


def _walk(folder: str, parts: list[str], fingerprints: dict[str, int]) -> Iterator[str]:
    fingerprints.setdefault(folder, fingerprint(folder))
    try:
        with os.scandir(folder) as listing:
            entries = [entry for entry in listing if not entry.name.startswith(".")]
    except (FileNotFoundError, NotADirectoryError):
        return
    first, rest = parts[0], parts[1:]
    if first == "**":
        yield from _walk(folder, rest or ["*"], fingerprints)
    for entry in entries:
        if first == "**":
            below = _walk(entry.path, parts, fingerprints) if entry.is_dir(follow_symlinks=False) else ()
        elif fnmatchcase(entry.name, first) and rest:
            below = _walk(entry.path, rest, fingerprints) if entry.is_dir() else ()
        else:
            if fnmatchcase(entry.name, first) and entry.is_file():
                yield entry.name
            continue
        yield from (f"{entry.name}/{each}" for each in below)


def expand(folder: str, pattern: str, fingerprints: dict[str, int]) -> tuple[str, list[str]]:
    """The folder before the pattern's first wildcard, and the matching files relative to it. Raises OSError."""
    parts = pattern.replace("\\", "/").split("/")
    fixed = next(index for index, part in enumerate(parts) if is_glob(part))
    base = "/".join(parts[:fixed]) or "."
    # `**/**` means the same as `**`, and would walk the folders many times over.
    wild = [part for index, part in enumerate(parts) if index >= fixed and parts[index - 1 : index + 1] != ["**", "**"]]
    return base, sorted(set(_walk(os.path.join(folder, base), wild, fingerprints)))
