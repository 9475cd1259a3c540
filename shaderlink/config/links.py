"""Expands a link entry: one link for each way in which its inputs' permutations agree."""

from __future__ import annotations

import posixpath
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec import structs

from shaderlink.compilers.dxc.arguments import read_arguments
from shaderlink.compilers.dxc.options import INHERITED_BY_LINKS
from shaderlink.config import naming
from shaderlink.config.family import Axes, Family, named_for, names_known_values
from shaderlink.config.model import LinkEntry, PinnedInput
from shaderlink.config.nodes import Problems
from shaderlink.config.options import OptionReader, Options
from shaderlink.config.templates import DEFAULT_VARIANT, Templates, written_at
from shaderlink.diagnostics import did_you_mean
from shaderlink.job import Job, Link, LinkInput

Built = Mapping[str, tuple[Family, Sequence[Job | Link]]]


class _Row(NamedTuple):
    """One combination of axis values, and the inputs that have it."""

    values: dict[str, str | None]
    inputs: tuple[LinkInput, ...]


class LinkReader:
    """Makes the Links of a config's entries."""

    def __init__(self, reader: OptionReader, problems: Problems, limit: int) -> None:
        self._reader, self._problems, self._limit = reader, problems, limit
        self._indexes: dict[tuple[str, ...], dict[tuple[str | None, ...], list[Job | Link]]] = {}

    def _matching(self, name: str, shaders: Sequence[Job | Link], pinned: Mapping[str, str | None]) -> list[Job | Link]:
        """Find the permutations that have these values. An index keeps a link for each of many from taking long."""
        if (index := self._indexes.get((name, *pinned))) is None:
            index = self._indexes[name, *pinned] = {}
            for shader in shaders:
                index.setdefault(tuple(map(dict(shader.permutation).get, pinned)), []).append(shader)
        return index.get(tuple(pinned.values()), [])

    def _rows(self, written: str | PinnedInput, built: Built, declared: set[str]) -> tuple[Axes, list[_Row]]:
        name, pinned = (written, {}) if isinstance(written, str) else (written.shader, written.defines)
        if name not in built:
            if isinstance(written, str) and name not in declared and "." in name:
                file = self._reader.require_file(name, "library")
                return {}, [_Row({}, (LinkInput(posixpath.splitext(posixpath.basename(file))[0], file=file),))]
            if name not in declared:  # Otherwise its own entry is wrong, and has been reported.
                hint = did_you_mean(name, built) or "; name a shader, an earlier link or a .dxil file"
                self._problems.add(name, f"unknown input '{name}'{hint}")
            return {}, []
        family, shaders = built[name]
        if not family.base.profile.startswith("lib_") or family.base.target != "dxil" or family.base.extension == ".ll":
            self._problems.add(name, f"'{name}' cannot be linked: only a DXIL library (a lib_ profile) can")
        if not names_known_values(pinned, family.axes, self._problems):
            return {}, []
        free = {macro: values for macro, values in family.axes.items() if macro not in pinned}
        rows = []
        for shader in self._matching(name, shaders, pinned):
            values = dict(shader.permutation)
            rows.append(_Row({macro: values.get(macro) for macro in free}, (LinkInput(str(name), unit=shader.id),)))
        return free, rows

    def _join(self, key: str, entry: LinkEntry, built: Built, declared: set[str]) -> tuple[Axes, list[_Row]]:
        axes: Axes = {}
        joined = [_Row({}, ())]
        for written in entry.inputs:
            more_axes, rows = self._rows(written, built, declared)
            shared = [macro for macro in more_axes if macro in axes]
            by_shared: dict[tuple[str | None, ...], list[_Row]] = {}
            for row in rows:
                by_shared.setdefault(tuple(row.values[macro] for macro in shared), []).append(row)
            partners = [(left, by_shared.get(tuple(left.values[macro] for macro in shared), [])) for left in joined]
            if sum(len(rights) for _, rights in partners) > self._limit:
                self._problems.add(key, f"'{key}' has more than the limit of {self._limit:,} permutations")
                return {}, []
            joined = [
                _Row(left.values | right.values, left.inputs + right.inputs)
                for left, rights in partners
                for right in rights
            ]
            axes = axes | {macro: values for macro, values in more_axes.items() if macro not in axes}
        return axes, joined

    def links(
        self, key: str, entry: LinkEntry, inherited: Options, built: Built, declared: set[str], variant: str
    ) -> tuple[Family, list[Link]]:
        passed_on = (
            word
            for each in read_arguments(inherited.all_args)
            if each.name in INHERITED_BY_LINKS
            for word in each.words
        )
        # A link's PDB would need the sources of all its inputs, which DXC's linker does not carry over.
        outputs = inherited.outputs and tuple(each for each in inherited.outputs if each not in ("pdb", "preprocessed"))
        defaults = Options(
            args=tuple(passed_on),
            outputs=outputs,
            extension=inherited.extension,
            blob_extension=inherited.blob_extension,
            output=inherited.output,
            header_variable=inherited.header_variable,
            header_extension=inherited.header_extension,
            shader_model=inherited.shader_model,
        )
        options = defaults.then(self._reader.read(entry))
        if "pdb" in options.formats:
            self._problems.add(
                key, f"the link '{key}' can have no 'pdb'; compile its inputs with -Zi -Qembed_debug instead"
            )
        if "preprocessed" in options.formats:
            self._problems.add(key, f"the link '{key}' has no source, so it can have no 'preprocessed'")
        problems_before = len(self._problems)
        axes, rows = self._join(key, entry, built, declared)
        names = [each if isinstance(each, str) else each.shader for each in entry.inputs]
        if not entry.inputs:
            self._problems.add(key, f"'{key}' has no inputs")
        elif rows and len({each.name for each in rows[0].inputs}) < len(entry.inputs):
            self._problems.add(key, f"two inputs of '{key}' have the same name")
        elif (
            not rows
            and len(self._problems) == problems_before
            and all(name in built or name not in declared for name in names)
        ):
            self._problems.add(key, f"no permutations of the inputs of '{key}' match each other")
        extension = options.extension or ".dxil"
        profile = options.profile_for(self._reader.profile(entry.profile))
        values = {"name": key, "dir": ".", "stem": posixpath.basename(key), "entry": entry.entry}
        values |= {"stage": profile.partition("_")[0], "variant": variant or DEFAULT_VARIANT}
        templates = Templates(
            options.output or written_at(key, "{name}"), options.header_variable, values, axes, self._problems
        )
        base = Link(
            name=str(key),
            stem="",
            profile=profile,
            entry=str(entry.entry),
            args=options.args,
            pipeline=options.pipeline or (),
            formats=options.formats,
            suffixes=options.suffixes(extension),
            extension=extension,
            variant=variant,
            keeps_reflection=options.has_user_writer,
            inputs=(),
            allow_unresolved=tuple(map(str, entry.allow_unresolved)),
        )
        words = {
            macro: dict(zip(choices, naming.axis_words(macro, tuple(choices)), strict=True))
            for macro, choices in axes.items()
            if macro not in templates.named_axes
        }
        links = []
        for row in rows:
            link = named_for(base, templates, row.values)
            stem = naming.with_suffix(
                link.stem, "".join(words[macro][row.values[macro]] for macro in row.values if macro in words)
            )
            permutation = tuple((macro, value) for macro, value in row.values.items() if value is not None)
            stem = naming.within_name_limit(stem, naming.longest_ending(link))
            links.append(structs.replace(link, stem=stem, permutation=permutation, inputs=row.inputs))
        return Family(key, named_for(base, templates, {}), axes, (), options, templates), links
