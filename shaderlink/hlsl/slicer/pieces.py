"""Cuts preprocessed HLSL into *pieces*, each of which is one top-level declaration.

A piece ends at a `;` outside braces. It ends at a `}` only if the grammar recognizes a function or a buffer before the
`{`. So a declaration that we do not recognize runs on to the next `;`. Its piece may then contain other declarations
too, but no declaration is ever cut in two.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

from shaderlink.hlsl.slicer.forms import ends_with_its_braces
from shaderlink.hlsl.slicer.tokens import DIRECTIVE, MARKER, STRING, tokenize

_BLANK = re.compile(rf"(?:\s++|{MARKER.pattern})*+", re.MULTILINE | re.ASCII)
_OPAQUE = rf"""{STRING}|{DIRECTIVE}|["'#]"""
_TO_BRACE_OR_SEMICOLON = re.compile(rf"""(?:[^{{}};"'#]++|{_OPAQUE})*+""", re.MULTILINE)
_TO_BRACE = re.compile(rf"""(?:[^{{}}"'#]++|{_OPAQUE})*+([{{}}])""", re.MULTILINE)
_NAMESPACE = re.compile(r"namespace\b[\w\s:]*", re.ASCII)


class UnreadableError(Exception):
    """The braces do not balance."""


class Piece(NamedTuple):
    """The offsets of one declaration in a text."""

    start: int
    end: int
    is_complete: bool = True  # This is false if the text ends before the declaration does.


def end_of_body(text: str, position: int, stop: int) -> int:
    """The offset after the brace that closes the one at `position`."""
    depth = 0
    while brace := _TO_BRACE.match(text, position, stop):
        depth, position = depth + (1 if brace[1] == "{" else -1), brace.end()
        if depth == 0:
            return position
    raise UnreadableError


def next_brace_or_semicolon(text: str, position: int, stop: int) -> int:
    found = _TO_BRACE_OR_SEMICOLON.match(text, position, stop)
    return found.end() if found else stop


@functools.lru_cache(maxsize=1 << 15)
def _ends_with_its_braces(head: str) -> bool:
    return ends_with_its_braces(tokenize(head))


def _declaration_at(text: str, start: int, stop: int) -> Piece:
    position = next_brace_or_semicolon(text, start, stop)
    if text.startswith("{", position, stop):
        if _NAMESPACE.fullmatch(text, start, position):
            return Piece(start, position + 1)
        if _ends_with_its_braces(text[start:position]):
            return Piece(start, end_of_body(text, position, stop))
    while text.startswith("{", position, stop):
        position = next_brace_or_semicolon(text, end_of_body(text, position, stop), stop)
    if text.startswith(";", position, stop):
        return Piece(start, position + 1)
    return Piece(start, start + len(text[start:position].rstrip()), is_complete=position < stop)


def split(text: str, start: int = 0, stop: int | None = None) -> Iterator[Piece]:
    """Yield the pieces of the text. `namespace x {`, its closing `}` and a pragma are each a piece of their own."""
    stop = len(text) if stop is None else stop
    position = start
    while (blank := _BLANK.match(text, position, stop)) and (first := blank.end()) < stop:
        if text[first] == "#" and text[first - 1 : first] in ("\n", ""):
            piece = Piece(first, line_end if (line_end := text.find("\n", first, stop)) >= 0 else stop)
        elif text[first] == "}":
            piece = Piece(first, first + 1)
        else:
            piece = _declaration_at(text, first, stop)
        yield piece
        position = max(piece.end, first + 1)


CACHES = (_ends_with_its_braces,)
