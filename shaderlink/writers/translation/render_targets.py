"""Sends each output of a pixel shader from Slang to the render target that its semantic names.

Slang's SPIR-V numbers the outputs as they are declared, so a lone `SV_Target1` would be written to target 0.
"""

from __future__ import annotations

import itertools
import math
from array import array
from collections.abc import Sequence

from shaderlink.writers.spirv.instructions import HEADER_WORDS, encoded, instructions_of, places_of_variables
from shaderlink.writers.spirv.signatures import LOCATION, Varying, split_semantic

_OP_DECORATE = 71


def with_targets_by_semantic(spirv: bytes, varyings: Sequence[Varying]) -> bytes:
    """Set each output's location to the index of its `SV_Target` semantic.

    If the locations do not count up from 0, the author has chosen them with `[[vk::location]]`, and they stay.
    """
    places = places_of_variables(spirv)
    outputs = sorted((each for each in varyings if each.section == "outputs"), key=lambda each: places[each.id])
    sizes = [math.prod(each.type.array) for each in outputs]
    if [each.location for each in outputs] != [0, *itertools.accumulate(sizes)][:-1]:
        return spirv
    targets = {each.id: split_semantic(each.semantic)[1] for each in outputs}
    taken = [first + row for first, size in zip(targets.values(), sizes, strict=True) for row in range(size)]
    if len(set(taken)) < len(taken):  # Slang allows plain `SV_Target` on every output. Then the order must decide.
        return spirv
    edited = array("I", spirv)[:HEADER_WORDS]
    for opcode, operands in instructions_of(spirv):
        if opcode == _OP_DECORATE and operands[0] in targets and operands[1] == LOCATION:
            operands[2] = targets[operands[0]]
        edited.extend(encoded(opcode, *operands))
    return edited.tobytes()
