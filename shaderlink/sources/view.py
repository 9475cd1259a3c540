"""What a look at one path gives."""

from __future__ import annotations

from typing import NamedTuple

from msgspec import Struct

from shaderlink.hlsl.source_text import SourceText


class Served(Struct, tag=True):
    found: str = ""  # as spelled on disk; empty if there is no such file
    data: bytes = b""
    identity: str = ""  # equal for two paths to one file
    problem: str = ""


Evidence = dict[str, int]


class Lookup(Struct, frozen=True, array_like=True, gc=False):
    """What came of asking for one path. A failure matters too: a new file there would shadow the one in use."""

    path: str
    found: str = ""
    digest: bytes = b""
    same_as: str = ""  # an earlier path to the same file
    problem: str = ""


class File(NamedTuple):
    lookup: Lookup
    evidence: Evidence  # while these signatures hold, so does the look-up
    text: SourceText | None = None
    identity: str = ""
