"""Warns of gaps: the places where Visual Studio may compile something other than what MSBuild reports here."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Iterator

from shaderlink.diagnostics import first_few
from shaderlink.files import decode, read_bytes
from shaderlink.importers.msbuild.items import MAX_VALUE_LENGTH, Template
from shaderlink.importers.msbuild.mentions import PROPERTY, SYSTEM_QUERY, Mention, Mentions
from shaderlink.importers.msbuild.overlay import as_on_disk
from shaderlink.importers.msbuild.program import Answer

# A project may name the folder of its own compiler in these properties. Each maps to shaderlink's variable for that.
_COMPILER_FOLDERS = {"FXCToolPath": "SHADERLINK_DXC or SHADERLINK_FXC", "DXCToolPath": "SHADERLINK_DXC"}
# Microsoft.Cpp.Default.props sets the first to the file of the platform's defaults, and the second if that exists.
_PLATFORM_FILE, _HAS_PLATFORM_FILE = "_PlatformDefaultProps", "_PlatformDefaultPropsFound"
_WHOLE_PROPERTY = re.compile(rf"{PROPERTY.pattern}\s*\)")
_FROM_THE_FIRST_WILDCARD = re.compile(r"/[^/]*[*?].*")
_CALLS_A_COMPILER = re.compile(r"\b[df]xc(?:\.exe)?\"?\s", re.IGNORECASE)


def properties_needed(mentions: Mentions) -> list[str]:
    """The properties whose values `Gaps` needs in MSBuild's answer."""
    in_paths = (name for path in (*mentions.probed, *mentions.beside_exclude) for name in PROPERTY.findall(path.text))
    return [*in_paths, *_COMPILER_FOLDERS, _PLATFORM_FILE, _HAS_PLATFORM_FILE, "Platform"]


class Gaps:
    """Compares one answer of MSBuild with what the project's files mention. `folder` is the project's folder."""

    def __init__(self, answer: Answer, mentions: Mentions, folder: str) -> None:
        self._answer, self._mentions, self._folder = answer, mentions, folder
        self._values = {name.lower(): value for name, value in answer.properties.items()}

    def _places(self, path: Mention) -> Iterator[str]:
        """The absolute paths that a mentioned path may mean, each cut before its first wildcard.

        An import is relative to the file that has it, and other paths are relative to the project, so both are given.
        """
        here = os.path.dirname(path.file)
        template = Template(path.text, _WHOLE_PROPERTY, self._values | {"msbuildthisfiledirectory": f"{here}/"})
        if template.length <= MAX_VALUE_LENGTH:
            for start in dict.fromkeys((here, self._folder)):
                whole = os.path.normpath(os.path.join(start, template.filled().replace("\\", "/")))
                yield _FROM_THE_FIRST_WILDCARD.sub("", whole)

    def probed_places(self) -> list[str]:
        return list(dict.fromkeys(place for path in self._mentions.probed for place in self._places(path)))

    def _has_shader_settings(self, imported: Mention) -> bool:
        files = (each for each in self._places(imported) if os.path.isfile(each) and os.access(each, os.R_OK))
        return any("fxcompile" in decode(read_bytes(each)).lower() for each in files)

    def _property_warnings(self) -> Iterator[tuple[Mention, str]]:
        mentions = self._mentions
        deciding = list(mentions.for_shaders)
        for path, condition in mentions.imports.items():
            if condition and self._has_shader_settings(path):
                deciding += condition
        # Only the unset properties that a condition or a wildcard uses are reported here. Any other stays in the items
        # as `$(Name)`, and `fxcompile.py` reports the option that it is in.
        tested = mentions.with_their_sources(mentions.tested)
        for name, each in mentions.unset(deciding).items():
            if name in tested:
                yield each, f"a shader depends on $({each.text}), which nothing sets, so it is taken as empty"
        for each in mentions.with_their_sources(deciding).values():
            if sys.platform != "win32" and SYSTEM_QUERY.match(each.text):
                yield each, f"a shader depends on {each.text}, which may give another answer on Windows"

    def line_warnings(self, real_path: Callable[[str], str]) -> Iterator[tuple[Mention, str]]:
        """The warnings that belong to a line. `real_path` turns a path as MSBuild saw it into the user's own path."""
        for each in self._mentions.in_targets:
            yield each, "this target changes FxCompile items during a build, and those changes are left out"
        for each in self._mentions.escaped_semicolons:
            yield each, f"'{each.text}' is split at %3B too, since MSBuild reports that as a plain semicolon"
        for each in self._mentions.beside_exclude:
            if any(as_on_disk(place) != place for place in map(real_path, self._places(each))):
                yield each, f"correct the letter case of '{each.text}', or Exclude may miss a file on this system"
        yield from self._property_warnings()

    def project_warnings(self) -> Iterator[str]:
        if self._values[_PLATFORM_FILE.lower()] and not self._values[_HAS_PLATFORM_FILE.lower()]:
            yield (
                f"the platform {self._values['platform']} is not installed here, so its defaults for shaders, "
                "such as their model and macros, are left out"
            )
        for name, variables in _COMPILER_FOLDERS.items():
            if folder := self._values[name.lower()]:
                yield f"its {name} names the compiler in {folder}; a config cannot, so set {variables} to that"
        commands = self._answer.items["CustomBuild"]
        if custom := [each["Identity"] for each in commands if _CALLS_A_COMPILER.search(each.get("Command", ""))]:
            yield (
                f"{first_few(custom)}: a CustomBuild step that calls the compiler is left out; "
                "for DXC, have it call shaderlink-dxc"
            )
