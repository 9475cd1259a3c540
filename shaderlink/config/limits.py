"""Counts a config's jobs and links before any is made, so that too many are refused at once."""

from __future__ import annotations

from collections.abc import Iterable

from shaderlink.config.nodes import Problems

MAX_UNITS = 1_000_000  # Of jobs, and again of links.
_COUNTLESS = 10**15  # Counting stops here. Thousands of axes would give a number too long to compute with, or to print.


def product_of(factors: Iterable[int]) -> int:
    """A factor of 0 counts as 1. An empty axis is an error of its own, and must not hide the size of the others."""
    product = 1
    for factor in filter(None, factors):
        product = min(product * factor, _COUNTLESS)
    return product


class Total:
    """The jobs, or the links, of all the variants of one build."""

    def __init__(self, noun: str, problems: Problems) -> None:
        self._noun, self._problems, self._count = noun, problems, 0

    def add(self, key: str, count: int) -> None:
        """Count in the entry at `key`. Raises ConfigError if that passes the limit."""
        self._count += count
        if self._count > MAX_UNITS:
            total = f"{'over ' if self._count >= _COUNTLESS else ''}{min(self._count, _COUNTLESS):,}"
            limit = f"the limit of {MAX_UNITS:,} {self._noun}"
            self._problems.stop(key, f"with '{key}' the build has {total} {self._noun}, which passes {limit}")
