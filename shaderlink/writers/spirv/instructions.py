"""Walks over the instructions of a SPIR-V module, for the little that SPIRV-Cross's C API does not tell or edit."""

from __future__ import annotations

from array import array
from collections.abc import Iterator

HEADER_WORDS = 5
_OP_FUNCTION, _OP_VARIABLE = 54, 59


def instructions_of(spirv: bytes) -> Iterator[tuple[int, list[int]]]:
    """Yield each opcode with its operands. SPIRV-Cross must have accepted the module, so that no length is 0."""
    words, position = array("I", spirv), HEADER_WORDS
    while position < len(words):
        length, opcode = divmod(words[position], 2**16)
        yield opcode, words[position + 1 : position + length].tolist()
        position += length


def places_of_variables(spirv: bytes) -> dict[int, int]:
    """Number the global variables as they are declared. That is the source's order, which their ids may have lost."""
    places: dict[int, int] = {}
    for opcode, operands in instructions_of(spirv):
        if opcode == _OP_FUNCTION:
            break
        if opcode == _OP_VARIABLE:
            places[operands[1]] = len(places)
    return places
