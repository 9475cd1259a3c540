"""Tells whether two shaders differ in more than their debug information."""

from __future__ import annotations

import re
from array import array

from msgspec import structs

from shaderlink.compilers.arguments import read_arguments
from shaderlink.compilers.options import DEBUG_INFORMATION
from shaderlink.dxil.container import MAGIC, SPIRV_MAGIC, read_parts
from shaderlink.dxil.digest import is_signed
from shaderlink.job import Job, Link
from shaderlink.writers.spirv.instructions import HEADER_WORDS, instructions_of

# The debugger's copy of the code, the name of the PDB, the sources and the PDB's settings in DXIL, and the two forms of
# debug information in DXBC. HASH adds nothing to the code, except the sources under -Zss.
_DEBUG_PARTS = ("ILDB", "ILDN", "SRCI", "PDBI", "SDBG", "SPDB", "HASH")
_OP_NAME, _OP_FUNCTION, _OP_PARAMETER, _OP_VARIABLE = 5, 54, 55, 59
_SLANG_DEBUG_LEVEL = re.compile(r"-g(?:[0-3]|none|minimal|standard|maximal)?")


def _without_local_names(spirv: bytes) -> list[object]:
    """DXC names functions and their variables even without -Zi. The other names count, since reflection has them."""
    instructions = list(instructions_of(spirv))
    start = next((index for index, each in enumerate(instructions) if each[0] == _OP_FUNCTION), len(instructions))
    local = {
        operands[1]
        for opcode, operands in instructions[start:]
        if opcode in (_OP_FUNCTION, _OP_PARAMETER, _OP_VARIABLE)
    }
    kept = (each for each in instructions if each[0] != _OP_NAME or each[1][0] not in local)
    return [array("I", spirv)[:HEADER_WORDS], *kept]


def _essence(binary: bytes) -> object:
    if binary.startswith(MAGIC):
        parts = {name: part for name, part in read_parts(binary).items() if name not in _DEBUG_PARTS}
        return parts, is_signed(binary)  # Direct3D refuses a shader that is not signed.
    return _without_local_names(binary) if binary.startswith(SPIRV_MAGIC) else binary


def are_alike(before: bytes, after: bytes) -> bool:
    """Whether these differ at most in the debug information that stands apart from the code.

    More of it is woven into the code, as in the numbers of SPIR-V's ids. Only a compile without it shows that.
    """
    return before == after or _essence(before) == _essence(after)


def without_debug(shader: Job | Link) -> Job | Link:
    kept = (
        each
        for each in read_arguments(shader.args)
        if not (each.option and (each.option.why == DEBUG_INFORMATION or each.name == "Fd"))
    )
    shader = structs.replace(shader, args=tuple(word for each in kept for word in each.words), formats=(), suffixes=())
    if isinstance(shader, Link):
        return shader
    return structs.replace(
        shader, slang_args=tuple(each for each in shader.slang_args if not _SLANG_DEBUG_LEVEL.fullmatch(each))
    )
