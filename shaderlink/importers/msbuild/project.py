"""Has MSBuild evaluate a project in each of its configurations, and warns where it lacked what Visual Studio has."""

from __future__ import annotations

import fnmatch
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from shaderlink.diagnostics import UsageError, first_few
from shaderlink.files import decode, read_bytes, relative_as_text
from shaderlink.importers.msbuild.backslashes import with_backslashes_escaped
from shaderlink.importers.msbuild.items import MAX_VALUE_LENGTH, Item, ItemFiller, Template
from shaderlink.importers.msbuild.mentions import PROPERTY, QUESTION_FOR_WINDOWS, Mention, Mentions, properties_tested
from shaderlink.importers.msbuild.overlay import Overlay
from shaderlink.importers.msbuild.program import Answer, MSBuildError, find_msbuild

_MAX_BYTES = 32 * 2**20
_MAX_CONFIGURATIONS = 256
_MAX_MISSING_IMPORTS = 32
_MISSING_IMPORT = re.compile(r'^(.*)\((\d+),\d+\): error MSB(?:4019|4278): [^"]*"([^"]+)"', re.MULTILINE)
_VC_TARGETS_PATH = re.compile(r"\$\(VCTargetsPath\)", re.IGNORECASE)
_WHOLE_PROPERTY = re.compile(rf"{PROPERTY.pattern}\s*\)")
_SPECIAL_TO_MSBUILD = re.compile(r";|%[0-9A-Fa-f]{2}")
_USUAL_OUT_DIR = "bin/"
_CALLS_A_COMPILER = re.compile(r"\b[df]xc(?:\.exe)?\"?\s", re.IGNORECASE)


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


class _Evaluator:
    """Evaluates one project. `scratch` is a folder for its own files."""

    def __init__(self, file: str, scratch: str) -> None:
        self._file, self._path = file, Path(os.path.abspath(file))
        self._msbuild, self._overlay = find_msbuild(scratch), Overlay(scratch)
        self._project = self._overlay.seen_path(str(self._path))
        self._folder = os.path.dirname(self._project)
        self._missing_imports, self._filler = 0, ItemFiller(file)
        self.warnings: list[str] = []
        self._environment = {name.lower(): value for name, value in os.environ.items()}
        solution = _solution_of(self._path)
        solution_folder = self._environment.get("solutiondir") or (solution and solution.parent)
        self._is_solution_known = bool(solution_folder)
        solution_folder = os.path.join(os.path.abspath(solution_folder or self._path.parent), "")
        self._given = {"SolutionDir": self._overlay.seen_path(solution_folder)}
        if solution:
            self._given |= {"SolutionName": solution.stem, "SolutionFileName": solution.name}
        self._stand_ins = os.path.join(scratch, "VC", "")
        if not self._msbuild.has_cpp_files:
            shutil.copytree(Path(__file__).with_name("stand_ins"), self._stand_ins, copy_function=shutil.copyfile)
            os.chmod(self._stand_ins, 0o700)  # The installed package may be read-only.
            self._given["VCTargetsPath"] = self._stand_ins

    def _shown(self, path: str) -> str:
        return relative_as_text(self._overlay.with_real_paths(path), os.getcwd())

    def _place(self, mention: Mention) -> str:
        return f"{self._shown(mention.file)}:{mention.line}"

    def _warn(self, mention: Mention, text: str) -> None:
        self.warnings.append(f"{self._place(mention)}: {text}")

    def error_for(self, error: MSBuildError) -> UsageError:
        said = self._overlay.with_real_paths(str(error))
        return UsageError(f"{self._file}: error: MSBuild cannot evaluate it: {said}")

    def _supply(self, error: MSBuildError) -> bool:
        """Puts a file where MSBuild missed an import. Returns False if the error has another cause, or no cure."""
        if (match := _MISSING_IMPORT.search(str(error))) is None or self._missing_imports == _MAX_MISSING_IMPORTS:
            return False
        self._missing_imports += 1
        # For one of Visual Studio's own files, .NET 10 prints the path as the project writes it.
        missing = self._stand_ins.join(_VC_TARGETS_PATH.split(match[3].replace("\\", os.sep)))
        if self._overlay.add_spelling(missing):
            return True
        if not self._overlay.add_empty_project(missing):
            return False
        if not _is_below(missing, [self._stand_ins]):  # Visual Studio's other files are for assemblers and the like.
            hint = (
                "" if self._is_solution_known else ". No solution lists the project, so you may need to set SolutionDir"
            )
            self._warn(
                Mention("", match[1], int(match[2])),
                f"the import {self._shown(missing)} does not exist, so any settings that it has are left out{hint}",
            )
        return True

    def _mentions(self, given: Mapping[str, str]) -> Mentions:
        while True:
            try:
                files = self._msbuild.files_of(self._project, given)
                break
            except MSBuildError as error:
                if not self._supply(error):
                    raise
        mentions = Mentions()
        for file in files:
            is_microsofts = _is_below(file, [self._stand_ins, *self._msbuild.own_folders])
            mentions.read(file, only_definitions=is_microsofts)
            if is_microsofts:
                continue
            text = decode(read_bytes(file))
            if sys.platform != "win32" and (escaped := with_backslashes_escaped(text)):
                self._overlay.replace(file, escaped.encode(errors="replace"))
            if "$(msbuildthisfiledirectory" in text.lower() and (
                sign := _SPECIAL_TO_MSBUILD.search(os.path.dirname(file))
            ):
                self.warnings.append(
                    f"{self._shown(file)}: MSBuild may misread the '{sign[0]}' in $(MSBuildThisFileDirectory); "
                    "rename that folder, and import again"
                )
        return mentions

    def _unset(
        self, properties: dict[str, Mention], mentions: Mentions, given: Mapping[str, str]
    ) -> dict[str, Mention]:
        known = {*mentions.definitions, *self._environment, *map(str.lower, given), "visualstudioversion", "os"}
        return {
            name: each
            for name, each in properties.items()
            if name not in known and not name.startswith("msbuild") and not QUESTION_FOR_WINDOWS.match(name)
        }

    def _paths_meant(self, mention: Mention, properties: Mapping[str, str]) -> Iterator[str]:
        """The files that a path in the project's text may mean. An import's starts at the file that has it."""
        here = os.path.dirname(mention.file)
        values = {name.lower(): value for name, value in properties.items()} | {"msbuildthisfiledirectory": f"{here}/"}
        if (template := Template(mention.text, _WHOLE_PROPERTY, values)).length <= MAX_VALUE_LENGTH:
            for start in dict.fromkeys((here, self._folder)):
                yield os.path.normpath(os.path.join(start, template.filled().replace("\\", "/")))

    def _add_spellings(self, mentions: Mentions, properties: Mapping[str, str]) -> bool:
        """In another letter case, `Exists` is false and a wildcard's folder is empty, and MSBuild says nothing."""
        paths = (path for each in mentions.probed for path in self._paths_meant(each, properties))
        added = [self._overlay.add_spelling(re.sub(r"/[^/]*[*?].*", "", each)) for each in dict.fromkeys(paths)]
        return any(added)

    def _ask(self, given: Mapping[str, str], item_types: tuple[str, ...]) -> tuple[Answer, Mentions, dict[str, str]]:
        """MSBuild's answer, what the files that it read mention, and the places of the properties that nothing sets."""
        # A project that imports none of Visual Studio's files still means these properties as Visual Studio does.
        usual = {"projectdir": os.path.join(self._folder, ""), "projectname": self._path.stem, "intdir": "obj/"}
        usual |= dict.fromkeys(("outdir", "targetdir"), _USUAL_OUT_DIR)
        while True:
            mentions = self._mentions(given)
            used = self._unset(mentions.with_their_sources(mentions.in_shader_values), mentions, given)
            # MSBuild would turn `/I $(Sdk) /Zpr` into `/I /Zpr`, so such a property gets its own name for a value.
            # That would change the outcome of a condition, and a project that tests a property expects it to be unset.
            tested = mentions.with_their_sources(mentions.in_conditions).keys() - usual.keys()
            marked = {name: each for name, each in used.items() if name not in tested}
            defaults = {each.text: usual.get(name, f"$({each.text})") for name, each in marked.items()}
            in_paths = (name for each in (*mentions.probed, *mentions.excluded) for name in PROPERTY.findall(each.text))
            wanted = {name.lower(): name for name in (*in_paths, "OutDir", "IntDir", "TargetDir", "IncludePath")}
            answer = self._msbuild.ask(self._project, given, defaults, wanted.values(), item_types)
            if sys.platform == "win32" or not self._add_spellings(mentions, answer.properties):
                unset = {f"$({each.text})": self._place(each) for name, each in marked.items() if name not in usual}
                return answer, mentions, unset

    def _has_shader_settings(self, imported: Mention, properties: Mapping[str, str]) -> bool:
        files = filter(os.path.isfile, self._paths_meant(imported, properties))
        return any(os.access(each, os.R_OK) and "fxcompile" in decode(read_bytes(each)).lower() for each in files)

    def _warn_of_the_unseen(self, answer: Answer, mentions: Mentions, given: Mapping[str, str]) -> None:
        """Warns of each thing that may make Visual Studio compile other shaders than the answer has."""
        for each in mentions.in_targets:
            self._warn(each, "this target changes FxCompile items during a build, and those changes are left out")
        for each in mentions.escaped_semicolons:
            self._warn(each, f"'{each.text}' is split at %3B too, since MSBuild reports that as a plain semicolon")
        tested = mentions.with_their_sources(mentions.in_conditions)
        used = mentions.with_their_sources(mentions.in_shader_values)
        deciding = {name: each for name, each in used.items() if name in tested}
        conditions = [
            *mentions.shader_conditions,
            *(each for name in used for each in mentions.definition_conditions.get(name, ())),
            *(
                each
                for path, each in mentions.import_conditions.items()
                if self._has_shader_settings(path, answer.properties)
            ),
        ]
        in_conditions = properties_tested(conditions)
        deciding |= {each.text.lower(): each for each in in_conditions}
        for each in self._unset(deciding, mentions, given).values():
            self._warn(each, f"a shader depends on $({each.text}), which nothing sets, so it is taken as empty")
        for each in mentions.with_their_sources([*mentions.in_shader_values, *in_conditions]).values():
            if sys.platform != "win32" and QUESTION_FOR_WINDOWS.match(each.text):
                self._warn(each, f"a shader depends on {each.text}, which may give another answer on Windows")
        for each in (each for each in mentions.probed if "*" in each.text):
            for path in (path for path in self._paths_meant(each, answer.properties) if PROPERTY.search(path)):
                self._warn(each, f"'{each.text}' matches nothing, because $({PROPERTY.findall(path)[0]}) is not set")
        sources = [os.path.normpath(each["FullPath"]) for each in answer.items["FxCompile"]]
        for each in mentions.excluded:
            for pattern in (path.replace("[", "[[]") for path in self._paths_meant(each, answer.properties)):
                kept = (source for source in sources if not fnmatch.fnmatch(source, pattern))
                if any(fnmatch.fnmatch(source.casefold(), pattern.casefold()) for source in kept):
                    self._warn(each, f'Exclude="{each.text}" misses a file on this system; correct its letter case')
        commands = answer.items["CustomBuild"]
        if custom := [each["Identity"] for each in commands if _CALLS_A_COMPILER.search(each.get("Command", ""))]:
            self.warnings.append(
                f"{self._file}: {first_few(custom)}: a CustomBuild step that calls the compiler is left out; "
                "for DXC, have it call shaderlink-dxc"
            )

    def _configuration(self, name: str, platform: str) -> Configuration:
        given = self._given | {"Configuration": name, "Platform": platform}
        answer, mentions, unset = self._ask(given, ("FxCompile", "ClCompile", "CustomBuild"))
        self._warn_of_the_unseen(answer, mentions, given)
        real = self._overlay.with_real_paths
        lists = [each.get("AdditionalIncludeDirectories", "") for each in answer.items["ClCompile"]]
        folders = real(";".join(dict.fromkeys([*lists, answer.properties["IncludePath"]]))).split(";")
        output_folders = [folder for each in ("OutDir", "IntDir", "TargetDir") if (folder := answer.properties[each])]
        return Configuration(
            name,
            platform,
            [self._filler.item({key: real(text) for key, text in each.items()}) for each in answer.items["FxCompile"]],
            [real(each) for each in output_folders] or [_USUAL_OUT_DIR],
            [each.strip() for each in folders if each.strip()],
            unset,
        )

    def configurations(self) -> list[Configuration]:
        # A sheet may declare the configurations, and MSBuild needs one to get as far as that sheet.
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
