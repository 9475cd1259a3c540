"""Source files that come from an engine's include handler, and never from the disk.

A handler may keep state, and so give another answer the second time that it is asked for a name. Each call of it is
therefore a separate look-up. Such a look-up has a *question* instead of a path: the name as DXC spells it, a NUL, and
the number of times that the name has been asked for.
"""

from __future__ import annotations

import functools
from collections.abc import Callable

from shaderlink.hlsl.source.messages import clean_path
from shaderlink.hlsl.source.text import SourceText
from shaderlink.sources.view import File, Lookup


def question(name: str, count: int) -> str:
    """The handler's first call for a name has the count 1. The source, which the engine hands over itself, has 0."""
    return f"{name}\0{count}"


@functools.lru_cache(maxsize=1 << 14)
def _path_in(asked: str) -> str:
    return clean_path(asked.partition("\0")[0])


def path_of(looked_up: str) -> str:
    """The path by which messages know a file, whether it was looked up by that path or by a question."""
    return _path_in(looked_up) if "\0" in looked_up else looked_up


class HandlerFiles:
    """The files of one compile. Each `look` calls the handler, so use this through a Snapshot, which asks only once."""

    root = ""

    def __init__(self, source: SourceText, load: Callable[[str], SourceText | None]) -> None:
        self._source, self._load = source, load

    def look(self, path: str) -> File:
        name, _, count = path.partition("\0")
        text = self._source if count == "0" else self._load(name)
        return File(Lookup(path, path, text.digest), {}, text) if text else File(Lookup(path), {})
