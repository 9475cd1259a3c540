"""What a declaration is, as far as that decides which targets can leave it out."""

from __future__ import annotations

import enum


class Kind(enum.Enum):
    """The kinds of declaration. An `OTHER` is never left out."""

    FUNCTION = enum.auto()
    TYPE = enum.auto()  # It is nothing but a type, a prototype or a namespace.
    DATA = enum.auto()  # It has storage: a variable, a resource, a buffer or an enumerator.
    OTHER = enum.auto()
