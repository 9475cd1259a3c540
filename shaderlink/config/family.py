"""A family is one shader or link with all its permutations. An axis is one key under `permutations`."""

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
Axes = dict[str, dict[str | None, None]]  # The values of each axis, as an ordered set. None leaves the macro undefined.


class Family(NamedTuple):
    """One named shader or link, with all that is needed to make its permutations."""

    key: str  # The key of its entry in the config. Error messages point there.
    base: Job | Link  # The unit before any permutation is applied.
    axes: Axes
    exclusions: tuple[dict[str, str | None], ...]
    options: Options
    templates: Templates
    is_from_glob: bool = False
    # By axis and choice, the options of a named choice, such as `MATERIAL: {leaves: {ALPHA_TEST: 1}}`.
    choices: Mapping[tuple[str, str | None], Options] = {}


def defined(values: Values) -> Defines:
    return tuple((str(name), str(value)) for name, value in values.items() if value is not None)


def named_for(base: S, templates: Templates, chosen: Chosen) -> S:
    """`base` with the output path and the header variable that the templates give for these values of the axes."""
    return structs.replace(
        base, stem=templates.stem(chosen, base.extension), header_variable=templates.variable(chosen)
    )


class _Choice(NamedTuple):
    """One value of one axis. Jobs share its tuples, which saves memory when there are very many jobs."""

    value: str | None
    permutation: Defines
    defines: Defines
    suffix: str  # What it adds to a file name, such as `.FOG-1`.
    options: tuple[Options, ...]  # Empty, unless the choice sets more than macros, such as `args`.


def _choices(family: Family, axis: str) -> Iterator[_Choice]:
    for value, suffix in zip(family.axes[axis], naming.axis_suffixes(axis, tuple(family.axes[axis])), strict=True):
        pairs = () if value is None else ((axis, value),)
        named = family.choices.get((axis, value))
        options = (named,) if named and named != Options(defines=named.defines) else ()
        if axis in family.templates.named_axes:
            suffix = ""
        yield _Choice(value, pairs, defined(named.defines) if named else pairs, suffix, options)


def with_choice_options(job: Job, options: Iterable[Options]) -> Job:
    chosen = functools.reduce(Options.then, options)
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
    # The excluded values, by the positions of the axes that an exclusion names. A permutation then needs one test for
    # each such group, however long `exclude` is.
    excluded: dict[tuple[int, ...], set[tuple[str | None, ...]]] = {}
    for exclusion in family.exclusions:
        positions = tuple(sorted(map(order.index, exclusion)))
        excluded.setdefault(positions, set()).add(tuple(exclusion[order[each]] for each in positions))
    for chosen in itertools.product(*choices):
        values, permutation, defines, suffixes, options = zip(*chosen, strict=True)
        if any(tuple(values[each] for each in positions) in rows for positions, rows in excluded.items()):
            continue
        job = base
        if family.templates.depend_on_axes:
            job = named_for(base, family.templates, dict(zip(order, values, strict=True)))
        stem = naming.within_name_limit(naming.with_suffix(job.stem, "".join(suffixes)), ending)
        job = structs.replace(job, stem=stem, permutation=sum(permutation, ()), defines=sum(defines, fixed))
        yield with_choice_options(job, sum(options, ())) if any(options) else job


def names_known_values(chosen: dict[str, str | None], axes: Axes, problems: Problems) -> bool:
    """Whether every macro in `chosen` is an axis that has that value. Those that are not are reported."""
    problems_before = len(problems)
    for macro, value in chosen.items():
        if macro not in axes:
            problems.add(macro, f"'{macro}' is not one of the shader's permutations{did_you_mean(macro, axes)}")
        elif value not in axes[macro]:
            hint = did_you_mean(value or "null", filter(None, axes[macro]))
            problems.add(value or macro, f"'{macro}' never has the value '{value or 'null'}'{hint}")
    return len(problems) == problems_before
