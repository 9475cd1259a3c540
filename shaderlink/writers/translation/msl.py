"""Turns SPIR-V into MSL.

What SPIRV-Cross adds to a shader, and what it keeps out of argument buffers, differs between its releases, and its C
API tells only some of that. So each shader is translated twice. In the first, trial translation, everything that might
need a slot is given a distinct high number. The numbers that show up in that text tell what does need a slot, and in
which of Metal's tables: buffers, textures or samplers. The second translation has the real slots.
"""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterator, Mapping
from ctypes import byref, c_void_p
from typing import NamedTuple

from shaderlink.compilers.spirv_cross.compiler import MSL, NO_TEXT, Module, SpirvCross
from shaderlink.diagnostics import BuildError
from shaderlink.ir.layouts import Json
from shaderlink.job import Translation
from shaderlink.writers.spirv.reflection import Description
from shaderlink.writers.spirv.resources import Variable
from shaderlink.writers.spirv.signatures import PATCH
from shaderlink.writers.translation import sdl
from shaderlink.writers.translation.msl_names import avoid_reserved_words
from shaderlink.writers.translation.pairs import combine_samplers
from shaderlink.writers.translation.slots import Wanted, assign_slots
from shaderlink.writers.translation.unbounded import capacity_of, with_lengths

# From spvc_compiler_option.
_FLIP_Y, _VERSION, _PLATFORM, _ARGUMENT_BUFFERS = 0x1000004, 0x8000011, 0x800001F, 0x8000020
_NATIVE_TEXTURE_BUFFERS, _IOS_SIMD_GROUPS, _IOS_BASE_VERTEX, _TIER = 0x8000022, 0x8000048, 0x800004C, 0x8000054
_PUSH_CONSTANT_SET, _SIZES_BINDING, _ARGUMENT_BUFFER_BINDING = 0xFFFFFFFF, 0xFFFFFFFD, 0xFFFFFFFC
_MOST_ARGUMENT_BUFFERS = 8
_TABLE_SIZES: dict[Hashable, int] = {"buffer": 31, "texture": 128, "sampler": 16}
_SIZES = "spvBufferSizeConstants"
# The resources that SPIRV-Cross adds, by name in the text. Each has its class and its kind in the reflection, and the
# option that sets its slot, if there is one.
_ADDED = {
    _SIZES: ("srv", "BufferSizes", 0x8000024),
    "spvIndirectParams": ("srv", "IndirectParameters", 0x8000014),
    "spvOut": ("uav", "StageOutput", 0x8000015),
    "spvPatchOut": ("uav", "PatchOutput", 0x8000016),
    "spvTessLevel": ("uav", "TessellationFactors", 0x8000017),
    "gl_in": ("uav", "ThreadgroupMemory", 0x8000018),
    "spvDrawIndex": ("srv", "DrawIndex", None),
}
# The built-ins that are refused, by SpvBuiltIn. SPIRV-Cross would silently make SV_ViewID the constant 0, and would
# pass SV_CullDistance on without culling.
_LACKING = {("inputs", 4440): "SV_ViewID", ("outputs", 4): "SV_CullDistance"}
_SLOT = re.compile(r"(?P<symbol>\w+) \[\[(?P<table>buffer|texture|sampler|threadgroup|id)\((?P<slot>\d+)\)")
_FIRST_TRIAL_SLOT = 1000  # SPIRV-Cross's own choices are all below it.
_AFTER_BOUNDED_RESOURCES = (0, 2**32)  # A rank that follows every resource other than an unbounded array.
_TABLES = ("buffer", "texture", "sampler")
_OWN_TABLE = {"separate_samplers": "sampler"} | dict.fromkeys(sdl.TEXTURES, "texture")


class _Part(NamedTuple):
    """A part of a resource that can have a slot. A texture has up to three: itself, a sampler, a buffer for atomics."""

    owner: int | str  # The id of a variable, or the name of what SPIRV-Cross adds.
    table: str
    space: int | None = None  # Set for what SPIRV-Cross adds to an argument buffer.


class _Found(NamedTuple):
    """How a part appears in the text of the trial translation."""

    symbol: str
    is_in_argument_buffer: bool
    slot: int


def _refuse_what_metal_lacks(module: Module) -> None:
    for (section, built_in), semantic in _LACKING.items():
        if any(each == built_in for _, each, _ in module.built_ins(section)):
            raise BuildError(f"error: {semantic} would have no effect in MSL; leave it out of this variant")


class _Translator:
    """Translates one shader."""

    def __init__(self, cross: SpirvCross, spirv: bytes, translation: Translation, description: Description) -> None:
        self._cross, self._spirv, self._translation = cross, spirv, translation
        self._entry, self._pins = description.facts["entries"][0], dict(translation.slots)
        self._variables = {each.id: each for each in description.variables}
        self._patch_constants = [each.id for each in description.varyings if each.is_patch]
        self._is_for_sdl = translation.has_sdl_order and not translation.argument_buffers
        spaces = set()  # The spaces that each get an argument buffer.
        if translation.argument_buffers:
            spaces = {each.resource["space"] for each in description.variables} - {None}
        if len(spaces) > _MOST_ARGUMENT_BUFFERS:
            raise BuildError(
                f"error: {len(spaces)} spaces are in use, and SPIRV-Cross makes at most 8 argument buffers"
            )
        if spaces and max(spaces) >= _TABLE_SIZES["buffer"]:
            raise BuildError(
                f"error: an argument buffer has the slot of its space, and Metal has no buffer slot {max(spaces)}"
            )
        # SPIRV-Cross makes argument buffers only of the sets 0 to 7, so it is given other numbers for higher ones.
        are_low = all(each < _MOST_ARGUMENT_BUFFERS for each in spaces)
        self._sets = {space: space if are_low else rank for rank, space in enumerate(sorted(spaces))}
        self._unbounded = [each for each in description.variables if each.resource["count"] is None]
        if self._unbounded and not (translation.argument_buffers and translation.tier == 2):
            raise BuildError(
                f"error: '{self._unbounded[0].resource['name']}' is an unbounded array, which in MSL needs "
                "'argument_buffers: true' and 'tier: 2'"
            )
        if self._unbounded:
            self._spirv = with_lengths(spirv, self._unbounded)

    def _set_options(self, module: Module, slots: Mapping[_Part, int]) -> None:
        translation = self._translation
        options: dict[int, int] = {
            _VERSION: translation.version,
            _PLATFORM: not translation.is_for_ios,
            _ARGUMENT_BUFFERS: translation.argument_buffers,
            _NATIVE_TEXTURE_BUFFERS: translation.version >= 20100,
            _FLIP_Y: translation.flip_y,
        }
        if translation.is_for_ios:  # Without SIMD groups, a wave is four lanes and has no sums.
            options |= {_IOS_SIMD_GROUPS: translation.version >= 20300, _IOS_BASE_VERTEX: True}
        if translation.tier == 2:
            options[_TIER] = 1
        for part, slot in slots.items():
            if isinstance(part.owner, str) and part.space is None and (option := _ADDED.get(part.owner, (None,))[-1]):
                options[int(option)] = slot
        module.set_options(options)

    def _compile(self, slots: Mapping[_Part, int]) -> tuple[str, str, dict[int, str]]:
        """Gives the text, the name of its function, and the name of each variable."""
        with self._cross.open(self._spirv, MSL) as module:
            model = module.get("get_execution_model")
            _refuse_what_metal_lacks(module)
            self._set_options(module, slots)
            if self._is_for_sdl:  # Leave out unused resources, which may belong to another stage.
                module.do("get_active_interface_variables", byref(active := c_void_p()))
                module.do("set_enabled_interface_variables", active)
            for index, variable in enumerate(self._variables.values()):
                descriptor_set = self._sets.get(variable.resource["space"], 0)
                # Each variable gets a binding of its own, or SPIRV-Cross would take `t0` and `u0` for aliases.
                module.bind(variable.id, descriptor_set, index)
                place = (_PUSH_CONSTANT_SET, 0) if variable.section == "push_constants" else (descriptor_set, index)
                by_table = (slots.get(_Part(variable.id, table), 0) for table in _TABLES)
                module.map_to_msl(*place, capacity_of(variable), *by_table)
            for space, descriptor_set in self._sets.items():
                module.map_to_msl(descriptor_set, _ARGUMENT_BUFFER_BINDING, 1, space)
                module.map_to_msl(descriptor_set, _SIZES_BINDING, 1, slots.get(_Part(_SIZES, "buffer", space), 0))
            # An argument buffer with an unbounded array is too large for the `constant` address space.
            for each in self._unbounded:
                module.do("msl_set_argument_buffer_device_address_space", self._sets[each.resource["space"]], 1)
            # Slang does not decorate patch constants, so without this each vertex would get a copy.
            for variable_id in self._patch_constants:
                module.get("set_decoration", variable_id, PATCH, 0)
            name = avoid_reserved_words(module, self._entry["name"])
            text = module.compile()
            symbols = {each: module.text("get_name", each) for each in self._variables}
            return text, module.text("get_cleansed_entry_point_name", name.encode(), model), symbols

    def _find_parts(self) -> dict[_Part, _Found]:
        """Run the trial translation, and return the parts that need a slot."""
        trial, slot = {}, _FIRST_TRIAL_SLOT
        sizes = {_Part(each.id, table): capacity_of(each) for each in self._variables.values() for table in _TABLES}
        for part, size in (sizes | {_Part(_SIZES, "buffer", space): 1 for space in self._sets}).items():
            trial[part], slot = slot, slot + size
        text = self._compile(trial)[0]
        by_slot, found = {slot: part for part, slot in trial.items()}, {}
        if re.search(r"^unknown ", text, re.MULTILINE):
            raise BuildError(f"error: this SPIRV-Cross cannot write a {self._entry['stage']} shader in MSL")
        for match in _SLOT.finditer(text):
            place = _Found(match["symbol"], match["table"] == "id", int(match["slot"]))
            if place.slot in by_slot:
                found[by_slot[place.slot]] = place
            elif place.slot < _FIRST_TRIAL_SLOT and not re.fullmatch(r"spvDescriptorSet\d", place.symbol):
                found[_Part(place.symbol, match["table"])] = place
        return {part: found[part] for part in (*trial, *found) if part in found}

    def _wanted_by_variable(self, part: _Part, found: _Found, variable: Variable) -> Wanted:
        resource, translation = variable.resource, self._translation
        # Each argument buffer is a table of its own, which is named by its space.
        table = resource["space"] if found.is_in_argument_buffer else part.table
        size, binding = capacity_of(variable), resource["register"] or 0
        # An unbounded array goes last, so that the buffer's other members have low ids.
        rank: tuple[int, ...] = (resource["count"] is None, resource["space"] or 0, binding)
        if translation.has_sdl_order:
            rank = (resource["count"] is None, *sdl.rank_of(variable, ()))
        preferred = binding if translation.keeps_bindings else None
        if part.table == _OWN_TABLE.get(variable.section, "buffer"):
            return Wanted(table, resource["name"], size, self._pins.get(resource["name"]), preferred, rank)
        if part.table == "sampler":
            return Wanted(table, found.symbol, size, self._pins.get(found.symbol), preferred, rank)
        if size > 1:
            raise BuildError(f"error: SPIRV-Cross cannot emulate atomics on '{resource['name']}', which is an array")
        return Wanted(table, found.symbol, 1, self._pins.get(found.symbol), None, _AFTER_BOUNDED_RESOURCES)

    def _wanted(self, part: _Part, found: _Found) -> Wanted:
        if isinstance(part.owner, int):
            return self._wanted_by_variable(part, found, self._variables[part.owner])
        if part.space is not None:
            return Wanted(part.space, part.owner, 1, self._pins.get(part.owner), None, _AFTER_BOUNDED_RESOURCES)
        can_move = part.owner in _ADDED and _ADDED[part.owner][-1]
        if part.owner in self._pins and not can_move:
            raise BuildError(f"error: 'slots' names '{part.owner}', which SPIRV-Cross always has at {found.slot}")
        return Wanted(part.table, part.owner, 1, self._pins.get(part.owner, found.slot))

    def _in_sdls_order(self, wanted: dict[_Part, Wanted]) -> Iterator[Wanted]:
        with self._cross.open(self._spirv, NO_TEXT) as module:
            pairs = combine_samplers(module)
        used = {part.owner for part in wanted if isinstance(part.owner, int)}
        slots = sdl.sdl_slots(self._entry["stage"], list(self._variables.values()), used, pairs)
        for part, each in wanted.items():
            if isinstance(part.owner, str) or self._is_for_atomics(part):
                need = "GetDimensions on a buffer" if part.owner == _SIZES else "this shader"
                need = "an atomic on a texture" if self._is_for_atomics(part) else need
                raise BuildError(f"error: in MSL, {need} needs the buffer '{each.name}', which SDL does not bind")
            yield each if each.fixed is not None else each._replace(fixed=slots.get(part.owner))

    def _is_for_atomics(self, part: _Part) -> bool:
        variable = self._variables.get(part.owner) if isinstance(part.owner, int) else None
        return bool(variable and variable.section == "images" and part.table == "buffer")

    def _assign(self, parts: dict[_Part, _Found]) -> dict[_Part, int]:
        by_part, table_sizes = {part: self._wanted(part, found) for part, found in parts.items()}, _TABLE_SIZES
        wanted = list(self._in_sdls_order(by_part) if self._is_for_sdl else by_part.values())
        if self._is_for_sdl and self._entry["stage"] == "vertex":
            table_sizes = table_sizes | {"buffer": sdl.FIRST_VERTEX_BUFFER}
        # An argument buffer is a buffer too, and it has the slot of its space.
        held = [Wanted("buffer", f"the argument buffer of space {each}", fixed=each, rank=(-1,)) for each in self._sets]
        return dict(zip(parts, assign_slots([*wanted, *held], table_sizes), strict=False))

    def _resources(self, parts: dict[_Part, _Found], slots: dict[_Part, int], symbols: dict[int, str]) -> list[Json]:
        resources: dict[object, Json] = {}
        for part, found in parts.items():
            place = {"space": part.space, "register": slots[part], "count": 1, "symbol": found.symbol}
            if isinstance(part.owner, str):
                resource_class, kind, _ = _ADDED.get(part.owner, ("srv", "Added", None))
                resources[part] = {"name": part.owner, "class": resource_class, "kind": kind} | place
                continue
            variable = self._variables[part.owner]
            place["space"] = variable.resource["space"] if found.is_in_argument_buffer else None
            if self._is_for_atomics(part):
                about = {"name": found.symbol, "class": "uav", "kind": "AtomicBuffer"}
                resources[part] = about | place | {"texture": variable.resource["name"]}
            elif part.table == "sampler" and variable.section == "textures":
                resources[variable.id]["sampler_register"] = slots[part]
            else:
                place |= {"count": variable.resource["count"], "symbol": symbols[variable.id]}
                capacity = {} if variable.resource["count"] else {"capacity": capacity_of(variable)}
                resources[variable.id] = variable.resource | place | capacity
        return list(resources.values())

    def translate(self) -> tuple[str, list[Json]]:
        slots = self._assign(parts := self._find_parts())
        text, self._entry["name"], symbols = self._compile(slots)
        return text, self._resources(parts, slots, symbols)


def to_msl(cross: SpirvCross, spirv: bytes, translation: Translation, description: Description) -> str:
    """Gives the text, and puts its names and slots into the description."""
    text, description.facts["resources"] = _Translator(cross, spirv, translation, description).translate()
    return text
