"""Gathers the structs of many shaders by name, and finds the names that have two layouts."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from shaderlink.compilers.arguments import parse
from shaderlink.diagnostics import BuildError, first_few
from shaderlink.job import Shader
from shaderlink.writers.reflected import Reflected
from shaderlink.writers.structs.bit_fields import with_bit_fields
from shaderlink.writers.structs.layouts import IMPLICIT_BUFFERS, Layout, cpp_scalar, layout_of, listing, values_of
from shaderlink.writers.structs.names import struct_names

_MOST_SHOWN = 10


class Use(NamedTuple):
    """One layout of a struct, with the first place where it was seen."""

    layout: Layout
    shader: Shader
    buffer: str
    is_structured: bool
    is_nested: bool
    stride: int | None  # The size that it must have, as the element of a structured buffer.

    @property
    def detail(self) -> int:
        """DXIL tells more of a struct than DXBC does, and that more than SPIR-V."""
        return {"dxil": 2, "dxbc": 1}.get(self.shader.target, 0)

    @property
    def place(self) -> str:
        where = ", ".join(filter(None, (self.shader.variant, self.shader.target)))
        kind = "structured" if self.is_structured else "constant"
        return f"{kind} buffer '{self.buffer}' of {self.shader.label} ({where})"


def _with_nested(use: Use) -> Iterator[Use]:
    for field in use.layout.fields:
        if isinstance(field.element, Layout):
            yield from _with_nested(use._replace(layout=field.element, is_nested=True, stride=None))
    yield use


def _refuse_overlapping_matrices(use: Use) -> None:
    """DXC's code steps through such an array as if each row or column took 16 bytes, whatever its reflection says."""
    for field in use.layout.fields:
        is_wide = "_major " in field.declared and field.element_size * field.dimensions[-1].length > 16
        if is_wide and any(length > 1 for length, _ in field.dimensions[:-2]):
            raise BuildError(
                f"error: DXC reads the elements of '{field.declared} {field.name}' from bytes that overlap, in the "
                f"{use.place}; make it an array of structs that each hold one matrix"
            )


def _uses(shaders: Iterable[Reflected]) -> Iterator[Use]:
    seen = set()
    for each in shaders:
        for text, resource in each.resources.items():
            implicit = IMPLICIT_BUFFERS.get(resource["name"])
            if (key := (text, each.shader.target, implicit and each.shader.name)) in seen:
                continue
            seen.add(key)
            if implicit:
                members = resource.get("members", [])
                if [member["name"] for member in members] == [resource["name"]]:  # Slang has wrapped them in a struct.
                    members = members[0].get("members", members)
                resource = resource | {
                    "struct": re.sub(r"\W", "_", f"{each.shader.name}_{implicit}"),
                    "members": members,
                }
            if (found := layout_of(resource)) and found[0].fields:
                layout, stride = found
                yield from _with_nested(Use(layout, each.shader, resource["name"], bool(stride), False, stride))


def _as_declared(layout: Layout) -> list[object]:
    """All that the header would say of a struct's own members."""
    return [
        (each.name, each.offset, isinstance(each.element, str) and cpp_scalar(each.element), each.bits)
        for each in layout.fields
    ]


def _differ(first: Use, second: Use) -> bool:
    return (
        [*values_of(first.layout)] != [*values_of(second.layout)]
        or (first.detail == second.detail and _as_declared(first.layout) != _as_declared(second.layout))
        or bool(first.stride and second.stride and first.stride != second.stride)
    )


def _remedy(first: Use, second: Use) -> str:
    ours, theirs = ([*values_of(each.layout)] for each in (first, second))
    apart = "; or put {variant} into 'structs'" if first.shader.variant != second.shader.variant else ""
    if [each.path for each in ours] != [each.path for each in theirs]:
        if bool(first.detail) != bool(second.detail) and any(
            each.bits for use in (first, second) for each in use.layout.fields
        ):
            return f"give its bit-fields one type, since DXC starts a new integer for each type in SPIR-V{apart}"
        axes = first_few(macro for macro, _ in sorted({*first.shader.permutation} ^ {*second.shader.permutation}))
        if axes and first.shader.name == second.shader.name:
            return f"give it the same members whatever the value of {axes}, or a name for each layout{apart}"
        return f"declare it once, with the same members for both, or rename one of the two{apart}"
    if {"half", "float"} in ({a.scalar, b.scalar} for a, b in zip(ours, theirs, strict=True)):
        return f"give both the same types, and -enable-16bit-types to both or to neither{apart}"
    orders = (
        [line.count("column_major") for line in listing(each.layout) if "_major" in line] for each in (first, second)
    )
    if len(order := next(orders)) == len(other := next(orders)) and order != other:
        return f"write row_major or column_major before its matrices, or give -Zpr to both or to neither{apart}"
    if first.is_structured != second.is_structured:
        return (
            "the two kinds of buffer are packed differently, so pad it until its members fill whole 16-byte rows, "
            "or give each kind a struct of its own"
        )
    if bool(first.detail) != bool(second.detail):
        for_vulkan = (second if first.detail else first).shader
        has_it = parse(for_vulkan.profile, for_vulkan.args).has("fvk-use-dx-layout")
        argument = "" if has_it else "add -fvk-use-dx-layout to 'spirv_args', or "
        return f"{argument}pad it until its members fill whole 16-byte rows{apart}"
    return f"give both the same declaration and the same layout arguments, or rename one of the two{apart}"


def conflict(name: str, first: Use, second: Use) -> str:
    lines = [f"error: '{name}' has two layouts: {_remedy(first, second)}"]
    pairs = itertools.zip_longest(values_of(first.layout), values_of(second.layout))
    lines += [f"  they differ from '{(a or b).path}' on" for a, b in pairs if a != b][:1]
    for use in (first, second):
        lines += [f"  {use.stride or use.layout.size} bytes in the {use.place}", *listing(use.layout)]
    return "\n".join(lines)


class Catalogue:
    """The structs of some shaders, by their names in C++."""

    def __init__(self, shaders: Sequence[Reflected]) -> None:
        distinct: dict[object, Use] = {}
        for use in _uses(shaders):
            distinct.setdefault((use.layout, use.shader.target, use.is_structured, use.is_nested, use.stride), use)
        in_full = {use.layout.name for use in distinct.values() if use.detail}
        self.names = struct_names({use.layout.name for use in distinct.values()}, in_full)  # By their names in HLSL.
        self.uses: dict[str, list[Use]] = {}
        for use in distinct.values():
            self.uses.setdefault(self.names[use.layout.name], []).append(use)

    def refuse_conflicts(self) -> None:
        for use in itertools.chain.from_iterable(self.uses.values()):
            if use.shader.target == "dxil" and not use.is_structured:
                _refuse_overlapping_matrices(use)
        found = {}
        for name, uses in self.uses.items():
            if pair := next((each for each in itertools.combinations(uses, 2) if _differ(*each)), None):
                found[name] = conflict(name, *pair)
                if others := [use.shader.label for use in uses if all(_differ(use, each) for each in pair)]:
                    found[name] += f"\n  it has further layouts in {first_few(others)}"
        messages = list(found.values())[:_MOST_SHOWN]
        if rest := list(found)[_MOST_SHOWN:]:
            messages.append(f"error: these also have two layouts: {', '.join(rest)}")
        if messages:
            raise BuildError("\n".join(messages))

    def add_bit_fields(self, in_dxil: Catalogue) -> list[str]:
        """Give the structs that only SPIR-V has the bit-fields that they have in DXIL. Returns warnings."""
        warnings = []
        for name, twins in in_dxil.uses.items():
            by_bits = {tuple((each.name, each.bits) for each in use.layout.fields): use for use in twins}
            twin, *others = by_bits.values()
            if (
                name not in self.uses
                or self.fullest(name).detail
                or not any(bits for key in by_bits for _, bits in key)
            ):
                continue
            if others:
                raise BuildError(conflict(name, twin, others[0]))
            if layout := with_bit_fields((use := self.fullest(name)).layout, twin.layout):
                self.uses[name].insert(0, use._replace(layout=layout))
            else:
                warnings.append(
                    f"warning: the bit-fields of '{name}' are written as the integers that hold them, since DXC packs "
                    "them differently for SPIR-V; give them one type, and no width of 0"
                )
        return warnings

    def fullest(self, name: str) -> Use:
        return max(self.uses[name], key=lambda use: use.detail)
