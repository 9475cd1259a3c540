"""The DXBC container.

container = "DXBC" digest[16] u16:1 u16:0 u32:size u32:count u32:offset{count} part{count}
part      = name[4] u32:size bytes[size]
"""

from __future__ import annotations

import struct
from collections.abc import Mapping

from shaderlink.diagnostics import BuildError

_HEADER = struct.Struct("<4s16sHHII")
_PART_HEADER = struct.Struct("<4sI")
_MAX_PARTS = 256
MAGIC, SPIRV_MAGIC = b"DXBC", b"\x03\x02\x23\x07"

Parts = dict[str, bytes]


class ContainerError(BuildError):
    """The bytes are not a whole container."""


def read_parts(container: bytes) -> Parts:
    if len(container) < _HEADER.size or not container.startswith(b"DXBC"):
        raise ContainerError("not a DXIL container: it does not start with a 'DXBC' header")
    *_, size, count = _HEADER.unpack_from(container)
    if size != len(container):
        raise ContainerError(f"damaged container: its header gives {size} bytes, but it has {len(container)}")
    if count > _MAX_PARTS or _HEADER.size + 4 * count > size:
        raise ContainerError(f"damaged container: it cannot hold {count} parts")
    parts = {}
    for offset in struct.unpack_from(f"<{count}I", container, _HEADER.size):
        start = offset + _PART_HEADER.size
        name, length = _PART_HEADER.unpack_from(container, offset) if start <= size else (b"", size)
        if start + length > size:
            raise ContainerError(f"damaged container: the part at byte {offset} runs past the end")
        parts[name.decode("latin-1")] = container[start : start + length]
    return parts


def target_of(binary: bytes) -> str:
    """Tell what a binary is: `dxil`, `dxbc`, `spirv`, or `other` for text.

    DXIL and DXBC have the same container, but only DXBC has its code in a SHDR or SHEX part.
    """
    if not binary.startswith(MAGIC):
        return "spirv" if binary.startswith(SPIRV_MAGIC) else "other"
    return "dxil" if {"SHDR", "SHEX"}.isdisjoint(read_parts(binary)) else "dxbc"


def write_parts(parts: Mapping[str, bytes]) -> bytes:
    """An unsigned container. PRIV goes last, because its size need not be aligned."""
    offset = _HEADER.size + 4 * len(parts)
    offsets, bodies = [], []
    for name in sorted(parts, key=lambda name: name == "PRIV"):
        offsets.append(offset)
        bodies.append(_PART_HEADER.pack(name.encode("latin-1"), len(parts[name])) + parts[name])
        offset += len(bodies[-1])
    header = _HEADER.pack(b"DXBC", bytes(16), 1, 0, offset, len(parts))
    return b"".join([header, struct.pack(f"<{len(parts)}I", *offsets), *bodies])


def debug_name(parts: Parts) -> str | None:
    """The name of the PDB that the container asks for."""
    return parts["ILDN"][4:].partition(b"\0")[0].decode(errors="replace") if "ILDN" in parts else None


def shader_hash(binary: bytes) -> str | None:
    """The hash by which graphics debuggers know a shader. DXBC has no HASH part, and is known by its digest."""
    if not binary.startswith(MAGIC):
        return None
    if target_of(binary) == "dxbc":
        return binary[4:20].hex()
    return read_parts(binary).get("HASH", b"")[4:].hex() or None


def debug_name_part(name: str) -> bytes:
    encoded = name.encode()
    return struct.pack("<HH", 0, len(encoded)) + encoded + bytes(4 - len(encoded) % 4)
