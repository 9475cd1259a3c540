"""What a call into a compiler library gives back."""

from __future__ import annotations

from typing import NamedTuple


class Result(NamedTuple):
    """Whether the call succeeded, its output and its messages, and what DXC hands over beside a container."""

    ok: bool
    output: bytes
    messages: str
    pdb: bytes = b""
    reflection: bytes = b""
