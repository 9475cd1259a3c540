"""The resources of a SPIR-V module."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterator
from ctypes import c_uint8
from typing import NamedTuple

from shaderlink.compilers.spirv_cross.compiler import BINDING, DESCRIPTOR_SET, Module, Type
from shaderlink.ir.layouts import Json, struct_of
from shaderlink.writers.spirv.layouts import members_of, size_of, stride_of, struct_name

_NON_WRITABLE, _USER_TYPE = 24, 5636  # Decorations.
# SPIRV-Cross sorts resources into lists, called sections here. This gives each section's class and kind. An empty kind
# means that the image's shape decides.
_SECTIONS = {
    "ubos": ("cbuffer", "ConstantBuffer"),
    "push_constants": ("cbuffer", "PushConstant"),
    "shader_records": ("cbuffer", "ShaderRecord"),
    "ssbos": ("uav", "StructuredBuffer"),
    "images": ("uav", ""),
    "separate_samplers": ("sampler", "Sampler"),
    "separate_images": ("srv", ""),
    "textures": ("srv", ""),
    "subpass_inputs": ("srv", "SubpassInput"),
    "acceleration_structures": ("srv", "RaytracingAccelerationStructure"),
}
_SHAPES = {0: "Texture1D", 1: "Texture2D", 2: "Texture3D", 3: "TextureCube", 4: "Texture2DRect", 5: "Buffer"}
# Matches the type name of a `ConstantBuffer<T>`, and not that of a `cbuffer` block. DXC calls the former
# `type.ConstantBuffer.T`. Slang calls it `T`, and makes up names such as `SLANG_...` for other blocks.
_BUFFER_OF_A_STRUCT = re.compile(
    r"type\.(?:Constant|Texture)Buffer\.(?P<by_dxc>.*)|(?!type\.|SLANG_|(?:Global|EntryPoint)Params(?:_|$)).+"
)
_BLOCK_PREFIX = re.compile(r"^type\.(?:(?:PushConstant|ConstantBuffer|ShaderRecordBuffer\w*)\.)*")
_BYTE_ADDRESS_TYPE = re.compile(r"(?:^type\.| )(?:RW|RasterizerOrdered)?ByteAddressBuffer\b", re.IGNORECASE)
_COUNTER = re.compile(r"counter\.var\.(?P<by_dxc>.*)|(?P<by_slang>.*)\.counter")


class Variable(NamedTuple):
    """One resource of a module, with the list in which SPIRV-Cross has it."""

    id: int
    section: str
    type_id: int
    resource: Json


def _shape(module: Module, image: Type) -> str:
    shape = _SHAPES.get(module.ask("type_get_image_dimension", image.handle), "Texture")
    for question, suffix in (("multisampled", "MS"), ("arrayed", "Array")):
        if module.ask(f"type_get_image_{question}", image.handle, result=c_uint8):
            shape += suffix
    return shape


def _constants(module: Module, block: Type, name: str) -> Json:
    members = members_of(module, block)
    if [each["name"] for each in members] == ["__member0"]:  # Slang has wrapped the struct already.
        members[0]["name"] = name
    elif of_a_struct := _BUFFER_OF_A_STRUCT.fullmatch(module.text("get_name", block.id)):
        # In DXIL, the one member of a `ConstantBuffer<T>` is the struct.
        # A struct that has only a typedef's name has none here, so it gets that of the buffer.
        struct = struct_name(module, block) if of_a_struct["by_dxc"] is None else of_a_struct["by_dxc"] or name
        members = [{"name": name, "offset": 0, "type": struct, "members": members}]
    return {"size": size_of(module, block), "members": members}


def _storage_buffer(module: Module, variable: int, block: Type, name: str, is_byte_address: bool) -> Json:
    is_read_only = module.has(variable, _NON_WRITABLE) or all(
        module.member_has(block.id, index, _NON_WRITABLE) for index in range(len(block.members))
    )
    described: Json = {"class": "srv" if is_read_only else "uav"}
    type_names = f"{module.text('get_name', block.id)} {module.text('get_decoration_string', variable, _USER_TYPE)}"
    if is_byte_address or _BYTE_ADDRESS_TYPE.search(type_names):
        return described | {"kind": "ByteAddressBuffer"}
    if counter := _COUNTER.fullmatch(name):
        described["counter_of"] = counter["by_dxc"] or counter["by_slang"]
    if len(block.members) == 1 and module.type(block.members[0]).array[:1] == (0,):
        (element,) = members_of(module, block)
        described |= {"stride": stride_of(module, block.members[0]), "members": element.get("members", [])}
        return described | struct_of(element | {"array": element["array"][1:]})
    return described | ({"kind": "TextureBuffer"} if is_read_only else {}) | _constants(module, block, name)


def variables_of(module: Module, byte_address_buffers: Collection[str]) -> Iterator[Variable]:
    """The resources that the current entry point can see."""
    for section, (resource_class, kind) in _SECTIONS.items():
        for variable, type_id in module.variables(section).items():
            its_type = module.type(type_id)
            name = module.text("get_name", variable) or module.text("get_name", its_type.id) or f"_{variable}"
            resource: Json = {
                "name": name,
                "class": resource_class,
                "kind": kind or _shape(module, its_type),
                "space": module.decoration(variable, DESCRIPTOR_SET),
                "register": module.decoration(variable, BINDING),
                "count": math.prod(its_type.array) or None,
            }
            if section == "ssbos":
                resource["name"] = name.removesuffix(".elements")  # Slang splits a buffer that has a counter in two.
                resource |= _storage_buffer(module, variable, its_type, name, name in byte_address_buffers)
            elif section == "ubos":
                resource |= _constants(module, its_type, name)
            elif resource_class == "cbuffer":
                resource |= {"size": size_of(module, its_type), "members": members_of(module, its_type)}
                resource["struct"] = _BLOCK_PREFIX.sub("", struct_name(module, its_type))
            elif section == "textures" and resource["kind"] != "Buffer":
                resource["has_sampler"] = True
            yield Variable(variable, section, type_id, resource)
