"""Takes preprocessed HLSL apart into what an entry point reaches and what it does not.

The *slice* is what it reaches, and decides the output's bytes. The rest decides only whether the shader compiles, and
`scope.py` gives each such declaration a witness for that.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping

from shaderlink.hlsl import declarations, find_opening, opening, pieces, scope, segments
from shaderlink.hlsl.earlier_digest import earlier_digest
from shaderlink.hlsl.kind import Kind
from shaderlink.hlsl.opening import Opening
from shaderlink.hlsl.parts import FindUnchecked, Part, Slice
from shaderlink.hlsl.reach import closure, leaking_bits, reach_of
from shaderlink.hlsl.scope import EMPTY, digest_of, extended
from shaderlink.hlsl.segments import stretches_of
from shaderlink.hlsl.slice_text import text_of
from shaderlink.hlsl.source_text import SourceText


class Slicer:
    """One preprocessed text, read for one entry point. `is_strict` says that warnings are errors."""

    def __init__(
        self, text: str, sources: Mapping[str, SourceText], entry: str, traceless: frozenset[Kind], *, is_strict: bool
    ) -> None:
        self._sources, self._entry, self._traceless = sources, entry, traceless
        self._stretches = list(stretches_of(text, sources, is_strict=is_strict))
        self._scopes = list(
            itertools.accumulate(
                (each.segment for each in self._stretches),
                lambda so_far, segment: extended(so_far, segment) if segment.placed else so_far,
                initial=EMPTY,
            )
        )
        self._scope = self._scopes[-1]
        self._reach = reach_of(self._scope, entry, traceless)
        self._unchecked: set[int] = set()

    @property
    def has_positions(self) -> bool:
        """Whether line numbers can reach the output, in the name of a template's instance."""
        return self._scope.has_template and self._scope.has_unnamed_type

    def _layout_files(self, stretches: Iterable[segments.Stretch]) -> set[str]:
        files = set[str]().union(*(each.segment.layout_files for each in stretches))
        if files and (files - self._sources.keys() or any(each.has_line_directive for each in self._sources.values())):
            return set(self._sources)
        return files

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
            self._layout_files(self._stretches),
        )

    def earlier_digest(self) -> bytes:
        return earlier_digest(self._scope, self._entry, self._traceless)

    def opening(self) -> tuple[Opening | None, bytes]:
        """The opening header, if there is one, and its outline."""
        found = find_opening.find_opening(self._stretches, self._sources, self._reach.names)
        if found is None or (at_its_end := self._scopes[found[1]]).is_inside_a_namespace:
            return None, b""
        layout_files = tuple(sorted(self._layout_files(self._stretches[: found[1]])))
        return found[0], find_opening.encoded_outline(at_its_end, self._traceless, layout_files)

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
