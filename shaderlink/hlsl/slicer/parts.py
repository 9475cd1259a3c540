"""What slicing tells the cache about a shader. These are plain data, so the build need not import the slicer."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from msgspec import Struct

WITNESS_SIZE = 16

WitnessesByFile = list[tuple[str, list[bytes]]]
FindUnchecked = Callable[[WitnessesByFile], list[bytes]]  # It gives those that no compile has accepted yet.


class Span(NamedTuple):
    """The first and last line of a declaration in its source."""

    file: str  # It is empty if the declaration runs through more than one file.
    first: int
    last: int


class Part(Struct, array_like=True, gc=False):
    """A declaration or a method."""

    label: str  # Such as `function fog`. It is empty for what has no name.
    witness: bytes
    span: Span
    is_reached: bool
    uses_templates: bool


class Slice(Struct):
    """A digest of all that an entry point reaches, and what must be known of the rest."""

    digest: bytes
    parts: list[Part]  # All that is reached, and what is neither reached nor known to compile.
    unreached: bytes  # The witnesses of all that is not reached, in order.
    outline: dict[str, bytes]  # A short digest for each label that is reached, to say which one changed.
    layout_files: set[str]  # The files in which a warning can depend on layout.
    earlier_digest: bytes = b""


def is_function(label: str) -> bool:
    return label.startswith("function ")


def split_witnesses(joined: bytes) -> Iterator[bytes]:
    return (joined[start : start + WITNESS_SIZE] for start in range(0, len(joined), WITNESS_SIZE))
