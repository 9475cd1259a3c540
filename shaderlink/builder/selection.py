"""Chooses the units that a build is to make, for `--shard` and `--only`."""

from __future__ import annotations

import fnmatch
import itertools
import re
from collections.abc import Sequence

from msgspec import structs

from shaderlink.diagnostics import UsageError, did_you_mean
from shaderlink.job import Bundle, Job, Link, Unit


def shard_of(units: Sequence[Unit], shard: tuple[int, int] | None) -> Sequence[Unit]:
    """Every Nth job. Permutations of one shader cost about the same, and this spreads them over the shards."""
    if shard is None:
        return units
    index, count = shard
    if not 1 <= index <= count:
        raise UsageError(f"there is no shard {index}/{count}: shards are counted from 1 to {count}")
    return sorted((each for each in units if isinstance(each, Job)), key=lambda job: job.id)[index - 1 :: count]


def _narrowed(program: Bundle, members: Sequence[Job | Link], chosen: set[str]) -> Bundle:
    """The program with its chosen permutations, and those of the other stages that agree with one of them."""
    by_stage = {stage: [each for each in members if each.name == stage.name] for stage in program.stages}
    kept = set(chosen)
    for ours, theirs in itertools.permutations(program.stages, 2):
        axes = ours.shared_axes(theirs)
        wanted = {each.values_of(axes) for each in by_stage[ours] if each.id in chosen}
        kept.update(each.id for each in by_stage[theirs] if each.values_of(axes) in wanted)
    return structs.replace(program, members=tuple(each for each in program.members if each in kept))


def only(units: Sequence[Unit], globs: Sequence[str]) -> Sequence[Unit]:
    """The shaders whose name, source or output matches, and the bundles that contain only such shaders.

    A program is checked for each of its shaders that matches, so the permutations that run with it are built too.
    """
    if not globs:
        return units
    shaders, chosen = [each for each in units if not isinstance(each, Bundle)], set[str]()
    for glob in globs:
        matches = re.compile(fnmatch.translate(glob.replace("\\", "/"))).match
        found = {
            each.id
            for each in shaders
            if glob == each.label
            or any(map(matches, (each.name, each.stem, each.id, *([each.source] if isinstance(each, Job) else []))))
        }
        if not found:
            raise UsageError(f"--only '{glob}' matches no shader{did_you_mean(glob, {each.name for each in shaders})}")
        chosen |= found
    by_id, selected = {each.id: each for each in shaders}, list[Unit]()
    for unit in units:
        if unit.id in chosen or (isinstance(unit, Bundle) and chosen.issuperset(unit.members)):
            selected.append(unit)
        elif isinstance(unit, Bundle) and unit.kind == "program" and not chosen.isdisjoint(unit.members):
            selected.append(_narrowed(unit, [by_id[each] for each in unit.members], chosen))
    return selected
