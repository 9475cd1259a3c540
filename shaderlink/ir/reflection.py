"""What a DXIL module tells the application: bindings, buffer layouts, signatures and thread-group sizes."""

from __future__ import annotations

from shaderlink.ir import dx_metadata as dx
from shaderlink.ir.layouts import Json, Layouts, named, struct_in, struct_of
from shaderlink.ir.module import Module, integer, string
from shaderlink.ir.names import display_name
from shaderlink.job import Profile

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
_REGISTER_LETTERS = {"srv": "t", "uav": "u", "cbuffer": "b", "sampler": "s"}
_STRIDE = 1
_RESOURCE_DETAIL = 6  # This operand is the kind of a view, or the size of a constant buffer.


def _resource(module: Module, layouts: Layouts, resource_class: str, record: list[str]) -> Json:
    space, register, count = (integer(record[i]) for i in (dx.RESOURCE_SPACE, dx.RESOURCE_REGISTER, dx.RESOURCE_COUNT))
    resource: Json = {
        "name": string(record[dx.RESOURCE_NAME]),
        "class": resource_class,
        "kind": "Sampler",
        "space": None if space == -1 else space,
        "register": None if register == -1 else register,
        "count": None if count == -1 else count,
    }
    struct = struct_in(record[dx.RESOURCE_SYMBOL])
    if resource_class == "cbuffer":
        resource |= {
            "kind": "ConstantBuffer",
            "size": integer(record[_RESOURCE_DETAIL]),
            "members": layouts.members(struct),
        }
    elif resource_class != "sampler":
        resource["kind"] = named(_RESOURCE_KINDS, record[_RESOURCE_DETAIL])
        if resource["kind"] == "TextureBuffer":
            resource |= {"size": layouts.size_in_constant_buffer(struct), "members": layouts.members(struct)}
        elif stride := dx.tagged(module, record[-1]).get(_STRIDE):
            # A structured buffer is a class whose one member is the element.
            element = next(iter(layouts.members(struct, is_packed=True)), {})
            resource |= {"stride": integer(stride), "members": element.get("members", [])} | struct_of(element)
    return resource


def _signature(module: Module, layouts: Layouts, reference: str) -> list[Json]:
    elements = []
    for element in map(module.operands, module.operands(reference)):
        _, name, component, system_value, indexes, _, rows, columns, register, first_column = element[:10]
        elements.append({
            "semantic": string(name),
            "index": integer(module.operands(indexes)[0]),
            "type": layouts.component(component) + (str(integer(columns)) if integer(columns) > 1 else ""),
            "rows": integer(rows),
            "register": None if integer(register) == -1 else integer(register),
            "column": None if integer(first_column) == -1 else integer(first_column),
            "system_value": integer(system_value) != 0,
        })  # fmt: skip
    return elements


def _entry(module: Module, layouts: Layouts, entry: dx.Entry, profile_stage: str) -> Json:
    kind = entry.properties.get(dx.SHADER_KIND, str(_STAGE_OF_PROFILE.get(profile_stage, -1)))
    described: Json = {"name": display_name(entry.name), "stage": named(_STAGES, kind)}
    signatures = module.operands(entry.operands[dx.ENTRY_SIGNATURES]) or ["null"] * 3
    for key, reference in zip(("inputs", "outputs", "patch_constants"), signatures, strict=False):
        described[key] = _signature(module, layouts, reference)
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
    layouts, profile = Layouts(module), profile_of(module)
    by_class = zip(dx.RESOURCE_CLASSES, dx.resources(module), strict=False)
    return {
        "version": 1,
        "profile": profile,
        "entries": [
            _entry(module, layouts, each, Profile(profile).stage) for each in dx.entries(module) if each.function
        ],
        "resources": [_resource(module, layouts, name, record) for name, records in by_class for record in records],
    }
