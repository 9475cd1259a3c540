"""The linkage of DXIL and DXBC, read from the parts of the container that Direct3D itself compares.

signature = u32:count u32:offset element{count}, as in DxilContainer.h
element   = [u32:stream] u32:offset_of_name u32:index u32:system_value u32:type u32:register u8:mask u8:use u16
            [u32:minimum_precision]

A value goes from a register to the same register of the next stage (Direct3D 11.3 Functional Specification, 4.4.3.2),
and the runtime also compares the semantics and the types there. A mesh shader is joined by semantic alone (Mesh Shader
specification, "Signature Linkage").

Direct3D 12 is stricter than those texts, as vkd3d-proton's `test_shader_io_mismatch` records. A domain shader must
declare all that its hull shader writes. After a hull or a mesh shader, an input has as many components as its output.
"""

from __future__ import annotations

import struct
from array import array
from collections.abc import Iterator

from shaderlink.dxil.container import Parts, read_parts
from shaderlink.writers.programs.interface import Finding, Interface, Varying, of_missing, of_other_type

_INPUTS, _OUTPUTS, _PATCH_CONSTANTS = ("ISGN", "ISG1"), ("OSGN", "OSG5", "OSG1"), ("PCSG", "PSG1")
_ELEMENT = struct.Struct("<IIIIIBB2x")
_TYPES = {
    1: "uint",
    2: "int",
    3: "float",
    4: "uint16_t",
    5: "int16_t",
    6: "half",
    7: "uint64_t",
    8: "int64_t",
    9: "double",
}
_MINIMUM_PRECISIONS = {1: "min16float", 2: "min10float", 4: "min16int", 5: "min16uint"}
_NO_REGISTER = 0xFFFFFFFF
_DOMAINS = {1: "isoline", 2: "tri", 3: "quad"}
_TESSELLATED = {1: "point", 2: "line", 3: "triangle", 4: "triangle"}
_PRIMITIVES = {1: "point", 2: "line", 3: "triangle", 6: "lineadj", 7: "triangleadj"}
# For each stage, what the first four words of DXIL's PSV0 part hold.
_STATE_IN_DXIL = {
    "hs": ("", "points_out", "domain", "tessellated"), "ds": ("points_in", "", "domain"), "gs": ("primitive",),
    "as": ("payload",), "ms": ("", "", "payload"),
}  # fmt: skip
# The opcodes that declare the same in DXBC, from d3d11TokenizedProgramFormat.hpp.
_STATE_IN_DXBC = {93: "primitive", 147: "points_in", 148: "points_out", 149: "domain", 151: "tessellated"}
_CUSTOM_DATA = 53


def _signature(parts: Parts, names: tuple[str, ...], *, is_output: bool, rate: str = "") -> Iterator[Varying]:
    for name in (each for each in names if each in parts):
        part, has_stream, has_precision = parts[name], name[3] in "15", name[3] == "1"
        count, first = struct.unpack_from("<II", part)
        size = _ELEMENT.size + 4 * has_stream + 4 * has_precision
        for start in range(first, first + count * size, size):
            text, index, _, scalar, register, mask, use = _ELEMENT.unpack_from(part, start + 4 * has_stream)
            if register != _NO_REGISTER:  # The others are not passed from stage to stage.
                yield Varying(
                    part[text : part.index(0, text)].decode(errors="replace") + str(index),
                    (has_precision and _MINIMUM_PRECISIONS.get(part[start + size - 4])) or _TYPES.get(scalar, "uint"),
                    mask.bit_count(),
                    place=register,
                    column=max(0, (mask & -mask).bit_length() - 1),
                    rate=rate,
                    used=mask & (~use if is_output else use),  # For an output, `use` has what is never written.
                    stream=part[start] if has_stream else 0,
                )


def _state(parts: Parts, stage: str) -> dict[str, int]:
    if "PSV0" in parts:
        return dict(zip(_STATE_IN_DXIL.get(stage, ()), struct.unpack_from("<4I", parts["PSV0"], 4), strict=False))
    words, position, state = array("I", parts.get("SHEX") or parts.get("SHDR", b"")), 2, {}
    while stage in _STATE_IN_DXIL and position < len(words):
        opcode = words[position] & 0x7FF
        if opcode in _STATE_IN_DXBC:
            state[_STATE_IN_DXBC[opcode]] = words[position] >> 11 & 63
        position += max(1, words[position + 1] if opcode == _CUSTOM_DATA else words[position] >> 24 & 127)
    return state


def interface_of(container: bytes, stage: str, *, is_output: bool) -> Interface:
    parts = read_parts(container)
    state, varyings = (
        _state(parts, stage),
        [*_signature(parts, _OUTPUTS if is_output else _INPUTS, is_output=is_output)],
    )
    if stage in (("hs", "ms") if is_output else ("ds",)):
        rate = "primitive" if stage == "ms" else "patch"
        varyings += _signature(parts, _PATCH_CONSTANTS, is_output=is_output, rate=rate)
    primitive = _TESSELLATED.get(state.get("tessellated", 0), "")
    if "primitive" in state:
        primitive = _PRIMITIVES.get(state["primitive"], "patch")
    return Interface(
        stage,
        tuple(varyings),
        _DOMAINS.get(state.get("domain", 0), ""),
        state.get("points_out" if is_output else "points_in", 0),
        primitive,
        state.get("payload", 0),
    )


def _place(varying: Varying) -> str:
    return f"register {varying.place}.{'xyzw'[varying.column :][: varying.width]}"


def _of_stream(outputs: Interface, inputs: Interface, stream: int) -> Iterator[Finding]:
    by_name = {(each.key, each.rate == "patch"): each for each in outputs.varyings if each.stream == stream}
    may_be_narrower = outputs.stage not in ("hs", "ms")
    for read in inputs.varyings:
        if (written := by_name.get((read.key, read.rate == "patch"))) is None:
            yield from of_missing(read, outputs, inputs)
        elif outputs.stage != "ms" and (written.place, written.column) != (read.place, read.column):
            yield Finding(f"{read.name} is read from {_place(read)}, but written to {_place(written)}")
        elif read.type != written.type and not (
            may_be_narrower and read.scalar == written.scalar and read.width < written.width
        ):
            yield of_other_type(written, read)
        elif unset := (read.used >> read.column) & ~(written.used >> written.column):
            components = "".join(letter for index, letter in enumerate("xyzw") if unset >> index & 1)
            yield Finding(f"{read.name}.{components} is read, but is given no value")


def findings(outputs: Interface, inputs: Interface) -> Iterator[Finding]:
    # The application chooses which of a geometry shader's streams is rasterized, so one that fits is enough.
    streams = sorted({each.stream for each in outputs.varyings}) or [0]
    yield from min(([*_of_stream(outputs, inputs, stream)] for stream in streams), key=len)
    if inputs.stage == "ds":
        declared = {(each.key, each.rate) for each in inputs.varyings}
        for each in (each for each in outputs.varyings if (each.key, each.rate) not in declared):
            yield Finding(f"{each.name} is not among the inputs, and a domain shader must declare all that it is given")
    if inputs.stage == "ds" and inputs.control_points not in (0, outputs.control_points):
        yield Finding(f"{inputs.control_points} control points are read, but {outputs.control_points} are written")
    if inputs.stage == "ms" and inputs.payload_size not in (0, outputs.payload_size):
        yield Finding(f"a payload of {inputs.payload_size} bytes is read, but one of {outputs.payload_size} is written")
