"""Finds the declarations that an entry point reaches, going by names alone.

A name reaches every declaration of that name, wherever it stands. A method is reached only if its struct is too. A
declaration's *place* is its index in `Scope.entries`.
"""

from __future__ import annotations

from collections.abc import Iterable

from shaderlink.hlsl.slicer.meanings import USES_STATIC_MEMBERS
from shaderlink.hlsl.slicer.parts import Kind
from shaderlink.hlsl.slicer.scope import Scope


class Reach:
    """The places of some declarations in a scope, and every name that those mention."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self.places: set[int] = set()
        self.names: set[str] = set()
        # For each struct that is not reached yet, the methods of it that some reached code names.
        self._waiting: dict[int, list[int]] = {}

    def add(self, places: Iterable[int]) -> set[int]:
        """Add these declarations and all that they need. Returns a copy of the places so far."""
        entries, declarers, companions = self._scope.entries, self._scope.declarers, self._scope.companions
        pending = list(places)
        pending += [place - entries[place].placed.owner for place in pending]  # A method needs its struct.
        while pending:
            names = set[str]()
            while pending:
                if (place := pending.pop()) not in self.places:
                    self.places.add(place)
                    names.update(entries[place].placed.declaration.mentions)
                    pending += self._waiting.pop(place, ())
                    pending += companions.get(place, ())
            names -= self.names
            self.names |= names
            for place in (place for name in declarers.keys() & names for place in declarers[name]):
                if (owner := place - entries[place].placed.owner) == place or owner in self.places:
                    pending.append(place)
                else:
                    self._waiting.setdefault(owner, []).append(place)
        return set(self.places)


def roots_of(scope: Scope, entry_point: str, traceless: frozenset[Kind]) -> list[int]:
    """The entry point, and the declarations that stay in the slice even if nothing uses them.

    `traceless` are the kinds of declaration that this target does not emit unless they are used.
    """
    entries = scope.entries
    roots = [*scope.roots, *scope.declarers.get(entry_point, ())]
    # DXC gives the entry point's symbol to any function of that name, even to a method that stays in its struct.
    roots += [place for place in scope.records if entry_point in entries[place].placed.declaration.mentions]
    if Kind.DATA not in traceless:
        roots += [place for place in scope.late.users if entries[place].uses & USES_STATIC_MEMBERS]
    if not traceless >= {Kind.FUNCTION, Kind.TYPE, Kind.DATA}:
        roots += [place for place, each in enumerate(entries) if each.placed.declaration.form.kind not in traceless]
    return roots
