"""Makes a link's permutations, as a database joins tables.

If two libraries both have the axis `FOG`, only permutations with the same value of `FOG` are linked together. An axis
that only one library has is combined with every permutation of the others.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec import structs

from shaderlink.config import naming
from shaderlink.config.family import Family, named_for
from shaderlink.config.links import Library, LinkFamily
from shaderlink.config.nodes import Problems
from shaderlink.job import Job, Link, LinkInput

Built = Mapping[str, tuple[Family, Sequence[Job | Link]]]


class _Row(NamedTuple):
    """One combination of axis values, and the inputs that have it."""

    values: dict[str, str | None]
    inputs: tuple[LinkInput, ...]


class Joiner:
    """Makes the Links of one variant.

    `built` has the variant's jobs by shader name. The caller adds the result of each `links` call to it, because a
    later link may have an earlier one as an input.
    """

    def __init__(self, built: Built, problems: Problems) -> None:
        self._built, self._problems = built, problems
        self._indexes: dict[tuple[str, ...], dict[tuple[str | None, ...], list[Job | Link]]] = {}

    def _matching(self, name: str, pinned: Mapping[str, str | None]) -> list[Job | Link]:
        """The permutations of `name` that have the pinned values.

        They are indexed, because a config may have one link for each of thousands of permutations.
        """
        if (index := self._indexes.get((name, *pinned))) is None:
            index = self._indexes[name, *pinned] = {}
            for shader in self._built[name][1]:
                index.setdefault(tuple(map(dict(shader.permutation).get, pinned)), []).append(shader)
        return index.get(tuple(pinned.values()), [])

    def _rows(self, library: Library) -> list[_Row]:
        if library.file:
            return [_Row({}, (LinkInput(library.name, file=library.file),))]
        rows = []
        for shader in self._matching(library.name, library.pinned):
            values = dict(shader.permutation)
            free = {macro: values.get(macro) for macro in library.free_axes}
            rows.append(_Row(free, (LinkInput(library.name, unit=shader.id),)))
        return rows

    def _join(self, libraries: Sequence[Library]) -> list[_Row]:
        joined, macros = [_Row({}, ())], set[str]()
        for library in libraries:
            shared = [macro for macro in library.free_axes if macro in macros]
            by_shared: dict[tuple[str | None, ...], list[_Row]] = {}
            for row in self._rows(library):
                by_shared.setdefault(tuple(row.values[macro] for macro in shared), []).append(row)
            joined = [
                _Row(left.values | right.values, left.inputs + right.inputs)
                for left in joined
                for right in by_shared.get(tuple(left.values[macro] for macro in shared), [])
            ]
            macros.update(library.free_axes)
        return joined

    def links(self, entry: LinkFamily) -> list[Link]:
        family, base, templates = entry.family, entry.family.base, entry.family.templates
        assert isinstance(base, Link)
        if not (rows := self._join(entry.libraries)):
            self._problems.add(family.key, f"no permutations of the inputs of '{family.key}' match each other")
        suffixes = {
            macro: dict(zip(choices, naming.axis_suffixes(macro, tuple(choices)), strict=True))
            for macro, choices in family.axes.items()
            if macro not in templates.named_axes
        }
        links = []
        for row in rows:
            link = named_for(base, templates, row.values)
            suffix = "".join(suffixes[macro][value] for macro, value in row.values.items() if macro in suffixes)
            stem = naming.with_suffix(link.stem, suffix)
            permutation = tuple((macro, value) for macro, value in row.values.items() if value is not None)
            stem = naming.within_name_limit(stem, naming.longest_ending(link))
            links.append(structs.replace(link, stem=stem, permutation=permutation, inputs=row.inputs))
        return links
