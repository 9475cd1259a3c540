"""Where each value of a buffer lies, read from the reflection of any target into one form."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from shaderlink.diagnostics import BuildError
from shaderlink.ir.layouts import Json

# For each scalar of HLSL, the C++ type that holds it in a buffer, and its size. C++ has no `half`, so that is its bits.
_SCALARS = {
    "float": ("float", 4), "min16float": ("float", 4), "min10float": ("float", 4), "double": ("double", 8),
    "half": ("uint16_t", 2), "bool": ("uint32_t", 4), "int": ("int32_t", 4), "min16int": ("int32_t", 4),
    "min12int": ("int32_t", 4), "uint": ("uint32_t", 4), "min16uint": ("uint32_t", 4),
    "int8_t4_packed": ("uint32_t", 4), "uint8_t4_packed": ("uint32_t", 4),
    **{f"{sign}int{bits}_t": (f"{sign}int{bits}_t", bits // 8) for sign in ("", "u") for bits in (8, 16, 64)},
}  # fmt: skip
_TYPE = re.compile(rf"(?:[su]norm )?({'|'.join(_SCALARS)})(?:(\d+)(?:x(\d))?)?")
_REGISTER = 16  # In a constant buffer of Direct3D, each element of an array or a matrix starts a register.
# DXC and Slang gather loose uniforms in these buffers, whose names say nothing of what they hold.
IMPLICIT_BUFFERS = {"$Globals": "Globals", "globalParams": "Globals", "entryPointParams": "Parameters"}
NAMELESS = re.compile(r"_m\d+")  # The reflection's name for a member that has none in SPIR-V.


class Dimension(NamedTuple):
    """One index of an array, a matrix or a vector."""

    length: int
    stride: int


class Field(NamedTuple):
    """One member of a struct."""

    name: str
    offset: int
    declared: str  # Its type as HLSL spells it, such as `row_major float3x4[2]`.
    element: str | Layout  # A scalar of HLSL, or a struct.
    dimensions: tuple[Dimension, ...] = ()  # The one with the longest stride comes first.
    is_column_major: bool = False  # The last two dimensions are then the column and the row.
    bits: range | None = None  # Those of a bit-field, counted from `offset`.

    @property
    def element_size(self) -> int:
        return _SCALARS[self.element][1] if isinstance(self.element, str) else self.element.size

    @property
    def size(self) -> int:
        """The bytes up to the end of its last value. The next member may start there."""
        return sum((length - 1) * stride for length, stride in self.dimensions) + self.element_size


class Layout(NamedTuple):
    """A struct, or the members of a `cbuffer`."""

    name: str
    fields: tuple[Field, ...]  # In the order of their offsets.

    @property
    def size(self) -> int:
        return max((each.offset + each.size for each in self.fields), default=0)

    @property
    def alignment(self) -> int:
        sizes = (each.element_size if isinstance(each.element, str) else each.element.alignment for each in self.fields)
        return max(sizes, default=1)


class Value(NamedTuple):
    """A member that is no struct, in a form that is equal for all targets if the bytes mean the same.

    SPIR-V has a `bool` or an enum as some integer, bit-fields as the integer that holds them, and a matrix of one row
    as a vector. FXC has an array of arrays as one array.
    """

    path: str
    offset: int
    scalar: str
    dimensions: tuple[Dimension, ...]
    end: int


def cpp_scalar(scalar: str) -> str:
    return _SCALARS[scalar][0]


def rounded_up(size: int, multiple: int) -> int:
    return size + -size % multiple


def _field(member: Json, owner: str, is_packed: bool) -> Field:
    """SPIR-V states its strides. Those of Direct3D follow from the kind of buffer."""
    declared, dimensions = member["type"], list[Dimension]()
    element: str | Layout
    if "members" in member:
        is_unnamed = re.fullmatch(r"|anon(?:\.\d+)?|.*(?:<unnamed>|\(anonymous.*\))", declared)
        element = _layout(f"{owner}_{member['name']}" if is_unnamed else declared, member["members"], is_packed)
        size = rounded_up(element.size, element.alignment)
    elif numeric := _TYPE.fullmatch(declared):
        element, size = numeric[1], _SCALARS[numeric[1]][1]
        counts = [int(each) for each in numeric.groups()[1:] if each]
        if counts[1:]:
            declared = f"{'row' if member['row_major'] else 'column'}_major {declared}"
            vectors, length = counts if member["row_major"] else reversed(counts)
            stride = member.get("matrix_stride") or rounded_up(length * size, 1 if is_packed else _REGISTER)
            dimensions, size = [Dimension(vectors, stride), Dimension(length, size)], vectors * stride
        elif counts:
            dimensions, size = [Dimension(counts[0], size)], counts[0] * size
    else:
        raise BuildError(f"error: the size of '{declared} {member['name']}' in '{owner}' is not known")
    stride = member.get("array_stride") or rounded_up(size, 1 if is_packed else _REGISTER)
    for length in reversed(member.get("array", ())):
        dimensions.insert(0, Dimension(length, stride))
        stride *= length
    declared += "".join(f"[{each}]" for each in member.get("array", ()))
    bits = range(member["bit_offset"], member["bit_offset"] + member["bit_width"]) if "bit_width" in member else None
    is_column_major = member.get("row_major") is False
    name = declared if member["name"] == "$super" else member["name"]  # FXC calls a base this; DXC uses its type.
    return Field(name, member["offset"], declared, element, tuple(dimensions), is_column_major, bits)


def _layout(name: str, members: Sequence[Json], is_packed: bool) -> Layout:
    name = re.sub(r"\.\d+$", "", name)  # LLVM numbers the structs of one name.
    # FXC lists a struct's textures and samplers among its members.
    data = (each for each in members if "members" in each or not re.search("Texture|Sampler|Buffer", each["type"]))
    fields = (_field(each, name, is_packed) for each in data)
    taking_room = (each for each in fields if each.element_size and all(length for length, _ in each.dimensions))
    # SPIR-V names the uniforms of several namespaces alike.
    by_name: dict[str, Field] = {}
    for field in sorted(taking_room, key=lambda each: each.offset):
        unique = f"{field.name}_{field.offset}" if field.name in by_name else field.name
        by_name[unique] = field._replace(name=unique)
    return Layout(name, tuple(by_name.values()))


def layout_of(resource: Json) -> tuple[Layout, int | None] | None:
    """What a buffer holds, with the size that it must have as the element of a structured buffer, if it is one.

    Returns None for a resource that holds no struct.
    """
    name, members = resource["name"], resource.get("members")
    if not members or "counter_of" in resource:
        return None
    if "stride" in resource:
        struct, lengths = re.fullmatch(r"(.*?)((?:\[\d+\])*)", resource["struct"]).groups()  # type: ignore[union-attr]
        count = math.prod(map(int, re.findall(r"\d+", lengths)))
        return _layout(struct or name, members, is_packed=True), resource["stride"] // count
    layout = _layout(resource.get("struct") or name, members, is_packed=False)
    if len(layout.fields) == 1 and isinstance((only := layout.fields[0]).element, Layout):
        # A `ConstantBuffer<T>` has one member, which is named after the buffer. FXC repeats an array's length there.
        is_alone = not only.dimensions or resource["count"] != 1
        if is_alone and not only.offset and layout.name in (only.name, only.element.name):
            return only.element, None
    return layout, None


def _simplified(dimensions: Sequence[Dimension]) -> tuple[Dimension, ...]:
    merged: list[Dimension] = []
    for length, stride in (each for each in dimensions if each.length > 1):
        if merged and merged[-1].stride == length * stride:
            length *= merged.pop().length
        merged.append(Dimension(length, stride))
    return tuple(merged)


def values_of(layout: Layout, path: str = "", start: int = 0, outer: tuple[Dimension, ...] = ()) -> Iterator[Value]:
    holders = set()
    for field in layout.fields:
        offset, dimensions = start + field.offset, outer + field.dimensions
        if isinstance(field.element, Layout):
            is_base = field.name == field.element.name.rpartition("::")[2]
            yield from values_of(field.element, path if is_base else f"{path}{field.name}.", offset, dimensions)
        elif offset not in holders:
            holders.add(offset)
            end = offset + field._replace(dimensions=dimensions).size
            if field.is_column_major:
                dimensions = (*dimensions[:-2], dimensions[-1], dimensions[-2])
            scalar = "half" if field.element == "half" else cpp_scalar(field.element).removeprefix("u")
            is_nameless = field.bits.start if field.bits else NAMELESS.fullmatch(field.name)
            yield Value(path + ("" if is_nameless else field.name), offset, scalar, _simplified(dimensions), end)


def listing(layout: Layout, indent: str = "    ") -> list[str]:
    """The members as the lines of a message."""
    lines = []
    for field in layout.fields:
        lengths = field.declared.count("[")
        notes = [f"each of {field.dimensions[lengths - 1].stride} bytes"] if lengths and field.dimensions else []
        if "_major " in field.declared:
            notes.append(f"{field.dimensions[-2].stride} bytes to a {'column' if field.is_column_major else 'row'}")
        if field.bits:
            notes.append(f"bits {field.bits.start} to {field.bits.stop - 1}")
        lines.append(f"{indent}{field.offset:5}  {', '.join([f'{field.declared} {field.name}', *notes])}")
        if isinstance(field.element, Layout):
            lines += listing(field.element, f"{indent}    ")
    return lines
