"""Cuts preprocessed HLSL into its top-level declarations."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from typing import Literal

from shaderlink.hlsl.slicer.tokens import (
    DIRECTIVE,
    MARKER,
    STRING,
    after_template_header,
    is_name,
    outer_tokens,
    tokenize,
)

RECORDS = frozenset({"struct", "class", "enum", "union", "interface"})
BUFFERS = frozenset({"cbuffer", "tbuffer"})
NEVER_PLAIN = RECORDS | BUFFERS | {"export", "extern", "template", "operator", "typedef", "namespace", "using"}

_BLANK = re.compile(rf"(?:\s++|{MARKER.pattern})*+", re.MULTILINE | re.ASCII)
_OPAQUE = rf"""{STRING}|{DIRECTIVE}|["'#]"""
_HEAD = re.compile(rf"""(?:[^{{}};"'#]++|{_OPAQUE})*+""", re.MULTILINE)
_TO_BRACE = re.compile(rf"""(?:[^{{}}"'#]++|{_OPAQUE})*+([{{}}])""", re.MULTILINE)


class UnreadableError(Exception):
    """The braces do not balance."""


def end_of_body(text: str, position: int, stop: int) -> int:
    """The offset after the brace that closes the one at `position`."""
    depth = 0
    while brace := _TO_BRACE.match(text, position, stop):
        depth, position = depth + (1 if brace[1] == "{" else -1), brace.end()
        if depth == 0:
            return position
    raise UnreadableError


@functools.lru_cache(maxsize=1 << 15)
def _kind_of_head(head: str) -> tuple[Literal["namespace", "complete", "continues"], str]:
    """Whether the declaration ends with the braces after this head, and its name if it is a plain function."""
    outer = outer_tokens(tokenize(head))
    if outer[:1] == ["namespace"]:
        return "namespace", ""
    declarator = after_template_header(outer)
    if not BUFFERS.isdisjoint(declarator):
        return "complete", ""
    if ")" not in declarator or "=" in declarator or not RECORDS.isdisjoint(declarator):
        return "continues", ""
    opener = declarator.index("(") if "(" in declarator else 0
    before, after = declarator[:opener], declarator[opener + 2 :]
    is_plain = (
        len(before) >= 2
        and is_name(before[-1])
        and before[-2] != "::"
        and all(is_name(each) or each.isdigit() or each in ("<", ">", ">>", ",", "::") for each in before)
        and NEVER_PLAIN.isdisjoint(before)
        and (after in ([], ["const"]) or (len(after) == 2 and after[0] == ":"))
    )
    return "complete", before[-1] if is_plain else ""


def split(text: str, start: int = 0, stop: int | None = None) -> Iterator[tuple[int, int, int, str]]:
    """For each declaration: its start, its first brace (or its end), its end, and its name if a plain function.

    A namespace's head and its closing brace are declarations of their own, and so is a pragma.
    """
    stop = len(text) if stop is None else stop
    position = start
    while (blank := _BLANK.match(text, position, stop)) and (first := blank.end()) < stop:
        position, brace, name = first, None, ""
        if text[first] == "#" and text[first - 1 : first] in ("\n", ""):
            position = line_end if (line_end := text.find("\n", first, stop)) >= 0 else stop
        elif text[first] == "}":
            position += 1
        else:
            while True:
                head = _HEAD.match(text, position, stop)
                position = head.end() if head else stop
                if position == stop or text[position] == "}":
                    raise UnreadableError
                kind = "continues"
                if text[position] == "{" and brace is None:
                    brace, (kind, name) = position, _kind_of_head(text[first:position])
                if text[position] == ";" or kind == "namespace":
                    position += 1
                    break
                position = end_of_body(text, position, stop)
                if kind == "complete":
                    break
        yield first, position if brace is None else brace, position, name


CACHES = (_kind_of_head,)
