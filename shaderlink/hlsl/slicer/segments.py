"""Cuts preprocessed text into *segments* where it moves to another file, and finds each declaration's source lines.

Shaders share headers, so most segments have been parsed before and come from a cache in memory.
"""

from __future__ import annotations

import bisect
import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct

from shaderlink.hlsl.slicer import declarations
from shaderlink.hlsl.slicer.declarations import Declaration
from shaderlink.hlsl.slicer.parts import Span, file_name
from shaderlink.hlsl.slicer.pieces import UnreadableError, split
from shaderlink.hlsl.slicer.tokens import MARKER, digest_of, line_markers

_SHORT_DIGEST = 8


class Line(NamedTuple):
    """A line of preprocessed text that is not blank, and the line of the source on which its first token stands."""

    start: int
    end: int
    file: str
    number: int


class Placed(Struct, gc=False, eq=False):
    """A declaration or a method, with the source lines that it came from."""

    declaration: Declaration
    label: str
    span: Span
    layout: bytes  # A digest of which lines of its span hold its code.
    ranges: tuple[tuple[int, int], ...]  # Its offsets in the segment's text. A struct's ranges skip its methods.
    owner: int = 0  # For a method, its index in `Segment.placed` less that of its struct. It is 0 for anything else.


class Segment:
    """The declarations in one segment of preprocessed text. Segments compare by identity, so they are cheap keys."""

    def __init__(self, text: str, *, is_last: bool) -> None:
        """Raises UnreadableError if the text ends inside a declaration, unless nothing can follow it."""
        pieces = list(split(text))
        if not (is_last or all(each.is_complete for each in pieces)):
            raise UnreadableError
        self.text, self.lines = text, list[Line]()
        file, number, start, has_open_line = "", 1, 0, False
        for line in text.split("\n"):
            if marker := line.startswith("#line") and MARKER.fullmatch(line):
                file, number, has_open_line = spelled_file(marker[2]), int(marker[1]) - 1, False
            elif line and not line.isspace():
                self.lines.append(Line(start, start + len(line), file, number))
                has_open_line = True
            number, start = number + 1, start + len(line) + 1
        self._starts = [each.start for each in self.lines]
        self.files = tuple(dict.fromkeys(each.file for each in self.lines))
        # Find the line of the `#include` that may end this segment, which messages name after "In file included from".
        # The preprocessor moves to that line before it enters the file. If it has written code since its last marker,
        # it then adds one more line break.
        directive = number - 2 if has_open_line else number - 1
        self.last_line = Span(file, directive, directive)
        self.placed: list[Placed] = []
        for first, end, _ in pieces:
            self._add(declarations.read(text[first:end]), first, end)

    def lines_between(self, start: int, end: int) -> range:
        """The indexes of the lines that hold the text between two offsets."""
        return range(max(bisect.bisect_right(self._starts, start) - 1, 0), bisect.bisect_left(self._starts, end))

    def _add(self, declaration: Declaration, start: int, end: int, owner: int = 0) -> None:
        lines = [self.lines[index] for index in self.lines_between(start, end)]
        first, form = lines[0], declaration.form
        is_one_file = all(each.file == first.file for each in lines)
        cuts = [start, *(start + offset for each in declaration.methods for offset in (each.start, each.end)), end]
        self.placed.append(
            Placed(
                declaration,
                f"{form.noun} {form.declares[0]}" if form.noun and form.declares else "",
                Span(first.file if is_one_file else "", first.number, lines[-1].number),
                digest_of(b"%d," % (each.number - first.number) for each in lines)[:_SHORT_DIGEST],
                tuple(zip(cuts[::2], cuts[1::2], strict=True)),
                owner,
            )
        )
        for distance, method in enumerate(declaration.methods, start=1):
            self._add(method.declaration, start + method.start, start + method.end, distance)


class Stretch(NamedTuple):
    """A segment with its *route*: a digest of the names of the files that the preprocessor went through to its end."""

    segment: Segment
    route: bytes


@functools.lru_cache(maxsize=4096)
def spelled_file(marker_name: str) -> str:
    """The path in a `#line` marker, which writes it as a C string of UTF-8."""
    spelled = re.sub(r"\\([0-3][0-7]{2}|.)", lambda each: chr(int(each[1], 8)) if each[1][1:] else each[1], marker_name)
    return spelled.encode("latin-1").decode(errors="replace")


@functools.lru_cache(maxsize=4096)
def _read(text: str, is_last: bool) -> Segment | None:
    """Read the declarations in a segment's text. None if the text ends inside a declaration."""
    try:
        return Segment(text, is_last=is_last)
    except UnreadableError:
        return None


def stretches_of(text: str) -> Iterator[Stretch]:
    """Cut a whole preprocessed text into segments. Raises UnreadableError if its braces do not balance."""
    cuts, routes, file = [], [b""], None
    for marker in line_markers(text):
        if (is_first_line := marker[1] == "1") or marker[2] != file:
            file = marker[2]
            cuts.append(marker.start())
            move = b"%d%s" % (is_first_line, file_name(file).encode("latin-1"))
            routes.append(digest_of((routes[-1], move))[:_SHORT_DIGEST])
    cuts = [0, *cuts[1:], len(text)]
    first, last = 0, len(cuts) - 1
    while first < last:
        length = 1
        # A declaration may have an `#include` inside it. The segment then grows until it ends between declarations.
        while True:
            stop = min(first + length, last)
            if (segment := _read(text[cuts[first] : cuts[stop]], stop == last)) is not None:
                break
            if stop == last:
                raise UnreadableError
            length *= 2
        yield Stretch(segment, routes[min(stop, len(routes) - 1)])
        first = stop


CACHES = (_read,)
