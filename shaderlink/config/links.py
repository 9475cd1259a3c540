"""Reads a link entry: what its inputs name, and which axes they give it."""

from __future__ import annotations

import posixpath
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from shaderlink.compilers.arguments import read_arguments
from shaderlink.compilers.options import INHERITED_BY_LINKS
from shaderlink.config.budgets import limits_of
from shaderlink.config.family import Axes, Family, named_for, names_known_values
from shaderlink.config.limits import product_of
from shaderlink.config.model import LinkEntry, PinnedInput
from shaderlink.config.nodes import Problems
from shaderlink.config.option_reader import OptionReader
from shaderlink.config.options import Options
from shaderlink.config.templates import DEFAULT_VARIANT, Templates, written_at
from shaderlink.diagnostics import did_you_mean
from shaderlink.job import Link, Profile


@dataclass
class Catalogue:
    """What a link of one variant may name as an input."""

    families: dict[str, Family]  # The shaders and the earlier links, by name.
    entries: dict[str, list[str]]  # The names that each entry gives. A glob or a list of entry points gives several.
    left_out: set[str]  # The entries that are for other variants, or whose errors have been reported.
    # Gives the shader names of the entries that are for other variants. It expands globs, so it is called only for a
    # name that is otherwise unknown.
    names_elsewhere: Callable[[], set[str]]

    def add_link(self, key: str, family: Family | None) -> None:
        if family:
            self.families[key], self.entries[key] = family, [key]
        else:
            self.left_out.add(key)


class Library(NamedTuple):
    """One library of a link: a shader or an earlier link, or else a prebuilt `file`."""

    name: str
    pinned: dict[str, str | None]  # The axes whose values the input fixes, as in `{shader: brdf, defines: {FOG: 1}}`.
    free_axes: Axes  # The library's other axes, which become axes of the link.
    file: str = ""


class LinkFamily(NamedTuple):
    """A link entry, before its permutations are made."""

    family: Family
    libraries: list[Library]

    @property
    def size(self) -> int:
        """The most combinations that there are at any step of joining the libraries, before any `exclude`."""
        shared: dict[str, set[str | None]] = {}
        largest = 1
        for library in (each for each in self.libraries if each.free_axes):
            for macro, values in library.free_axes.items():
                shared[macro] = shared[macro].intersection(values) if macro in shared else set(values)
            largest = max(largest, product_of(map(len, shared.values())))
        return largest


class LinkReader:
    """Checks a config's link entries."""

    def __init__(self, reader: OptionReader, problems: Problems) -> None:
        self._reader, self._problems = reader, problems

    def _library(self, written: str, family: Family, pinned: dict[str, str | None]) -> Library | None:
        base = family.base
        if not Profile(base.profile).is_library or base.target != "dxil" or base.extension == ".ll":
            self._problems.add(written, f"'{base.name}' cannot be linked: only a DXIL library (a lib_ profile) can")
        if not names_known_values(pinned, family.axes, self._problems):
            return None
        return Library(base.name, pinned, {macro: each for macro, each in family.axes.items() if macro not in pinned})

    def _libraries(self, written: str | PinnedInput, catalogue: Catalogue) -> list[Library | None]:
        """The libraries that one item of `inputs` names.

        None stands for a library that cannot be used. Either an error has been reported for it, or it belongs to
        another variant, which is no error.
        """
        name, pinned = (written, {}) if isinstance(written, str) else (written.shader, written.defines)
        if names := catalogue.entries.get(name, [name] if name in catalogue.families else []):
            return [self._library(name, catalogue.families[each], pinned) for each in names]
        if name in catalogue.entries:
            self._problems.add(name, f"'{name}' has no shader to link")
        elif name in catalogue.left_out or name in catalogue.names_elsewhere():
            return [None]  # The input is for another variant, or its own entry already has an error.
        elif isinstance(written, str) and "." in name:
            file = self._reader.require_file(name, "library")
            return [Library(posixpath.splitext(posixpath.basename(file))[0], {}, {}, file)]
        else:
            hint = did_you_mean(name, [*catalogue.entries, *catalogue.families])
            self._problems.add(
                name, f"unknown input '{name}'{hint or '; name a shader, an earlier link or a .dxil file'}"
            )
        return [None]

    def _options(self, key: str, entry: LinkEntry, inherited: Options) -> Options:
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
            budget=inherited.budget,
        )
        options = defaults.then(self._reader.read(entry))
        if "pdb" in options.formats:
            self._problems.add(
                key, f"the link '{key}' can have no 'pdb'; compile its inputs with -Zi -Qembed_debug instead"
            )
        if "preprocessed" in options.formats:
            self._problems.add(key, f"the link '{key}' has no source, so it can have no 'preprocessed'")
        return options

    def read(
        self, key: str, entry: LinkEntry, inherited: Options, catalogue: Catalogue, variant: str
    ) -> LinkFamily | None:
        """Returns None if the link is left out, because an input has an error or belongs to another variant."""
        options = self._options(key, entry, inherited)
        found = [each for written in entry.inputs for each in self._libraries(written, catalogue)]
        libraries = [each for each in found if each]
        if not entry.inputs:
            self._problems.add(key, f"'{key}' has no inputs")
        for name, count in Counter(each.name for each in libraries).items():
            if count > 1:
                self._problems.add(key, f"two inputs of '{key}' have the same name, '{name}'")
        axes: Axes = {}
        for library in libraries:
            for macro, values_of_axis in library.free_axes.items():
                axes.setdefault(macro, values_of_axis)
        extension = options.extension or ".dxil"
        profile = options.profile_for(self._reader.profile(entry.profile))
        values = {"name": key, "dir": ".", "stem": posixpath.basename(key), "entry": entry.entry}
        values |= {"stage": Profile(profile).stage, "variant": variant or DEFAULT_VARIANT}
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
            budget=limits_of(options.budget),
            inputs=(),
            allow_unresolved=tuple(map(str, entry.allow_unresolved)),
        )
        family = Family(key, named_for(base, templates, {}), axes, (), options, templates)
        if not found or None in found:
            return None
        templates.report_unknown()  # This needs the axes of every input.
        return LinkFamily(family, libraries)
