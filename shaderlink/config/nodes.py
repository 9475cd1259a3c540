"""YAML as a tree of text that knows where it was written.

Scalars stay as typed, because YAML's own rules would read `6_6` as 66, `1.10` as 1.1 and `ON` as true.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn, Self

import yaml

from shaderlink.config.python_values import MAX_DEPTH, Plain, as_plain
from shaderlink.diagnostics import ConfigError, UsageError
from shaderlink.files import absolute_path, decode, read_bytes

MAX_CONFIG_BYTES = 32 * 2**20
MAX_ALIASED_VALUES = 2_000_000
MAX_ALIASED_TEXT = 128 * 2**20
# A "stray byte" is one that is not UTF-8. Python decodes it as a surrogate, which YAML rejects even in a comment. So
# while the file is parsed, each is replaced by a character from Unicode's private use area.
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


def items_of(node: Node) -> list[Node]:
    """Read a node as a list. One value alone is a list of one, and null is an empty list."""
    if isinstance(node, Items):
        return node
    return [] if isinstance(node, Null) else [node]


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

    def stop(self, where: Node | str, message: str) -> NoReturn:
        """Raise ConfigError with this error and all earlier ones, where going on would be costly or pointless."""
        self.add(where, message)
        self.raise_if_any()
        raise AssertionError

    def raise_if_any(self) -> None:
        if self._found:
            raise ConfigError(
                ":".join(map(str, filter(None, (file, line, column)))) + f"{': ' if file else ''}error: {message}"
                for file, line, column, message in sorted(self._found, key=lambda each: each[:3])
            )


def place_of(text: str) -> str:
    return f"{text.file}:{text.line}" if isinstance(text, Text) else "elsewhere"


def folder_of(text: str) -> str:
    """The folder that a path in `text` is relative to: that of the config file, or else the current one."""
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


@dataclass(slots=True)
class Extent:
    """How much some YAML holds once its aliases are written out."""

    values: int = 0
    characters: int = 0


class _Anchor(NamedTuple):
    """A node that aliases may name, with the size and the depth that each alias of it adds."""

    node: Node
    extent: Extent
    levels: int


class _Composer:
    """Builds nodes from PyYAML's events, and holds them to the limits before aliases expand."""

    def __init__(self, events: Iterator[Any], file: str, problems: Problems, aliased: Extent) -> None:
        self._events, self._file, self._problems, self._aliased = events, file, problems, aliased
        self._anchors: dict[str, _Anchor] = {}
        self._values = self._characters = 0
        self._deepest = 0  # The depth that the node being read has reached so far.

    def _text(self, event: Any, kind: type[Text] = Text, value: str = "") -> Text:
        return kind(value, self._file, event.start_mark.line + 1, event.start_mark.column + 1)

    def _check_depth(self, event: Any, depth: int) -> None:
        if depth > MAX_DEPTH + 1:
            self._problems.stop(self._text(event), f"nested deeper than the limit of {MAX_DEPTH} levels")
        self._deepest = max(self._deepest, depth)

    def node(self, event: Any, depth: int) -> Node:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, depth)
        if not event.anchor:
            return self._written_out(event, depth)
        values, characters, deepest = self._values, self._characters, self._deepest
        self._deepest = depth
        node = self._written_out(event, depth)
        extent = Extent(self._values - values, self._characters - characters)
        self._anchors[event.anchor] = _Anchor(node, extent, self._deepest - depth)
        self._deepest = max(self._deepest, deepest)
        return node

    def _written_out(self, event: Any, depth: int) -> Node:
        self._values += 1
        node: Node
        if isinstance(event, yaml.ScalarEvent):
            self._characters += len(event.value)
            node = self._text(event, Null if not event.style and event.value in _NULLS else Text, event.value)
            node = with_stray_bytes_read(node, self._problems)
        else:
            self._check_depth(event, depth + 1)
            children = []
            while not isinstance(child := next(self._events), yaml.CollectionEndEvent):
                children.append(self.node(child, depth + 1))
            node = Items(children) if isinstance(event, yaml.SequenceStartEvent) else self._pairs(children)
            node.start = self._text(event)
        if event.tag and event.tag not in ("!", "tag:yaml.org,2002:str"):
            self._problems.add(node, f"the tag '{event.tag}' is not supported; quote a value that starts with '!'")
        return node

    def _alias(self, event: Any, depth: int) -> Node:
        if event.anchor not in self._anchors:
            self._problems.stop(
                self._text(event), f"'*{event.anchor}' names no finished anchor; quote a pattern that starts with '*'"
            )
        node, extent, levels = self._anchors[event.anchor]
        self._check_depth(event, depth + levels)
        self._values += extent.values
        self._characters += extent.characters
        self._aliased.values += extent.values
        self._aliased.characters += extent.characters
        if self._aliased.values > MAX_ALIASED_VALUES:
            self._problems.stop(
                self._text(event), f"aliases expand to more than the limit of {MAX_ALIASED_VALUES:,} values"
            )
        if self._aliased.characters > MAX_ALIASED_TEXT:
            self._problems.stop(
                self._text(event), f"aliases expand to more than the limit of {MAX_ALIASED_TEXT // 2**20} MiB"
            )
        return node

    def _pairs(self, children: list[Node]) -> Pairs:
        own: dict[str, tuple[Text, Node]] = {}
        sources: list[Pairs] = []
        for key, value in zip(children[::2], children[1::2], strict=True):
            if not isinstance(key, Text):
                self._problems.add(key, "a key must be plain text; quote a value that starts with '{' or '['")
            elif key == "<<":
                for source in value if isinstance(value, Items) else [value]:
                    if isinstance(source, Pairs):
                        sources.append(source)
                    else:
                        self._problems.add(source, "'<<' merges mappings only")
            elif key in own:
                self._problems.add(key, f"the key '{key}' is repeated; it first stands on line {own[key][0].line}")
            else:
                own[key] = (key, value)
        merged = {str(pair[0]): pair for source in reversed(sources) for pair in source}  # The first source wins.
        return Pairs((merged | own).values())


def parse(text: str, file: str, problems: Problems, aliased: Extent | None = None) -> Node:
    """Raises ConfigError at once if the text is not YAML.

    `aliased` is shared by a config and those that it includes, so that the limits on aliases hold for all together.
    """
    root: Node = Null("", file, 1, 1)
    try:
        events = yaml.parse(text, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        composer, documents = _Composer(events, file, problems, aliased or Extent()), 0
        for event in events:
            if isinstance(event, yaml.NodeEvent):
                node = composer.node(event, 0)
                documents += 1
                if documents == 1:
                    root = node
                elif not isinstance(node, Null):
                    problems.add(node, "a config is one YAML document, and a second starts here")
        return root
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        line, column = (mark.line, mark.column) if mark else (0, 0)
        character = "".join(text.split("\n")[line : line + 1])[column : column + 1]
        hints = {"\t": "; YAML does not allow tabs here", "*": "; quote a pattern that starts with '*'"}
        hint = hints.get(character, "")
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


def _placed(value: Plain, file: str, line: int) -> Node:
    node: Items | Pairs
    if isinstance(value, dict):
        node = Pairs((Text(key, file, line), _placed(each, file, line)) for key, each in value.items())
    elif isinstance(value, list):
        node = Items(_placed(each, file, line) for each in value)
    else:
        return Null("", file, line) if value is None else Text(value, file, line)
    node.start = Text("", file, line)
    return node


def from_python(value: object, file: str, line: int) -> Node:
    """Turn Python values into nodes, as if a config had them at `file` and `line`."""
    try:
        return _placed(as_plain(value), file, line)
    except UsageError as error:
        raise ConfigError([f"{file}{f':{line}' if line else ''}: error: {error}"]) from None
