"""Numbers a translated shader's resources.

SPIR-V has sets of bindings, and DXC gives `t0`, `u0` and `b0` all the same one. Metal and OpenGL have a flat table for
each kind of resource, so two resources of one kind must be moved apart.
"""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from shaderlink.diagnostics import BuildError
from shaderlink.job import Translation


class Wanted(NamedTuple):
    """A resource that needs `size` slots in a row of one table. It has `set` and `binding` in SPIR-V."""

    table: Hashable
    name: str
    set: int
    binding: int
    size: int


def assign_slots(wanted: Sequence[Wanted], translation: Translation, held: Sequence[Wanted] = ()) -> list[int]:
    """The first slot of each, around those `held`. Those that the config names go first, then those that can stay."""
    owners = {(each.table, each.binding): each.name for each in held}
    slots: dict[int, int] = {}
    pinned, order = dict(translation.slots), sorted(range(len(wanted)), key=lambda index: wanted[index][2:4])

    def take(index: int, first: int) -> str:
        """Gives the name of what is in the way."""
        places = [(wanted[index].table, first + each) for each in range(wanted[index].size)]
        if not (other := next(filter(None, map(owners.get, places)), "")):
            owners.update(dict.fromkeys(places, wanted[index].name or "?"))
            slots[index] = first
        return other

    for index in order:
        if (name := wanted[index].name) in pinned and (other := take(index, pinned[name])):
            raise BuildError(f"error: '{name}' and '{other}' share a slot; change one of them under 'slots'")
    for index in order if translation.keeps_bindings else ():
        if index not in slots:
            take(index, wanted[index].binding)
    for index in (each for each in order if each not in slots):
        next(first for first in itertools.count() if not take(index, first))
    return [slots[index] for index in range(len(wanted))]
