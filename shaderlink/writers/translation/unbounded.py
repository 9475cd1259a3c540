"""Gives unbounded arrays of resources a length, since an array in one of Metal's argument buffers must have one.

SPIRV-Cross's C API takes such a length only in its newer releases, so the SPIR-V is edited, which suits them all.
"""

from __future__ import annotations

from array import array
from collections.abc import Iterable

from shaderlink.writers.spirv.instructions import HEADER_WORDS, encoded, instructions_of
from shaderlink.writers.spirv.resources import Variable

_ID_BOUND = 3  # A word of the header.
_OP_TYPE_INT, _OP_TYPE_ARRAY, _OP_TYPE_RUNTIME_ARRAY, _OP_TYPE_POINTER, _OP_CONSTANT = 21, 28, 29, 32, 43
_MOST_SAMPLERS, _MOST_VIEWS = 1024, 500_000


def capacity_of(variable: Variable) -> int:
    """The number of slots that a resource takes."""
    unbounded = _MOST_SAMPLERS if variable.section == "separate_samplers" else _MOST_VIEWS
    return int(variable.resource["count"] or unbounded)


def with_lengths(spirv: bytes, unbounded: Iterable[Variable]) -> bytes:
    by_pointer = {each.type_id: capacity_of(each) for each in unbounded}
    lengths = {
        operands[2]: by_pointer[operands[0]]
        for opcode, operands in instructions_of(spirv)
        if opcode == _OP_TYPE_POINTER and operands[0] in by_pointer
    }
    edited = array("I", spirv)[:HEADER_WORDS]

    def append(opcode: int, *operands: int) -> None:
        edited.extend(encoded(opcode, *operands))

    for opcode, operands in instructions_of(spirv):
        if opcode == _OP_TYPE_RUNTIME_ARRAY and operands[0] in lengths:
            integer, length = edited[_ID_BOUND], edited[_ID_BOUND] + 1
            edited[_ID_BOUND] += 2
            append(_OP_TYPE_INT, integer, 32, 0)
            append(_OP_CONSTANT, integer, length, lengths[operands[0]])
            append(_OP_TYPE_ARRAY, *operands, length)
        else:
            append(opcode, *operands)
    return edited.tobytes()
