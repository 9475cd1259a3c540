"""What Slang knows of a source and leaves out of its SPIR-V: semantics, order, and byte-address buffers."""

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
RESULT_PREFIX = "entryPointParam_"  # In SPIR-V, the name of a function's result is this and the function's name.


class EntryFacts(Struct, frozen=True):
    """What Slang knows of one entry point."""

    name: str = ""
    # Semantics with their index, such as `COLOR0`, by `inputs` or `outputs` and then by location.
    semantics: dict[str, dict[int, str]] = {}
    plain_parameters: tuple[str, ...] = ()  # The names of the parameters that are not an InputPatch or an OutputPatch.
    # Each input and output in source order, as its name in SPIR-V and its semantic.
    declared: tuple[tuple[str, str], ...] = ()
    # The location of the first value in the patch of control points that the entry point reads.
    start_of_patch: int = 0


class SourceFacts(Struct, frozen=True):
    """What Slang knows of a whole source. This is stored as JSON, in the `reflection` of an artifact."""

    entries: tuple[EntryFacts, ...] = ()
    byte_address_buffers: tuple[str, ...] = ()  # By their names in SPIR-V, such as `material.bytes`.
    parameters: tuple[str, ...] = ()  # The names of the global parameters, in source order.


def read_source_facts(encoded: bytes) -> SourceFacts:
    return msgspec.json.decode(encoded, type=SourceFacts) if encoded else SourceFacts()


class _Reflection:
    """Slang's reflection API. Its JSON output would take less code, but leaves out what a patch or a mesh holds."""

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
        elif semantic := self.semantic_of(variable):
            yield location, semantic

    def semantic_of(self, variable: int) -> str:
        name = self.text("VariableLayout_GetSemanticName", variable)
        return name and f"{name}{self.get('VariableLayout_GetSemanticIndex', variable, result=c_size_t)}"

    def leaves(self, variable: int, name: str) -> Iterator[tuple[str, int]]:
        """SPIR-V has a variable for each member of a struct or a parameter block. Yield each with its dotted name."""
        if fields := self.items(self.element_of(variable), "TypeLayout_Get", "Field"):
            for field in fields:
                yield from self.leaves(field, f"{name}.{self.name_of(field)}")
        else:
            yield name, variable

    def name_of(self, variable: int) -> str:
        return self.text("Variable_GetName", self.get("VariableLayout_GetVariable", variable))

    def is_patch(self, variable: int) -> bool:
        """Whether a variable is a patch of control points. Only the declared type tells: the layout is an array's."""
        its_type = self.get("Variable_GetType", self.get("VariableLayout_GetVariable", variable))
        return self.text("Type_GetName", its_type) in ("InputPatch", "OutputPatch")

    def facts_of_entry(self, entry: int) -> EntryFacts:
        name, parameters = self.text("EntryPoint_getName", entry), self.items(entry, "EntryPoint_get", "Parameter")
        names = {each: self.name_of(each) for each in parameters}
        if result := self.get("EntryPoint_getResultVarLayout", entry):
            names[result] = RESULT_PREFIX + name
        semantics = {
            section: dict(pair for each in names for pair in self.semantics(each, category))
            for section, category in _VARYINGS.items()
        }
        patches = [each for each in parameters if self.is_patch(each)]
        plain = tuple(names[each] for each in parameters if each not in patches)
        declared = tuple((path, self.semantic_of(leaf)) for pair in names.items() for path, leaf in self.leaves(*pair))
        starts = (self.get("VariableLayout_GetOffset", each, _VARYINGS["inputs"], result=c_size_t) for each in patches)
        return EntryFacts(name, semantics, plain, declared, next(starts, 0))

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
    names = tuple(map(slang.name_of, parameters))
    uniforms = dict(zip(parameters, names, strict=True))
    for each in (each for entry in entries for each in slang.items(entry, "EntryPoint_get", "Parameter")):
        uniforms[each] = f"entryPointParams.{slang.name_of(each)}"
    leaves = (leaf for pair in uniforms.items() for leaf in slang.leaves(*pair))
    buffers = tuple(name for name, variable in leaves if slang.is_byte_address_buffer(variable))
    return msgspec.json.encode(SourceFacts(tuple(map(slang.facts_of_entry, entries)), buffers, names))
