"""Prepares compiler messages for printing: each appears once, with paths that work from the current folder."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from shaderlink.builder.report import Report, outcomes_of
from shaderlink.files import relative_path

_HEADLINE = re.compile(
    # A place is `file:1:2: `, or in MSVC's format `file(1,2): `. FXC adds a last column and a code.
    r"(?:(?P<file>\S.*?)(?:[:(](?P<line>\d+))?(?:[:,](?P<column>\d+)(?:-\d+)?)?(?:(?<=\d)\) ?)?: +)??"
    r"(?:fatal )?(?P<severity>error|warning)(?: X\d+)?: (?P<text>.*)"
)
_LOCATION = re.compile(
    r"^(In file included from )?([^\s<:][^:\n]*?)(?=:\d+:|\(\d+(?:,[\d-]+)?\) ?:|: warning: )", re.MULTILINE
)
_SHADERS_NAMED = 3


@dataclass
class Message:
    """One error or warning, and the shaders that drew it."""

    text: str  # The whole message, with its "In file included from" lines, its source line and its notes.
    headline: re.Match[str] | None
    shaders: list[str] = field(default_factory=list)


def _split(messages: str) -> Iterator[Message]:
    lines: list[str] = []
    trail: list[str] = []
    headline = None
    for line in messages.split("\n"):
        if line.startswith("In file included from "):
            trail.append(line)
            continue
        # A line that ends with a colon introduces the next.
        if (match := _HEADLINE.fullmatch(line)) and not (headline and lines[-1].endswith(":")):
            if lines:
                yield Message("\n".join(lines), headline)
            lines, headline = [], match
        lines += [*trail, line]
        trail = []
    yield Message("\n".join(lines + trail), headline)


def gather(by_shader: Iterable[tuple[str, str]], root: str) -> list[Message]:
    """Merge the messages of shaders, each given with its label. Their paths are relative to `root`."""
    prefix = relative_path(root, os.getcwd())

    def rebased(match: re.Match[str]) -> str:
        path = posixpath.normpath(posixpath.join(prefix, match[2].replace("\\", "/")))
        return (match[1] or "") + path if os.path.isfile(path) else match[0]

    labels_by_text: dict[str, list[str]] = {}
    for label, text in by_shader:
        labels_by_text.setdefault(text, []).append(label)
    distinct: dict[str, Message] = {}
    for text, labels in labels_by_text.items():
        for message in _split(_LOCATION.sub(rebased, text)):
            key = message.headline[0] if message.headline and message.headline["line"] else message.text
            distinct.setdefault(key, message).shaders += labels
    for message in distinct.values():
        message.shaders = list(dict.fromkeys(message.shaders))
    return sorted(distinct.values(), key=lambda each: bool(each.headline and each.headline["severity"] == "error"))


def messages_of(report: Report, root: str) -> list[Message]:
    return gather([(each.label, each.messages) for each in outcomes_of(report) if each.messages], root)


def shaders_of(message: Message) -> str:
    named, count = ", ".join(message.shaders[:_SHADERS_NAMED]), len(message.shaders)
    return f"in {named}" if count == 1 else f"in {count} shaders: {named}{', ...' if count > _SHADERS_NAMED else ''}"


def format_messages(messages: Iterable[Message]) -> str:
    return "".join(f"{each.text}\n  {shaders_of(each)}\n" for each in messages)
