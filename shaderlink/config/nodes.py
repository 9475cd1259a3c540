"""YAML as a tree of text that knows where it was written.

Scalars stay as typed, because YAML's own rules would read `6_6` as 66, `1.10` as 1.1 and `ON` as true.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any, NoReturn, Self

import yaml

from shaderlink.diagnostics import ConfigError
from shaderlink.files import absolute_path, decode, read_bytes

MAX_CONFIG_BYTES = 32 * 2**20
MAX_DEPTH = 64
MAX_ALIASED_VALUES = 2_000_000
# A byte that is not UTF-8 is decoded as a surrogate, which YAML rejects even in a comment. So it travels as a character
# of a private use area.
_STRAY_BYTE = 0x10FF00
_HIDE_STRAY_BYTES = {0xDC00 + byte: _STRAY_BYTE + byte - 0x80 for byte in range(0x80, 0x100)}
_AS_LATIN_1 = {_STRAY_BYTE + byte - 0x80: byte for byte in range(0x80, 0x100)}
_NULLS = ("", "~", "null", "Null", "NULL")


class Text(str):
    """A scalar, with the place where it was written."""

    __slots__ = ("column", "file", "line")
    file: str
    line: int
    column: int

    def __new__(cls, value: str = "", file: str = "", line: int = 0, column: int = 0) -> Self:
        text = super().__new__(cls, value)
        text.file, text.line, text.column = file, line, column
        return text


class Null(Text):
    """A scalar that YAML reads as null."""

    __slots__ = ()


class Items(list["Node"]):
    """A YAML sequence."""

    __slots__ = ("start",)
    start: Text


class Pairs(list[tuple[Text, "Node"]]):
    """A YAML mapping, in the order in which it was written."""

    __slots__ = ("start",)
    start: Text


Node = Text | Items | Pairs


class Problems:
    """Collects errors, so that all are reported at once."""

    def __init__(self) -> None:
        self._found: list[tuple[str, int, int, str]] = []
        self.warnings: list[str] = []

    def add(self, where: Node | str, message: str) -> None:
        start = where.start if isinstance(where, Items | Pairs) else where
        self._found.append(
            (start.file, start.line, start.column, message) if isinstance(start, Text) else ("", 0, 0, message)
        )

    def __len__(self) -> int:
        return len(self._found)

    def raise_if_any(self) -> None:
        if self._found:
            raise ConfigError(
                ":".join(map(str, filter(None, (file, line, column)))) + f"{': ' if file else ''}error: {message}"
                for file, line, column, message in sorted(self._found, key=lambda each: each[:3])
            )


def place_of(text: str) -> str:
    return f"{text.file}:{text.line}" if isinstance(text, Text) else "elsewhere"


def folder_of(text: str) -> str:
    """Paths are relative to the file that has them."""
    return os.path.dirname(absolute_path(text.file)) if isinstance(text, Text) else os.getcwd()


def with_stray_bytes_read(text: Text, problems: Problems) -> Text:
    """Read the bytes that are not UTF-8 as Latin-1, with a warning, since the code page is unknown."""
    if text.isascii() or (read := text.translate(_AS_LATIN_1)) == text:
        return text
    if re.search("[\x80-\x9f]", read):
        problems.add(text, "this value is neither UTF-8 nor Latin-1; save the file with the encoding UTF-8")
        read = re.sub("[\x80-\x9f]", "?", read)
    else:
        problems.warnings.append(
            f"{place_of(text)}: '{read}' is not UTF-8 and was read as Latin-1; save the file as UTF-8"
        )
    return Text(read, text.file, text.line, text.column)


class _Composer:
    """Builds nodes from PyYAML's events, and holds them to the limits before aliases expand."""

    def __init__(self, events: Iterator[Any], file: str, problems: Problems) -> None:
        self._events, self._file, self._problems = events, file, problems
        self._anchors: dict[str, tuple[Node, int]] = {}
        self._size = self._aliased = 0

    def _stop(self, where: Node, message: str) -> NoReturn:
        self._problems.add(where, message)
        self._problems.raise_if_any()
        raise AssertionError

    def _text(self, event: Any, kind: type[Text] = Text, value: str = "") -> Text:
        return kind(value, self._file, event.start_mark.line + 1, event.start_mark.column + 1)

    def node(self, event: Any, depth: int) -> Node:
        size_before = self._size
        self._size += 1
        node: Node
        if isinstance(event, yaml.ScalarEvent):
            node = self._text(event, Null if not event.style and event.value in _NULLS else Text, event.value)
            node = with_stray_bytes_read(node, self._problems)
        elif isinstance(event, yaml.AliasEvent):
            return self._alias(event)
        elif depth > MAX_DEPTH:
            self._stop(self._text(event), f"nested deeper than the limit of {MAX_DEPTH} levels")
        else:
            children = []
            while not isinstance(child := next(self._events), yaml.CollectionEndEvent):
                children.append(self.node(child, depth + 1))
            node = Items(children) if isinstance(event, yaml.SequenceStartEvent) else self._pairs(children)
            node.start = self._text(event)
        if event.tag and event.tag not in ("!", "tag:yaml.org,2002:str"):
            self._problems.add(node, f"the tag '{event.tag}' is not supported; quote a value that starts with '!'")
        if event.anchor:
            self._anchors[event.anchor] = (node, self._size - size_before)
        return node

    def _alias(self, event: Any) -> Node:
        if event.anchor not in self._anchors:
            self._stop(
                self._text(event), f"'*{event.anchor}' names no finished anchor; quote a pattern that starts with '*'"
            )
        node, size = self._anchors[event.anchor]
        self._size += size
        self._aliased += size
        if self._aliased > MAX_ALIASED_VALUES:
            self._stop(self._text(event), f"aliases expand to more than the limit of {MAX_ALIASED_VALUES:,} values")
        return node

    def _pairs(self, children: list[Node]) -> Pairs:
        own: dict[str, tuple[Text, Node]] = {}
        merged: dict[str, tuple[Text, Node]] = {}
        for key, value in zip(children[::2], children[1::2], strict=True):
            if not isinstance(key, Text):
                self._problems.add(key, "a key must be plain text; quote a value that starts with '{' or '['")
            elif key == "<<":
                for source in value if isinstance(value, Items) else [value]:
                    if isinstance(source, Pairs):
                        merged = {pair[0]: pair for pair in source} | merged
                    else:
                        self._problems.add(source, "'<<' merges mappings only")
            elif key in own:
                self._problems.add(key, f"the key '{key}' is repeated; it first stands on line {own[key][0].line}")
            else:
                own[key] = (key, value)
        return Pairs((merged | own).values())


def parse(text: str, file: str, problems: Problems) -> Node:
    """Raises ConfigError at once if it is not YAML."""
    root: Node = Null("", file, 1, 1)
    try:
        events = yaml.parse(text, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        composer, documents = _Composer(events, file, problems), 0
        for event in events:
            if isinstance(event, yaml.NodeEvent):
                node = composer.node(event, 0)
                if (documents := documents + 1) == 1:
                    root = node
                elif not isinstance(node, Null):
                    problems.add(node, "a config is one YAML document, and a second starts here")
        return root
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        line, column = (mark.line, mark.column) if mark else (0, 0)
        at = "".join(text.split("\n")[line : line + 1])[column : column + 1]
        hint = {"\t": "; YAML does not allow tabs here", "*": "; quote a pattern that starts with '*'"}.get(at, "")
        if "\xa0" in text.translate(_AS_LATIN_1):
            hint = "; the file has a no-break space, which YAML does not take for a space"
        elif "alias" in (error.context or ""):
            hint = "; quote a pattern that starts with '*'"
        elif "escape" in (error.problem or "") or "hexdecimal" in (error.problem or ""):
            hint = "; in double quotes a backslash starts an escape, so use single quotes or '/'"
        problems.add(
            Text("", file, line + 1, column + 1),
            f"not valid YAML: {error.problem} {error.context or ''}".rstrip() + hint,
        )
    except yaml.reader.ReaderError as error:
        line = text.encode()[: error.position].count(b"\n") + 1
        problems.add(Text("", file, line, 1), f"not valid YAML: {error.reason}")
    problems.raise_if_any()
    return root


def read_text(file: str) -> str:
    """Read a config's text. Pass each value that is taken from it through `with_stray_bytes_read`."""
    try:
        text = decode(read_bytes(file, MAX_CONFIG_BYTES))
        return text if text.isascii() else text.translate(_HIDE_STRAY_BYTES)
    except OSError as error:
        raise ConfigError([f"{file}: error: cannot read it: {error.strerror}"]) from None


def from_python(value: object, file: str, line: int) -> Node:
    """Keyword arguments as if they were YAML, so that they are checked the same way."""
    start = Text("", file, line)
    if isinstance(value, Mapping):
        pairs = Pairs((Text(str(key), file, line), from_python(each, file, line)) for key, each in value.items())
        pairs.start = start
        return pairs
    if isinstance(value, list | tuple | range):
        items = Items(from_python(each, file, line) for each in value)
        items.start = start
        return items
    return (
        Null("", file, line)
        if value is None
        else Text(str(int(value) if isinstance(value, bool) else value), file, line)
    )
