"""Has MSBuild evaluate a project in each of its configurations, and warns of what may differ in Visual Studio."""

from __future__ import annotations

import os
import re
import shutil
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from shaderlink.diagnostics import UsageError
from shaderlink.files import decode, read_bytes, relative_as_text
from shaderlink.importers.msbuild.backslashes import with_backslashes_escaped
from shaderlink.importers.msbuild.gaps import Gaps, properties_needed
from shaderlink.importers.msbuild.items import Item, ItemFiller
from shaderlink.importers.msbuild.mentions import Mention, Mentions, note_mentions
from shaderlink.importers.msbuild.overlay import Overlay
from shaderlink.importers.msbuild.program import Answer, MSBuildError, find_msbuild

_MAX_BYTES = 32 * 2**20
_MAX_CONFIGURATIONS = 256
_MAX_MISSING_IMPORTS = 32
_MISSING_IMPORT = re.compile(r'^(.*)\((\d+),\d+\): error MSB(?:4019|4278): [^"]*"([^"]+)"', re.MULTILINE)
_VC_TARGETS_PATH = re.compile(r"\$\(VCTargetsPath\)", re.IGNORECASE)
_OWN_PLACE = re.compile(r"\$\(\s*(MSBuildThisFile(?:Directory|FullPath))", re.IGNORECASE)
_SPECIAL_TO_MSBUILD = re.compile(r";|%[0-9A-Fa-f]{2}")
_OUTPUT_FOLDERS = ("OutDir", "IntDir", "TargetDir")
_USUAL_OUT_DIR = "bin/"


class Configuration(NamedTuple):
    """A project in one configuration. Paths are as the project spells them, and start at its folder."""

    name: str
    platform: str
    items: list[Item]
    output_folders: list[str]
    cpp_include_folders: list[str]
    unset: dict[str, str]  # For each `$(Name)` that is left in the items, the file and line that use it.


def _solution_of(project: Path) -> Path | None:
    """The nearest solution, in the project's folder or above it, that lists the project."""
    for folder in project.parents:
        listed = f'"{project.relative_to(folder).as_posix()}"'.casefold()
        for solution in sorted(each for each in folder.glob("*.sln*") if each.suffix in (".sln", ".slnx")):
            readable = solution.is_file() and os.access(solution, os.R_OK)
            if readable and listed in decode(read_bytes(str(solution))).replace("\\", "/").casefold():
                return solution
    return None


def _is_below(file: str, folders: list[str]) -> bool:
    return any(Path(file).is_relative_to(os.path.normpath(each)) for each in folders)


def _refuse_misread_folder(text: str, file: str) -> None:
    """MSBuild does not escape a file's own path, so it reads the folder `a%41;b` as the list of `aA` and `b`."""
    if (used := _OWN_PLACE.search(text)) and (sign := _SPECIAL_TO_MSBUILD.search(os.path.dirname(file))):
        raise MSBuildError(f"it misreads the '{sign[0]}' in the $({used[1]}) of {file}; rename that folder")


class _Evaluator:
    """Evaluates one project. `scratch` is a folder for its own files."""

    def __init__(self, file: str, scratch: str) -> None:
        self._file, self._path = file, Path(os.path.abspath(file))
        self._msbuild, self._overlay = find_msbuild(scratch), Overlay(scratch)
        self._project = self._overlay.seen_path(str(self._path))
        self._folder = os.path.dirname(self._project)
        self._missing_imports, self._filler = 0, ItemFiller(file)
        self.warnings: list[str] = []
        environment = {name.lower(): value for name, value in os.environ.items()}
        solution = _solution_of(self._path)
        solution_folder = environment.get("solutiondir") or (solution and solution.parent)
        self._is_solution_known = bool(solution_folder)
        solution_folder = os.path.join(os.path.abspath(solution_folder or self._path.parent), "")
        self._given = {"SolutionDir": self._overlay.seen_path(solution_folder)}
        if solution:
            self._given |= {"SolutionName": solution.stem, "SolutionFileName": solution.name}
        self._fallbacks = os.path.join(scratch, "VC", "")
        if not self._msbuild.has_cpp_files:
            shutil.copytree(Path(__file__).with_name("cpp_fallbacks"), self._fallbacks, copy_function=shutil.copyfile)
            os.chmod(self._fallbacks, 0o700)  # The installed package may be read-only.
            self._given["VCTargetsPath"] = self._fallbacks

    def _shown(self, path: str) -> str:
        return relative_as_text(self._overlay.with_real_paths(path), os.getcwd())

    def _place(self, mention: Mention) -> str:
        return f"{self._shown(mention.file)}:{mention.line}"

    def _warn(self, mention: Mention, text: str) -> None:
        self.warnings.append(f"{self._place(mention)}: {text}")

    def error_for(self, error: MSBuildError) -> UsageError:
        said = self._overlay.with_real_paths(str(error))
        return UsageError(f"{self._file}: error: MSBuild cannot evaluate it: {said}")

    def _supply_missing_import(self, error: MSBuildError) -> bool:
        """If MSBuild missed an import, puts the file or an empty project at that path. Returns whether to try again."""
        if (match := _MISSING_IMPORT.search(str(error))) is None or self._missing_imports == _MAX_MISSING_IMPORTS:
            return False
        self._missing_imports += 1
        # For one of Visual Studio's own files, .NET 10 prints the path with `$(VCTargetsPath)` not filled in.
        missing = self._fallbacks.join(_VC_TARGETS_PATH.split(match[3].replace("\\", os.sep)))
        if self._overlay.add_spelling(missing):
            return True
        if not self._overlay.add_empty_project(missing):
            return False
        # Visual Studio's own files that we have no fallback for concern assemblers and the like, and need no warning.
        if not _is_below(missing, [self._fallbacks]):
            hint = (
                "" if self._is_solution_known else ". No solution lists the project, so you may need to set SolutionDir"
            )
            self._warn(
                Mention("", match[1], int(match[2])),
                f"the import {self._shown(missing)} does not exist, so any settings that it has are left out{hint}",
            )
        return True

    def _files(self, given: Mapping[str, str]) -> list[str]:
        while True:
            try:
                return self._msbuild.files_of(self._project, given)
            except MSBuildError as error:
                if not self._supply_missing_import(error):
                    raise

    def _read_files(self, given: Mapping[str, str]) -> Mentions:
        """Notes what the project and its imports mention, and prepares each of them for this system's MSBuild."""
        mentions, of_microsoft = Mentions(), Mentions()
        for file in self._files(given):
            text = decode(read_bytes(file))
            if _is_below(file, [self._fallbacks, *self._msbuild.own_folders]):
                note_mentions(text, file, of_microsoft)
                continue
            _refuse_misread_folder(text, file)
            note_mentions(text, file, mentions)
            if sys.platform != "win32" and (escaped := with_backslashes_escaped(text)):
                self._overlay.replace(file, escaped)
        mentions.define(filter(str.isidentifier, of_microsoft.sources))
        mentions.define([*os.environ, *given, "VisualStudioVersion", "OS"])
        return mentions

    def _ask(self, given: Mapping[str, str], item_types: tuple[str, ...]) -> tuple[Answer, Mentions, dict[str, str]]:
        """Returns MSBuild's answer, what the project's files mention, and the file and line of each unset `$(Name)`."""
        # A project may use `$(OutDir)` and its like without importing Visual Studio's files, so they get usual values.
        usual = {"projectdir": os.path.join(self._folder, ""), "projectname": self._path.stem, "intdir": "obj/"}
        usual |= dict.fromkeys(("outdir", "targetdir"), _USUAL_OUT_DIR)
        while True:
            mentions = self._read_files(given)
            used = mentions.unset([*mentions.for_shaders, *mentions.tested])
            defaults = {each.text: usual[name] for name, each in used.items() if name in usual}
            mentions.define(usual)
            # With `Sdk` unset, MSBuild would turn `/I $(Sdk) /Zpr` into `/I /Zpr`. So an unset property gets the text
            # `$(Sdk)` as its value, which shows in the items. A property that a condition or a wildcard uses stays
            # empty, since a value would change their outcome.
            tested = mentions.with_their_sources(mentions.tested)
            marked = [each for name, each in mentions.unset(mentions.for_shaders).items() if name not in tested]
            defaults |= {each.text: f"$({each.text})" for each in marked}
            names = (*properties_needed(mentions), *_OUTPUT_FOLDERS, "IncludePath")
            wanted = {name.lower(): name for name in names}.values()
            answer = self._msbuild.ask(self._project, given, defaults, wanted, item_types)
            # If a path is in the wrong letter case, `Exists` is false and a wildcard finds nothing, with no message. So
            # each such path is added to the overlay, and MSBuild is asked again.
            respelled = list(filter(self._overlay.add_spelling, Gaps(answer, mentions, self._folder).probed_places()))
            if not respelled:
                return answer, mentions, {f"$({each.text})": self._place(each) for each in marked}

    def _configuration(self, name: str, platform: str) -> Configuration:
        given = self._given | {"Configuration": name, "Platform": platform}
        answer, mentions, unset = self._ask(given, ("FxCompile", "ClCompile", "CustomBuild"))
        real, gaps = self._overlay.with_real_paths, Gaps(answer, mentions, self._folder)
        for mention, text in gaps.line_warnings(real):
            self._warn(mention, text)
        self.warnings += [f"{self._file}: {real(each)}" for each in gaps.project_warnings()]
        lists = [each.get("AdditionalIncludeDirectories", "") for each in answer.items["ClCompile"]]
        folders = real(";".join(dict.fromkeys([*lists, answer.properties["IncludePath"]]))).split(";")
        output_folders = [folder for each in _OUTPUT_FOLDERS if (folder := answer.properties[each])]
        return Configuration(
            name,
            platform,
            [self._filler.item({key: real(text) for key, text in each.items()}) for each in answer.items["FxCompile"]],
            [real(each) for each in output_folders] or [_USUAL_OUT_DIR],
            [each.strip() for each in folders if each.strip()],
            unset,
        )

    def configurations(self) -> list[Configuration]:
        # To list the configurations, MSBuild must evaluate the project in one of them, since an imported property sheet
        # may declare more. The first that the project's text declares is used for that.
        text = decode(read_bytes(str(self._path)))
        first = re.search(r'<ProjectConfiguration\s+Include="([\w .-]+)\|([\w .-]+)"', text)
        name, platform = first.groups() if first else ("Debug", "x64")
        answer, _, _ = self._ask(self._given | {"Configuration": name, "Platform": platform}, ("ProjectConfiguration",))
        declared = dict.fromkeys(each["Identity"] for each in answer.items["ProjectConfiguration"])
        if len(declared) > _MAX_CONFIGURATIONS:
            raise UsageError(f"{self._file}: error: it passes the limit of {_MAX_CONFIGURATIONS} configurations")
        pairs = (each.partition("|") for each in declared or ("Debug|x64", "Release|x64"))
        return [self._configuration(name, platform) for name, _, platform in pairs]


def evaluate(file: str) -> tuple[list[Configuration], list[str]]:
    """The project's configurations, and the warnings."""
    try:
        read_bytes(file, _MAX_BYTES)
    except OSError as error:
        raise UsageError(f"{file}: error: cannot read it: {error.strerror}") from None
    with tempfile.TemporaryDirectory(prefix="shaderlink-") as scratch:
        evaluator = _Evaluator(file, os.path.realpath(scratch))
        try:
            return evaluator.configurations(), evaluator.warnings
        except MSBuildError as error:
            raise evaluator.error_for(error) from None
