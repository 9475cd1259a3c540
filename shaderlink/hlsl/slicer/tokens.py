"""The tokens of preprocessed HLSL, and its line markers. Text is Latin-1, so that a character is a byte."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

STRING = r""""(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'"""
DIRECTIVE = r"^\#[^\n]*+"
NAME = re.compile(r"[A-Za-z_$\x80-\xff][\w$\x80-\xff]*+", re.ASCII)
MARKER = re.compile(r'^#line (\d{1,10}) "(.*)"\r?$', re.MULTILINE)
_TOKEN = re.compile(
    rf"""\s*+( {NAME.pattern} | [(),;{{}}\[\]] | {DIRECTIVE} | {STRING} | \.?\d(?:[eEpP][+-]|[\w.\#])*+
    | <<= | >>= | \.\.\. | -> | :: | \+\+ | -- | << | >> | && | \|\| | [-+*/%&|^<>=!]= | <% | %> | <: | :>
    | =[-+](?=\s)  # draws a warning that `= -` does not
    | \S)""",
    re.VERBOSE | re.MULTILINE | re.ASCII,
)
_NAME_STARTS = frozenset(filter(NAME.match, map(chr, range(256))))
_OPENERS, _CLOSERS = frozenset("([{"), frozenset(")]}")
_ANGLES = {"<": 1, ">": -1, ">>": -2}


def tokenize(text: str) -> list[str]:
    tokens: list[str] = _TOKEN.findall(text.rstrip(" \t\n\r\f\v"))
    return [each for each in tokens if each[0] != "#" or not MARKER.match(each)] if "#line " in text else tokens


def is_name(token: str) -> bool:
    return token[:1] in _NAME_STARTS


def names_in(tokens: Iterable[str]) -> set[str]:
    """Collect the names in tokens. Those inside strings count too, as in `[patchconstantfunc("f")]`."""
    distinct = set(tokens)
    names = {token for token in distinct if token[0] in _NAME_STARTS}
    return names.union(*[NAME.findall(token) for token in distinct - names if token[0] in '"#'])


def line_markers(text: str) -> Iterator[re.Match[str]]:
    """Find the `#line` markers. Their groups are the number of the next line, and its file."""
    position = 0
    while (position := text.find("#", position)) >= 0:
        if marker := MARKER.match(text, position):
            yield marker
        position += 1


def outer_places(tokens: list[str]) -> list[int]:
    """The places of the tokens outside brackets, with those of the outermost brackets themselves."""
    places, depth = [], 0
    for place, token in enumerate(tokens):
        depth -= token in _CLOSERS
        if depth <= 0:
            places.append(place)
        depth += token in _OPENERS
    return places


def outer_tokens(tokens: list[str]) -> list[str]:
    return [tokens[place] for place in outer_places(tokens)]


def after_angles(outer: list[str], start: int) -> int:
    """The place after the template list that opens at `start`. It is `start` if the list never closes."""
    depth = 0
    for place in range(start, len(outer)):
        depth += _ANGLES.get(outer[place], 0)
        if depth <= 0:
            return place + 1
    return start


def after_template_header(outer: list[str]) -> list[str]:
    end = after_angles(outer, 1) if outer[:1] == ["template"] else 0
    return outer[end:] if end > 1 else outer
