"""SPIRV-Cross, as `spirv_cross_c.h` defines it. It reads no source, so it serves writers and compiles no Call."""

from __future__ import annotations

import contextlib
import ctypes
from collections.abc import Iterator
from ctypes import byref, c_char_p, c_size_t, c_uint32, c_void_p

from shaderlink.diagnostics import BuildError

_JSON_BACKEND, _TAKE_OWNERSHIP, _UNIFORM_BUFFER = 5, 1, 1


class _Resource(ctypes.Structure):
    """A spvc_reflected_resource."""

    _fields_ = (("id", c_uint32), ("base_type", c_uint32), ("type", c_uint32), ("name", c_char_p))


class SpirvCross:
    """A loaded SPIRV-Cross."""

    def __init__(self, library: str) -> None:
        try:
            self._api = ctypes.CDLL(library)
            self._api.spvc_context_get_last_error_string.restype = self._api.spvc_compiler_get_name.restype = c_char_p
        except (OSError, AttributeError) as error:
            raise BuildError(f"{library} cannot be loaded as SPIRV-Cross: {error}") from None

    @contextlib.contextmanager
    def _context(self) -> Iterator[c_void_p]:
        self._api.spvc_context_create(byref(context := c_void_p()))
        try:
            yield context
        finally:
            self._api.spvc_context_destroy(context)

    def reflect(self, module: bytes) -> tuple[bytes, list[str]]:
        """What `spirv-cross --reflect` prints, and the name of each uniform buffer's variable, which that lacks."""
        api, parsed, compiler, resources, text = self._api, c_void_p(), c_void_p(), c_void_p(), c_char_p()
        buffers, count = ctypes.POINTER(_Resource)(), c_size_t()
        with self._context() as context:
            if (
                api.spvc_context_parse_spirv(context, module, c_size_t(len(module) // 4), byref(parsed))
                or api.spvc_context_create_compiler(context, _JSON_BACKEND, parsed, _TAKE_OWNERSHIP, byref(compiler))
                or api.spvc_compiler_create_shader_resources(compiler, byref(resources))
                or api.spvc_resources_get_resource_list_for_type(
                    resources, _UNIFORM_BUFFER, byref(buffers), byref(count)
                )
                or api.spvc_compiler_compile(compiler, byref(text))
            ):
                why = api.spvc_context_get_last_error_string(context).decode(errors="replace")
                raise BuildError(f"SPIRV-Cross cannot read this module: {why}")
            names = [api.spvc_compiler_get_name(compiler, each.id) for each in buffers[: count.value]]
            return text.value or b"", [each.decode(errors="replace") for each in names]


def load(files: tuple[str, ...]) -> SpirvCross:
    return SpirvCross(*files)
