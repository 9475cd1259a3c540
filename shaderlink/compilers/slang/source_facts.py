"""What Slang knows of a source and leaves out of its SPIR-V: the semantics, and which buffers are of bytes."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator
from ctypes import c_char_p, c_size_t, c_uint32, c_void_p
from typing import Any

import msgspec
from msgspec import Struct

from shaderlink.dxil.container import SPIRV_MAGIC

# From SlangParameterCategory and SlangResourceShape in slang.h.
_VARYINGS = {"inputs": 5, "outputs": 6}
_BYTE_ADDRESS_BUFFER = 7


class SourceFacts(Struct, frozen=True):
    """It travels as JSON, in the `reflection` of an artifact."""

    # By the entry point, then by `inputs` or `outputs`, then by the location: a semantic with its index.
    semantics: dict[str, dict[str, dict[int, str]]] = {}
    byte_address_buffers: tuple[str, ...] = ()


def read_source_facts(encoded: bytes) -> SourceFacts:
    return msgspec.json.decode(encoded, type=SourceFacts) if encoded else SourceFacts()


class _Reflection:
    """Slang's reflection API. Its JSON would be shorter to read, but leaves out what a patch or a mesh holds."""

    def __init__(self, api: ctypes.CDLL) -> None:
        self._api = api

    def get(self, name: str, subject: int | None, *arguments: int, result: Any = c_void_p) -> Any:
        (function := self._api[f"spReflection{name}"]).restype = result
        return function(c_void_p(subject), *map(c_size_t, arguments))

    def items(self, subject: int, owner: str, noun: str) -> list[int]:
        count = self.get(f"{owner}{noun}Count", subject, result=c_uint32)
        return [self.get(f"{owner}{noun}ByIndex", subject, index) for index in range(count)]

    def text(self, name: str, subject: int | None) -> str:
        return str((self.get(name, subject, result=c_char_p) or b"").decode(errors="replace"))

    def element_of(self, variable: int) -> int:
        """The layout of a variable's type, less any array, patch or stream around it."""
        layout = self.get("VariableLayout_GetTypeLayout", variable)
        while element := self.get("TypeLayout_GetElementTypeLayout", layout):
            layout = element
        return int(layout)

    def semantics(self, variable: int, category: int, start: int = 0) -> Iterator[tuple[int, str]]:
        if not self.get("TypeLayout_GetSize", self.get("VariableLayout_GetTypeLayout", variable), category):
            return
        location = start + self.get("VariableLayout_GetOffset", variable, category, result=c_size_t)
        if fields := self.items(self.element_of(variable), "TypeLayout_Get", "Field"):
            for field in fields:
                yield from self.semantics(field, category, location)
        elif name := self.text("VariableLayout_GetSemanticName", variable):
            yield location, f"{name}{self.get('VariableLayout_GetSemanticIndex', variable, result=c_size_t)}"

    def semantics_of_entry(self, entry: int) -> dict[str, dict[int, str]]:
        variables = [
            *self.items(entry, "EntryPoint_get", "Parameter"),
            self.get("EntryPoint_getResultVarLayout", entry),
        ]
        return {
            section: dict(pair for each in variables if each for pair in self.semantics(each, category))
            for section, category in _VARYINGS.items()
        }

    def is_byte_address_buffer(self, variable: int) -> bool:
        kind = self.get("Type_GetResourceShape", self.get("TypeLayout_GetType", self.element_of(variable)))
        return bool((kind or 0) & 0xF == _BYTE_ADDRESS_BUFFER)


def source_facts_of(api: ctypes.CDLL, request: int, output: bytes) -> bytes:
    """Describe a compile request that has ended, if it wrote SPIR-V."""
    if not output.startswith(SPIRV_MAGIC):
        return b""
    (get_program := api["spGetReflection"]).restype = c_void_p
    slang = _Reflection(api)
    if not (program := get_program(c_void_p(request))):
        return b""
    entries, parameters = slang.items(program, "_get", "EntryPoint"), slang.items(program, "_Get", "Parameter")
    buffers = (
        slang.get("VariableLayout_GetVariable", each) for each in parameters if slang.is_byte_address_buffer(each)
    )
    return msgspec.json.encode(
        SourceFacts(
            {slang.text("EntryPoint_getName", each): slang.semantics_of_entry(each) for each in entries},
            tuple(slang.text("Variable_GetName", each) for each in buffers),
        )
    )
