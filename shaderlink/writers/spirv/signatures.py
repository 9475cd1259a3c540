"""The inputs and outputs of one entry point of a SPIR-V module."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping
from ctypes import c_uint32
from typing import NamedTuple

from shaderlink.compilers.slang.source_facts import RESULT_PREFIX, EntryFacts
from shaderlink.compilers.spirv_cross.compiler import Module, Type
from shaderlink.ir.layouts import Json
from shaderlink.writers.spirv.layouts import RELAXED_PRECISION, scalar_name, unwrapped

PATCH, LOCATION = 15, 30  # This line and the next are decorations.
_COMPONENT, _PER_PRIMITIVE, _PER_VERTEX, _USER_SEMANTIC = 31, 5271, 5285, 5635
_DEPTH_GREATER, _DEPTH_LESS, _QUADS, _ISOLINES, _OUTPUT_VERTICES = 14, 15, 24, 25, 26  # Execution modes.
POSITION = 0  # This line and the next two are built-ins.
_CLIP_DISTANCE, _CULL_DISTANCE, _PRIMITIVE_ID, _OUTER_FACTORS, _INNER_FACTORS = 3, 4, 7, 11, 12
_COVERAGE, _DEPTH, _CULL_PRIMITIVE = 20, 22, 5299
# The built-ins that DXIL has in a signature, each with its semantic and its type there.
_SYSTEM_VALUES = {
    POSITION: ("SV_Position", "float4"),
    _CLIP_DISTANCE: ("SV_ClipDistance", "float"),
    _CULL_DISTANCE: ("SV_CullDistance", "float"),
    _PRIMITIVE_ID: ("SV_PrimitiveID", "uint"),
    9: ("SV_RenderTargetArrayIndex", "uint"),
    10: ("SV_ViewportArrayIndex", "uint"),
    _OUTER_FACTORS: ("SV_TessFactor", "float"),
    _INNER_FACTORS: ("SV_InsideTessFactor", "float"),
    15: ("SV_Position", "float4"),
    17: ("SV_IsFrontFace", "uint"),
    18: ("SV_SampleIndex", "uint"),
    _COVERAGE: ("SV_Coverage", "uint"),
    _DEPTH: ("SV_Depth", "float"),
    42: ("SV_VertexID", "uint"),
    43: ("SV_InstanceID", "uint"),
    4432: ("SV_ShadingRate", "uint"),
    4444: ("SV_ShadingRate", "uint"),
    5014: ("SV_StencilRef", "uint"),
    5286: ("SV_Barycentrics", "float3"),
    5287: ("SV_Barycentrics", "float3"),
    _CULL_PRIMITIVE: ("SV_CullPrimitive", "bool"),
}
_NAMED_BY_DXC = re.compile(r"(?:in|out)\.var\.(.*)")
# The inputs and outputs that hold a value for each vertex. Their outermost array is not part of the type that the
# author wrote.
_FOR_EACH_VERTEX = {
    ("hull", "inputs"), ("hull", "outputs"), ("domain", "inputs"), ("geometry", "inputs"), ("mesh", "outputs"),
}  # fmt: skip


class Varying(NamedTuple):
    """An input or an output that has a location."""

    id: int
    section: str  # `inputs` or `outputs`.
    name: str  # As SPIR-V has it.
    semantic: str  # It ends with its index if the author wrote one, and is empty if the semantic is not known.
    location: int | None
    type: Type  # The type of the value for one vertex.
    vertices: int | None  # The number of vertices, if this is an array with a value for each vertex.
    is_patch: bool
    wrapper: str  # The name of the struct that Slang has wrapped the value in, if any.
    start: int  # For a domain shader's input from Slang, the location at which the control points start. Otherwise 0.


def split_semantic(semantic: str) -> tuple[str, int]:
    name = semantic.rstrip("0123456789")
    return name, int(semantic[len(name) :] or 0)


def _is_unmarked_patch_constant(
    module: Module, side: tuple[str, str], name: str, kind: Type, slang: EntryFacts
) -> bool:
    """Whether a value is a patch constant, which Slang does not decorate as one.

    A value for each control point is an array over them, and is named after the entry point's result or after a patch
    parameter. Anything else between a hull and a domain shader is a patch constant.
    """
    owner = name.partition(".")[0]  # A parameter, or the result of a function.
    if side == ("hull", "outputs"):
        is_of_another_function = owner.startswith(RESULT_PREFIX) and owner != RESULT_PREFIX + slang.name
        control_points = module.get("get_execution_mode_argument", _OUTPUT_VERTICES)
        return is_of_another_function or kind.array[:1] != (control_points,)
    return side == ("domain", "inputs") and (not kind.array or owner in slang.plain_parameters)


def varyings_of(module: Module, stage: str, slang: EntryFacts) -> Iterator[Varying]:
    """The inputs and outputs of the current entry point that have a location. `slang` is empty for DXC's SPIR-V."""
    for section in ("inputs", "outputs"):
        for variable, type_id in module.variables(section).items():
            kind, name = unwrapped(module, module.type(type_id)), module.text("get_name", variable)
            location, vertices = module.decoration(variable, LOCATION), None
            is_patch = module.has(variable, PATCH) or _is_unmarked_patch_constant(
                module, (stage, section), name, kind, slang
            )
            if ((stage, section) in _FOR_EACH_VERTEX and not is_patch) or module.has(variable, _PER_VERTEX):
                vertices, kind = next(iter(kind.array), None), kind._replace(array=kind.array[1:])
            if named := _NAMED_BY_DXC.fullmatch(name):
                semantic = named[1]
            elif is_patch and stage == "hull":  # Slang's reflection leaves out the patch-constant function.
                semantic = ""
            elif (stage, section) == ("pixel", "outputs"):
                # In dual-source blending two targets share a location, so the semantic is looked up by name.
                declared = dict(slang.declared).get(name, "")
                semantic = declared if declared.upper().startswith("SV_TARGET") else f"SV_Target{location}"
            else:
                semantic = slang.semantics.get(section, {}).get(-1 if location is None else location, "")
            semantic = semantic or module.text("get_decoration_string", variable, _USER_SEMANTIC)
            wrapper = module.text("get_name", module.type(type_id).id)
            start = slang.start_of_patch if (stage, section) == ("domain", "inputs") else 0
            yield Varying(variable, section, name, semantic, location, kind, vertices, is_patch, wrapper, start)


def _element(semantic: str, index: int, type_name: str, rows: int = 1) -> Json:
    return {
        "semantic": "SV_Target" if semantic.upper() == "SV_TARGET" else semantic,
        "index": index,
        "type": type_name,
        "rows": rows,
        "register": None,
        "column": None,
        "system_value": semantic.upper().startswith("SV_"),
    }


def _vector(scalar: str, length: int) -> str:
    return f"{scalar}{length}" if length > 1 else scalar


def _member_types(module: Module, struct: Type) -> list[str]:
    types = []
    for kind in map(module.type, struct.members):
        name = _vector(kind.scalar, kind.vector) or f"{{{', '.join(_member_types(module, kind))}}}"
        if kind.columns > 1:
            name = f"{kind.scalar}{kind.columns}x{kind.vector}"
        types.append(name + "".join(f"[{each}]" for each in kind.array))
    return types


def _located_elements(module: Module, stage: str, varying: Varying) -> list[Json]:
    kind = varying.type
    scalar = scalar_name(kind, is_relaxed=module.has(varying.id, RELAXED_PRECISION))
    element = _element(
        *split_semantic(varying.semantic or varying.name.rpartition(".")[2]),
        _vector(scalar, kind.vector) or module.text("get_name", kind.id),
        math.prod(kind.array) * kind.columns,
    )
    element |= {"register": varying.location, "column": module.decoration(varying.id, _COMPONENT) or 0}
    if kind.members:
        element["member_types"] = _member_types(module, kind)
    if varying.is_patch or (stage, varying.section) == ("vertex", "inputs"):
        element["system_value"] = False  # Here a semantic such as SV_Position is a name like any other.
    if stage == "pixel" and module.has(varying.id, _PER_PRIMITIVE):
        element["per_primitive"] = True
    if element["semantic"] != "SV_Target":
        return [element]
    return [  # DXIL lists each target of an array.
        element | {"index": element["index"] + row, "rows": 1, "register": element["register"] + row}
        for row in range(element["rows"])
    ]


def _built_in_elements(built_in: int, kind: Type, modes: list[int]) -> list[Json]:
    semantic, type_name = _SYSTEM_VALUES[built_in]
    if built_in in (_CLIP_DISTANCE, _CULL_DISTANCE):  # SPIR-V has one array for all, and a semantic holds four.
        count = kind.array[-1] if kind.array else 1
        return [_element(semantic, at // 4, _vector("float", min(4, count - at))) for at in range(0, count, 4)]
    if built_in in (_OUTER_FACTORS, _INNER_FACTORS):  # SPIR-V always has four outer and two inner factors.
        outer, inner = (4, 2) if _QUADS in modes else (2, 0) if _ISOLINES in modes else (3, 1)
        rows = outer if built_in == _OUTER_FACTORS else inner
        return [_element(semantic, 0, type_name, rows)] if rows else []
    if built_in == _DEPTH:
        if _DEPTH_GREATER in modes:
            semantic += "GreaterEqual"
        elif _DEPTH_LESS in modes:
            semantic += "LessEqual"
    return [_element(semantic, 0, type_name)]


def _is_in_a_signature(built_in: int, stage: str, section: str) -> bool:
    """DXIL reads some system values with an instruction of their own, and does not list those."""
    if section == "inputs" and built_in == _PRIMITIVE_ID:
        return stage in ("geometry", "pixel")
    return built_in in _SYSTEM_VALUES and (section, built_in) != ("inputs", _COVERAGE)


def signatures_of(
    module: Module, stage: str, varyings: list[Varying], places: Mapping[int, int], slang: EntryFacts
) -> Json:
    """The `inputs`, `outputs` and `patch_constants`. As in DXIL, a mesh's per-primitive values are in the last."""
    modes = module.listed("get_execution_modes", c_uint32)
    found: dict[str, list[tuple[int, Json]]] = {"inputs": [], "outputs": [], "patch_constants": []}
    for varying in varyings:
        is_apart = varying.is_patch or (stage == "mesh" and module.has(varying.id, _PER_PRIMITIVE))
        elements = _located_elements(module, stage, varying)
        found["patch_constants" if is_apart else varying.section] += [(places[varying.id], each) for each in elements]
    for section in ("inputs", "outputs"):
        for variable, built_in, type_id in module.built_ins(section):
            if not _is_in_a_signature(built_in, stage, section):
                continue
            is_apart = built_in in (_OUTER_FACTORS, _INNER_FACTORS) or (
                stage == "mesh" and module.has(variable, _PER_PRIMITIVE)
            )
            # DXC declares variables in the order of the source, except that clip and cull distances come first. Their
            # real place is lost, so they are listed last.
            place = len(places) if built_in in (_CLIP_DISTANCE, _CULL_DISTANCE) else places[variable]
            elements = _built_in_elements(built_in, module.type(type_id), modes)
            found["patch_constants" if is_apart else section] += [(place, each) for each in elements]
    in_order = {key: [each for _, each in sorted(pairs, key=lambda pair: pair[0])] for key, pairs in found.items()}
    # Slang declares inputs in the order of their use, so they are sorted back into the order of the source.
    declared = [semantic.upper() for _, semantic in slang.declared]

    def place_in_source(element: Json) -> int:
        semantic = f"{element['semantic'].upper()}{element['index']}"
        return declared.index(semantic) if semantic in declared else len(declared)

    for key in ("inputs", "patch_constants") if stage == "domain" else ("inputs",):
        in_order[key].sort(key=place_in_source)
    return in_order
