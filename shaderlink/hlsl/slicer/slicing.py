"""Takes preprocessed HLSL apart into what an entry point reaches and what it does not.

The *slice* is what it reaches, and decides the output's bytes. The rest decides only whether the shader compiles, and
`scope.py` gives each such declaration a witness for that.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping

from shaderlink.hlsl.slicer import declarations, find_opening, opening, pieces, scope, segments
from shaderlink.hlsl.slicer.earlier_digest import earlier_digest
from shaderlink.hlsl.slicer.kind import Kind
from shaderlink.hlsl.slicer.opening import Opening
from shaderlink.hlsl.slicer.parts import FindUnchecked, Part, Slice
from shaderlink.hlsl.slicer.reach import closure, leaking_bits, reach_of
from shaderlink.hlsl.slicer.scope import EMPTY, digest_of, extended
from shaderlink.hlsl.slicer.segments import Stretch, stretches_of
from shaderlink.hlsl.slicer.slice_text import text_of
from shaderlink.hlsl.source.text import SourceText


class Text:
    """One preprocessed text, which is read only as far as it is needed. `is_strict` says that warnings are errors."""

    def __init__(self, text: str, sources: Mapping[str, SourceText], *, is_strict: bool) -> None:
        self.sources = sources
        self.stretches: list[Stretch] = []
        self.scopes = [EMPTY]  # The scope before each stretch, and the one after the last.
        self._unread = stretches_of(text, sources, is_strict=is_strict)
        self._moves = 0

    def read(self, moves: float = math.inf) -> bool:
        """Read until the preprocessor has moved so often. False if that is inside a declaration, or past the end."""
        while self._moves < moves and (stretch := next(self._unread, None)):
            self.stretches.append(stretch)
            self.scopes.append(
                extended(self.scopes[-1], stretch.segment) if stretch.segment.placed else self.scopes[-1]
            )
            self._moves += len(stretch.moves)
        return self._moves == moves

    def layout_files(self, count: int) -> set[str]:
        """The files of the first stretches in which a warning can depend on layout."""
        files = set[str]().union(*(each.segment.layout_files for each in self.stretches[:count]))
        if files and (files - self.sources.keys() or any(each.has_line_directive for each in self.sources.values())):
            return set(self.sources)
        return files

    def outline(self, count: int, traceless: frozenset[Kind]) -> bytes:
        """The outline of the first stretches. It is empty if they end inside a namespace."""
        if self.scopes[count].is_inside_a_namespace:
            return b""
        return find_opening.encoded_outline(self.scopes[count], traceless, tuple(sorted(self.layout_files(count))))


class Slicer:
    """One preprocessed text, taken apart for one entry point."""

    def __init__(self, text: Text, entry: str, traceless: frozenset[Kind]) -> None:
        text.read()
        self._text, self._scope, self._entry, self._traceless = text, text.scopes[-1], entry, traceless
        self._reach = reach_of(self._scope, entry, traceless)
        self._unchecked: set[int] = set()

    @property
    def has_positions(self) -> bool:
        """Whether line numbers can reach the output, in the name of a template's instance."""
        return self._scope.has_template and self._scope.has_unnamed_type

    def _part(self, place: int) -> Part:
        scope, placed = self._scope, self._scope.placed[place]
        is_reached = place in self._reach.places
        return Part(placed.label, scope.witnesses[place], placed.span, is_reached, place in scope.late_users)

    def slice(self, find_unchecked: FindUnchecked) -> Slice:
        placed, witnesses, reached = self._scope.placed, self._scope.witnesses, self._reach.places
        unreached = list(itertools.filterfalse(reached.__contains__, range(len(placed))))
        by_file = [
            (file, [witnesses[place] for place in places])
            for file, places in itertools.groupby(unreached, lambda place: placed[place].span.file)
        ]
        if unknown := set(find_unchecked(by_file) if by_file else ()):
            self._unchecked = {place for place in unreached if witnesses[place] in unknown}
        kept, outline = [placed[place] for place in sorted(reached)], dict[str, bytes]()
        for each in kept:
            known = outline.get(each.label)
            outline[each.label] = (digest_of((known, each.digest)) if known else each.digest)[:4]
        # The first release left out the users of such templates, and may have stored their traces under this digest.
        mark = b"with the users of templates" if leaking_bits(self._scope, self._traceless) else b""
        return Slice(
            digest_of([mark, *(each.digest_in_slice for each in kept)]),
            list(map(self._part, sorted(reached | self._unchecked))),
            b"".join(witness for _, group in by_file for witness in group),
            outline,
            self._text.layout_files(len(self._text.stretches)),
        )

    def earlier_digest(self) -> bytes:
        return earlier_digest(self._scope, self._entry, self._traceless)

    def opening(self) -> tuple[Opening | None, bytes]:
        """The opening header, if there is one, and its outline."""
        found = find_opening.find_opening(self._text.stretches, self._text.sources, self._reach.names)
        outline = self._text.outline(found[1], self._traceless) if found else b""
        return found[0] if found and outline else None, outline

    def text_to_compile(self) -> str | None:
        """The slice, with the unchecked declarations and all that those need."""
        places = self._reach.places
        return text_of(
            self._scope, closure(self._scope, places | self._unchecked).places if self._unchecked else places
        )

    def text_to_check(self) -> str | None:
        """The unchecked declarations and all that they need, without the entry point."""
        wanted = [*self._unchecked, *self._scope.settings]
        return text_of(self._scope, closure(self._scope, wanted).places) if self._unchecked else None


def forget_all() -> None:
    """Free what is remembered of earlier texts."""
    for module in (pieces, declarations, segments, scope, opening, find_opening):
        for remembering in module.CACHES:
            remembering.cache_clear()
