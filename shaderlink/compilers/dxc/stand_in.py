"""Tells a stand-in from DXC's own library. A no-op build may import this, so it imports little."""

from __future__ import annotations

import os

from shaderlink.files import read_bytes

MARK = "This library is shaderlink's stand-in for "  # The file name of the real library follows, and then a NUL.
_LARGEST_STAND_IN = 4 * 2**20  # DXC's library is several times as large.


def behind_stand_in(library: str) -> str:
    """The real library that a stand-in falls back on. Any other path is returned as it is."""
    try:
        _, is_marked, rest = read_bytes(library, _LARGEST_STAND_IN).partition(MARK.encode())
    except OSError:
        return library
    name = os.fsdecode(rest.partition(b"\0")[0])
    return os.path.join(os.path.dirname(os.path.realpath(library)), name) if is_marked else library
