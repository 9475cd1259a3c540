"""Numbers a translated shader's resources.

SPIR-V has sets of bindings, and DXC gives `t0`, `u0` and `b0` all the same one. Metal and OpenGL have a flat table for
each kind of resource, so two resources of one kind must be moved apart.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

from shaderlink.diagnostics import BuildError


class Wanted(NamedTuple):
    """Something that needs `size` slots in a row of one table."""

    table: Hashable
    name: str
    size: int = 1
    fixed: int | None = None  # It gets this slot, or the build fails.
    preferred: int | None = None  # It gets this slot if that is free.
    rank: tuple[int, ...] = ()  # Where several want the same slot, or any free one, the lowest rank chooses first.


def assign_slots(wanted: Sequence[Wanted], table_sizes: Mapping[Hashable, int]) -> list[int]:
    """The first slot of each of `wanted`. A table that is not in `table_sizes` has any number of slots."""
    taken: dict[Hashable, list[tuple[range, str]]] = {each.table: [] for each in wanted}
    slots: dict[int, int] = {}
    order = sorted(range(len(wanted)), key=lambda index: wanted[index].rank)

    def obstacle(each: Wanted, first: int) -> str:
        end = first + each.size
        if end > table_sizes.get(each.table, math.inf):
            size = table_sizes[each.table]
            return f"'{each.name}' needs slot {end - 1}, and there are only {size} for a {each.table}"
        others = (name for places, name in taken[each.table] if places.start < end and first < places.stop)
        return next((f"'{each.name}' and '{other}' share a slot" for other in others), "")

    def take(index: int, first: int) -> None:
        slots[index] = first
        taken[wanted[index].table].append((range(first, first + wanted[index].size), wanted[index].name))

    for index in order:
        if (slot := wanted[index].fixed) is not None:
            if problem := obstacle(wanted[index], slot):
                raise BuildError(f"error: {problem}; choose another under 'slots'")
            take(index, slot)
    for index in (each for each in order if each not in slots):
        if (slot := wanted[index].preferred) is not None and not obstacle(wanted[index], slot):
            take(index, slot)
    for index in (each for each in order if each not in slots):
        starts = sorted([0, *(places.stop for places, _ in taken[wanted[index].table])])
        if (slot := next((first for first in starts if not obstacle(wanted[index], first)), None)) is None:
            raise BuildError(f"error: {obstacle(wanted[index], starts[-1])}; 'argument_buffers: true' holds more")
        take(index, slot)
    return [slots[index] for index in range(len(wanted))]
