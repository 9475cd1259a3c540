"""Cuts preprocessed text where it moves to another file, and places each declaration in its source.

Shaders share headers, so most segments have been seen before and cost one look-up.
"""

from __future__ import annotations

import bisect
import functools
import hashlib
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from msgspec import Struct, structs

from shaderlink.hlsl.slicer import declarations
from shaderlink.hlsl.slicer.declarations import Declaration
from shaderlink.hlsl.slicer.parts import Span
from shaderlink.hlsl.slicer.pieces import UnreadableError, split
from shaderlink.hlsl.slicer.tokens import line_markers, tokenize
from shaderlink.hlsl.source.messages import clean_path
from shaderlink.hlsl.source.text import SourceText


class Placed(Struct, gc=False, eq=False):
    """A declaration with its place in the source."""

    declaration: Declaration
    span: Span
    label: str
    digest: bytes  # The declaration's own, with whatever else in the source decides a warning.
    methods: tuple[Placed, ...] = ()
    source: bytes = b""  # That part of the source.
    is_method: bool = False

    @property
    def digest_in_slice(self) -> bytes:
        """A method's also says where in its struct it stands."""
        return self.digest + self.declaration.visible.digest if self.is_method else self.digest

    @property
    def digest_as_stored(self) -> bytes:
        """The digest that versions up to 0.2.0 gave it."""
        whole = self.declaration.digest_with_signatures
        return hashlib.sha256(whole + self.source).digest() if whole and self.source else whole or self.digest


class Segment:
    """The declarations in one stretch of preprocessed text. It is compared by identity, so it is a cheap key."""

    def __init__(self, placed: list[Placed], size: int) -> None:
        self.placed, self.size = placed, size
        with_methods = [one for each in placed for one in (each, *each.methods)]
        self.files = tuple(dict.fromkeys(each.span.file for each in with_methods))
        self.layout_files = {each.span.file for each in with_methods if each.declaration.has_empty_body}
        self.has_code = not all(each.declaration.is_pragma for each in placed)
        self.mentions = frozenset[str]().union(*(each.declaration.mentions for each in with_methods))
        self.overloads = frozenset[str]().union(*(each.declaration.overloads for each in with_methods))


class Stretch(NamedTuple):
    """A segment, and where the preprocessor was when it began."""

    segment: Segment
    moves: list[tuple[str, int]]  # The file and the line, and those of each other file that the segment runs through.


@functools.lru_cache(maxsize=4096)
def _file_of(marker_name: str) -> str:
    """A marker spells its file as a C string of UTF-8."""
    spelled = re.sub(r"\\([0-3][0-7]{2}|.)", lambda each: chr(int(each[1], 8)) if each[1][1:] else each[1], marker_name)
    return clean_path(spelled.encode("latin-1").decode(errors="replace"))


class _Positions:
    """Finds the source line of an offset in preprocessed text."""

    def __init__(self, text: str) -> None:
        self._text = text
        markers = line_markers(text)
        self._markers = [(0, 1, ""), *((each.end() + 1, int(each[1]), _file_of(each[2])) for each in markers)]
        self._starts = [start for start, _, _ in self._markers]
        self._offset, self._line = 0, 1

    def _locate(self, offset: int) -> tuple[int, int]:
        """Offsets mostly rise, so counting goes on from the last one."""
        index = bisect.bisect_right(self._starts, offset) - 1
        if not self._starts[index] < self._offset <= offset:
            self._offset, self._line, _ = self._markers[index]
        self._line += self._text.count("\n", self._offset, offset)
        self._offset = offset
        return index, self._line

    def span(self, start: int, end: int) -> Span:
        (first_marker, first), (last_marker, last) = self._locate(start), self._locate(end - 1)
        file = self._markers[first_marker][2]
        is_one_file = all(marker[2] == file for marker in self._markers[first_marker + 1 : last_marker + 1])
        return Span(file if is_one_file else "", first, last)


def _place(declaration: Declaration, span: Span, *, is_method: bool = False) -> Placed:
    noun, names = declaration.form.noun, declaration.form.declares
    label = f"{noun} {names[0]}" if noun and names else ""
    return Placed(declaration, span, label, declaration.digest, is_method=is_method)


@functools.lru_cache(maxsize=2048)
def _read(text: str) -> Segment | None:
    """Read the declarations in a stretch of text. None if it ends inside one."""
    positions, placed = _Positions(text), []
    try:
        for start, brace, end, name in split(text):
            whole = declarations.read(text[start:end], brace - start, name)
            placed.append(outer := _place(whole, positions.span(start, end)))
            for method, first, last in whole.methods:
                outer.methods += (_place(method, positions.span(start + first, start + last), is_method=True),)
    except UnreadableError:
        return None
    return Segment(placed, len(text))


def _source_digest(source: SourceText, span: Span, is_exact: bool) -> bytes:
    lines = b"\n".join((source.lines if is_exact else source.code_lines)[span.first - 1 : span.last])
    return lines if is_exact else " ".join(map(str.rstrip, tokenize(lines.decode("latin-1")))).encode()


@functools.lru_cache(maxsize=2048)
def _with_sources(segment: Segment, sources: tuple[SourceText, ...], spans_are_true: bool, is_strict: bool) -> Segment:
    """Folds in what decides a warning but is not in the preprocessed text.

    That is layout, for an empty body, and whether code came from a macro, where a warning would fail the build.
    """

    def folded(each: Placed) -> Placed:
        each = structs.replace(each, methods=tuple(map(folded, each.methods)))
        if (is_exact := each.declaration.has_empty_body) or is_strict:
            if spans_are_true:
                each.source = _source_digest(sources[segment.files.index(each.span.file)], each.span, is_exact)
            else:
                each.source = b"".join(text.digest if is_exact else text.shape for text in sources)
            each.digest = hashlib.sha256(each.digest + each.source).digest()
        return each

    return Segment(list(map(folded, segment.placed)), segment.size)


def stretches_of(text: str, sources: Mapping[str, SourceText], *, is_strict: bool) -> Iterator[Stretch]:
    cuts, moves, file = [], [], None
    for marker in line_markers(text):
        if marker[2] != file or marker[1] == "1":
            file = marker[2]
            cuts.append(marker.start())
            moves.append((_file_of(file), int(marker[1])))
    cuts = [0, *cuts[1:], len(text)]
    first, last = 0, len(cuts) - 1
    while first < last:
        length = 1
        while (segment := _read(text[cuts[first] : cuts[stop := min(first + length, last)]])) is None:
            if stop == last:
                raise UnreadableError
            length *= 2
        if segment.placed and (is_strict or segment.layout_files):
            are_true = all(file in sources for file in segment.files) and not any(
                each.has_line_directive for each in sources.values()
            )
            relevant = [sources[file] for file in segment.files] if are_true else sources.values()
            segment = _with_sources(segment, tuple(relevant), are_true, is_strict)
        yield Stretch(segment, moves[first:stop])
        first = stop


CACHES = (_read, _with_sources)
