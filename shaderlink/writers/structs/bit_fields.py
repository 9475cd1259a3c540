"""Puts bit-fields back into the structs of SPIR-V, which has only the integers that hold them.

Their names and widths are taken from a compile of the same source to DXIL. For SPIR-V, DXC packs them as it does for
DXIL, except that it starts a new integer wherever the type changes. It names each integer after its first bit-field.
"""

from __future__ import annotations

import itertools
import re

from shaderlink.dxil.container import SPIRV_MAGIC
from shaderlink.writers.spirv.instructions import instructions_of
from shaderlink.writers.structs.layouts import NAMELESS, Field, Layout

_BIT_FIELD_OPCODES = (201, 202, 203)
_BIT_FIELD_FUNCTIONS = re.compile(rb"bitfield(?:Extract|Insert)\(|(?:extract|insert)_bits\(")


def uses_bit_fields(binary: bytes) -> bool:
    """Whether SPIR-V or a translation of it reads or writes a bit-field."""
    if binary.startswith(SPIRV_MAGIC):
        return any(opcode in _BIT_FIELD_OPCODES for opcode, _ in instructions_of(binary))
    return bool(_BIT_FIELD_FUNCTIONS.search(binary))


def with_bit_fields(layout: Layout, in_dxil: Layout) -> Layout | None:
    """Returns None if the two are packed so differently that the place of some bit-field is not certain."""
    runs = [list(run) for _, run in itertools.groupby(in_dxil.fields, lambda each: (each.offset, each.element))]
    if len(runs) != len(layout.fields):
        return None
    fields: list[Field] = []
    for holder, run, before in zip(layout.fields, runs, [None, *(each[-1] for each in runs)], strict=False):
        is_nameless = NAMELESS.fullmatch(holder.name) and run[0].bits  # It starts with an unnamed bit-field.
        if holder.name != run[0].name and not is_nameless:
            return None
        if not run[0].bits:
            fields.append(holder)
            continue
        start = run[0].bits.start
        if is_nameless:
            start = before.bits.stop if before and before.bits and before.offset == run[0].offset else 0
        fields += (
            each._replace(offset=holder.offset, bits=range(each.bits.start - start, each.bits.stop - start))
            for each in run
            if each.bits
        )
    return layout._replace(fields=tuple(fields))
