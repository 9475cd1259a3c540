"""Finds the source lines that a compiler's messages name, and rewrites the messages after those lines have moved.

A file's *shape* is a digest of it that ignores comments and the amount of white space. A *landmark* identifies a line
in every file of one shape; see `SourceText.landmark`.
"""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from shaderlink.hlsl.source.text import SourceText

_FXC_PLACE = r"(?:,\d+(?:-\d+)?)?\): (?:warning|error) X\d"  # The rest of `file(1,2-3): warning X3206:`.
_LINE_NUMBER = re.compile(rf"(?::(?=\d+:)|\((?=\d+{_FXC_PLACE}))(\d{{1,10}})(?!\d)")
_SEVERITY = re.compile(rf":(?:\d+:)? (?:warning|note|error|fatal error|remark):|{_FXC_PLACE}")
_INCLUDED_FROM = "In file included from "
_LEAD_IN = re.compile(rf"{_INCLUDED_FROM}|.* at ")
_CARET_LINE_FOLLOWS = re.compile(r".*\n[ ~]*\^[ ~]*$", re.MULTILINE)


class Location(NamedTuple):
    """A place in a source that a message names."""

    file: str  # This is empty if the place is in no file that we know.
    line: int
    name_start: int  # Where the file's name starts in the text of the messages.
    start: int  # Where the line number stands in that text.
    end: int
    is_include: bool  # The line is that of an `#include`, after "In file included from".


class Anchor(NamedTuple):
    """A location that can be found again: by its number if the file is the same, else by its landmark."""

    location: Location
    file_digest: bytes
    landmark: bytes | None


def clean_path(path: str) -> str:
    """The path with forward slashes and no `.` steps. `..` stays, since `a/..` is not `.` if `a` is a symbolic link."""
    path = path.replace("\\", "/")
    root = "//" if path.startswith("//") else "/" if path.startswith("/") else ""
    return root + "/".join(part for part in path.split("/") if part not in ("", "."))


def locations(messages: str, files: Mapping[str, SourceText]) -> Iterator[Location]:
    for number in _LINE_NUMBER.finditer(messages):
        if _CARET_LINE_FOLLOWS.match(messages, number.end()):
            continue  # This line is quoted from the source, whose comments may look like anything.
        line_start = messages.rfind("\n", 0, number.start()) + 1
        prefix = messages[line_start : number.start()]
        lead_in = None if clean_path(prefix) in files else _LEAD_IN.match(prefix)
        skipped = lead_in.end() if lead_in else 0
        file = path if (path := clean_path(prefix[skipped:])) in files else ""
        is_column = bool(re.search(r":\d+$", prefix))
        is_include = prefix.startswith(_INCLUDED_FROM)
        opens_a_message = _SEVERITY.match(messages, number.end()) and not prefix.startswith("<")
        if file or ((is_include or opens_a_message) and not is_column):
            yield Location(file, int(number[1]), line_start + skipped, *number.span(1), is_include)


def anchor(messages: str, files: Mapping[str, SourceText]) -> list[Anchor] | None:
    """Note how to find each location of the messages again. None if that cannot be done."""
    found = list(locations(messages, files))
    if not all(each.file for each in found) or (messages and any(each.has_line_directive for each in files.values())):
        return None
    return [Anchor(each, files[each.file].digest, files[each.file].landmark(each.line)) for each in found]


def replay(
    messages: str, anchors: list[Anchor] | None, files: Mapping[str, SourceText], moved: Mapping[str, str] = {}
) -> str | None:
    """The messages for files of the same shape as before, or None if a line that they quote has changed.

    `moved` maps the old path of each file that has moved to its new path, as the compiler spells it.
    """
    if anchors is None:
        return None
    for location, file_digest, landmark in reversed(anchors):
        spelled = moved.get(location.file, messages[location.name_start : location.start - 1])
        if (file := files.get(clean_path(spelled))) is None or file.has_line_directive:
            return None
        line = location.line if file.digest == file_digest else file.line_of(landmark) if landmark else None
        if line is None:
            return None
        before, separator = messages[: location.name_start], messages[location.start - 1]
        messages = f"{before}{spelled}{separator}{line}{messages[location.end :]}"
    return messages


def without_places(messages: str, files: Mapping[str, SourceText]) -> str:
    """The messages without their line numbers, and without the folders of the files before those."""
    for each in reversed(list(locations(messages, files))):
        if each.file:
            messages = messages[: each.name_start] + posixpath.basename(each.file) + messages[each.end :]
    return messages
