"""Walks over the instructions of a SPIR-V module, for the little that SPIRV-Cross's C API does not tell or edit."""

from __future__ import annotations

from array import array
from collections.abc import Iterator

HEADER_WORDS = 5
_OP_MEMORY_MODEL, _OP_ENTRY_POINT, _OP_FUNCTION, _OP_VARIABLE = 14, 15, 54, 59
_COMPUTE = 5  # An execution model.


def instructions_of(spirv: bytes) -> Iterator[tuple[int, list[int]]]:
    """Yield each opcode with its operands. A damaged module is left for SPIRV-Cross to refuse."""
    words, position = array("I", spirv), HEADER_WORDS
    while position < len(words):
        length, opcode = divmod(words[position], 2**16)
        yield opcode, words[position + 1 : position + length].tolist()
        position += length or len(words)


def encoded(opcode: int, *operands: int) -> list[int]:
    return [(len(operands) + 1) << 16 | opcode, *operands]


def places_of_variables(spirv: bytes) -> dict[int, int]:
    """Number the global variables as they are declared. That is the source's order, which their ids may have lost."""
    places: dict[int, int] = {}
    for opcode, operands in instructions_of(spirv):
        if opcode == _OP_FUNCTION:
            break
        if opcode == _OP_VARIABLE:
            places[operands[1]] = len(places)
    return places


def types_of_variables(spirv: bytes, storage_class: int) -> list[int]:
    variables = (operands for opcode, operands in instructions_of(spirv) if opcode == _OP_VARIABLE)
    return [operands[0] for operands in variables if operands[2] == storage_class]


def has_entry_point(spirv: bytes) -> bool:
    return any(opcode == _OP_ENTRY_POINT for opcode, _ in instructions_of(spirv))


def with_entry_point(spirv: bytes) -> bytes:
    """SPIRV-Cross refuses a library that only exports functions. This adds an entry point that sees every variable."""
    function = next((operands[1] for opcode, operands in instructions_of(spirv) if opcode == _OP_FUNCTION), 0)
    edited, empty_name = array("I", spirv)[:HEADER_WORDS], 0
    for opcode, operands in instructions_of(spirv):
        edited.extend(encoded(opcode, *operands))
        if opcode == _OP_MEMORY_MODEL:
            edited.extend(encoded(_OP_ENTRY_POINT, _COMPUTE, function, empty_name, *places_of_variables(spirv)))
    return edited.tobytes()
