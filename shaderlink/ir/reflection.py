"""What a DXIL module tells its host: bindings, buffer layouts, signatures and thread-group sizes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from shaderlink.ir import dx_metadata as dx
from shaderlink.ir.entities import TypeDefinition
from shaderlink.ir.module import Module, integer, string
from shaderlink.ir.names import display_name
from shaderlink.ir.tokens import Tokens, unquote

Json = dict[str, Any]

# DXC's enumerations, from DxilConstants.h.
_STAGES = (
    "pixel", "vertex", "geometry", "hull", "domain", "compute", "library", "raygeneration", "intersection",
    "anyhit", "closesthit", "miss", "callable", "mesh", "amplification", "node",
)  # fmt: skip
_STAGE_OF_PROFILE = {"ps": 0, "vs": 1, "gs": 2, "hs": 3, "ds": 4, "cs": 5, "lib": 6, "ms": 13, "as": 14}
_RESOURCE_KINDS = (
    "Invalid", "Texture1D", "Texture2D", "Texture2DMS", "Texture3D", "TextureCube", "Texture1DArray",
    "Texture2DArray", "Texture2DMSArray", "TextureCubeArray", "Buffer", "ByteAddressBuffer", "StructuredBuffer",
    "ConstantBuffer", "Sampler", "TextureBuffer", "RaytracingAccelerationStructure", "FeedbackTexture2D",
    "FeedbackTexture2DArray",
)  # fmt: skip
_COMPONENTS = (
    "invalid", "bool", "int16_t", "uint16_t", "int", "uint", "int64_t", "uint64_t", "half", "float", "double",
    "snorm half", "unorm half", "snorm float", "unorm float", "snorm double", "unorm double",
    "int8_t4_packed", "uint8_t4_packed",
)  # fmt: skip
_REGISTER_LETTERS = {"srv": "t", "uav": "u", "cbuffer": "b", "sampler": "s"}
_FIELD_MATRIX, _FIELD_OFFSET, _FIELD_NAME, _FIELD_COMPONENT = 2, 3, 6, 7
_ROW_MAJOR = 1
_STRIDE = 1
_RESOURCE_DETAIL = 6  # the kind of a view, or the size of a constant buffer


def _named(names: Sequence[str], operand: str) -> str:
    value = integer(operand)
    return names[value] if 0 <= value < len(names) else str(value)


class _Layouts:
    def __init__(self, module: Module) -> None:
        self._module = module
        self._types = {each.words[0]: each for each in module.entities if isinstance(each, TypeDefinition)}
        self._annotations = {
            Tokens.of(struct).words[0]: node for struct, node in dx.type_annotations(module, dx.STRUCTS)
        }

    def _fields(self, struct: str) -> list[str]:
        definition = self._types.get(struct)
        return definition.items(definition.words.index("{")) if definition and "{" in definition.words else []

    def of_resource(self, symbol_operand: str, *, is_wrapped: bool) -> list[Json]:
        struct = next((word for word in Tokens.of(symbol_operand).words if word[0] == "%"), "")
        members = self.members(struct)
        # A structured buffer is a class whose one member is the element.
        return members[0].get("members", []) if is_wrapped and members else members

    def members(self, struct: str) -> list[Json]:
        annotations = self._module.operands(self._annotations.get(struct, "null"))[1:]
        return [self._member(*pair) for pair in zip(self._fields(struct), annotations, strict=False)]

    def _member(self, llvm_type: str, annotation: str) -> Json:
        tags = dx.tagged(self._module, annotation)
        words = Tokens.of(llvm_type).words
        counts = [int(words[index + 1]) for index, word in enumerate(words) if word == "["]
        struct = next((word for word in words if word[0] == "%"), None)
        component = _named(_COMPONENTS, tags.get(_FIELD_COMPONENT, "0"))
        member: Json = {"name": string(tags.get(_FIELD_NAME, "")), "offset": integer(tags.get(_FIELD_OFFSET, "0"))}
        if _FIELD_MATRIX in tags:
            rows, columns, orientation = map(integer, self._module.operands(tags[_FIELD_MATRIX]))
            member |= {"type": f"{component}{rows}x{columns}", "row_major": orientation == _ROW_MAJOR}
            # In host layout a matrix is an array of vectors.
            counts = counts if struct else counts[:-1]
        elif struct:
            name = unquote(struct).removeprefix("hostlayout.").removeprefix("struct.").removeprefix("class.")
            member |= {"type": name, "members": self.members(struct)}
        else:
            member["type"] = component + (words[words.index("<") + 1] if "<" in words else "")
        return member | ({"array": counts} if counts else {})


def _resource(module: Module, layouts: _Layouts, resource_class: str, record: list[str]) -> Json:
    space, register, count = (integer(record[i]) for i in (dx.RESOURCE_SPACE, dx.RESOURCE_REGISTER, dx.RESOURCE_COUNT))
    resource: Json = {
        "name": string(record[dx.RESOURCE_NAME]),
        "class": resource_class,
        "kind": "Sampler",
        "space": None if space == -1 else space,
        "register": None if register == -1 else register,
        "count": None if count == -1 else count,
    }
    if resource_class == "cbuffer":
        members = layouts.of_resource(record[dx.RESOURCE_SYMBOL], is_wrapped=False)
        resource |= {"kind": "ConstantBuffer", "size": integer(record[_RESOURCE_DETAIL]), "members": members}
    elif resource_class != "sampler":
        resource["kind"] = _named(_RESOURCE_KINDS, record[_RESOURCE_DETAIL])
        if stride := dx.tagged(module, record[-1]).get(_STRIDE):
            members = layouts.of_resource(record[dx.RESOURCE_SYMBOL], is_wrapped=True)
            resource |= {"stride": integer(stride), "members": _without_offsets(members)}
    return resource


def _without_offsets(members: list[Json]) -> list[Json]:
    """DXC annotates every struct with constant-buffer offsets, which are wrong for a structured buffer."""
    return [
        {
            key: _without_offsets(value) if key == "members" else value
            for key, value in member.items()
            if key != "offset"
        }
        for member in members
    ]


def _signature(module: Module, reference: str) -> list[Json]:
    elements = []
    for element in map(module.operands, module.operands(reference)):
        _, name, component, system_value, indexes, _, rows, columns, register, first_column = element[:10]
        elements.append({
            "semantic": string(name),
            "index": integer(module.operands(indexes)[0]),
            "type": _named(_COMPONENTS, component) + (str(integer(columns)) if integer(columns) > 1 else ""),
            "rows": integer(rows),
            "register": None if integer(register) == -1 else integer(register),
            "column": None if integer(first_column) == -1 else integer(first_column),
            "system_value": integer(system_value) != 0,
        })  # fmt: skip
    return elements


def _entry(module: Module, entry: dx.Entry, profile_stage: str) -> Json:
    kind = entry.properties.get(dx.SHADER_KIND, str(_STAGE_OF_PROFILE.get(profile_stage, -1)))
    described: Json = {"name": display_name(entry.name), "stage": _named(_STAGES, kind)}
    signatures = module.operands(entry.operands[dx.ENTRY_SIGNATURES]) or ["null"] * 3
    for key, reference in zip(("inputs", "outputs", "patch_constants"), signatures, strict=False):
        described[key] = _signature(module, reference)
    threads = entry.properties.get(dx.THREAD_COUNTS)
    if state := entry.properties.get(dx.MESH_STATE) or entry.properties.get(dx.AMPLIFICATION_STATE):
        threads = module.operands(state)[0]
    described["thread_group_size"] = [integer(each) for each in module.operands(threads)] if threads else None
    return described


def binding_of(resource: Json) -> str:
    if resource["register"] is None:
        return "no register"
    return f"{_REGISTER_LETTERS[resource['class']]}{resource['register']}, space{resource['space'] or 0}"


def profile_of(module: Module) -> str:
    stage, major, minor = module.operands(module.operands("!dx.shaderModel")[0])
    return f"{string(stage)}_{integer(major)}_{'x' if integer(minor) == 15 else integer(minor)}"


def describe(module: Module) -> Json:
    """The content of the `reflection` output. Names and layouts are there only if the module kept them."""
    layouts, profile = _Layouts(module), profile_of(module)
    by_class = zip(dx.RESOURCE_CLASSES, dx.resources(module), strict=False)
    return {
        "version": 1,
        "profile": profile,
        "entries": [_entry(module, each, profile.partition("_")[0]) for each in dx.entries(module) if each.function],
        "resources": [_resource(module, layouts, name, record) for name, records in by_class for record in records],
    }
