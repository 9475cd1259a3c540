"""Puts FXC's description of a container into the form of the `reflection` output. It follows `d3d12shader.h`."""

from __future__ import annotations

import ctypes
from ctypes import byref, c_char_p, c_uint8, c_uint32, c_void_p
from typing import Any

from shaderlink.compilers.com import RELEASE
from shaderlink.compilers.fxc.convention import method
from shaderlink.compilers.fxc.library import Fxc
from shaderlink.ir.layouts import struct_of

Json = dict[str, Any]

# The slots of ID3D12ShaderReflection, and then of its buffers, variables and types.
_DESCRIBE, _BUFFER_BY_NAME, _BINDING, _INPUT, _OUTPUT, _PATCH_CONSTANT, _THREAD_GROUP_SIZE = 3, 5, 6, 7, 8, 9, 20
_DESCRIBE_PART, _CHILD, _MEMBER_NAME = 0, 1, 3
_STAGES = (("ps", "pixel"), ("vs", "vertex"), ("gs", "geometry"), ("hs", "hull"), ("ds", "domain"), ("cs", "compute"))
_INPUT_TYPES = (
    ("cbuffer", "ConstantBuffer"), ("srv", "TextureBuffer"), ("srv", ""), ("sampler", "Sampler"), ("uav", ""),
    ("srv", "StructuredBuffer"), ("uav", "StructuredBuffer"), ("srv", "ByteAddressBuffer"),
    ("uav", "ByteAddressBuffer"), *[("uav", "StructuredBuffer")] * 3,
)  # fmt: skip
_DIMENSIONS = (
    "Invalid", "Buffer", "Texture1D", "Texture1DArray", "Texture2D", "Texture2DArray", "Texture2DMS",
    "Texture2DMSArray", "Texture3D", "TextureCube", "TextureCubeArray", "Buffer",
)  # fmt: skip
_SCALARS = {1: "bool", 2: "int", 3: "float", 19: "uint", 39: "double", 53: "min10float", 54: "min16float"}
_SCALARS |= {55: "min12int", 56: "min16int", 57: "min16uint"}
_COMPONENTS = {1: "uint", 2: "int", 3: "float"}
_MINIMUM_PRECISIONS = {1: "min16float", 2: "min10float", 4: "min16int", 5: "min16uint"}
_VECTOR, _ROW_MAJOR, _COLUMN_MAJOR, _STRUCT = 1, 2, 3, 5
_NONE = 0xFFFFFFFF


def _structure(fields: str) -> type[ctypes.Structure]:
    """Make a C struct from field names. `*name` is a string, `.name` is a byte, and a plain name is a UINT.

    The last field, `rest`, makes room for the further fields that FXC writes and we do not read.
    """
    kinds = {"*": c_char_p, ".": c_uint8}
    named = [(each.lstrip("*."), kinds.get(each[0], c_uint32)) for each in fields.split()]
    return type("Description", (ctypes.Structure,), {"_fields_": [*named, ("rest", c_uint32 * 40)]})


_SHADER = _structure(
    f"version *creator flags buffers bindings inputs outputs {' '.join(f'skip{each}' for each in range(22))} "
    "patch_constants"
)
_RESOURCE = _structure("*name type register count flags returns dimension stride space")
_PARAMETER = _structure("*semantic index register system_value component .mask .used stream precision")
_BUFFER = _structure("*name type variables size")
_VARIABLE = _structure("*name offset")
_TYPE = _structure("kind scalar rows columns elements members offset *name")


def _described(instance: int, slot: int, structure: type[ctypes.Structure], *index: int) -> Any:
    method(instance, slot, *index, byref(description := structure()))
    return description


def _type(instance: int) -> Json:
    found = _described(instance, _DESCRIBE_PART, _TYPE)
    described: Json = {"type": _SCALARS.get(found.scalar) or (found.name or b"").decode()}
    if found.kind == _VECTOR:
        described["type"] += str(found.columns)
    elif found.kind in (_ROW_MAJOR, _COLUMN_MAJOR):
        described = {"type": f"{described['type']}{found.rows}x{found.columns}", "row_major": found.kind == _ROW_MAJOR}
    elif found.kind == _STRUCT:
        members = (method(instance, _CHILD, index, result=c_void_p) for index in range(found.members))
        described["members"] = [
            {
                "name": method(instance, _MEMBER_NAME, index, result=c_char_p).decode(),
                "offset": _described(each, _DESCRIBE_PART, _TYPE).offset,
                **_type(each),
            }
            for index, each in enumerate(members)
        ]
    return described | ({"array": [found.elements]} if found.elements else {})


def _variables(buffer: int) -> tuple[int, list[Json]]:
    found, variables = _described(buffer, _DESCRIBE_PART, _BUFFER), []
    for each in (method(buffer, _CHILD, index, result=c_void_p) for index in range(found.variables)):
        variable = _described(each, _DESCRIBE_PART, _VARIABLE)
        variables.append(
            {"name": variable.name.decode(), "offset": variable.offset} | _type(method(each, _CHILD, result=c_void_p))
        )
    return found.size, variables


def _resource(shader: int, index: int) -> Json:
    found = _described(shader, _BINDING, _RESOURCE, index)
    resource_class, kind = _INPUT_TYPES[found.type]
    resource = {
        "name": found.name.decode(),
        "class": resource_class,
        "kind": kind or _DIMENSIONS[found.dimension],
        "space": found.space,
        "register": found.register,
        "count": None if found.count in (0, _NONE) else found.count,
    }
    if kind not in ("ConstantBuffer", "TextureBuffer", "StructuredBuffer"):
        return resource
    size, members = _variables(method(shader, _BUFFER_BY_NAME, found.name, result=c_void_p))
    if kind == "StructuredBuffer":  # FXC describes the element as the buffer's only variable.
        element = next(iter(members), {})
        return resource | {"stride": found.stride, "members": element.get("members", [])} | struct_of(element)
    return resource | {"size": size, "members": members}


def _parameter(shader: int, slot: int, index: int) -> Json:
    found = _described(shader, slot, _PARAMETER, index)
    component = _MINIMUM_PRECISIONS.get(found.precision) or _COMPONENTS.get(found.component)
    width = found.mask.bit_count()
    return {
        "semantic": found.semantic.decode(),
        "index": found.index,
        "type": f"{component}{width if width > 1 else ''}",
        "rows": 1,
        "register": None if found.register == _NONE else found.register,
        "column": None if found.register == _NONE else (found.mask & -found.mask).bit_length() - 1,
        "system_value": found.semantic.upper().startswith(b"SV_"),
    }


def describe(fxc: Fxc, container: bytes) -> Json:
    """The content of the `reflection` output. The entry point has no name, because DXBC does not record it."""
    shader, threads = fxc.reflect(container), [c_uint32() for _ in "xyz"]
    try:
        found = _described(shader, _DESCRIBE, _SHADER)
        prefix, stage = _STAGES[found.version >> 16]
        method(shader, _THREAD_GROUP_SIZE, *map(byref, threads))
        signatures = (("inputs", _INPUT), ("outputs", _OUTPUT), ("patch_constants", _PATCH_CONSTANT))
        entry = {
            "name": None,
            "stage": stage,
            **{
                key: [_parameter(shader, slot, each) for each in range(getattr(found, key))] for key, slot in signatures
            },
            "thread_group_size": [each.value for each in threads] if prefix == "cs" else None,
        }
        profile = f"{prefix}_{found.version >> 4 & 15}_{found.version & 15}"
        resources = [_resource(shader, index) for index in range(found.bindings)]
        return {"version": 1, "profile": profile, "entries": [entry], "resources": resources}
    finally:
        method(shader, RELEASE)
