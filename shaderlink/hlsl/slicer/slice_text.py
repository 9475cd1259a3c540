"""Writes some of the declarations of a scope as a source of their own."""

from __future__ import annotations

from shaderlink.hlsl.slicer.scope import Scope


def text_of(scope: Scope, places: set[int]) -> str | None:
    """None if DXC might not read that text as it read the original."""
    pieces = []
    for place in sorted(places):
        declaration = scope.placed[place].declaration
        if declaration.has_empty_body or declaration.reads_differently_twice:
            return None
        if place in scope.owners:
            continue  # It is in the text of its struct.
        kept_from = 0
        for method_place, (_, start, end) in enumerate(declaration.methods, start=place + 1):
            if method_place not in places:
                pieces.append(declaration.text[kept_from:start])
                kept_from = end
        pieces.append(declaration.text[kept_from:])
    return "\n".join([*pieces, ""])
