"""All the declarations of one preprocessed text, and what ties them to each other.

An *entry* is a declaration or a method, and its *place* is its index in `Scope.entries`. A *segment* is a run of the
text from one file.
"""

from __future__ import annotations

import collections
import functools
from collections.abc import Iterable

from shaderlink.hlsl.slicer import meanings, words
from shaderlink.hlsl.slicer.late_binding import LateBinding
from shaderlink.hlsl.slicer.meanings import Bound, Context, Entry, Meaning
from shaderlink.hlsl.slicer.parts import Include, file_name
from shaderlink.hlsl.slicer.segments import stretches_of
from shaderlink.hlsl.slicer.spelling import Spelling


class _Index:
    """Lists the places of each kind in one segment. It is cached, so a Scope need not look at every entry again."""

    def __init__(self, bound: Bound) -> None:
        entries = bound.entries
        declarations = [each.placed.declaration for each in entries]
        self.declared = [(name, place) for place, each in enumerate(declarations) for name in each.form.declares]
        self.witnesses = [each.witness for each in entries]
        self.roots = [place for place, each in enumerate(entries) if each.is_root]
        self.ambient = [place for place, each in enumerate(declarations) if each.form.is_ambient]
        self.records = [place for place, each in enumerate(entries) if each.is_record]
        self.record_names = {name for place in self.records for name in declarations[place].form.declares}
        self.data = [place for place, each in enumerate(declarations) if each.form.noun in ("variable", "buffer")]
        unrecognized = (name for each in declarations if not each.form.is_recognized for name in each.form.declares)
        self.hidden_types = set(filter(words.is_builtin_type, unrecognized))
        self.has_namespaces = any(each.nesting for each in declarations)
        self.has_template = any(each.is_template for each in declarations)
        self.has_unnamed_type = any(each.has_unnamed_type for each in declarations)


_index = functools.lru_cache(maxsize=8192)(_Index)


class Scope:
    """The entries of one preprocessed text. Raises UnreadableError if its braces do not balance."""

    def __init__(self, text: str, spelling: Spelling) -> None:
        self.entries: list[Entry] = []
        self.witnesses: list[bytes] = []
        # For each place, its file's name and a digest of the includes that led there.
        self.stretches: list[tuple[str, bytes]] = []
        self.declarers: dict[str, list[int]] = collections.defaultdict(list)
        # For a place in a namespace, the `namespace x {` around it; and for that, its closing `}`.
        self.companions: dict[int, tuple[int, ...]] = {}
        self.roots: list[int] = []  # These stay in the slice even if nothing uses them, because DXC may emit them.
        self.ambient: list[int] = []  # These can decide whether other code compiles, so every check has them.
        self.records: list[int] = []  # The structs, and the typedefs of structs.
        self.record_names: set[str] = set()
        self.data: list[int] = []  # The variables and the buffers.
        self.places_by_file: list[tuple[str, range]] = []
        self.includes: list[Include] = []
        self.layout_files: set[str] = set()
        self.has_template = self.has_unnamed_type = False
        self._namespaces: list[int] = []
        self._hidden_types: set[str] = set()
        known: dict[str, Meaning] = {}
        context: Context = (b"",)
        for segment, route in stretches_of(text):
            self.includes.append(Include(segment.last_line, route))
            if segment.placed:
                spelled = spelling.of(segment)
                bound = meanings.bound(spelled, context, tuple(map(known.get, spelled.names)))
                known |= bound.declared
                context = bound.context
                self.layout_files |= spelled.layout_files
                self._extend(bound, route)
        self.roots += self._namespaces  # A namespace that is never closed must reach DXC, as an error.
        self.late = LateBinding(self.entries)
        for place, witness in self.late.witnesses():
            self.witnesses[place] = witness
        deciding = [*self.late.pinned, *self._users_of_hidden_types()]
        self.roots += deciding
        self.ambient += deciding

    def _users_of_hidden_types(self) -> list[int]:
        """The places that mention a built-in type whose name some unrecognized code may declare again.

        DXC declares `int2` where it is first used, and rejects a later `namespace int2` only after such a use. So even
        an unreached use decides whether the shader compiles.
        """
        if not self._hidden_types:
            return []
        mentions = (each.placed.declaration.mentions for each in self.entries)
        return [place for place, names in enumerate(mentions) if not self._hidden_types.isdisjoint(names)]

    def _extend(self, bound: Bound, route: bytes) -> None:
        first, index = len(self.entries), _index(bound)
        self.entries += bound.entries
        self.witnesses += index.witnesses
        file = file_name(bound.entries[0].placed.span.file)
        self.stretches += [(file, route)] * len(bound.entries)
        self.roots += [first + each for each in index.roots]
        self.ambient += [first + each for each in index.ambient]
        self.records += [first + each for each in index.records]
        self.record_names |= index.record_names
        self.data += [first + each for each in index.data]
        self._hidden_types |= index.hidden_types
        self.has_template |= index.has_template
        self.has_unnamed_type |= index.has_unnamed_type
        for name, place in index.declared:
            self.declarers[name].append(first + place)
        places = range(first, len(self.entries))
        self.places_by_file.append((file, places))
        if index.has_namespaces or self._namespaces:
            self._note_namespaces(places)

    def _note_namespaces(self, places: Iterable[int]) -> None:
        for place in places:
            if self._namespaces:
                self.companions[place] = (self._namespaces[-1],)
            if (nesting := self.entries[place].placed.declaration.nesting) > 0:
                self._namespaces.append(place)
            elif nesting < 0 and self._namespaces:
                opening = self._namespaces.pop()
                self.companions[opening] = (*self.companions.get(opening, ()), place)


CACHES = (_index,)
