"""Takes preprocessed HLSL apart into what an entry point reaches and what it does not.

The *slice* is what the entry point reaches, and decides the output's bytes. The rest decides only whether the shader
compiles, and `meanings.py` gives each such declaration a witness for that. A declaration's *place* is its index in
`Scope.entries`.
"""

from __future__ import annotations

from shaderlink.hlsl.slicer import declarations, meanings, pieces, scope, segments, spelling
from shaderlink.hlsl.slicer.first_uses import first_users
from shaderlink.hlsl.slicer.parts import FindUnchecked, Kind, Part, Slice
from shaderlink.hlsl.slicer.reach import Reach, roots_of
from shaderlink.hlsl.slicer.scope import Scope
from shaderlink.hlsl.slicer.spelling import Spelling
from shaderlink.hlsl.slicer.tokens import digest_of

_SHORT_DIGEST = 4


def _none_unchecked(_: object) -> list[bytes]:
    return []


class Slicer:
    """One preprocessed text, taken apart for one entry point. Raises UnreadableError if its braces do not balance."""

    def __init__(
        self,
        text: str,
        spelled: Spelling,
        entry_point: str,
        traceless: frozenset[Kind],
        find_unchecked: FindUnchecked = _none_unchecked,
    ) -> None:
        self._spelling, self.size = spelled, len(text)
        self.scope = Scope(text, spelled)
        reach, roots = Reach(self.scope), roots_of(self.scope, entry_point, traceless)
        self._reached = reach.add(roots)
        self._in_slice = self._reached | first_users(self.scope, reach, roots)
        self._unchecked = self._ask(find_unchecked)
        self._to_compile = reach.add((self._in_slice - self._reached) | self._unchecked)

    def _ask(self, find_unchecked: FindUnchecked) -> set[int]:
        """The places outside the slice whose witnesses no compile has accepted yet."""
        witnesses, in_slice = self.scope.witnesses, self._in_slice
        by_file = [
            (file, [witnesses[place] for place in places if place not in in_slice])
            for file, places in self.scope.places_by_file
        ]
        if len(in_slice) == len(witnesses) or not (unknown := set(find_unchecked(by_file))):
            return set()
        return {place for place, witness in enumerate(witnesses) if witness in unknown} - in_slice

    @property
    def has_positions(self) -> bool:
        """Whether line numbers can reach the output.

        DXC names an unnamed struct after its line, and a template's instance after its arguments.
        """
        return self.scope.has_template and self.scope.has_unnamed_type

    def _part(self, place: int) -> Part:
        entry = self.scope.entries[place]
        placed, witness, (file, route) = entry.placed, self.scope.witnesses[place], self.scope.stretches[place]
        is_in_slice, is_late_bound = place in self._in_slice, place in self.scope.late.users
        digest = entry.digest if place in self._reached else witness
        return Part(
            placed.label,
            digest[:_SHORT_DIGEST],
            witness,
            file,
            placed.span,
            placed.layout,
            route,
            is_in_slice,
            is_late_bound,
        )

    def slice(self) -> Slice:
        entries, witnesses = self.scope.entries, self.scope.witnesses
        digests = (
            entries[each].digest if each in self._reached else witnesses[each] for each in sorted(self._in_slice)
        )
        return Slice(
            digest_of(digests),
            list(map(self._part, sorted(self._to_compile))),
            self.scope.includes,
            digest_of(witnesses),
            self._spelling.files_among(self.scope.layout_files),
        )

    def _text_of(self, places: set[int]) -> str | None:
        """These declarations as a source of their own. None if DXC might not read that as it read the original."""
        texts = []
        for place in sorted(places):
            placed = self.scope.entries[place].placed
            declaration = placed.declaration
            if declaration.has_empty_body or declaration.reads_differently_twice:
                return None
            if placed.owner:
                continue  # A method is written out with its struct.
            kept_from = 0
            for method_place, (_, start, end) in enumerate(declaration.methods, start=place + 1):
                if method_place not in places:
                    texts.append(declaration.text[kept_from:start])
                    kept_from = end
            texts.append(declaration.text[kept_from:])
        return "\n".join([*texts, ""])

    def text_to_compile(self) -> str | None:
        """The slice, with the unchecked declarations and all that those need."""
        return self._text_of(self._to_compile)

    def text_to_check(self) -> str | None:
        """The unchecked declarations and all that they need, without the entry point."""
        if not self._unchecked:
            return None
        return self._text_of(Reach(self.scope).add([*self._unchecked, *self.scope.ambient]))


def forget_all() -> None:
    """Free what is remembered of earlier texts."""
    for module in (pieces, declarations, segments, spelling, meanings, scope):
        for remembering in module.CACHES:
            remembering.cache_clear()
