"""Finds the bindings that two stages share, and whether they expect the same there.

In Vulkan and OpenGL all the stages of a pipeline see the same bindings. In Direct3D 11 and Metal each stage has its
own, and in Direct3D 12 the root signature decides. Where stages may have their own, a resource of the same name is
still taken to be the same resource, unless a root signature keeps the two apart.
"""

from __future__ import annotations

import itertools
import struct
from collections.abc import Iterator
from typing import Literal, NamedTuple

from shaderlink.dxil.container import read_parts
from shaderlink.ir.layouts import Json
from shaderlink.ir.reflection import binding_of
from shaderlink.writers.programs.interface import Finding
from shaderlink.writers.reflected import Reflected
from shaderlink.writers.structs.layouts import IMPLICIT_BUFFERS, Layout, Value, layout_of, listing, values_of

_RANGE_CLASSES, _ROOT_CLASSES = ("srv", "uav", "cbuffer", "sampler"), {1: "cbuffer", 2: "cbuffer", 3: "srv", 4: "uav"}
_STORAGE_BUFFERS = ("StructuredBuffer", "ByteAddressBuffer", "TextureBuffer")
_FIRST_ESSL_WITH_BINDINGS = 310
_SHIFTS = "; b, t, s and u registers share their bindings unless -fvk-t-shift and its like move them apart"

# `shared` and `own` are certain. For `unknown`, a root signature that we do not have decides. `by name` is for the APIs
# in which each stage has its own bindings, and `symbol` for a name in GLSL, which the linker compares.
Sharing = Literal["shared", "own", "unknown", "by name", "symbol"]


class Resource(NamedTuple):
    """What a shader expects at a binding."""

    name: str
    kind: str
    layout: Layout | None
    stride: int | None
    slot: int | None = None  # This is set only where it must be the same in both stages.


class Binding(NamedTuple):
    """Some slots in a row of one table, with all that one shader has there. SPIR-V may have several resources."""

    table: object
    first: int
    end: int
    title: str
    sharing: Sharing
    resources: tuple[Resource, ...]


def _visible_to_all(root_signature: bytes) -> Iterator[tuple[str, int, range]]:
    """The class, the space and the registers of what every stage sees. DxilRootSignature.h has the format."""
    version, count, first = struct.unpack_from("<3I", root_signature)
    for index in range(count):
        kind, visibility, offset = struct.unpack_from("<3I", root_signature, first + 12 * index)
        if visibility:
            continue
        if kind:
            register, space = struct.unpack_from("<2I", root_signature, offset)
            yield _ROOT_CLASSES[kind], space, range(register, register + 1)
            continue
        ranges, start = struct.unpack_from("<2I", root_signature, offset)
        for each in range(ranges):
            kind, length, register, space = struct.unpack_from(
                "<4I", root_signature, start + each * (20 if version == 1 else 24)
            )
            yield _RANGE_CLASSES[kind], space, range(register, register + length)


def _table_in_opengl(resource: Json) -> str:
    if resource["class"] == "cbuffer":
        return "uniform block"
    if resource["kind"] in _STORAGE_BUFFERS:
        return "storage block"
    return "image" if resource["class"] == "uav" else "texture"


class Bindings:
    """Reads the bindings of shaders for one target."""

    def __init__(self, target: str) -> None:
        self._target, self._resources = target, dict[bytes, Resource]()

    def _resource(self, text: bytes, resource: Json) -> Resource:
        if text not in self._resources:
            kind, found = resource["kind"], layout_of(resource)
            if self._target not in ("dxil", "dxbc") and kind in _STORAGE_BUFFERS:
                kind = "storage buffer"
            elif kind == "PushConstant":
                kind = "ConstantBuffer"
            elif resource["class"] == "uav":
                kind = f"RW{kind}"
            layout = found[0] if found else None
            self._resources[text] = Resource(resource["name"], kind, layout, resource.get("stride"))
        return self._resources[text]

    def _in_direct3d(self, resource: Json, root_signature: bytes | None, profile: str) -> Sharing:
        if root_signature:
            place = resource["class"], resource["space"]
            visible = (registers for *other, registers in _visible_to_all(root_signature) if tuple(other) == place)
            return "shared" if any(resource["register"] in each for each in visible) else "own"
        if self._target == "dxil" or profile.endswith("5_1"):
            return "unknown"
        return "shared" if resource["class"] == "uav" else "by name"

    def _each(self, compiled: Reflected) -> Iterator[Binding]:
        shader = compiled.shader
        root_signature = read_parts(compiled.binary).get("RTS0") if self._target in ("dxil", "dxbc") else None
        for text, resource in compiled.resources.items():
            # Engines look at one unbounded array of descriptors through many types.
            if resource["count"] is None:
                continue
            held, first = (self._resource(text, resource),), resource["register"] or 0
            if self._target == "spirv":
                is_pushed = resource["kind"] == "PushConstant"
                title = "the push constants" if is_pushed else f"set {resource['space']}, binding {first}"
                yield Binding(resource["space"], first, first + 1, title, "shared", held)
            elif self._target == "msl":
                yield Binding(resource["name"], 0, 1, f"'{resource['name']}'", "by name", held)
            elif shader.translation:
                table, symbol = _table_in_opengl(resource), resource["symbol"]
                has_slots = self._target == "glsl" or shader.translation.version >= _FIRST_ESSL_WITH_BINDINGS
                if has_slots:
                    yield Binding(table, first, first + resource["count"], f"{table} {first}", "shared", held)
                named = (held[0]._replace(slot=first if has_slots else None),)
                yield Binding((symbol,), 0, 1, f"'{symbol}', which OpenGL joins by name", "symbol", named)
            elif resource["register"] is not None:
                table_and_space, end = (resource["class"], resource["space"]), first + resource["count"]
                sharing = self._in_direct3d(resource, root_signature, shader.profile)
                yield Binding(table_and_space, first, end, binding_of(resource), sharing, held)

    def of(self, compiled: Reflected) -> list[Binding]:
        merged: dict[object, Binding] = {}
        for each in self._each(compiled):
            earlier = merged.get(place := each[:3])
            merged[place] = earlier._replace(resources=earlier.resources + each.resources) if earlier else each
        return list(merged.values())


def _unwrapped(layout: Layout, other: Layout) -> Layout:
    """A `cbuffer` whose one member is a struct holds the same as a `ConstantBuffer` of that struct.

    If the other buffer has that member too, both are compared as they are.
    """
    if len(layout.fields) == 1 and isinstance((only := layout.fields[0]).element, Layout):
        is_in_both = any(each.name == only.name and isinstance(each.element, Layout) for each in other.fields)
        if not (only.offset or only.dimensions or is_in_both):
            return _unwrapped(only.element, other)
    return layout


def _bit_fields(layout: Layout, path: str = "") -> Iterator[tuple[str, tuple[int, range]]]:
    for field in layout.fields:
        if isinstance(field.element, Layout):
            yield from _bit_fields(field.element, f"{path}{field.name}.")
        elif field.bits:
            yield path + field.name, (field.offset, field.bits)


def _difference_of_bit_fields(ours: Layout, theirs: Layout) -> str:
    by_path = dict(_bit_fields(theirs))
    moved = (path for path, place in _bit_fields(ours) if by_path.get(path, place) != place)
    return next((f"'{path}' has other bits" for path in moved), "")


def _difference_of_members(ours: list[Value], theirs: list[Value], has_one_name: bool) -> str:
    """A stage may declare only the members that it needs, or call them by other names."""
    by_path = {each.path: each for each in theirs if each.path.rpartition(".")[2]}
    for value in ours:
        if by_path.get(value.path, value) != value:
            return f"'{value.path}' differs in its place or its type"
    paths = {each.path for each in ours} & by_path.keys()
    is_related = has_one_name or bool(paths)
    rest = [each for each in theirs if each.path not in paths]
    for first, second in itertools.product((each for each in ours if each.path not in by_path), rest):
        if first.offset < second.end and second.offset < first.end and not (is_related and first[1:] == second[1:]):
            return f"'{first.path}' and '{second.path}' are both at byte {max(first.offset, second.offset)}"
    return ""


def _difference(ours: Resource, theirs: Resource, *, is_strict: bool) -> str:
    if ours.kind != theirs.kind:
        return f"one has the {ours.kind} '{ours.name}', and the other the {theirs.kind} '{theirs.name}'"
    if ours.stride and theirs.stride and ours.stride != theirs.stride:
        return f"its elements have {ours.stride} bytes in one, and {theirs.stride} in the other"
    if ours.layout and theirs.layout:
        layouts = _unwrapped(ours.layout, theirs.layout), _unwrapped(theirs.layout, ours.layout)
        first, second = ([*values_of(each)] for each in layouts)
        difference = _difference_of_members(first, second, _is_one_name(ours, theirs))
        if difference := difference or _difference_of_bit_fields(*layouts):
            return difference
        if is_strict and first != second:
            return "its members differ"
    return f"it has slot {ours.slot} in one, and {theirs.slot} in the other" if ours.slot != theirs.slot else ""


def _is_one_name(ours: Resource, theirs: Resource) -> bool:
    return ours.name == theirs.name and ours.name not in IMPLICIT_BUFFERS


def _counterparts(ours: Binding, theirs: Binding) -> list[tuple[Resource, Resource]]:
    """Pair the resources by name, and the rest by kind.

    One binding of SPIR-V may have several, as a texture with its sampler does, or `b0` and `t0` without a shift.
    """
    pairs = list(itertools.product(ours.resources, theirs.resources))
    named = [pair for pair in pairs if _is_one_name(*pair)]
    taken = {each.name for each, _ in named}
    return named + [(a, b) for a, b in pairs if a.kind == b.kind and taken.isdisjoint((a.name, b.name))] or pairs[:1]


def findings(ours: Binding, theirs: Binding, target: str) -> Iterator[Finding]:
    sharing = {ours.sharing, theirs.sharing}
    if ours.table != theirs.table or ours.first >= theirs.end or theirs.first >= ours.end or "own" in sharing:
        return
    title = max(ours, theirs, key=lambda each: each.first).title
    for first, second in _counterparts(ours, theirs):
        difference, is_one_name = _difference(first, second, is_strict="symbol" in sharing), _is_one_name(first, second)
        if not difference:
            # In SPIR-V the author chose the binding. In GLSL the translation may have, and it sees one stage at a time.
            if not (is_one_name or first.layout) and target in ("glsl", "essl"):
                yield Finding(f"{title}: '{first.name}' and '{second.name}' are one resource there", False)
        elif is_one_name or not sharing.isdisjoint(("shared", "symbol")):
            needs_shifts = target == "spirv" and first.kind != second.kind and not is_one_name
            yield Finding(f"{title}: {difference}{_SHIFTS if needs_shifts else ''}")
        elif "unknown" in sharing and IMPLICIT_BUFFERS.keys().isdisjoint((first.name, second.name)):
            yield Finding(f"{title}: {difference}; the root signature must give each stage its own", False)


def listing_of(binding: Binding) -> list[str]:
    lines = []
    for each in binding.resources:
        lines.append(f"    {each.kind} {each.name}" + (f", in elements of {each.stride} bytes" if each.stride else ""))
        lines += listing(each.layout) if each.layout else []
    return lines
