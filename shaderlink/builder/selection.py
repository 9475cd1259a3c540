"""Chooses the units that a build is to make, for `--shard` and `--only`."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Sequence

from shaderlink.diagnostics import UsageError, did_you_mean
from shaderlink.job import Bundle, Job, Unit


def shard_of(units: Sequence[Unit], shard: tuple[int, int] | None) -> Sequence[Unit]:
    """Every Nth job. Permutations of one shader cost about the same, and this spreads them over the shards."""
    if shard is None:
        return units
    index, count = shard
    if not 1 <= index <= count:
        raise UsageError(f"there is no shard {index}/{count}: shards are counted from 1 to {count}")
    return sorted((each for each in units if isinstance(each, Job)), key=lambda job: job.id)[index - 1 :: count]


def only(units: Sequence[Unit], globs: Sequence[str]) -> Sequence[Unit]:
    """The shaders whose name, source or output matches, and the bundles that contain only such shaders."""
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
    return [
        each for each in units if each.id in chosen or (isinstance(each, Bundle) and chosen.issuperset(each.members))
    ]
