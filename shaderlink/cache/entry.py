"""One stored entry.

entry = "SLCE" u8:version checksum[32] payload
checksum = SHA-256(key payload), so an entry under another key is as invalid as a damaged one
payload = one Zstandard frame of MessagePack
"""

from __future__ import annotations

import hashlib
import threading
from typing import TypeVar

import msgspec
import zstandard

from shaderlink.cache.location import FORMAT_VERSION

MAX_ENTRY_BYTES = 256 * 2**20
_MAGIC = b"SLCE"
_PAYLOAD = len(_MAGIC) + 1 + 32

T = TypeVar("T")


class _Codecs(threading.local):
    """A thread's Zstandard objects. Making them costs more than a small entry, and threads cannot share them."""

    def __init__(self) -> None:
        self.compressor = zstandard.ZstdCompressor(level=1)
        self.decompressor = zstandard.ZstdDecompressor()


_codecs = _Codecs()


def key_of(*parts: object) -> str:
    return hashlib.sha256(msgspec.msgpack.encode((FORMAT_VERSION, parts))).hexdigest()


def _header(key: str, payload: bytes, version: int) -> bytes:
    return _MAGIC + bytes([version]) + hashlib.sha256(key.encode() + payload).digest()


def seal(key: str, value: object, version: int = FORMAT_VERSION) -> bytes:
    payload = _codecs.compressor.compress(msgspec.msgpack.encode(value))
    return _header(key, payload, version) + payload


def is_whole(key: str, entry: bytes, version: int = FORMAT_VERSION) -> bool:
    return entry[:_PAYLOAD] == _header(key, entry[_PAYLOAD:], version)


def unseal(key: str, entry: bytes | None, kind: type[T], version: int = FORMAT_VERSION) -> T | None:
    """The value in an entry. None if the entry is missing or damaged, or is of another key, kind or version."""
    if entry is None or not is_whole(key, entry, version):
        return None
    payload = entry[_PAYLOAD:]
    try:
        if not 0 < zstandard.frame_content_size(payload) <= MAX_ENTRY_BYTES:
            return None
        return msgspec.msgpack.decode(_codecs.decompressor.decompress(payload), type=kind)
    except (zstandard.ZstdError, msgspec.MsgspecError, ValueError, RecursionError):
        return None
