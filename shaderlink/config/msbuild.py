"""Evaluates as much of an MSBuild project as its `FxCompile` items need."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple
from urllib.parse import unquote
from xml.parsers import expat

from shaderlink.diagnostics import UsageError
from shaderlink.files import read_bytes, relative_path

_MAX_BYTES = 32 * 2**20
_MAX_VALUE_LENGTH = 2**16
_PROPERTY, _METADATA = re.compile(r"\$\((\w+)\)"), re.compile(r"%\((?:FxCompile\.)?(\w+)\)", re.IGNORECASE)
_COMPARISON = re.compile(r"\s*\(?\s*'([^']*)'\s*([=!]=)\s*'([^']*)'\s*\)?\s*")
_KEPT_AS_WRITTEN = ("outdir", "intdir")  # They stand for the output folder, wherever the project puts them.


class _Element(NamedTuple):
    """An XML element. Names are in lower case, as MSBuild compares them."""

    name: str
    attributes: dict[str, str]
    file: str
    line: int
    children: list[_Element]
    text: list[str]


def _parse(file: str) -> _Element:
    parser, stack = expat.ParserCreate(), [_Element("", {}, file, 0, [], [])]

    def start(name: str, attributes: dict[str, str]) -> None:
        lowered = {key.lower(): value for key, value in attributes.items()}
        stack[-1].children.append(element := _Element(name.lower(), lowered, file, parser.CurrentLineNumber, [], []))
        stack.append(element)

    def refuse(*_: object) -> None:
        raise UsageError(f"{file}:{parser.CurrentLineNumber}: error: a project has no DOCTYPE")

    parser.StartElementHandler, parser.EndElementHandler = start, lambda _: stack.pop()
    parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = lambda text: stack[-1].text.append(text), refuse
    try:
        parser.Parse(read_bytes(file, _MAX_BYTES), True)
    except OSError as error:
        raise UsageError(f"{file}: error: cannot read it: {error.strerror}") from None
    except expat.ExpatError as error:
        raise UsageError(f"{file}:{error.lineno}: error: {expat.ErrorString(error.code)}") from None
    except (LookupError, ValueError) as error:
        raise UsageError(f"{file}:1: error: {error}; save it as UTF-8") from None
    return stack[0].children[0]


class Item(NamedTuple):
    """One `FxCompile` item in one configuration. Properties that only Visual Studio knows stay as they are written."""

    path: str
    line: int
    metadata: dict[str, str]

    def get(self, name: str) -> str:
        folder, file = posixpath.split(self.path)
        stem, extension = posixpath.splitext(file)
        built_in = {
            "filename": stem,
            "extension": extension,
            "identity": self.path,
            "relativedir": folder and f"{folder}/",
        }
        value = _METADATA.sub(
            lambda each: (self.metadata | built_in).get(each[1].lower(), each[0]), self.metadata.get(name.lower(), "")
        )
        return unquote(value)


class Project:
    """A project file, with the property sheets that it imports from beside it."""

    def __init__(self, file: str) -> None:
        self._root, self._folder = _parse(file), os.path.dirname(os.path.abspath(file))
        self._name = os.path.splitext(os.path.basename(file))[0]
        self._properties: dict[str, str] = {}
        self.warnings: list[str] = []
        declared = (
            each for group in self._root.children for each in group.children if each.name == "projectconfiguration"
        )
        pairs = (each.attributes.get("include", "").partition("|") for each in declared)
        self.configurations = list(dict.fromkeys((name, platform) for name, _, platform in pairs)) or [
            ("Debug", ""),
            ("Release", ""),
        ]

    def _expand(self, text: str, element: _Element) -> str:
        here = {
            "msbuildthisfiledirectory": relative_path(os.path.dirname(os.path.abspath(element.file)), self._folder)
            + "/"
        }
        expanded = _PROPERTY.sub(lambda each: (self._properties | here).get(each[1].lower(), each[0]), text)
        if len(expanded) > _MAX_VALUE_LENGTH:
            raise UsageError(
                f"{element.file}:{element.line}: error: this passes the limit of {_MAX_VALUE_LENGTH:,} characters"
            )
        return expanded

    def _holds(self, element: _Element) -> bool:
        def compare(text: str) -> bool:
            if (match := _COMPARISON.fullmatch(text)) is None:
                if any(each.name == "fxcompile" for each in (element, *element.children)) or (
                    element.text and not element.children and element.name != "import"
                ):
                    self.warnings.append(
                        f"{element.file}:{element.line}: the condition {condition} is taken to be false"
                    )
                return element.name == "import"
            left, right = (_PROPERTY.sub("", self._expand(each, element)).lower() for each in (match[1], match[3]))
            return (left == right) == (match[2] == "==")

        condition = element.attributes.get("condition", "").strip()
        alternatives = re.split(r"(?i)\s+or\s+", condition)
        return not condition or any(all(map(compare, re.split(r"(?i)\s+and\s+", each))) for each in alternatives)

    def _active(self, parent: _Element, seen: set[str]) -> Iterator[_Element]:
        """The groups whose conditions hold, in order, with those of the imported sheets in their places."""
        for each in filter(self._holds, parent.children):
            if each.name == "importgroup":
                yield from self._active(each, seen)
            elif each.name == "import":
                written = each.attributes.get("project", "")
                start = self._folder if written.startswith("$(") else os.path.dirname(each.file)
                path = os.path.join(start, self._expand(written, each).replace("\\", "/"))
                if os.path.isfile(path) and (real := os.path.realpath(path)) not in seen:
                    seen.add(real)
                    yield from self._active(_parse(path), seen)
            else:
                yield each

    def _with_metadata(self, inherited: Mapping[str, str], element: _Element) -> dict[str, str]:
        metadata = dict(inherited)
        attributes = {name: value for name, value in element.attributes.items() if name not in ("include", "condition")}
        children = ((each.name, "".join(each.text).strip()) for each in filter(self._holds, element.children))
        for name, text in (*attributes.items(), *children):
            own = re.compile(rf"%\((?:FxCompile\.)?{re.escape(name)}\)", re.IGNORECASE)
            metadata[name] = self._expand(metadata.get(name, "").join(own.split(text)), element)
        return metadata

    def items(self, configuration: str, platform: str) -> list[Item]:
        self._properties = {"configuration": configuration, "platform": platform, "projectname": self._name}
        self._properties |= dict.fromkeys(("projectdir", "msbuildprojectdirectory"), "./")
        groups = []
        for group in self._active(self._root, {os.path.realpath(self._root.file)}):
            groups.append(group)
            for each in filter(self._holds, group.children) if group.name == "propertygroup" else ():
                if each.name not in (*_KEPT_AS_WRITTEN, "configuration", "platform"):
                    self._properties[each.name] = self._expand("".join(each.text).strip(), each)
        is_debug = self._properties.get("usedebuglibraries", str("debug" in configuration.lower())).lower()
        defaults = {"entrypointname": "main", "objectfileoutput": "$(OutDir)%(Filename).cso"}
        defaults |= dict.fromkeys(("disableoptimizations", "enabledebugginginformation"), is_debug)

        def within(kind: str) -> Iterator[_Element]:
            children = (each for group in groups if group.name == kind for each in group.children)
            return (each for each in children if each.name == "fxcompile" and self._holds(each))

        for definition in within("itemdefinitiongroup"):
            defaults = self._with_metadata(defaults, definition)
        return [
            Item(
                posixpath.normpath(unquote(path.strip()).replace("\\", "/")),
                each.line,
                self._with_metadata(defaults, each),
            )
            for each in within("itemgroup")
            for path in self._expand(each.attributes.get("include", ""), each).split(";")
            if path.strip()
        ]
