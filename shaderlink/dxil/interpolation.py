"""Reads how each input and output is interpolated, from the PSV0 part that DxilPipelineStateValidation.h defines.

part    = u32:size info[size] u32:count [u32:size resource[size]{count}] u32:size names[size]
          u32:count u32:index{count} [u32:size element[size]{inputs + outputs + patch constants}]
element = u32:offset_of_name u32:first_index u8:rows u8{4} u8:mode ...
"""

from __future__ import annotations

import io
import struct

from shaderlink.dxil.container import read_parts

# The bytes of `info` that count the inputs and the outputs. The first version of the part ends before them.
_COUNTS_IN_INFO = slice(28, 30)
_ELEMENT = struct.Struct("<IIB4xB")


def interpolation_modes(container: bytes) -> dict[str, dict[str, int]]:
    """Each DXIL::InterpolationMode, by `inputs` or `outputs` and then by an upper-case semantic such as `COLOR0`."""
    part = io.BytesIO(read_parts(container).get("PSV0", b""))

    def number() -> int:
        return int.from_bytes(part.read(4), "little")

    counts = part.read(number())[_COUNTS_IN_INFO]
    if resources := number():
        part.read(resources * number())
    names = part.read(number())
    indices = [number() for _ in range(number())]
    size, modes = number(), dict[str, dict[str, int]]()
    for section, count in zip(("inputs", "outputs"), counts, strict=False):
        for _ in range(count):
            offset, first, rows, mode = _ELEMENT.unpack_from(part.read(size))
            # A system value has no name in this part.
            if name := names[offset:].partition(b"\0")[0].decode(errors="replace").upper():
                modes.setdefault(section, {}).update({f"{name}{each}": mode for each in indices[first : first + rows]})
    return modes
