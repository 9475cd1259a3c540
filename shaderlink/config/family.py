"""A shader or link with its axes, and the permutations that those give."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from msgspec import structs

from shaderlink.config import naming
from shaderlink.config.nodes import Problems
from shaderlink.config.options import Options
from shaderlink.diagnostics import did_you_mean
from shaderlink.job import Defines, Job, Link

Axes = dict[str, dict[str | None, None]]  # The values of each, in order.


class Family(NamedTuple):
    """One named shader or link, before and after its permutations are counted out."""

    key: str  # The key of its entry, which messages point to.
    base: Job | Link  # The unit before any permutation is applied.
    axes: Axes
    exclusions: tuple[dict[str, str | None], ...]
    options: Options
    is_from_glob: bool = False
    # The macros that a named choice stands for, by axis and choice.
    define_sets: Mapping[tuple[str, str | None], Defines] = {}

    @property
    def size(self) -> int:
        return math.prod(map(len, self.axes.values()))


class _Choice(NamedTuple):
    """One value of one axis. Its pairs are shared between jobs, which matters when there are very many."""

    value: str | None
    permutation: Defines
    defines: Defines
    word: str


def _choices(family: Family, axis: str) -> Iterator[_Choice]:
    for value, word in zip(family.axes[axis], naming.axis_words(axis, tuple(family.axes[axis])), strict=True):
        pairs = () if value is None else ((axis, value),)
        yield _Choice(value, pairs, family.define_sets.get((axis, value), pairs), word)


def permutations(family: Family) -> Iterator[Job]:
    base = family.base
    assert isinstance(base, Job)
    ending = naming.longest_ending(base)
    if not family.axes:
        yield structs.replace(base, stem=naming.within_name_limit(base.stem, ending))
        return
    choices, order = [list(_choices(family, axis)) for axis in family.axes], list(family.axes)
    varying = {macro for axis in choices for choice in axis for macro, _ in choice.defines}.union(order)
    fixed = tuple(pair for pair in base.defines if pair[0] not in varying)
    excluded: dict[tuple[int, ...], set[tuple[str | None, ...]]] = {}  # By the axes that an exclusion names.
    for exclusion in family.exclusions:
        positions = tuple(sorted(map(order.index, exclusion)))
        excluded.setdefault(positions, set()).add(tuple(exclusion[order[each]] for each in positions))
    for chosen in itertools.product(*choices):
        values, permutation, defines, words = zip(*chosen, strict=True)
        if not any(tuple(values[each] for each in positions) in rows for positions, rows in excluded.items()):
            stem = naming.within_name_limit(naming.with_suffix(base.stem, "".join(words)), ending)
            yield structs.replace(base, stem=stem, permutation=sum(permutation, ()), defines=sum(defines, fixed))


def names_known_values(chosen: dict[str, str | None], axes: Axes, problems: Problems) -> bool:
    problems_before = len(problems)
    for macro, value in chosen.items():
        if macro not in axes:
            problems.add(macro, f"'{macro}' is not one of the shader's permutations{did_you_mean(macro, axes)}")
        elif value not in axes[macro]:
            hint = did_you_mean(value or "null", filter(None, axes[macro]))
            problems.add(value or macro, f"'{macro}' never has the value '{value or 'null'}'{hint}")
    return len(problems) == problems_before
