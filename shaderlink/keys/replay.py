"""Carries a compile's messages over to another source with the same slice, if their new lines are certain.

Every line that a message names must lie in a *site*: a declaration, the line of an `#include`, or the only definition
of a macro. A site is recognized by a digest of its meaning and of its lines as they are written, because messages quote
those lines. A *part* is a top-level declaration or a method.
"""

from __future__ import annotations

import collections
import hashlib
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from msgspec import Struct

from shaderlink.hlsl.slicer.parts import Part, Slice, Span, file_name, is_function
from shaderlink.hlsl.source.messages import Location, clean_path, locations
from shaderlink.hlsl.source.text import SourceText
from shaderlink.job import Defines

_WITHOUT_A_PLACE = re.compile(r"^warning: ", re.MULTILINE)

Texts = Mapping[str, SourceText]


class _Site(NamedTuple):
    """Some lines that can be recognized in another source."""

    identity: bytes
    span: Span
    is_include: bool = False


class Place(Struct, frozen=True, array_like=True):
    """A location in the messages, with the identity of each site around it and the number of lines into that site."""

    location: Location
    sites: list[tuple[bytes, int]]


class Source:
    """The sites of one analyzed source."""

    def __init__(self, sliced: Slice, texts: Texts, defines: Defines) -> None:
        self._slice, self._texts, self._defines = sliced, texts, defines

    def _site(self, span: Span, *meaning: bytes, is_include: bool = False) -> Iterator[_Site]:
        if text := self._texts.get(clean_path(span.file)):
            lines = b"\n".join(text.lines[span.first - 1 : span.last])
            yield _Site(hashlib.sha256(repr((meaning, lines)).encode()).digest()[:16], span, is_include)

    def _sites_of_macros(self, names: set[str]) -> Iterator[_Site]:
        counts = collections.Counter(name.partition("(")[0] for name, _ in self._defines)
        counts.update(each.name for text in self._texts.values() for each in text.definitions)
        # A file that was included under two spellings gives each of its sites twice, and `replay` refuses those.
        for file in {each.span.file for each in self._slice.includes if file_name(each.span.file) in names}:
            if (text := self._texts.get(clean_path(file))) is None:
                continue
            for each in text.definitions:
                if counts[each.name] == 1:
                    yield from self._site(Span(file, each.first_line, each.last_line), file_name(file).encode())

    def _sites_in(self, files: set[str]) -> list[_Site]:
        """The sites in the files of these names, whatever their folders."""
        if any(each.has_line_directive for each in self._texts.values()):
            return []
        names, sites = set(map(file_name, files)), list[_Site]()
        for part in (each for each in self._slice.parts if file_name(each.span.file) in names):
            sites += self._site(part.span, part.witness, part.route, part.layout)
        for include in (each for each in self._slice.includes if file_name(each.span.file) in names):
            sites += self._site(include.span, include.route, is_include=True)
        return [*sites, *self._sites_of_macros(names)]

    def places(self, messages: str) -> list[Place] | None:
        """Find the sites around each location in the messages. None if a location lies in no site."""
        found = list(locations(messages, self._texts))
        sites, places = self._sites_in({each.file for each in found}), []
        for location in found:
            around = [
                each for each in sites if each.is_include == location.is_include and _contains(each.span, location)
            ]
            if not around:
                return None
            places.append(Place(location, [(each.identity, location.line - each.span.first) for each in around]))
        return places

    def replay(self, messages: str, places: list[Place]) -> str | None:
        """The messages with the files and lines of this source. None if any of those is in doubt."""
        spans: dict[bytes, list[Span]] = {}
        for site in self._sites_in({each.location.file for each in places}):
            spans.setdefault(site.identity, []).append(site.span)
        for place in reversed(places):
            if any(len(spans.get(identity, ())) != 1 for identity, _ in place.sites):
                return None
            now = {f"{span.file}:{span.first + lines}" for identity, lines in place.sites for span in spans[identity]}
            if len(now) != 1:
                return None
            messages = messages[: place.location.name_start] + now.pop() + messages[place.location.end :]
        return messages

    def parts_with_messages(self, messages: str, places: list[Place]) -> list[Part]:
        """The parts that a message may be about, in the order of the text. These never count as checked."""
        parts, lines = self._slice.parts, [each.location for each in places if not each.location.is_include]
        named = [part for part in parts if any(_contains(part.span, each) for each in lines)]
        # A macro call that spans lines is all on its first line once it is preprocessed. So a message about the end of
        # one declaration may seem to lie in the next.
        last_lines = {(each.span.file, each.span.first) for each in named}
        # For the same reason, a message about a method may seem to lie between the methods of its struct.
        for location in lines:
            around = [each for each in named if _contains(each.span, location)]
            if any(is_function(each.label) for each in around):
                continue
            for struct in around:
                file, first, _ = struct.span
                ends = [
                    each.span.last
                    for each in parts
                    if each.span.file == file and first <= each.span.last < location.line
                ]
                last_lines.add((file, max(ends, default=0)))
        # An instance of a template draws its messages only once, for its first user. So if a message is in a template,
        # any user of templates may be the one that causes it.
        is_about_late_code = any(each.is_late_bound for each in named)
        # A message without a line comes from generating code. DXC generates none for an unreached function, but any
        # other declaration may be the cause.
        is_anywhere = bool(_WITHOUT_A_PLACE.search(messages))
        witnesses = {each.witness for each in named}
        return [
            part
            for part in parts
            if part.witness in witnesses
            or (part.span.file, part.span.last) in last_lines
            or (is_about_late_code and part.is_late_bound)
            or (is_anywhere and not is_function(part.label))
        ]


def _contains(span: Span, location: Location) -> bool:
    return span.first <= location.line <= span.last and clean_path(span.file) == location.file
