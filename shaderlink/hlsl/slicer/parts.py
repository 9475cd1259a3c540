"""What slicing tells the cache about a shader. These are plain data, so the build need not import the slicer."""

from __future__ import annotations

import enum
import functools
from collections.abc import Callable
from typing import NamedTuple

from msgspec import Struct

WITNESS_SIZE = 16

WitnessesByFile = list[tuple[str, list[bytes]]]  # The files are named by `file_name`.
FindUnchecked = Callable[[WitnessesByFile], list[bytes]]  # Returns the witnesses that no compile has accepted yet.


class Kind(enum.Enum):
    """What a declaration is, as far as that decides which targets can leave it out."""

    FUNCTION = enum.auto()
    TYPE = enum.auto()  # A type, a prototype or a namespace, without storage.
    DATA = enum.auto()  # A variable, a resource, a buffer or an enumerator.
    OTHER = enum.auto()  # Anything else, which is never left out.


class Span(NamedTuple):
    """The first and last line of a declaration in its source."""

    file: str  # The path as DXC's messages spell it. It is empty if the declaration runs through several files.
    first: int
    last: int


class Part(Struct, array_like=True, gc=False):
    """A top-level declaration or a method."""

    label: str  # Such as `function fog`. The label is empty for a declaration without a name.
    digest: bytes  # A short digest of its own code, to say which part has changed.
    witness: bytes
    file: str  # The name under which its witness is stored.
    span: Span
    layout: bytes  # A digest of which lines of its span hold its code.
    route: bytes  # A digest of the includes that led to it.
    is_in_slice: bool
    # The part is or uses a template or a prototype, so code after it can decide whether it compiles.
    is_late_bound: bool


class Include(Struct, array_like=True, gc=False):
    """The line at which the preprocessor left a file. DXC names such lines after "In file included from"."""

    span: Span
    route: bytes


class Slice(Struct, frozen=True):
    """A digest of all that decides a shader's bytes, and what must be known of the rest of its source."""

    digest: bytes
    parts: list[Part] = []  # The slice, the parts that are not known to compile, and all that those use.
    includes: list[Include] = []
    all_witnesses: bytes = b""  # A digest of the witnesses of the whole source.
    layout_files: set[str] = set()  # The files in which a warning can depend on layout.


def is_function(label: str) -> bool:
    return label.startswith("function ")


@functools.lru_cache(maxsize=4096)
def file_name(path: str) -> str:
    """A file's name without its folder, which is the same in every checkout."""
    return path.replace("\\", "/").rpartition("/")[2]
