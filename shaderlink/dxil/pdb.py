"""Reads and rewrites DXC's PDB, which is an MSF 7.0 file of numbered streams.

Stream 1 has the shader's hash as the GUID in its header. Stream 5 is a DXIL container.
"""

from __future__ import annotations

import struct

from shaderlink.dxil.container import ContainerError, Parts, read_parts, write_parts

_MAGIC = b"Microsoft C/C++ MSF 7.00\r\n\x1aDS\0\0\0"
_SUPER_BLOCK = struct.Struct("<32s6I")  # magic, block size, free map, blocks, directory size, 0, directory's map
_BLOCK_SIZE = 512
_INFO_STREAM, _CONTAINER_STREAM = 1, 5
_GUID = slice(12, 28)


def _blocks_for(size: int, block_size: int = _BLOCK_SIZE) -> int:
    return -(-size // block_size)


def _read_streams(pdb: bytes) -> list[bytes]:
    _, block_size, _, _, directory_size, _, map_block = _SUPER_BLOCK.unpack_from(pdb)

    def gather(table: bytes, offset: int, size: int) -> bytes:
        blocks = struct.unpack_from(f"<{_blocks_for(size, block_size)}I", table, offset)
        return b"".join(pdb[block * block_size : (block + 1) * block_size] for block in blocks)[:size]

    directory = gather(pdb, map_block * block_size, directory_size)
    (count,) = struct.unpack_from("<I", directory)
    streams, offset = [], 4 + 4 * count
    for size in struct.unpack_from(f"<{count}I", directory, 4):
        streams.append(gather(directory, offset, size))
        offset += 4 * _blocks_for(size, block_size)
    return streams


def _write_streams(streams: list[bytes]) -> bytes:
    body = bytearray(3 * _BLOCK_SIZE)  # These are the super block and the two free-block maps.

    def append(data: bytes) -> bytes:
        """Add `data` in whole blocks, and return the numbers of those blocks as the file lists them."""
        first, count = len(body) // _BLOCK_SIZE, _blocks_for(len(data))
        body.extend(data.ljust(count * _BLOCK_SIZE, b"\0"))
        return struct.pack(f"<{count}I", *range(first, first + count))

    sizes = struct.pack(f"<{len(streams) + 1}I", len(streams), *map(len, streams))
    directory = sizes + b"".join(map(append, streams))
    blocks_of_directory = append(directory)
    (map_block,) = struct.unpack_from("<I", append(blocks_of_directory))
    _SUPER_BLOCK.pack_into(body, 0, _MAGIC, _BLOCK_SIZE, 1, len(body) // _BLOCK_SIZE, len(directory), 0, map_block)
    return bytes(body)


def read_pdb(pdb: bytes) -> Parts:
    try:
        return read_parts(_read_streams(pdb)[_CONTAINER_STREAM])
    except (struct.error, IndexError, ZeroDivisionError):
        raise ContainerError("DXC wrote a PDB that cannot be read") from None


def update_pdb(pdb: bytes, parts: Parts) -> bytes:
    """The PDB for a rebuilt container. Its sources stay; its program, name and hash come from `parts`."""
    streams = _read_streams(pdb)
    streams[_CONTAINER_STREAM] = write_parts({name: parts.get(name, data) for name, data in read_pdb(pdb).items()})
    info = bytearray(streams[_INFO_STREAM])
    if "HASH" in parts:
        info[_GUID] = parts["HASH"][4:]
    streams[_INFO_STREAM] = bytes(info)
    return _write_streams(streams)
