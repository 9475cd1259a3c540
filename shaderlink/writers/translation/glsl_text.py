"""Edits the GLSL that SPIRV-Cross wrote. That has no comments or strings, so patterns are safe on it."""

from __future__ import annotations

import re
from collections.abc import Callable


def after_brackets(text: str, start: int) -> int:
    """The place after the `]` that closes the `[` at `start`."""
    depth = 0
    for bracket in re.compile(r"[][]").finditer(text, start):
        depth += 1 if bracket[0] == "[" else -1
        if depth == 0:
            return bracket.end()
    return len(text)


def replace_uses(text: str, name: str, replacement: Callable[[str], str], *, member: str = "") -> str:
    """Replace each `name` or `name[index]`, if `member` follows it. `replacement` gets `[index]`, or nothing."""
    pieces, position, use = [], 0, re.compile(rf"(?<![\w.]){name}\b")
    while match := use.search(text, position):
        end = after_brackets(text, match.end()) if text.startswith("[", match.end()) else match.end()
        if text.startswith(member, end):
            index = replace_uses(text[match.end() : end], name, replacement, member=member)
            pieces += [text[position : match.start()], replacement(index)]
            position = end + len(member)
        else:
            pieces.append(text[position : match.end()])
            position = match.end()
    return "".join([*pieces, text[position:]])
