"""Expands a shader entry into families: one for each of its files and entry points, with all its permutations."""

from __future__ import annotations

import itertools
import os
import posixpath
import re
from collections.abc import Iterator

from shaderlink.config import globs
from shaderlink.config.budgets import limits_of, refuse_unknowable
from shaderlink.config.family import Axes, Family, defined, named_for, names_known_values, with_choice_options
from shaderlink.config.limits import product_of
from shaderlink.config.model import Choice, ShaderEntry, Variant
from shaderlink.config.nodes import Problems, folder_of
from shaderlink.config.option_reader import PROFILE, SHADER_MODEL, OptionReader
from shaderlink.config.options import Options
from shaderlink.config.targets import problems_of, translation_for
from shaderlink.config.templates import DEFAULT_VARIANT, Templates, written_at
from shaderlink.files import relative_path
from shaderlink.job import EXTENSIONS, Job, Profile, language_of

_ENTRY_POINT = re.compile(r"[A-Za-z_]\w*")


class ShaderReader:
    """Makes the families of a config's shader entries."""

    def __init__(self, root: str, reader: OptionReader, problems: Problems, fingerprints: dict[str, int]) -> None:
        self._root, self._reader, self._problems, self._fingerprints = root, reader, problems, fingerprints
        self._found: dict[int, list[tuple[str, str]]] = {}  # By the id of an entry.

    def family_count(self, entry: ShaderEntry) -> int:
        return product_of([len(self._files(entry)), 1 if isinstance(entry.entry, str) else len(entry.entry)])

    def job_count(self, entry: ShaderEntry) -> int:
        """How many jobs an entry has in one variant, before `exclude`. They are counted without being made."""
        return product_of([self.family_count(entry), *map(len, entry.permutations.values())])

    def _files(self, entry: ShaderEntry) -> list[tuple[str, str]]:
        if id(entry) not in self._found:
            self._found[id(entry)] = self._find_files(entry)
        return self._found[id(entry)]

    def _find_files(self, entry: ShaderEntry) -> list[tuple[str, str]]:
        """Two paths for each source: one relative to the root, and one relative to the folder where the glob starts."""
        if not globs.is_glob(entry.source):
            source = self._reader.require_file(entry.source, "source")
            return [(source, posixpath.basename(source))]
        try:
            base, found = globs.expand(folder_of(entry.source), entry.source, self._fingerprints)
        except OSError as error:
            self._problems.add(entry.source, f"the glob cannot read {error.filename}: {error.strerror}")
            return []
        if not found:
            self._problems.add(entry.source, f"the glob '{entry.source}' matches no file")
        folder = relative_path(os.path.join(self._root, self._reader.path(entry.source, base)), self._root)
        ignored = globs.Patterns(entry.ignore)
        kept = [each for each in found if ignored.first_match(each) is None]
        for name in (each for each in kept if re.search("[\ud800-\udfff]", each)):
            self._problems.add(entry.source, f"the file name {os.fsencode(name)!r} is not UTF-8; rename the file")
        return [(each if folder == "." else f"{folder}/{each}", each) for each in kept]

    def _profile(
        self, key: str, entry: ShaderEntry, relative: str, patterns: globs.Patterns, profiles: list[str]
    ) -> str:
        if isinstance(entry.profile, dict):
            if (index := patterns.first_match(relative)) is not None:
                return self._reader.profile(profiles[index])
            self._problems.add(
                key, f"'{relative}' matches no pattern under 'profile'; add one, or list it under 'ignore'"
            )
        elif entry.profile is not None:
            return self._reader.profile(entry.profile)
        elif language_of(relative) != "llvm":
            self._problems.add(key, f"'{key}' lacks the key 'profile'; add one, such as 'profile: ps_6_0'")
        return ""

    def _axes(self, entry: ShaderEntry) -> tuple[Axes, tuple[dict[str, str | None], ...]]:
        axes: Axes = {}
        for macro, values in entry.permutations.items():
            axes[self._reader.macro(macro)] = dict.fromkeys(each if each is None else str(each) for each in values)
            if not values:
                self._problems.add(macro, f"'{macro}' has no values; write [null] to leave it undefined")
            elif len(axes[macro]) < len(values):
                self._problems.add(macro, f"'{macro}' repeats a value, so two jobs would have the same output")
        valid = tuple(each for each in entry.exclude if each and names_known_values(each, axes, self._problems))
        return axes, valid

    def _choice(self, written: Choice) -> Options:
        """Read a named choice, such as `{HALF: 1, args: [-enable-16bit-types]}`.

        Each key is a macro, unless both its name and its value fit an option. So `profile: ps_6_6` sets the profile,
        and `profile: 1` defines the macro `profile`.
        """
        layer = Variant()
        for key, value in written.items():
            if key == "defines" and isinstance(value, dict):
                layer.defines |= value
            elif key == "args" and (
                isinstance(value, tuple) or (isinstance(value, str) and re.match("[-/][A-Za-z]", value))
            ):
                layer.args = value if isinstance(value, tuple) else (value,)
            elif not isinstance(value, str | None):
                self._problems.add(
                    key, f"the macro '{key}' takes one value; a choice may also have 'args' and 'defines'"
                )
            elif key == "profile" and PROFILE.fullmatch(value or ""):
                layer.profile = value
            elif key == "shader_model" and SHADER_MODEL.fullmatch(value or ""):
                layer.shader_model = value
            else:
                layer.defines[key] = value
        if (options := self._reader.read(layer)).target:
            self._problems.add(layer.args[0], "a choice cannot change the target; make that a variant")
        return options

    def families(self, key: str, entry: ShaderEntry, options: Options, variant: str) -> Iterator[Family]:
        axes, exclusions = self._axes(entry)
        is_glob, has_entry_list = globs.is_glob(entry.source), not isinstance(entry.entry, str)
        entry_points = (entry.entry,) if isinstance(entry.entry, str) else entry.entry
        if not entry_points:
            self._problems.add(key, f"'{key}' has an empty list of entry points")
        for name in (each for each in entry_points if not _ENTRY_POINT.fullmatch(each)):
            self._problems.add(name, f"'{name}' is not the name of a function")
        defines = defined(options.defines)
        choices: dict[tuple[str, str | None], Options] = {
            (axis, value): self._choice(written)
            for axis, values in entry.permutations.items()
            if isinstance(values, dict)
            for value, written in values.items()
        }
        by_pattern = entry.profile if isinstance(entry.profile, dict) else {}
        patterns, profiles = globs.Patterns(by_pattern), list(by_pattern.values())
        for (source, relative), entry_point in itertools.product(self._files(entry), entry_points):
            language = entry.language or language_of(source)
            is_llvm, stem = language == "llvm", posixpath.splitext(relative)[0]
            extension = ".ll" if is_llvm else options.extension or EXTENSIONS[options.target or "dxil"]
            if entry.profile is None and (options.profile or any(each.profile for each in choices.values())):
                profile = ""  # The variant or a choice supplies it.
            else:
                profile = self._profile(key, entry, relative, patterns, profiles)
            if not is_llvm:
                profile = options.profile_for(profile)
            name = (stem if is_glob else str(key)) + (f"_{entry_point}" if has_entry_list else "")
            values = {
                "name": name if entry.output is None else key,
                "dir": posixpath.dirname(stem) or ".",
                "stem": posixpath.basename(stem),
                "entry": entry_point,
                "stage": Profile(profile).stage,
                "variant": variant or DEFAULT_VARIANT,
            }
            output = entry.output or options.output or written_at(key, "{name}")
            templates = Templates(output, options.header_variable, values, axes, self._problems)
            templates.report_unknown()
            if entry.output is not None and (is_glob or has_entry_list):
                name = posixpath.normpath(templates.path({}, without_variant=True))
            job = Job(
                name=name,
                stem="",
                profile=profile,
                entry=str(entry_point),
                args=options.all_args,
                pipeline=options.pipeline or (),
                formats=("binary",) if is_llvm else options.formats,
                suffixes=("",) if is_llvm else options.suffixes(extension),
                extension=extension,
                variant=variant,
                keeps_reflection=options.has_user_writer,
                target=options.target or "dxil",
                translation=translation_for(options.target, options.translations),
                budget=limits_of(options.budget),
                source=source,
                defines=defines,
                include_dirs=options.all_include_dirs,
                slang_args=options.slang_args if language == "slang" else (),
                convention=options.convention,
                stated_language=entry.language,
            )
            refuse_unknowable(key, job, self._problems)
            to_check = [job]
            if choices and job.target == "dxbc":  # A choice may bring a profile or an argument that FXC lacks.
                to_check = [with_choice_options(job, [choice]) for choice in choices.values()]
            for each in to_check:
                for problem in problems_of(each, options):
                    self._problems.add(key, f"'{key}' {problem}")
            yield Family(key, named_for(job, templates, {}), axes, exclusions, options, templates, is_glob, choices)
