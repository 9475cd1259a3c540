"""Gives the entry points of Slang's SPIR-V the name that `-fspv-entrypoint-name` asks for.

Slang can only keep a function's name or call it `main`. Like DXC, this changes `OpEntryPoint` and nothing else.
"""

from __future__ import annotations

import struct

from shaderlink.diagnostics import BuildError

_HEADER_SIZE, _OP_ENTRY_POINT = 20, 15
_NAME_OFFSET = 12  # In an OpEntryPoint, the name follows the opcode, the stage and the function.


def _padded_size(length: int) -> int:
    """A string ends with a NUL, and fills whole words."""
    return length // 4 * 4 + 4


def with_entry_name(spirv: bytes, name: str) -> bytes:
    new_name = name.encode().ljust(_padded_size(len(name.encode())), b"\0")
    pieces, position, stages = [spirv[:_HEADER_SIZE]], _HEADER_SIZE, set[bytes]()
    while position < len(spirv):
        opcode, words = struct.unpack_from("<HH", spirv, position)
        instruction = spirv[position : position + 4 * words]
        position += 4 * words
        if opcode == _OP_ENTRY_POINT:
            if (stage := instruction[4:8]) in stages:
                raise BuildError(f"-fspv-entrypoint-name={name} would give two entry points of one stage that name")
            stages.add(stage)
            end = _NAME_OFFSET + _padded_size(instruction.index(b"\0", _NAME_OFFSET) - _NAME_OFFSET)
            operands = instruction[4:_NAME_OFFSET] + new_name + instruction[end:]
            instruction = struct.pack("<HH", opcode, 1 + len(operands) // 4) + operands
        pieces.append(instruction)
    return b"".join(pieces)
