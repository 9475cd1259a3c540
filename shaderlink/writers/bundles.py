"""Many shaders in one file. The pack's grammar is in shaderlink_pack.h, beside its reader."""

from __future__ import annotations

import struct
from collections.abc import Iterator, Sequence

from shaderlink.diagnostics import BuildError
from shaderlink.job import Shader, label_of

PACK_VERSION = 1
_HEADER = struct.Struct("<4sIQ")
_RECORD = struct.Struct("<4Q")
_ALIGNMENT = 16

Members = Sequence[tuple[Shader, bytes]]


def _sorted_permutation(shader: Shader) -> list[tuple[bytes, bytes]]:
    return sorted((name.encode(), value.encode()) for name, value in shader.permutation)


def pack(members: Members) -> bytes:
    def key_of(shader: Shader) -> bytes:
        words = [shader.name.encode(), *(word for pair in _sorted_permutation(shader) for word in pair)]
        return b"\0".join(words) + b"\0"

    keyed = sorted((key_of(shader), binary) for shader, binary in members)
    keys = b"".join(key for key, _ in keyed)
    key_offset = _HEADER.size + _RECORD.size * len(keyed)
    end = key_offset + len(keys)
    records, data = [], []
    offsets: dict[bytes, int] = {}
    for key, binary in keyed:
        if binary not in offsets:
            padding = -end % _ALIGNMENT
            data += [bytes(padding), binary]
            offsets[binary] = end + padding
            end += padding + len(binary)
        records.append(_RECORD.pack(key_offset, len(key), offsets[binary], len(binary)))
        key_offset += len(key)
    return b"".join([_HEADER.pack(b"SLPK", PACK_VERSION, len(keyed)), *records, keys, *data])


def _pack_members(data: bytes) -> Iterator[tuple[str, bytes]]:
    _, version, count = _HEADER.unpack_from(data)
    if version != PACK_VERSION:
        raise BuildError(f"this pack has the format version {version}, and this shaderlink reads {PACK_VERSION}")
    for index in range(count):
        key_start, key_size, start, size = _RECORD.unpack_from(data, _HEADER.size + index * _RECORD.size)
        if max(key_start + key_size, start + size) > len(data):
            raise struct.error
        name, *words = data[key_start : key_start + key_size - 1].decode(errors="replace").split("\0")
        yield label_of(name, zip(words[::2], words[1::2], strict=False)), data[start : start + size]


def _blob_members(data: bytes) -> Iterator[tuple[str, bytes]]:
    position = len(b"NVSP")
    while position < len(data):
        key_size, size = struct.unpack_from("<II", data, position)
        start, position = position + 8 + key_size, position + 8 + key_size + size
        if position > len(data):
            raise struct.error
        yield data[start - key_size : start].decode(errors="replace"), data[start:position]


def read_bundle(data: bytes) -> tuple[str, list[tuple[str, bytes]]] | None:
    """Returns `pack` or `blob`, and each shader with its key. Returns None if the data is neither."""
    if data.startswith(b"SLPK"):
        kind, members = "pack", _pack_members(data)
    elif data.startswith(b"NVSP"):
        kind, members = "blob", _blob_members(data)
    else:
        return None
    try:
        return kind, list(members)
    except struct.error:
        raise BuildError(f"damaged {kind}: an entry runs past its end") from None
