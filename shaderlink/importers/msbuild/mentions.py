"""Notes the properties and paths that a project's text mentions, because MSBuild does not say which it failed to find.

Conditions are not evaluated here. What is noted only decides what to ask MSBuild, and what to warn about.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple
from xml.parsers import expat

from shaderlink.diagnostics import UsageError
from shaderlink.files import decode, read_bytes

PROPERTY = re.compile(r"\$\(\s*(?!Registry:)([A-Za-z_][\w-]*)", re.IGNORECASE)
# These are noted as if they were properties, so that it shows when a shader depends on one.
QUESTION_FOR_WINDOWS = re.compile(r"\b(?:Registry:|GetRegistryValue|IsOSPlatform|IsOsUnixLike)", re.IGNORECASE)
_EXISTS = re.compile(r"Exists\s*\(\s*'([^']*)'", re.IGNORECASE)
_LISTS = ("preprocessordefinitions", "additionalincludedirectories")


class Mention(NamedTuple):
    """A piece of a project's text, and where it stands."""

    text: str
    file: str
    line: int


@dataclass(eq=False)
class Condition:
    """The properties that an element tests. `outer` is the condition of the element around it."""

    properties: list[Mention]
    outer: Condition | None = None


def properties_tested(conditions: Iterable[Condition]) -> list[Mention]:
    """The properties in these conditions and in those around them. Many elements may share a long one."""
    seen: dict[Condition, None] = {}
    for innermost in conditions:
        each: Condition | None = innermost
        while each and each not in seen:
            seen[each], each = None, each.outer
    return [mention for each in seen for mention in each.properties]


class _Open(NamedTuple):
    """An element whose end has not been read yet."""

    name: str
    line: int
    text: list[str]
    condition: Condition


@dataclass
class Mentions:
    """What some project files mention. Properties are keyed in lower case, since MSBuild ignores their case."""

    definitions: dict[str, list[Mention]] = field(default_factory=dict)  # The properties in each one's values.
    definition_conditions: dict[str, list[Condition]] = field(default_factory=dict)
    import_conditions: dict[Mention, Condition] = field(default_factory=dict)  # By the path that is imported.
    shader_conditions: list[Condition] = field(default_factory=list)
    in_conditions: list[Mention] = field(default_factory=list)  # Properties, as in the next one.
    in_shader_values: list[Mention] = field(default_factory=list)
    probed: list[Mention] = field(default_factory=list)  # Paths in `Exists`, and those that may have a wildcard.
    excluded: list[Mention] = field(default_factory=list)
    in_targets: list[Mention] = field(default_factory=list)  # FxCompile elements that only a build reaches.
    escaped_semicolons: list[Mention] = field(default_factory=list)

    def with_their_sources(self, properties: Iterable[Mention]) -> dict[str, Mention]:
        """The first mention of each of these properties, and of each one that their definitions use."""
        found: dict[str, Mention] = {}
        for each in (pending := list(properties)):
            if each.text.lower() not in found:
                found[each.text.lower()] = each
                pending.extend(self.definitions.get(each.text.lower(), ()))
        return found

    def read(self, file: str, *, only_definitions: bool) -> None:
        parser, stack = expat.ParserCreate(), [_Open("", 0, [], Condition([]))]

        def properties(text: str, line: int) -> list[Mention]:
            names = [*PROPERTY.findall(text), *QUESTION_FOR_WINDOWS.findall(text)]
            return [Mention(name, file, line) for name in dict.fromkeys(names)]

        def paths(texts: Iterable[str], line: int) -> list[Mention]:
            return [Mention(each.strip(), file, line) for text in texts for each in text.split(";") if each.strip()]

        def start(name: str, attributes: dict[str, str]) -> None:
            line, condition = parser.CurrentLineNumber, attributes.pop("Condition", "")
            stack.append(_Open(name.lower(), line, [], Condition(properties(condition, line), stack[-1].condition)))
            if only_definitions:
                return
            if any(each.name == "target" for each in stack[2:3]):  # A target is always a child of the project.
                if name.lower() == "fxcompile" and stack[-2].name == "itemgroup":
                    self.in_targets.append(Mention(name, file, line))
                return
            self.in_conditions += stack[-1].condition.properties
            if stack[-2].name == "propertygroup":
                self.definition_conditions.setdefault(name.lower(), []).append(stack[-1].condition)
            elif name.lower() == "import":
                self.import_conditions[Mention(attributes.get("Project", ""), file, line)] = stack[-1].condition
            self.probed += paths([*_EXISTS.findall(condition), attributes.get("Project", "")], line)
            if any(each.name == "fxcompile" for each in stack[-2:]):
                self.shader_conditions.append(stack[-1].condition)
                self.in_shader_values += properties(" ".join(attributes.values()), line)
                self.probed += [each for each in paths([attributes.get("Include", "")], line) if "*" in each.text]
                self.excluded += paths([attributes.get("Exclude", "")], line)

        def end(_: str) -> None:
            name, line, pieces, _condition = stack.pop()
            text = "".join(pieces)
            if stack[-1].name == "propertygroup":
                self.definitions.setdefault(name, []).extend([] if only_definitions else properties(text, line))
            elif stack[-1].name == "fxcompile" and not only_definitions:
                self.in_shader_values += properties(text, line)
                if name in _LISTS and "%3b" in text.lower():
                    self.escaped_semicolons.append(Mention(text.strip(), file, line))

        parser.StartElementHandler, parser.EndElementHandler = start, end
        parser.CharacterDataHandler = lambda text: stack[-1].text.append(text)
        try:
            parser.Parse(decode(read_bytes(file)).encode(errors="replace").decode(), True)
        except expat.ExpatError as error:
            raise UsageError(f"{file}:{error.lineno}: error: {expat.ErrorString(error.code)}") from None
