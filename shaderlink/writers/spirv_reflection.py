"""Puts SPIRV-Cross's description of a module into the form of the `reflection` output."""

from __future__ import annotations

import json
import re
from typing import Any, NamedTuple

from shaderlink.compilers.spirv_cross.compiler import JSON, SpirvCross

Json = dict[str, Any]


class Variable(NamedTuple):
    """One resource of a module, with the list in which SPIRV-Cross has it."""

    id: int
    section: str
    resource: Json


_STAGES = {
    "vert": "vertex", "tesc": "hull", "tese": "domain", "geom": "geometry", "frag": "pixel", "comp": "compute",
    "rgen": "raygeneration", "rint": "intersection", "rahit": "anyhit", "rchit": "closesthit", "rmiss": "miss",
    "rcall": "callable", "task": "amplification",
}  # fmt: skip
_COMPONENTS = {"": "float", "d": "double", "i": "int", "u": "uint", "b": "bool", "f16": "half"}
_NUMERIC = re.compile(r"(?P<prefix>[diubf]?(?:16|64)?)(?:vec(?P<size>\d)|mat(?P<rows>\d)(?:x(?P<columns>\d))?)")
_CLASSES = {
    "ubos": "cbuffer", "push_constants": "cbuffer", "ssbos": "uav", "images": "uav", "separate_samplers": "sampler",
    "separate_images": "srv", "textures": "srv", "subpass_inputs": "srv", "acceleration_structures": "srv",
}  # fmt: skip
_KINDS = {
    "ubos": "ConstantBuffer", "push_constants": "PushConstant", "ssbos": "StructuredBuffer",
    "separate_samplers": "Sampler", "subpass_inputs": "SubpassInput",
    "acceleration_structures": "RaytracingAccelerationStructure",
}  # fmt: skip


def _type_name(glsl: str) -> str:
    if not (match := _NUMERIC.fullmatch(glsl)):
        return "half" if glsl == "float16_t" else glsl
    prefix = match["prefix"]
    component = _COMPONENTS.get(prefix) or f"{_COMPONENTS[prefix[0]]}{prefix[1:]}_t"
    return component + (match["size"] or f"{match['rows']}x{match['columns'] or match['rows']}")


def _member(member: Json, types: Json) -> Json:
    described = {"name": member["name"], "offset": member.get("offset"), "type": _type_name(member["type"])}
    if struct := types.get(member["type"]):
        described |= {"type": struct["name"], "members": [_member(each, types) for each in struct["members"]]}
    if "matrix_stride" in member:  # A row of HLSL is a column of SPIR-V.
        described["row_major"] = not member.get("row_major")
    return described | ({"array": member["array"][::-1]} if "array" in member else {})


def _resource(section: str, found: Json, types: Json) -> Json:
    count = 1
    for size in found.get("array", ()):
        count *= size
    shape = re.sub(r"^[iu]?(?:texture|image|sampler)|Shadow$", "", found["type"])
    resource = {
        "name": found["name"],
        "class": "srv" if found.get("readonly") and section == "ssbos" else _CLASSES[section],
        "kind": _KINDS.get(section) or ("Buffer" if shape == "Buffer" else f"Texture{shape}"),
        "space": found.get("set"),
        "register": found.get("binding"),
        "count": count or None,
    }
    if block := types.get(found["type"]):
        members = [_member(each, types) for each in block["members"]]
        if "ByteAddressBuffer" in block["name"]:
            resource["kind"] = "ByteAddressBuffer"
        elif section == "ssbos" and len(members) == 1 and members[0].get("array", [1])[0] == 0:
            resource |= {"stride": block["members"][0].get("array_stride"), "members": members[0].get("members", [])}
        else:
            resource |= {"size": found.get("block_size"), "members": members}
    return resource


def _signature(variables: list[Json]) -> list[Json]:
    elements = []
    for each in variables:
        semantic = re.sub(r"^(?:in|out)\.var\.", "", each["name"])
        name = semantic.rstrip("0123456789")
        elements.append({
            "semantic": name,
            "index": int(semantic[len(name) :] or 0),
            "type": _type_name(each["type"]),
            "rows": each.get("array", [1])[0],
            "register": each.get("location"),
            "column": each.get("component", 0),
            "system_value": name.upper().startswith("SV_"),
        })  # fmt: skip
    return elements


def describe(cross: SpirvCross, spirv: bytes) -> tuple[Json, list[Variable]]:
    with cross.open(spirv, JSON) as module:
        ids = {section: module.variables(section) for section in _CLASSES}
        reflected = json.loads(module.compile())
        for section in ("ubos", "ssbos"):  # The JSON names a buffer after its type.
            for buffer, variable in zip(reflected.get(section, ()), ids[section], strict=True):
                buffer["name"] = module.text("get_name", variable) or buffer["name"]
    entries = [
        {
            "name": each["name"],
            "stage": _STAGES.get(each["mode"], each["mode"]),
            "inputs": _signature(reflected.get("inputs", [])),
            "outputs": _signature(reflected.get("outputs", [])),
            "patch_constants": [],
            "thread_group_size": each.get("workgroup_size"),
        }
        for each in reflected.get("entryPoints", ())
    ]
    types = reflected.get("types", {})
    variables = [
        Variable(variable, section, _resource(section, each, types))
        for section in _CLASSES
        for variable, each in zip(ids[section], reflected.get(section, ()), strict=True)
    ]
    return {
        "version": 1,
        "profile": "spirv",
        "entries": entries,
        "resources": [each.resource for each in variables],
    }, variables
