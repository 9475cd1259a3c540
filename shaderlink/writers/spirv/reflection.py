"""Puts what SPIRV-Cross reads in a module into the form of the `reflection` output."""

from __future__ import annotations

import math
import struct
from ctypes import byref, c_double, c_float, c_uint32
from typing import NamedTuple

from shaderlink.compilers.slang.source_facts import EntryFacts, read_source_facts
from shaderlink.compilers.spirv_cross.compiler import NO_TEXT, Module, SpirvCross
from shaderlink.ir.layouts import Json
from shaderlink.writers.spirv.instructions import has_entry_point, places_of_variables, with_entry_point
from shaderlink.writers.spirv.layouts import size_of
from shaderlink.writers.spirv.primitives import primitives_of
from shaderlink.writers.spirv.resources import Variable, variables_of
from shaderlink.writers.spirv.signatures import Varying, signatures_of, varyings_of

# By SpvExecutionModel.
_STAGES = {
    0: "vertex", 1: "hull", 2: "domain", 3: "geometry", 4: "pixel", 5: "compute", 5267: "amplification", 5268: "mesh",
    5313: "raygeneration", 5314: "intersection", 5315: "anyhit", 5316: "closesthit", 5317: "miss", 5318: "callable",
    5364: "amplification", 5365: "mesh",
}  # fmt: skip
_RAY_TRACING = range(5313, 5319)
_LOCAL_SIZE = 17  # An execution mode.
_CLASSES_IN_ORDER = ("srv", "uav", "cbuffer", "sampler")


class Description(NamedTuple):
    """The content of the `reflection` output, and the ids that a translation needs."""

    facts: Json
    variables: list[Variable]
    varyings: list[Varying]


def _thread_group_size(module: Module) -> list[int]:
    specialized = [(c_uint32 * 2)() for _ in range(3)]  # The id of a constant, and its SpecId.
    module.get("get_work_group_size_specialization_constants", *map(byref, specialized))
    return [
        module.integer(constant) if constant else module.get("get_execution_mode_argument_by_index", _LOCAL_SIZE, axis)
        for axis, (constant, _) in enumerate(specialized)
    ]


def _shortest(value: float) -> float:
    """A 32-bit float as it was written, such as 0.1 for 0.10000000149."""
    candidates = (float(f"{value:.{digits}g}") for digits in range(1, 10))
    return next((each for each in candidates if c_float(each).value == value), value)


def _specialization_constant(module: Module, constant: int, number: int) -> Json:
    handle = module.constant(constant)
    kind = module.type(module.ask("constant_get_type", handle))
    default: float | None
    if kind.scalar == "bool":
        default = bool(module.integer(constant))
    elif kind.scalar in ("half", "float", "double"):
        result = c_double if kind.scalar == "double" else c_float
        value = module.ask(f"constant_get_scalar_fp{kind.width * 8}", handle, 0, 0, result=result)
        default = _shortest(value) if math.isfinite(value) else None  # JSON has no infinity.
    else:  # Older libraries give all 64 bits of a constant only as a double.
        bits = struct.pack("<d", module.ask("constant_get_scalar_fp64", handle, 0, 0, result=c_double))
        default = int.from_bytes(bits[: kind.width], "little", signed=kind.scalar.startswith("int"))
    return {"name": module.text("get_name", constant), "id": number, "type": kind.scalar, "default": default}


def _as_dxil_sorts(entry_point: tuple[bytes, int]) -> bytes:
    """A key that sorts entry points as DXIL does: by symbol, which is mangled only for ray-tracing stages."""
    name, model = entry_point
    return b"\x01?%s@" % name if model in _RAY_TRACING else name


def describe(module: Module, spirv: bytes, source_facts: bytes) -> Description:
    """Describe a module. The size of a buffer includes its padding at the end, as a translated text needs."""
    source, places = read_source_facts(source_facts), places_of_variables(spirv)
    entries, variables, varyings = [], dict[int, Variable](), list[Varying]()
    for encoded_name, model in sorted(module.entry_points(), key=_as_dxil_sorts):
        module.do("set_entry_point", encoded_name, model)
        name, stage = encoded_name.decode(errors="replace"), _STAGES.get(model, str(model))
        # An option may have given the only entry point another name in SPIR-V.
        slang = next((each for each in source.entries if each.name == name or len(source.entries) == 1), EntryFacts())
        own = list(varyings_of(module, stage, slang))
        varyings += own
        threads = _thread_group_size(module) if stage in ("compute", "mesh", "amplification") else None
        signatures = signatures_of(module, stage, own, places, slang)
        entries.append({"name": name, "stage": stage, **signatures, "thread_group_size": threads})
        entries[-1] |= primitives_of(module, spirv, stage, own)
        # From SPIR-V 1.4 on, an entry point sees only the resources that it uses.
        variables |= {each.id: each for each in variables_of(module, source.byte_address_buffers)}
    constants = sorted(module.listed("get_specialization_constants", c_uint32 * 2), key=lambda pair: pair[1])

    def place_in_dxil(variable: Variable) -> tuple[int, ...]:
        resource, name = variable.resource, variable.resource["name"].partition(".")[0]
        place_in_slang = source.parameters.index(name) if name in source.parameters else -1
        group = _CLASSES_IN_ORDER.index(resource["class"]), resource["kind"] == "TextureBuffer"
        return *group, place_in_slang, places[variable.id]

    facts = {
        "version": 1,
        "profile": "spirv",
        "entries": entries,
        "resources": [each.resource for each in sorted(variables.values(), key=place_in_dxil)],
        "specialization_constants": [_specialization_constant(module, *pair) for pair in constants],
    }
    return Description(facts, list(variables.values()), varyings)


def reflection_of_spirv(cross: SpirvCross, spirv: bytes, source_facts: bytes) -> Json:
    has_entries = has_entry_point(spirv)
    spirv = spirv if has_entries else with_entry_point(spirv)
    with cross.open(spirv, NO_TEXT) as module:
        facts, variables, _ = describe(module, spirv, source_facts)
        for each in variables:
            if each.resource["kind"] in ("ConstantBuffer", "TextureBuffer"):
                each.resource["size"] = size_of(module, module.type(each.type_id), is_padded=False)
    return facts if has_entries else facts | {"entries": []}
