"""What a tessellation, geometry or mesh stage in SPIR-V takes and gives, apart from its signatures."""

from __future__ import annotations

import math
from collections.abc import Sequence
from ctypes import c_uint32

from shaderlink.compilers.spirv_cross.compiler import Module, Type
from shaderlink.ir.layouts import Json
from shaderlink.writers.spirv.instructions import types_of_variables
from shaderlink.writers.spirv.signatures import Varying

_POINT_MODE, _OUTPUT_VERTICES = 10, 26  # Execution modes, as are the keys of the next two tables.
_DOMAINS = {22: "tri", 24: "quad", 25: "isoline"}
_PRIMITIVES = {19: "point", 20: "line", 21: "lineadj", 22: "triangle", 23: "triangleadj"}
_TASK_PAYLOAD = 5402  # A storage class.


def _packed_size(module: Module, kind: Type) -> int:
    of_members = sum(_packed_size(module, module.type(each)) for each in kind.members)
    return math.prod(kind.array) * (of_members or (kind.width or 4) * kind.vector * kind.columns)


def primitives_of(module: Module, spirv: bytes, stage: str, varyings: Sequence[Varying]) -> Json:
    """The fields of the current entry point that only these stages have. What the module does not state is left out."""
    modes, found = module.listed("get_execution_modes", c_uint32), dict[str, object]()
    if stage in ("hull", "domain"):
        found["domain"] = next((_DOMAINS[each] for each in modes if each in _DOMAINS), None)
        found["primitive"] = "point" if _POINT_MODE in modes else None
    if stage == "hull":
        found["control_points"] = module.get("get_execution_mode_argument", _OUTPUT_VERTICES)
    elif stage == "domain":
        found["control_points"] = max((each.vertices or 0 for each in varyings), default=0)
    elif stage == "geometry":
        found["primitive"] = next((_PRIMITIVES[each] for each in modes if each in _PRIMITIVES), None)
    elif stage in ("amplification", "mesh"):
        sizes = (_packed_size(module, module.type(each)) for each in types_of_variables(spirv, _TASK_PAYLOAD))
        found["payload_size"] = max(sizes, default=0)
    return {name: value for name, value in found.items() if value}
