"""The tokens of preprocessed HLSL, and its line markers. Text is Latin-1, so that a character is a byte."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable, Iterator

STRING = r""""(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'"""
DIRECTIVE = r"^\#[^\n]*+"
NAME = re.compile(r"[A-Za-z_$\x80-\xff][\w$\x80-\xff]*+", re.ASCII)
MARKER = re.compile(r'^#line (\d{1,10}) "(.*)"\r?$', re.MULTILINE)
_TOKEN = re.compile(
    rf"""\s*+( {NAME.pattern} | [(),;{{}}\[\]] | {DIRECTIVE} | {STRING} | \.?\d(?:[eEpP][+-]|[\w.\#])*+
    | <<= | >>= | \.\.\. | -> | :: | \+\+ | -- | << | >> | && | \|\| | [-+*/%&|^<>=!]= | <% | %> | <: | :>
    | =[-+](?=\s)  # DXC warns about `x =- 1`, and not about `x = - 1`.
    | \S)""",
    re.VERBOSE | re.MULTILINE | re.ASCII,
)
_NAME_STARTS = frozenset(filter(NAME.match, map(chr, range(256))))


def tokenize(text: str) -> list[str]:
    tokens: list[str] = _TOKEN.findall(text.rstrip(" \t\n\r\f\v"))
    return [each for each in tokens if each[0] != "#" or not MARKER.match(each)] if "#line " in text else tokens


def digest_of(parts: Iterable[bytes]) -> bytes:
    return hashlib.sha256(b"".join(parts)).digest()


def digest_of_tokens(tokens: Iterable[str]) -> bytes:
    return hashlib.sha256("\n".join(tokens).encode("latin-1")).digest()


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
