"""What a call into a compiler library gives back."""

from __future__ import annotations

from typing import NamedTuple


class Result(NamedTuple):
    ok: bool
    output: bytes
    messages: str
    pdb: bytes = b""
    reflection: bytes = b""
