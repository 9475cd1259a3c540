"""SPIRV-Cross, as `spirv_cross_c.h` defines it. It reads no source, so it serves writers and compiles no Call."""

from __future__ import annotations

import contextlib
import ctypes
from collections.abc import Iterator
from ctypes import byref, c_char_p, c_size_t, c_uint32, c_void_p
from typing import Any

from shaderlink.diagnostics import BuildError

GLSL, MSL, JSON = 1, 3, 5  # Back ends.
BINDING, DESCRIPTOR_SET = 33, 34  # Decorations.
_TAKE_OWNERSHIP = 1
# The lists of resources, by their names in the JSON back end.
SECTIONS = {
    "ubos": 1, "ssbos": 2, "inputs": 3, "outputs": 4, "subpass_inputs": 5, "images": 6, "textures": 7,
    "push_constants": 9, "separate_images": 10, "separate_samplers": 11, "acceleration_structures": 12,
}  # fmt: skip


class _Resource(ctypes.Structure):
    """A spvc_reflected_resource."""

    _fields_ = (("id", c_uint32), ("base_type", c_uint32), ("type", c_uint32), ("name", c_char_p))


class Module:
    """One SPIR-V module in one back end. A method's `name` is that of a C function, less `spvc_compiler_`."""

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

    def variables(self, section: str) -> list[int]:
        resources, items, count = c_void_p(), ctypes.POINTER(_Resource)(), c_size_t()
        self.do("create_shader_resources", byref(resources))
        self._check(
            self._api.spvc_resources_get_resource_list_for_type(
                resources, SECTIONS[section], byref(items), byref(count)
            )
        )
        return [each.id for each in items[: count.value]]

    def set_options(self, values: dict[int, int]) -> None:
        self.do("create_compiler_options", byref(options := c_void_p()))
        for option, value in values.items():
            self._check(self._api.spvc_compiler_options_set_uint(options, option, value))
        self.do("install_compiler_options", options)

    def compile(self) -> bytes:
        self.do("compile", byref(text := c_char_p()))
        return text.value or b""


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
