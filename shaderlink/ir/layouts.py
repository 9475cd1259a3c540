"""The members of buffers and structs, from a module's types and their annotations."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from shaderlink.ir import dx_metadata as dx
from shaderlink.ir.entities import TypeDefinition
from shaderlink.ir.module import Module, integer, string
from shaderlink.ir.tokens import Tokens, unquote

Json = dict[str, Any]

# DXC's ComponentType, from DxilConstants.h.
_COMPONENTS = (
    "invalid", "bool", "int16_t", "uint16_t", "int", "uint", "int64_t", "uint64_t", "half", "float", "double",
    "snorm half", "unorm half", "snorm float", "unorm float", "snorm double", "unorm double",
    "int8_t4_packed", "uint8_t4_packed",
)  # fmt: skip
_MINIMUM_PRECISION = {"half": "min16float", "int16_t": "min16int", "uint16_t": "min16uint"}
_NATIVE_16_BIT_FLAG = 1 << 23
# The tags of a field's annotation.
_MATRIX, _OFFSET, _NAME, _COMPONENT, _BIT_FIELDS, _BIT_WIDTH, _VECTOR_SIZE = 2, 3, 6, 7, 11, 12, 13
_ROW_MAJOR = 1
_OBJECT = re.compile(
    r"(?:class|struct)\.(?:RW|RasterizerOrdered|Append|Consume|Feedback)?(?:Texture[123C]\w*<|(?:Structured)?Buffer<|ByteAddressBuffer$|Sampler(?:Comparison)?State$)"
)


class _Extent(NamedTuple):
    """The size and alignment of a type, in bytes."""

    size: int
    alignment: int


def named(names: Sequence[str], operand: str) -> str:
    """The name of an enumerator, or its number if it is newer than our list."""
    value = integer(operand)
    return names[value] if 0 <= value < len(names) else str(value)


def struct_in(llvm_type: str) -> str:
    """The first named type in an LLVM type, such as `%struct.Light` in `[4 x %struct.Light]`, or "" if it has none."""
    return next((word for word in Tokens.of(llvm_type).words if word[0] == "%"), "")


def type_name(struct: str) -> str:
    return unquote(struct).removeprefix("hostlayout.").removeprefix("struct.").removeprefix("class.")


def struct_of(element: Json) -> Json:
    """The field of a structured buffer that names its element, if that is a struct or an array of structs."""
    lengths = "".join(f"[{each}]" for each in element.get("array", ()))
    return {"struct": element["type"] + lengths} if "members" in element else {}


def has_16_bit_types(module: Module) -> bool:
    """Whether 16-bit types are native. Otherwise they mean minimum precision, and take four bytes."""
    if layout := next((each for each in module.entities if each.words[:2] == ["target", "datalayout"]), None):
        return "-f16:16-" in layout.words[-1]
    # DXC's linker writes no data layout, so for a linked module the shader flags must tell.
    return any(integer(each.properties.get(dx.SHADER_FLAGS, "0")) & _NATIVE_16_BIT_FLAG for each in dx.entries(module))


def has_nameless_field(module: Module, annotation: str) -> bool:
    fields = (dx.tagged(module, each) for each in module.operands(annotation)[1:])
    return any(_OFFSET in tags and _NAME not in tags and _BIT_FIELDS not in tags for tags in fields)


class Layouts:
    """Describes the structs of one module. A struct is named by its LLVM word, such as `%struct.Light`."""

    def __init__(self, module: Module) -> None:
        self._module = module
        self._has_16_bit_types = has_16_bit_types(module)
        self.types = {each.words[0]: each for each in module.entities if isinstance(each, TypeDefinition)}
        self._annotations = {struct_in(struct): node for struct, node in dx.type_annotations(module, dx.STRUCTS)}

    def component(self, operand: str) -> str:
        *qualifiers, name = named(_COMPONENTS, operand).split()
        return " ".join([*qualifiers, name if self._has_16_bit_types else _MINIMUM_PRECISION.get(name, name)])

    def fields(self, struct: str) -> list[str]:
        definition = self.types.get(struct)
        return definition.items(definition.words.index("{")) if definition and "{" in definition.words else []

    def size_in_constant_buffer(self, struct: str) -> int | None:
        return next(map(integer, self._module.operands(self._annotations.get(struct, "null"))), None)

    def _extent(self, llvm_type: str) -> _Extent:
        """Measure a type in a structured buffer, where everything is aligned as its scalars are."""
        words = Tokens.of(llvm_type).words
        count = math.prod(int(words[index + 1]) for index, word in enumerate(words) if word in ("[", "<"))
        if struct := struct_in(llvm_type):
            size, alignment = self._packed(struct)[1]
        elif "double" in words or "i64" in words:
            size = alignment = 8
        else:
            size = alignment = 2 if self._has_16_bit_types and ("half" in words or "i16" in words) else 4
        return _Extent(count * size, alignment)

    def _packed(self, struct: str) -> tuple[list[int], _Extent]:
        """The offsets of a struct's fields in a structured buffer, and the extent of the whole struct there."""
        offsets, end, widest = [], 0, 1
        for size, alignment in map(self._extent, self.fields(struct)):
            offsets.append(end + -end % alignment)
            end, widest = offsets[-1] + size, max(widest, alignment)
        return offsets, _Extent(end + -end % widest, widest)

    def members(self, struct: str, *, is_packed: bool = False) -> list[Json]:
        """Describe a struct's members, with the offsets of a constant buffer or, if packed, a structured one."""
        annotations = [
            dx.tagged(self._module, each) for each in self._module.operands(self._annotations.get(struct, "null"))[1:]
        ]
        offsets = self._packed(struct)[0] if is_packed else [integer(each.get(_OFFSET, "0")) for each in annotations]
        members: list[Json] = []
        for index, (llvm_type, tags, offset) in enumerate(zip(self.fields(struct), annotations, offsets, strict=False)):
            if _BIT_FIELDS in tags:
                # An integer with only unnamed bit-fields still takes room. It gets the name that it has in SPIR-V.
                holder = {"name": f"_m{index}", "offset": offset} | self._type(llvm_type, tags, is_packed)
                members += [*self._bit_fields(tags[_BIT_FIELDS], offset)] or [holder]
            elif not _OBJECT.match(unquote(struct_in(llvm_type))):  # A resource is bound, and takes no room.
                members.append(
                    {"name": string(tags.get(_NAME, "")), "offset": offset} | self._type(llvm_type, tags, is_packed)
                )
        return members

    def _bit_fields(self, reference: str, offset: int) -> Iterator[Json]:
        first_bit = 0
        for tags in (dx.tagged(self._module, each) for each in self._module.operands(reference)):
            width = integer(tags.get(_BIT_WIDTH, "0"))
            if name := string(tags.get(_NAME, "")):
                component = self.component(tags.get(_COMPONENT, "0"))
                yield {"name": name, "offset": offset, "type": component, "bit_offset": first_bit, "bit_width": width}
            first_bit += width

    def _type(self, llvm_type: str, tags: dict[int, str], is_packed: bool) -> Json:
        words, struct = Tokens.of(llvm_type).words, struct_in(llvm_type)
        counts = [int(words[index + 1]) for index, word in enumerate(words) if word == "["]
        width = int(words[words.index("<") + 1]) if "<" in words else 0
        component = self.component(tags.get(_COMPONENT, "0"))
        described: Json
        if _MATRIX in tags:
            rows, columns, orientation = map(integer, self._module.operands(tags[_MATRIX]))
            described = {"type": f"{component}{rows}x{columns}", "row_major": orientation == _ROW_MAJOR}
            if not struct:  # In a `hostlayout.` struct, a matrix is one vector or an array of vectors.
                extents = [*counts, width] if width else counts
                is_one_vector = extents[-1] == rows * columns
                counts = extents[:-1] if is_one_vector else extents[:-2]
        elif struct:
            described = {"type": type_name(struct), "members": self.members(struct, is_packed=is_packed)}
        elif not width and _VECTOR_SIZE in tags:  # The linker turns vectors into arrays.
            described = {"type": f"{component}{counts.pop()}"}
        else:
            described = {"type": f"{component}{width or ''}"}
        return described | ({"array": counts} if counts else {})
