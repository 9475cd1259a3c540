"""A shader or link with its axes, and the permutations that those give."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple, TypeVar

from msgspec import structs

from shaderlink.config import naming
from shaderlink.config.model import Values
from shaderlink.config.nodes import Problems
from shaderlink.config.options import Options
from shaderlink.config.templates import Chosen, Templates
from shaderlink.diagnostics import did_you_mean
from shaderlink.job import Defines, Job, Link

S = TypeVar("S", Job, Link)
Axes = dict[str, dict[str | None, None]]  # The values of each, in order.


class Family(NamedTuple):
    """One named shader or link, before and after its permutations are counted out."""

    key: str  # The key of its entry, which messages point to.
    base: Job | Link  # The unit before any permutation is applied.
    axes: Axes
    exclusions: tuple[dict[str, str | None], ...]
    options: Options
    templates: Templates
    is_from_glob: bool = False
    choices: Mapping[tuple[str, str | None], Options] = {}  # What a named choice sets, by axis and choice.


def defined(values: Values) -> Defines:
    return tuple((str(name), str(value)) for name, value in values.items() if value is not None)


def named_for(base: S, templates: Templates, chosen: Chosen) -> S:
    return structs.replace(
        base, stem=templates.stem(chosen, base.extension), header_variable=templates.variable(chosen)
    )


class _Choice(NamedTuple):
    """One value of one axis. Its pairs are shared between jobs, which matters when there are very many."""

    value: str | None
    permutation: Defines
    defines: Defines
    word: str
    settings: tuple[Options, ...]  # It has one if it sets more than macros.


def _choices(family: Family, axis: str) -> Iterator[_Choice]:
    for value, word in zip(family.axes[axis], naming.axis_words(axis, tuple(family.axes[axis])), strict=True):
        pairs = () if value is None else ((axis, value),)
        named = family.choices.get((axis, value))
        settings = (named,) if named and named != Options(defines=named.defines) else ()
        word = "" if axis in family.templates.named_axes else word
        yield _Choice(value, pairs, defined(named.defines) if named else pairs, word, settings)


def with_settings(job: Job, settings: Iterable[Options]) -> Job:
    chosen = functools.reduce(Options.then, settings)
    return structs.replace(
        job,
        profile=chosen.profile_for(job.profile),
        args=job.args + chosen.args,
        include_dirs=job.include_dirs + chosen.all_include_dirs,
    )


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
        values, permutation, defines, words, settings = zip(*chosen, strict=True)
        if any(tuple(values[each] for each in positions) in rows for positions, rows in excluded.items()):
            continue
        job = (
            named_for(base, family.templates, dict(zip(order, values, strict=True))) if family.templates.vary else base
        )
        stem = naming.within_name_limit(naming.with_suffix(job.stem, "".join(words)), ending)
        job = structs.replace(job, stem=stem, permutation=sum(permutation, ()), defines=sum(defines, fixed))
        yield with_settings(job, sum(settings, ())) if any(settings) else job


def names_known_values(chosen: dict[str, str | None], axes: Axes, problems: Problems) -> bool:
    problems_before = len(problems)
    for macro, value in chosen.items():
        if macro not in axes:
            problems.add(macro, f"'{macro}' is not one of the shader's permutations{did_you_mean(macro, axes)}")
        elif value not in axes[macro]:
            hint = did_you_mean(value or "null", filter(None, axes[macro]))
            problems.add(value or macro, f"'{macro}' never has the value '{value or 'null'}'{hint}")
    return len(problems) == problems_before
