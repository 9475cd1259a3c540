"""Many shaders in one file. The pack's grammar is in shaderlink_pack.h, beside its reader."""

from __future__ import annotations

import struct
from collections.abc import Sequence

from shaderlink.job import Shader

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


def shadermake_blob(members: Members) -> bytes:
    """ShaderMake's: "NVSP", then for each permutation its two sizes, its key ("A=1 B=2") and its bytes."""
    if len(members) == 1 and not members[0][0].permutation:
        return members[0][1]  # as ShaderMake does
    pieces = [b"NVSP"]
    for shader, binary in members:
        key = b" ".join(name + b"=" + value for name, value in _sorted_permutation(shader))
        pieces += [struct.pack("<II", len(key), len(binary)), key, binary]
    return b"".join(pieces)
