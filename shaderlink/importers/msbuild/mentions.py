"""Notes the properties and paths that a project's text mentions, because MSBuild does not say which it failed to find.

No condition is evaluated here, and no property gets a value. What is noted only decides what to ask MSBuild, and what
to warn about.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple
from xml.parsers import expat

from shaderlink.diagnostics import UsageError

PROPERTY = re.compile(r"\$\(\s*(?!Registry:)([A-Za-z_][\w-]*)", re.IGNORECASE)
# These functions may give another result on Windows. They are noted as if they were properties, so that a shader that
# depends on one gets a warning.
SYSTEM_QUERY = re.compile(r"\b(?:Registry:|GetRegistryValue|IsOSPlatform|IsOsUnixLike)", re.IGNORECASE)
_EXISTS = re.compile(r"Exists\s*\(\s*'([^']*)'", re.IGNORECASE)
_LISTS = ("preprocessordefinitions", "additionalincludedirectories")


class Mention(NamedTuple):
    """A piece of a project's text, and where it stands."""

    text: str
    file: str
    line: int


@dataclass
class Mentions:
    """What some project files mention."""

    # For each property that a file defines, its "sources": the properties in its values and conditions. MSBuild ignores
    # the letter case of a name, so the keys are in lower case. Each condition has an entry too, under a name such as
    # `condition 7` that no property can have. The elements below it refer to that entry, and so need not each repeat a
    # long condition's properties.
    sources: dict[str, list[Mention]] = field(default_factory=dict)
    for_shaders: list[Mention] = field(default_factory=list)  # The properties in and around `FxCompile` elements.
    tested: list[Mention] = field(default_factory=list)  # The properties in conditions and in wildcards.
    imports: dict[Mention, list[Mention]] = field(default_factory=dict)  # The path of each, and its condition.
    # The paths in imports, wildcards and `Exists`, which MSBuild may fail to find without reporting it.
    probed: list[Mention] = field(default_factory=list)
    beside_exclude: list[Mention] = field(default_factory=list)  # The paths of a wildcard that has an `Exclude`.
    in_targets: list[Mention] = field(default_factory=list)  # `FxCompile` elements that only a build reaches.
    escaped_semicolons: list[Mention] = field(default_factory=list)

    def with_their_sources(self, properties: Iterable[Mention]) -> dict[str, Mention]:
        """The first mention of each of these properties, and of each one that decides their values."""
        found: dict[str, Mention] = {}
        for each in (pending := list(properties)):
            if each.text.lower() not in found:
                found[each.text.lower()] = each
                pending.extend(self.sources.get(each.text.lower(), ()))
        return found

    def unset(self, properties: Iterable[Mention]) -> dict[str, Mention]:
        """Those of the properties and their sources that nothing defines. Names that start with `MSBuild` are set."""
        return {
            name: each
            for name, each in self.with_their_sources(properties).items()
            if name not in self.sources and not name.startswith("msbuild") and not SYSTEM_QUERY.match(name)
        }

    def define(self, names: Iterable[str]) -> None:
        """Notes properties that get their values from elsewhere than the project's own files."""
        for name in names:
            self.sources.setdefault(name.lower(), [])


class _Element(NamedTuple):
    """An element whose end has not been read yet."""

    name: str
    line: int
    text: list[str]
    # The entry in `Mentions.sources` for the innermost condition around the element. Empty if there is none.
    condition: list[Mention]


class _Reader:
    """Parses one project file, and adds what it mentions to `mentions`."""

    def __init__(self, file: str, mentions: Mentions) -> None:
        self._file, self._mentions = file, mentions
        self._open = [_Element("", 0, [], [])]
        self._parser = expat.ParserCreate()
        self._parser.StartElementHandler, self._parser.EndElementHandler = self._start, self._end
        self._parser.CharacterDataHandler = lambda text: self._open[-1].text.append(text)

    def read(self, text: str) -> None:
        try:
            self._parser.Parse(text.encode(errors="replace").decode(), True)
        except expat.ExpatError as error:
            raise UsageError(f"{self._file}:{error.lineno}: error: {expat.ErrorString(error.code)}") from None

    def _properties(self, text: str, line: int) -> list[Mention]:
        names = [*PROPERTY.findall(text), *SYSTEM_QUERY.findall(text)]
        return [Mention(name, self._file, line) for name in dict.fromkeys(names)]

    def _paths(self, text: str, line: int) -> list[Mention]:
        return [Mention(each.strip(), self._file, line) for each in text.split(";") if each.strip()]

    def _is_in_target(self) -> bool:
        return len(self._open) > 2 and self._open[2].name == "target"  # A target is always a child of the project.

    def _condition(self, text: str, line: int) -> list[Mention]:
        """Notes the condition of the element that starts now, and returns the value for its `_Element.condition`."""
        mentions, outer = self._mentions, self._open[-1].condition
        mentions.probed += self._paths(";".join(_EXISTS.findall(text)), line)
        if not (properties := self._properties(text, line)):
            return outer
        mentions.tested += properties
        name = f"condition {len(mentions.sources)}"
        mentions.sources[name] = properties + outer
        return [Mention(name, self._file, line)]

    def _note_wildcards(self, attributes: dict[str, str], line: int) -> None:
        wildcards = [each for each in self._paths(attributes.get("Include", ""), line) if "*" in each.text]
        self._mentions.probed += wildcards
        self._mentions.tested += self._properties(";".join(each.text for each in wildcards), line)
        if wildcards and "Exclude" in attributes:
            self._mentions.beside_exclude += wildcards + self._paths(attributes["Exclude"], line)

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        mentions, parent = self._mentions, self._open[-1]
        name, line = name.lower(), self._parser.CurrentLineNumber
        if name == "target" or self._is_in_target():
            self._open.append(_Element(name, line, [], []))
            if (parent.name, name) == ("itemgroup", "fxcompile"):
                mentions.in_targets.append(Mention(name, self._file, line))
            return
        condition = self._condition(attributes.pop("Condition", ""), line)
        self._open.append(_Element(name, line, [], condition))
        if name == "import":
            path = attributes.get("Project", "")
            mentions.probed += self._paths(path, line)
            mentions.imports[Mention(path, self._file, line)] = condition
        elif "fxcompile" in (parent.name, name):
            mentions.for_shaders += condition + self._properties(" ".join(attributes.values()), line)
            self._note_wildcards(attributes, line)

    def _end(self, _name: str) -> None:
        mentions, element = self._mentions, self._open.pop()
        parent, text = self._open[-1], "".join(element.text)
        if self._is_in_target():
            return
        if parent.name == "propertygroup":
            sources = self._properties(text, element.line) + element.condition
            mentions.sources.setdefault(element.name, []).extend(sources)
        elif parent.name == "fxcompile":
            mentions.for_shaders += self._properties(text, element.line)
            if element.name in _LISTS and "%3b" in text.lower():
                mentions.escaped_semicolons.append(Mention(text.strip(), self._file, element.line))


def note_mentions(text: str, file: str, mentions: Mentions) -> None:
    _Reader(file, mentions).read(text)
