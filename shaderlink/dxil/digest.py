"""The container digest that Direct3D 12 requires (hlsl-specs INF-0004): MD5's rounds over its own padding.

hashlib always adds the standard padding, so the rounds come from the libcrypto that hashlib uses.
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
import math
import struct
import sys
from collections.abc import Callable

_DIGEST = slice(4, 20)
_UNSIGNED = bytes(16)
# This fixed digest marks a shader of a preview shader model, which only developer mode runs.
_PREVIEW = b"\x02" * 16
_MASK = 0xFFFFFFFF


def _padded(message: bytes) -> bytes:
    whole = len(message) - len(message) % 64
    bits, closing = struct.pack("<I", len(message) * 8 & _MASK), struct.pack("<I", (len(message) * 2 + 1) & _MASK)
    rest = message[whole:] + b"\x80"
    if len(rest) <= 56:
        return message[:whole] + (bits + rest).ljust(60, b"\0") + closing
    return message[:whole] + rest.ljust(64, b"\0") + bits.ljust(60, b"\0") + closing


def python_rounds(blocks: bytes) -> bytes:
    """The rounds of RFC 1321, for a Python without libcrypto. They take about 0.3 ms for each KB."""
    shifts = [(7, 12, 17, 22), (5, 9, 14, 20), (4, 11, 16, 23), (6, 10, 15, 21)]
    steps = [
        (
            i // 16,
            (i, 5 * i + 1, 3 * i + 5, 7 * i)[i // 16] % 16,
            int(abs(math.sin(i + 1)) * 2**32),
            shifts[i // 16][i % 4],
        )
        for i in range(64)
    ]
    state = [0x67452301, 0xEFCDAB89, 0x98BADCFE, 0x10325476]
    for words in struct.iter_unpack("<16I", blocks):
        a, b, c, d = state
        for stage, index, constant, shift in steps:
            if stage < 2:
                mixed = c ^ (d & (b ^ c)) if stage else d ^ (b & (c ^ d))
            else:
                mixed = b ^ c ^ d if stage == 2 else c ^ (b | ~d)
            total = (a + mixed + constant + words[index]) & _MASK
            a, d, c, b = d, c, b, (b + (total << shift | total >> 32 - shift)) & _MASK
        state = [(old + new) & _MASK for old, new in zip(state, (a, b, c, d), strict=True)]
    return struct.pack("<4I", *state)


@functools.cache
def fastest_rounds() -> Callable[[bytes], bytes]:
    import hashlib  # noqa: F401  (loads _hashlib, whose handle also finds its libcrypto's symbols)

    beside_hashlib = getattr(sys.modules.get("_hashlib"), "__file__", None)
    by_name = ("libcrypto-3-x64.dll", "libcrypto-3.dll") if sys.platform == "win32" else ("libcrypto.so.3",)
    for name in filter(None, (beside_hashlib, *by_name)):
        with contextlib.suppress(OSError, AttributeError):
            rounds = functools.partial(_libcrypto_rounds, ctypes.CDLL(name))
            if rounds(bytes(64)) == python_rounds(bytes(64)):
                return rounds
    return python_rounds


def _libcrypto_rounds(library: ctypes.CDLL, blocks: bytes) -> bytes:
    context = ctypes.create_string_buffer(256)  # This is an MD5_CTX, which opens with the four state words.
    library.MD5_Init(context)
    library.MD5_Update(context, blocks, ctypes.c_size_t(len(blocks)))
    return context.raw[:16]


def digest(message: bytes) -> bytes:
    return fastest_rounds()(_padded(message))


def is_signed(container: bytes) -> bool:
    return container[_DIGEST] != _UNSIGNED


def sign(container: bytes) -> bytes:
    """Return the container with its digest, unless it has one. Call this only on a container that passed validation."""
    if is_signed(container):
        return container
    body = container[_DIGEST.stop :]
    return container[: _DIGEST.start] + digest(body) + body


def digest_state(container: bytes) -> str:
    stored = container[_DIGEST]
    if stored in (_UNSIGNED, _PREVIEW):
        return "unsigned" if stored == _UNSIGNED else "preview"
    return "valid" if stored == digest(container[_DIGEST.stop :]) else "invalid"
