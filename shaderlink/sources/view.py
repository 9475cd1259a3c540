"""What a look at one path gives, wherever the files are kept."""

from __future__ import annotations

from typing import NamedTuple, Protocol

from msgspec import Struct

from shaderlink.hlsl.source.text import SourceText

Fingerprints = dict[str, int]  # The fingerprints of files and folders, by path. See `files.fingerprint`.


class Lookup(Struct, frozen=True, array_like=True, gc=False):
    """What came of asking for one path. A failure matters too: a new file there would shadow the one in use."""

    path: str
    found: str = ""  # The path in the file's own letter case. This is empty if there is no such file.
    digest: bytes = b""
    same_as: str = ""  # An earlier path in the same compile that led to the same file.
    problem: str = ""  # Why the file cannot be read.


class File(NamedTuple):
    """A look-up with the file's content. It is valid for as long as its fingerprints are unchanged."""

    lookup: Lookup
    fingerprints: Fingerprints
    text: SourceText | None = None
    identity: str = ""  # Two paths to one file have the same identity.


class Served(Struct, tag=True):
    """A File as it is sent to a worker."""

    found: str = ""
    data: bytes = b""
    identity: str = ""
    problem: str = ""


class FileView(Protocol):
    """Source files as they are now. Paths use forward slashes, and are absolute or relative to `root`."""

    root: str

    def look(self, path: str) -> File: ...
