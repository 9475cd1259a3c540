"""SPIRV-Cross, as `spirv_cross_c.h` defines it. It reads no source, so it serves writers and compiles no Call."""

from __future__ import annotations

import contextlib
import ctypes
from collections.abc import Iterator
from ctypes import byref, c_char_p, c_size_t, c_uint8, c_uint32, c_void_p
from typing import Any, NamedTuple

from shaderlink.diagnostics import BuildError

NO_TEXT, GLSL, MSL = 0, 1, 3  # Back ends.
BINDING, DESCRIPTOR_SET = 33, 34  # Decorations.
_TAKE_OWNERSHIP = 1
_PHYSICAL_STORAGE_BUFFER = 5349
# The lists of resources, from spvc_resource_type.
_SECTIONS = {
    "ubos": 1, "ssbos": 2, "inputs": 3, "outputs": 4, "subpass_inputs": 5, "images": 6, "textures": 7,
    "push_constants": 9, "separate_images": 10, "separate_samplers": 11, "acceleration_structures": 12,
    "shader_records": 14,
}  # fmt: skip
# From spvc_basetype, as HLSL spells them.
_SCALARS = {
    2: "bool", 3: "int8_t", 4: "uint8_t", 5: "int16_t", 6: "uint16_t", 7: "int", 8: "uint", 9: "int64_t",
    10: "uint64_t", 12: "half", 13: "float", 14: "double",
}  # fmt: skip


class _Resource(ctypes.Structure):
    """A spvc_reflected_resource."""

    _fields_ = (("id", c_uint32), ("base_type", c_uint32), ("type", c_uint32), ("name", c_char_p))


class _BuiltIn(ctypes.Structure):
    """A spvc_reflected_builtin_resource."""

    _fields_ = (("built_in", c_uint32), ("value_type", c_uint32), ("resource", _Resource))


class _EntryPoint(ctypes.Structure):
    """A spvc_entry_point."""

    _fields_ = (("model", c_uint32), ("name", c_char_p))


class Type(NamedTuple):
    """A type of SPIR-V. An array has the other fields of its element."""

    id: int  # The id that has the name and the decorations. For an array, that is the id of its element type.
    scalar: str  # Such as `float`. A struct, an image or a sampler has none.
    width: int  # Of a scalar, in bytes.
    vector: int
    columns: int
    array: tuple[int, ...]  # The outermost length first. An unbounded one is 0.
    members: tuple[int, ...]  # The ids of their types.
    handle: c_void_p


class Module:
    """One SPIR-V module in one back end. Where a method takes a `name`, it calls `spvc_compiler_<name>`."""

    def __init__(self, api: ctypes.CDLL, context: c_void_p, spirv: bytes, back_end: int) -> None:
        self._api, self._context, self._compiler, parsed = api, context, c_void_p(), c_void_p()
        self._check(api.spvc_context_parse_spirv(context, spirv, c_size_t(len(spirv) // 4), byref(parsed)))
        self._check(api.spvc_context_create_compiler(context, back_end, parsed, _TAKE_OWNERSHIP, byref(self._compiler)))

    def _check(self, status: int) -> None:
        if status:
            why = self._api.spvc_context_get_last_error_string(self._context).decode(errors="replace")
            raise BuildError(f"error: SPIRV-Cross refuses this shader: {why}")

    def get(self, name: str, *arguments: Any, result: Any = c_uint32) -> Any:
        (function := self._api[f"spvc_compiler_{name}"]).restype = result
        return function(self._compiler, *arguments)

    def do(self, name: str, *arguments: Any) -> None:
        self._check(self.get(name, *arguments))

    def text(self, name: str, *arguments: Any) -> str:
        return str((self.get(name, *arguments, result=c_char_p) or b"").decode(errors="replace"))

    def ask(self, name: str, handle: c_void_p, *arguments: Any, result: Any = c_uint32) -> Any:
        """Call `spvc_<name>` on the handle of a type, a constant or a list of resources."""
        (function := self._api[f"spvc_{name}"]).restype = result
        return function(handle, *arguments)

    def listed(self, name: str, item: Any) -> list[Any]:
        """Call a function that gives an array and its length."""
        items, count = ctypes.POINTER(item)(), c_size_t()
        self.do(name, byref(items), byref(count))
        return list(items[: count.value])

    def _resources(self, function: str, section: int, item: Any) -> list[Any]:
        resources, items, count = c_void_p(), ctypes.POINTER(item)(), c_size_t()
        self.do("create_shader_resources", byref(resources))
        self._check(self.ask(function, resources, section, byref(items), byref(count)))
        return list(items[: count.value])

    def variables(self, section: str) -> dict[int, int]:
        """Map the id of each variable that the current entry point can see to the id of its type."""
        found = self._resources("resources_get_resource_list_for_type", _SECTIONS[section], _Resource)
        return {each.id: each.type for each in found}

    def built_ins(self, section: str) -> list[tuple[int, int, int]]:
        """List the variable, the SpvBuiltIn and the type of each built-in among the `inputs` or the `outputs`."""
        found = self._resources(
            "resources_get_builtin_resource_list_for_type", 1 if section == "inputs" else 2, _BuiltIn
        )
        return [(each.resource.id, each.built_in, each.value_type) for each in found]

    def entry_points(self) -> list[tuple[bytes, int]]:
        """List the name and the SpvExecutionModel of each entry point."""
        return [(each.name, each.model) for each in self.listed("get_entry_points", _EntryPoint)]

    def has(self, target: int, decoration: int) -> bool:
        return bool(self.get("has_decoration", target, decoration, result=c_uint8))

    def member_has(self, struct: int, index: int, decoration: int) -> bool:
        return bool(self.get("has_member_decoration", struct, index, decoration, result=c_uint8))

    def decoration(self, target: int, decoration: int) -> int | None:
        return self.get("get_decoration", target, decoration) if self.has(target, decoration) else None

    def bind(self, variable: int, descriptor_set: int, binding: int) -> None:
        self.get("set_decoration", variable, DESCRIPTOR_SET, descriptor_set)
        self.get("set_decoration", variable, BINDING, binding)

    def map_to_msl(self, descriptor_set: int, binding: int, count: int, *by_table: int) -> None:
        """Give a binding its Metal slots. `by_table` has the slots of the buffer, the texture and the sampler.

        Only newer releases take `count`, and they cut an array in an argument buffer to that length.
        """
        place = (self.get("get_execution_model"), descriptor_set, binding)
        if hasattr(self._api, "spvc_compiler_msl_add_resource_binding_2"):
            self.do("msl_add_resource_binding_2", (c_uint32 * 7)(*place, count, *by_table))
        else:
            self.do("msl_add_resource_binding", (c_uint32 * 6)(*place, *by_table))

    def constant(self, constant: int) -> c_void_p:
        """The handle of a constant. It is null if the id is that of an expression over constants."""
        return c_void_p(self.get("get_constant_handle", constant, result=c_void_p))

    def integer(self, constant: int) -> int:
        """The default value of a specialization constant, or 0 for an expression over one."""
        handle = self.constant(constant)
        return int(self.ask("constant_get_scalar_u32", handle, 0, 0)) if handle else 0

    def type(self, type_id: int) -> Type:
        handle = c_void_p(self.get("get_type_handle", type_id, result=c_void_p))

        def ask(name: str, *arguments: int, result: Any = c_uint32) -> int:
            return int(self.ask(f"type_{name}", handle, *arguments, result=result))

        def length(dimension: int) -> int:
            value = ask("get_array_dimension", dimension)
            return value if ask("array_dimension_is_literal", dimension, result=c_uint8) else self.integer(value)

        array = tuple(map(length, reversed(range(ask("get_num_array_dimensions")))))
        # A buffer pointer is described as its address. Following it might never end, as in a linked list.
        if ask("get_storage_class") == _PHYSICAL_STORAGE_BUFFER:
            return Type(type_id, "uint64_t", 8, 1, 1, array, (), handle)
        return Type(
            ask("get_base_type_id"),
            _SCALARS.get(ask("get_basetype"), ""),
            ask("get_bit_width") // 8,
            ask("get_vector_size"),
            ask("get_columns"),
            array,
            tuple(ask("get_member_type", index) for index in range(ask("get_num_member_types"))),
            handle,
        )

    def set_options(self, values: dict[int, int]) -> None:
        self.do("create_compiler_options", byref(options := c_void_p()))
        for option, value in values.items():
            self._check(self._api.spvc_compiler_options_set_uint(options, option, value))
        self.do("install_compiler_options", options)

    def compile(self) -> str:
        self.do("compile", byref(text := c_char_p()))
        return (text.value or b"").decode(errors="surrogateescape")


class SpirvCross:
    """A loaded SPIRV-Cross."""

    def __init__(self, library: str) -> None:
        try:
            self._api = ctypes.CDLL(library)
            self._api.spvc_context_get_last_error_string.restype = c_char_p
        except (OSError, AttributeError) as error:
            raise BuildError(f"{library} cannot be loaded as SPIRV-Cross: {error}") from None

    @contextlib.contextmanager
    def open(self, spirv: bytes, back_end: int) -> Iterator[Module]:
        self._api.spvc_context_create(byref(context := c_void_p()))
        try:
            yield Module(self._api, context, spirv, back_end)
        finally:
            self._api.spvc_context_destroy(context)


def load(files: tuple[str, ...]) -> SpirvCross:
    return SpirvCross(*files)
