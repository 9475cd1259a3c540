"""What a call into a compiler library gives back."""

from __future__ import annotations

from typing import NamedTuple

FAILED, INVALID_ARGUMENT = 0x80004005, 0x80070057  # Two HRESULTs.


class Result(NamedTuple):
    """Whether the call succeeded, its output and its messages, and what DXC hands over beside a container."""

    ok: bool
    output: bytes
    messages: str
    pdb: bytes = b""
    reflection: bytes = b""
    extras: tuple[tuple[str, bytes], ...] = ()  # What -Fre, -Frs and -Fsh would write, by the option's name.
    status: int = 0  # The HRESULT of a failure, where the compiler gives one.
