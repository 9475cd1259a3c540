"""Turns keyword arguments into the text, lists and mappings of YAML, so that they are checked as a config is."""

from __future__ import annotations

import itertools
import os
from collections import UserString
from collections.abc import Iterable, Iterator, KeysView, Mapping, Sequence, Set, ValuesView

from shaderlink.diagnostics import UsageError

MAX_DEPTH = 64
MAX_VALUES = 2_000_000

Plain = str | None | list["Plain"] | dict[str, "Plain"]


class _Reader:
    """Converts values, and limits their number and depth. A list may hold itself, or another list many times over."""

    def __init__(self) -> None:
        self._room = MAX_VALUES

    def _counted(self, values: Iterable[object], key: str, depth: int) -> list[object]:
        if depth > MAX_DEPTH:
            raise UsageError(f"'{key}' is nested deeper than the limit of {MAX_DEPTH} levels")
        taken = list(itertools.islice(values, self._room + 1))
        self._room -= len(taken)
        if self._room < 0:
            raise UsageError(f"with '{key}' the keywords pass the limit of {MAX_VALUES:,} values")
        return taken

    def read(self, value: object, key: str, depth: int) -> Plain:
        if value is None or type(value) is str:
            return value
        if isinstance(value, bool):
            return str(int(value))
        if isinstance(value, os.PathLike):
            return os.fsdecode(value)
        if isinstance(value, bytes | bytearray | memoryview):
            raise UsageError(f"'{key}' takes text, not bytes")
        if isinstance(value, Mapping):
            names = self._counted(value, key, depth)
            return {str(name): self.read(value[name], str(name), depth + 1) for name in names}
        if isinstance(value, Sequence | Iterator | KeysView | ValuesView) and not isinstance(value, str | UserString):
            return [self.read(each, key, depth + 1) for each in self._counted(value, key, depth)]
        if isinstance(value, Set):
            raise UsageError(f"'{key}' takes a list, not a set, whose order changes from run to run")
        return str(value)


def as_plain(value: object) -> Plain:
    """Turn each single value into text. Only that text decides what is built, so `1` and `"1"` are the same."""
    return _Reader().read(value, "", 0)
