"""Which declarations an entry point reaches, judged by their names.

A name reaches every declaration of that name, wherever it stands. A method is reached only if its struct is too.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from shaderlink.hlsl.slicer.kind import Kind
from shaderlink.hlsl.slicer.scope import Scope


class Reach(NamedTuple):
    """The places of some declarations in a scope, and every name that those mention."""

    places: set[int]
    names: set[str]


def closure(scope: Scope, places: Iterable[int], names: Iterable[str] = ()) -> Reach:
    """These declarations, those of these names, and all that they need."""
    reach, pending = Reach(set(), set()), list(places)
    waiting: dict[int, list[int]] = {}  # By a struct that is not reached yet, its methods whose names are.
    placed, declarers, owners, companions = scope.placed, scope.declarers, scope.owners, scope.companions
    pending += [owners[place] for place in pending if place in owners]
    new_names = set(names)
    while pending or new_names:
        reach.names.update(new_names)
        for place in (place for name in declarers.keys() & new_names for place in declarers[name]):
            owner = owners.get(place)
            (pending if owner is None or owner in reach.places else waiting.setdefault(owner, [])).append(place)
        new_names = set()
        while pending:
            if (place := pending.pop()) not in reach.places:
                reach.places.add(place)
                new_names.update(placed[place].declaration.mentions)
                pending += waiting.pop(place, ())
                pending += companions.get(place, ())
        new_names -= reach.names
    return reach


def leaking_bits(scope: Scope, traceless: frozenset[Kind]) -> int:
    """The templates whose instances are emitted for their static members, even if only unreached code names them."""
    return scope.bits_with_code | (0 if Kind.DATA in traceless else scope.bits_with_storage)


def roots_of(scope: Scope, traceless: frozenset[Kind]) -> list[int]:
    """The declarations that are in the key whoever names them. An unreached one of a `traceless` kind is not."""
    roots = list(scope.roots)
    if leaking := leaking_bits(scope, traceless):
        roots += [place for place, (_, bits) in scope.late_users.items() if bits & leaking]
    if len(traceless) < len(Kind) - 1:
        roots += [place for place, each in enumerate(scope.placed) if each.declaration.form.kind not in traceless]
    return roots


def reach_of(scope: Scope, entry: str, traceless: frozenset[Kind]) -> Reach:
    return closure(scope, roots_of(scope, traceless), [entry])
