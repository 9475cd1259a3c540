"""Counts a config's jobs and links before any is made, so that too many are refused at once."""

from __future__ import annotations

from collections.abc import Iterable

from shaderlink.config.nodes import Problems

MAX_UNITS = 1_000_000  # A build may have this many jobs, and as many links.
_MAX_COUNT = 10**15  # Counting stops here. Thousands of axes would give a number too long to compute with, or to print.


def product_of(factors: Iterable[int]) -> int:
    """The product, capped at _MAX_COUNT.

    A factor of 0 counts as 1, because an empty axis is an error of its own and must not hide the size of the others.
    """
    product = 1
    for factor in filter(None, factors):
        product = min(product * factor, _MAX_COUNT)
    return product


class Total:
    """The jobs, or the links, of all the variants of one build."""

    def __init__(self, noun: str, problems: Problems) -> None:
        self._noun, self._problems, self._count = noun, problems, 0

    def add(self, key: str, count: int) -> None:
        """Add the jobs or links of the entry `key`. Raises ConfigError if the total then passes the limit."""
        self._count += count
        if self._count > MAX_UNITS:
            total = f"{'over ' if self._count >= _MAX_COUNT else ''}{min(self._count, _MAX_COUNT):,}"
            limit = f"the limit of {MAX_UNITS:,} {self._noun}"
            self._problems.stop(key, f"with '{key}' the build has {total} {self._noun}, which passes {limit}")
