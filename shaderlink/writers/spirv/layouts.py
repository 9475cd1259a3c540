"""The members and sizes of the structs in a SPIR-V module, with their types as HLSL spells them."""

from __future__ import annotations

import math
import re
from ctypes import byref, c_uint32

from shaderlink.compilers.spirv_cross.compiler import Module, Type
from shaderlink.ir.layouts import Json

RELAXED_PRECISION = 0
_ROW_MAJOR, _ARRAY_STRIDE, _MATRIX_STRIDE, _OFFSET = 4, 6, 7, 35  # Decorations.
_MINIMUM_PRECISION = {"float": "min16float", "int": "min16int", "uint": "min16uint"}
# Slang puts some arrays and matrices into a struct of one member, and names each struct after its layout.
SLANG_ARRAY = re.compile(r"_Array_")
SLANG_MATRIX = re.compile(r"_MatrixStorage_(?P<type>\w+?\dx\d)(?P<column_major>_ColMajor)?")
_SLANG_LAYOUT = re.compile(r"_(?:std140|std430|natural|default|scalar|c)$")


def scalar_name(kind: Type, *, is_relaxed: bool) -> str:
    return _MINIMUM_PRECISION.get(kind.scalar, kind.scalar) if is_relaxed else kind.scalar


def struct_name(module: Module, struct: Type) -> str:
    return _SLANG_LAYOUT.sub("", module.text("get_name", struct.id))


def unwrapped(module: Module, kind: Type) -> Type:
    """The array that one of Slang's wrappers holds, or else the type itself."""
    name = module.text("get_name", kind.id) if kind.members else ""
    if not (SLANG_ARRAY.match(name) or SLANG_MATRIX.match(name)):
        return kind
    inner = unwrapped(module, module.type(kind.members[0]))
    return inner._replace(array=kind.array + inner.array)


def _matrix_stride(module: Module, struct: Type, index: int) -> int:
    stride = c_uint32(16)  # DXC states no stride for an array of arrays of matrices.
    if module.member_has(struct.id, index, _MATRIX_STRIDE):
        module.do("type_struct_member_matrix_stride", struct.handle, index, byref(stride))
    return stride.value


def _type_of_member(module: Module, struct: Type, index: int) -> Json:
    kind = module.type(struct.members[index])
    name = module.text("get_name", kind.id) if kind.members else ""
    scalar = scalar_name(kind, is_relaxed=module.member_has(struct.id, index, RELAXED_PRECISION))
    described: Json
    if SLANG_ARRAY.match(name):
        described = _type_of_member(module, kind, 0)
    elif matrix := SLANG_MATRIX.match(name):
        described = {"type": matrix["type"], "row_major": not matrix["column_major"]}
        described["matrix_stride"] = stride_of(module, kind.members[0])
    elif not kind.scalar:
        described = {"type": struct_name(module, kind), "members": members_of(module, kind)}
    elif kind.columns > 1:  # A row of HLSL is a column of SPIR-V.
        is_row_major = not module.member_has(struct.id, index, _ROW_MAJOR)
        described = {"type": f"{scalar}{kind.columns}x{kind.vector}", "row_major": is_row_major}
        described["matrix_stride"] = _matrix_stride(module, struct, index)
    else:
        described = {"type": f"{scalar}{kind.vector}" if kind.vector > 1 else scalar}
    lengths = [*kind.array, *described.get("array", ())]
    if kind.array:  # SPIR-V has the stride of the outermost array, and the reflection that of the innermost.
        described["array_stride"] = stride_of(module, struct.members[index]) // (math.prod(lengths[1:]) or 1)
    return described | ({"array": lengths} if lengths else {})


def _member(module: Module, struct: Type, index: int) -> Json:
    described = _type_of_member(module, struct, index)
    # For `struct B : A`, DXC's SPIR-V has A as a member without a name. In DXIL that member is named `A`.
    base = described["type"] if "members" in described else ""
    return {
        "name": module.text("get_member_name", struct.id, index) or base or f"_m{index}",
        "offset": module.get("get_member_decoration", struct.id, index, _OFFSET),
    } | described


def members_of(module: Module, struct: Type) -> list[Json]:
    return [_member(module, struct, index) for index in range(len(struct.members))]


def stride_of(module: Module, array_type: int) -> int:
    return module.decoration(array_type, _ARRAY_STRIDE) or 0


def size_of(module: Module, struct: Type, *, is_padded: bool = True) -> int:
    """A struct's size in bytes.

    With `is_padded`, it includes the padding of an array or a matrix at the end, as in Vulkan. Without, it ends with
    the last byte of data, as in DXIL.
    """

    def end_of(index: int) -> int:
        kind = module.type(struct.members[index])
        if not kind.scalar:
            size = size_of(module, kind, is_padded=is_padded)
        elif kind.columns > 1:
            is_transposed = module.member_has(struct.id, index, _ROW_MAJOR)
            vectors, length = (kind.vector, kind.columns) if is_transposed else (kind.columns, kind.vector)
            stride = _matrix_stride(module, struct, index)
            size = (vectors - 1) * stride + (stride if is_padded else length * kind.width)
        else:
            size = kind.vector * kind.width
        if kind.array:
            whole, count = stride_of(module, struct.members[index]) * kind.array[0], math.prod(kind.array)
            size = whole if is_padded or not count else whole - whole // count + size
        return int(module.get("get_member_decoration", struct.id, index, _OFFSET) + size)

    return max(map(end_of, range(len(struct.members))), default=0)
