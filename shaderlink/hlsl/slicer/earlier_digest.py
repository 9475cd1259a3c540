"""The digest under which versions up to 0.2.0 stored a slice. It left out only plain functions.

It is computed only for a call whose manifest one of those versions wrote, to find what they stored.
"""

from __future__ import annotations

from shaderlink.hlsl.slicer.declarations import Declaration
from shaderlink.hlsl.slicer.kind import Kind
from shaderlink.hlsl.slicer.scope import Scope, digest_of


def _root_names(scope: Scope, place: int, declaration: Declaration) -> set[str]:
    if not declaration.is_plain_function:
        return set(declaration.mentions)
    own = set(declaration.form.declares)
    return set(declaration.visible.mentions) - own if place in scope.owners else set()


def earlier_digest(scope: Scope, entry: str, traceless: frozenset[Kind]) -> bytes:
    declarations = [each.declaration for each in scope.placed]
    functions = {place: each for place, each in enumerate(declarations) if each.is_plain_function}
    prototypes = {name for each in declarations for name in each.prototypes}
    templates = scope.bits_with_storage | sum(
        1 << place for place, names in enumerate(scope.late.watched) if not prototypes.isdisjoint(names)
    )
    names = {entry}.union(*(_root_names(scope, *each) for each in enumerate(declarations)))
    for place, function in functions.items():
        uses_templates = scope.late_users.get(place, (b"", 0))[1] & templates
        if Kind.FUNCTION not in traceless or uses_templates or not prototypes.isdisjoint(function.mentions):
            names.update(function.form.declares)
    names.update(name for place in scope.roots if place in functions for name in functions[place].form.declares)
    kept: set[int] = set()
    while new := {place for name in names for place in scope.declarers.get(name, ()) if place in functions} - kept:
        kept |= new
        names = {name for place in new for name in functions[place].mentions}
    mark = b"with the users of templates" if scope.bits_with_storage and Kind.FUNCTION in traceless else b""
    digests = (
        each.digest_as_stored for place, each in enumerate(scope.placed) if place in kept or place not in functions
    )
    return digest_of([mark, *digests])
