"""Turns SPIR-V into MSL, GLSL or ESSL, with a reflection that has the names and slots of that text."""

from __future__ import annotations

import ctypes
import json
import re
from ctypes import byref, c_size_t, c_uint32

from shaderlink.compilers.spirv_cross.compiler import BINDING, DESCRIPTOR_SET, GLSL, MSL, Module, SpirvCross
from shaderlink.diagnostics import BuildError
from shaderlink.job import Artifact, Translation
from shaderlink.writers.slots import Wanted, assign_slots
from shaderlink.writers.spirv_reflection import Json, Variable, describe

# From spvc_compiler_option.
_FIX_DEPTH, _GLSL_VERSION, _ES = 0x1000003, 0x2000008, 0x2000009
_MSL_VERSION, _PLATFORM, _ARGUMENT_BUFFERS, _NATIVE_TEXTURE_BUFFERS = 0x8000011, 0x800001F, 0x8000020, 0x8000022
_PUSH_CONSTANTS_AS_BUFFER = 0x2000021
_PUSH_CONSTANT_SET, _ARGUMENT_BUFFER_BINDING, _UNUSED = 0xFFFFFFFF, 0xFFFFFFFC, 0xFFFFFFFF
_SIZES_SLOT = 25  # Where SPIRV-Cross expects the sizes of buffers, if the shader asks for one.
_BUFFERS = ("ubos", "ssbos", "push_constants", "acceleration_structures")
_BLOCKS = {"ubos": "uniform blocks", "push_constants": "uniform blocks", "ssbos": "storage blocks", "images": "images"}


def _wanted(table: object, resource: Json) -> Wanted:
    return Wanted(table, resource["name"], resource["space"] or 0, resource["register"] or 0, resource["count"] or 1)


def _bind(module: Module, variable: int, descriptor_set: int, binding: int) -> None:
    module.get("set_decoration", variable, DESCRIPTOR_SET, descriptor_set)
    module.get("set_decoration", variable, BINDING, binding)


def _to_msl(module: Module, translation: Translation, facts: Json, variables: list[Variable]) -> bytes:
    stage, is_grouped = module.get("get_execution_model"), translation.argument_buffers
    module.set_options({
        _MSL_VERSION: translation.version,
        _PLATFORM: not translation.is_for_ios,
        _ARGUMENT_BUFFERS: is_grouped,
        _NATIVE_TEXTURE_BUFFERS: translation.version >= 20100,
    })  # fmt: skip

    def map_to(descriptor_set: int, binding: int, slot: int, sampler: int = 0) -> None:
        module.do("msl_add_resource_binding", (c_uint32 * 6)(stage, descriptor_set, binding, slot, slot, sampler))

    def wanted(section: str, resource: Json) -> Wanted:
        table = "buffers" if section in _BUFFERS else "samplers" if section == "separate_samplers" else "textures"
        return _wanted(resource["space"] if is_grouped and section != "push_constants" else table, resource)

    sets = sorted({each.resource["space"] for each in variables} - {None}) if is_grouped else []
    held = [Wanted("buffers", f"set {each}", -1, each, 1) for each in sets]  # An argument buffer is a buffer too.
    held += [Wanted("buffers", "spvBufferSizeConstants", -1, _SIZES_SLOT, 1)]
    combined = [each.resource for each in variables if each.section == "textures"]  # Metal has their samplers apart.
    wishes = [wanted(each.section, each.resource) for each in variables]
    wishes += [wanted("separate_samplers", each | {"name": ""}) for each in combined]
    slots = assign_slots(wishes, translation, held)
    for resource, slot in zip(combined, slots[len(variables) :], strict=True):
        resource["sampler_register"] = slot
    for index, ((variable, section, resource), slot) in enumerate(zip(variables, slots, strict=False)):
        space = resource["space"] if is_grouped else None
        _bind(module, variable, space or 0, index)  # SPIRV-Cross takes two with one binding for aliases.
        place = (_PUSH_CONSTANT_SET, 0) if section == "push_constants" else (space or 0, index)
        map_to(*place, slot, resource.get("sampler_register", slot))
        resource |= {"space": space, "register": slot}
    for each in sets:
        map_to(each, _ARGUMENT_BUFFER_BINDING, each)
    text = module.compile()
    facts["resources"] = [
        resource | {"symbol": module.text("get_name", variable)}
        for variable, _, resource in variables
        if module.get("msl_get_automatic_resource_binding", variable) != _UNUSED
    ]
    if module.get("msl_needs_buffer_size_buffer", result=ctypes.c_uint8) and not is_grouped:
        sizes = {"name": held[-1].name, "class": "srv", "kind": "BufferSizes", "space": None, "register": _SIZES_SLOT}
        facts["resources"].append(sizes | {"count": 1, "symbol": held[-1].name})
    for entry in facts["entries"]:
        entry["name"] = module.text("get_cleansed_entry_point_name", entry["name"].encode(), stage)
    return text


def _with_combined_samplers(module: Module, variables: list[Variable]) -> list[Variable]:
    """GLSL has one object for each pair of a texture and a sampler that is used together."""
    pairs, count = ctypes.POINTER(c_uint32 * 3)(), c_size_t()
    module.do("build_dummy_sampler_for_combined_images", byref(c_uint32()))
    module.do("build_combined_image_samplers")
    module.do("get_combined_image_samplers", byref(pairs), byref(count))
    resources, combined = {each.id: each.resource for each in variables}, []
    for variable, texture, sampler in pairs[: count.value]:
        sampler_name = resources[sampler]["name"] if sampler in resources else None
        module.get("set_name", variable, "_".join(filter(None, [resources[texture]["name"], sampler_name])).encode())
        combined.append(Variable(variable, "textures", resources[texture] | {"sampler": sampler_name}))
    # A typed buffer is read without a sampler, and stays as it is.
    kept = (each for each in variables if not each.section.startswith("separate") or each.resource["kind"] == "Buffer")
    return [*kept, *combined]


def _to_glsl(module: Module, translation: Translation, facts: Json, variables: list[Variable]) -> bytes:
    module.set_options({
        _GLSL_VERSION: translation.version,
        _ES: translation.language == "essl",
        _FIX_DEPTH: translation.fix_depth,
        _PUSH_CONSTANTS_AS_BUFFER: True,
    })  # fmt: skip
    variables = _with_combined_samplers(module, variables)
    wanted = [_wanted(_BLOCKS.get(each.section), each.resource) for each in variables]
    for each, slot in zip(variables, assign_slots(wanted, translation), strict=True):
        _bind(module, each.id, 0, slot)
        each.resource.update(space=None, register=slot)
    # Versions without locations match the stages by name, and DXC's names differ by `in` and `out`.
    section = {"vertex": "outputs", "pixel": "inputs"}.get(facts["entries"][0]["stage"])
    for variable in module.variables(section) if section else ():
        if semantic := re.fullmatch(r"(?:in|out)\.var\.(.*?)(\d*)", module.text("get_name", variable)):
            module.get("set_name", variable, f"varying_{semantic[1].upper()}{semantic[2] or 0}".encode())
    text = module.compile()
    facts["entries"][0]["name"] = "main"
    facts["resources"] = [
        resource
        | {"symbol": module.text("get_remapped_declared_block_name" if kind in _BUFFERS[:3] else "get_name", variable)}
        for variable, kind, resource in variables
    ]
    return text


def translate(cross: SpirvCross, spirv: bytes, translation: Translation) -> Artifact:
    facts, variables = describe(cross, spirv)
    is_msl = translation.language == "msl"
    try:
        with cross.open(spirv, MSL if is_msl else GLSL) as module:
            text = (_to_msl if is_msl else _to_glsl)(module, translation, facts, variables)
    except BuildError as error:
        advice = "; try -fvk-use-gl-layout in 'spirv_args'" if "std140" in str(error) else ""
        raise BuildError(f"{str(error).rstrip('.')}{advice}") from None
    return Artifact(text, reflection=(json.dumps(facts | {"profile": translation.language}, indent=2) + "\n").encode())
