"""Writes the header of `structs`.

It names no shader, so that it changes only with a layout, and C++ is not compiled again after every edit to a shader.
"""

from __future__ import annotations

import hashlib
import itertools
import re
from collections.abc import Iterator, Sequence

from shaderlink.diagnostics import BuildError
from shaderlink.writers.structs.catalogue import Catalogue, conflict
from shaderlink.writers.structs.layouts import Field, Layout, cpp_scalar, rounded_up
from shaderlink.writers.structs.names import WINDOWS_MACROS, cpp_names, unused

_PADDED_ARRAY = """\
#ifndef SHADERLINK_PADDED_ARRAY
#define SHADERLINK_PADDED_ARRAY
namespace shaderlink {
// An array whose elements are Stride bytes apart. No padding follows the last, because the next member may start there.
template <typename T, size_t Count, size_t Stride>
struct PaddedArray {
    struct { T value; uint8_t padding[Stride - sizeof(T)]; } leading[Count - 1];
    T last;

    T& operator[](size_t index) { return index < Count - 1 ? leading[index].value : last; }
    const T& operator[](size_t index) const { return index < Count - 1 ? leading[index].value : last; }
    static constexpr size_t size() { return Count; }
};
}
#endif
"""


class _NoRoomError(Exception):
    """A struct has the size that a structured buffer gives it, and another buffer leaves less room for it."""


class _Writer:
    """Writes each struct after those that it contains."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue, self._sizes = catalogue, dict[str, int]()
        self.structs: list[str] = []

    def _declaration(self, field: Field, name: str) -> tuple[str, int]:
        """A member's declaration and its size."""
        if isinstance(field.element, Layout):
            # With `struct` before it, a type is found even if a member or a function has the same name.
            struct = self._catalogue.names[field.element.name]
            kind, size = f"struct {struct}", self.write(struct)
        else:
            kind, size = cpp_scalar(field.element), field.element_size
        lengths = ""
        for length, stride in reversed(field.dimensions):
            if length == 1 or stride == size:
                lengths, size = f"[{length}]{lengths}", length * size
            elif stride > size:
                kind, lengths = f"shaderlink::PaddedArray<{kind}{lengths}, {length}, {stride}>", ""
                size += (length - 1) * stride
            else:
                raise _NoRoomError(field)
        is_plain = re.fullmatch(r"(?:float|double|u?int(?:\d+_t)?)\d?(?:\[\d+\])*", field.declared)
        comment = "" if is_plain or isinstance(field.element, Layout) else f"  // {field.declared}"
        return f"{kind} {name}{lengths};{comment}", size

    def _bit_fields(self, fields: Sequence[Field], names: dict[str, str], taken: set[str]) -> Iterator[str]:
        """Fill one integer to its last bit, with fields of one size, so that all compilers pack them alike."""
        width, end = 8 * max(each.element_size for each in fields), 0
        for field in fields:
            assert field.bits and isinstance(field.element, str)
            if field.bits.start > end:
                yield f"uint{width}_t {unused(f'padding{field.offset}_{end}', taken)} : {field.bits.start - end};"
            sign = "u" if cpp_scalar(field.element).startswith("u") else ""
            yield f"{sign}int{width}_t {names[field.name]} : {len(field.bits)};"
            end = field.bits.stop
        if end < width:
            yield f"uint{width}_t {unused(f'padding{fields[0].offset}_{end}', taken)} : {width - end};"

    def _size(self, name: str, layout: Layout, end: int) -> int:
        uses = self._catalogue.uses[name]
        if stride := next((use.stride for use in uses if use.stride), None):
            return stride
        if any(use.is_nested for use in uses):
            return end  # In Direct3D, the next member may start right there.
        # Direct3D 11, OpenGL and Metal take a constant buffer only in whole rows.
        has_rows = any(use.shader.target not in ("dxil", "spirv") for use in uses)
        return rounded_up(end, 16 if has_rows else layout.alignment)

    def _text(self, name: str, layout: Layout) -> str:
        names = cpp_names(each.name for each in layout.fields)
        taken, lines, asserts, end = set(names.values()), list[str](), list[str](), 0

        def pad_to(offset: int, before: Field) -> None:
            if offset < end:
                raise _NoRoomError(before)
            if offset > end:
                lines.append(f"uint8_t {unused(f'padding{end}', taken)}[{offset - end}];")

        field = layout.fields[0]
        for offset, group in itertools.groupby(layout.fields, lambda each: each.offset):
            pad_to(offset, field)
            field, *others = group
            if field.bits:  # C++ cannot ask for the offset of these, but those of the other members pin them down.
                lines += self._bit_fields([field, *others], names, taken)
                end = offset + max(each.element_size for each in (field, *others))
                continue
            if others:
                raise _NoRoomError(field)
            declaration, size = self._declaration(field, names[field.name])
            lines.append(declaration)
            asserts.append(f"offsetof(struct {name}, {names[field.name]}) == {offset}")
            end = offset + size
        self._sizes[name] = size = self._size(name, layout, end)
        pad_to(size, field)
        text = "".join([f"struct {name} {{\n", *(f"    {each}\n" for each in lines), "};\n"])
        if size % layout.alignment:  # C++ would add padding of its own at the end.
            text = f"#pragma pack(push, {size & -size})\n{text}#pragma pack(pop)\n"
        asserts.append(f"sizeof(struct {name}) == {size}")
        return text + "".join(f'static_assert({each}, "differs from the shader");\n' for each in asserts)

    def _explained(self, name: str, field: Field) -> str:
        if isinstance(field.element, Layout):
            uses = self._catalogue.uses[inner := self._catalogue.names[field.element.name]]
            if sized := next((use for use in uses if use.stride), None):
                return conflict(inner, sized, self._catalogue.fullest(name)._replace(layout=field.element, stride=None))
        return f"error: in '{name}', the member '{field.name}' overlaps the next, and a C++ struct cannot express that"

    def write(self, name: str) -> int:
        """Write a struct unless that has been done, and return its size."""
        if name not in self._sizes:
            try:
                self.structs.append(self._text(name, self._catalogue.fullest(name).layout))
            except _NoRoomError as error:
                raise BuildError(self._explained(name, *error.args)) from None
        return self._sizes[name]


def header(catalogue: Catalogue) -> bytes:
    writer = _Writer(catalogue)
    for name in sorted(name for name, uses in catalogue.uses.items() if not all(use.is_nested for use in uses)):
        writer.write(name)
    structs = "\n".join(writer.structs)
    macros = sorted(set(WINDOWS_MACROS).intersection(re.findall(r"\w+", structs)))
    parts = (
        "#include <stddef.h>\n#include <stdint.h>\n",
        _PADDED_ARRAY if "shaderlink::" in structs else "",
        "".join(f'#pragma push_macro("{each}")\n#undef {each}\n' for each in macros),
        structs,
        "".join(f'#pragma pop_macro("{each}")\n' for each in macros),
    )
    body = "\n".join(filter(None, parts))
    guard = f"SHADERLINK_STRUCTS_{hashlib.sha256(body.encode()).hexdigest()[:16].upper()}"
    opening = "// The layouts of the shaders' buffers. shaderlink writes this file; do not edit it."
    return f"{opening}\n#ifndef {guard}\n#define {guard}\n\n{body}\n#endif\n".encode()
