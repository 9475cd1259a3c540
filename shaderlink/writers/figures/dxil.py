"""Counts the figures of DXIL in DXC's listing. It reads lines, since parsing the module takes many times as long."""

from __future__ import annotations

import re
from typing import NamedTuple

from shaderlink.writers.figures import Figures

_NAME = r'(?:"[^"\n]*"|[-\w.$]+)'
# The patterns start with a line break, which is far quicker to search for than `^`.
# An instruction is indented by two spaces. So is the `]` that closes the cases of a `switch`.
_INSTRUCTION = re.compile(rf"\n  (?:%{_NAME} = )?(?:tail )?(?!call void @llvm\.dbg\.)([a-z]+) ?(.*)")
_OPERATION = re.compile(r"@dx\.op\.(\w+)")
_TEXTURE = ("sample", "textureLoad", "textureStore", "textureGather", "writeSamplerFeedback")
_MEMORY = ("bufferLoad", "bufferStore", "bufferUpdateCounter", "rawBuffer", "atomic")
_ACCESSES = ("load", "store", "atomicrmw", "cmpxchg")
_GROUP_SHARED = "addrspace(3)"
_VARIABLE = re.compile(rf"\n@{_NAME} = ((?:[a-z_]+(?:\(\d+\))? )*?)(global|constant) (.*)")
_STRUCT = re.compile(rf"\n(%{_NAME}) = type (.*)")
_TYPE_WORD = re.compile(rf"%{_NAME}|\w+|<\{{|\}}>|[^\s,]")
_BYTES = {"i1": 4, "i8": 1, "i16": 2, "half": 2, "i32": 4, "float": 4, "i64": 8, "double": 8}
_POINTER_BYTES = 4


class _Extent(NamedTuple):
    """What a type takes in memory."""

    size: int
    alignment: int
    has_array: bool = False


class _Types:
    """The sizes of a module's types, by its data layout."""

    def __init__(self, listing: str) -> None:
        self._structs = dict(_STRUCT.findall(listing))
        # Without -enable-16bit-types, a 16-bit type has minimum precision, and is stored in 32 bits.
        is_widened = re.search(r"\ntarget datalayout = .*-f16:32", listing)
        self._bytes = _BYTES | ({"i8": 4, "i16": 4, "half": 4} if is_widened else {})

    def extent_of(self, text: str) -> _Extent:
        """The extent of the type with which the text starts."""
        return self._take(_TYPE_WORD.findall(text)[::-1])

    def _take_struct(self, words: list[str], is_packed: bool) -> _Extent:
        size, alignment, has_array = 0, 1, False
        while words[-1] not in ("}", "}>"):
            member = self._take(words)
            step = 1 if is_packed else member.alignment
            size += -size % step + member.size
            alignment, has_array = max(alignment, step), has_array or member.has_array
        words.pop()
        return _Extent(size + -size % alignment, alignment, has_array)

    def _take(self, words: list[str]) -> _Extent:
        """Take one type from the end of `words`, which are in reverse order."""
        word = words.pop()
        if word in ("[", "<"):
            length, _ = int(words.pop()), words.pop()
            element, _ = self._take(words), words.pop()
            # Unlike LLVM, DXC aligns a vector as it does an array.
            extent = _Extent(length * element.size, element.alignment, word == "[")
        elif word in ("{", "<{"):
            extent = self._take_struct(words, is_packed=word == "<{")
        elif word in self._structs:
            extent = self.extent_of(self._structs[word])
        else:
            extent = _Extent(size := self._bytes.get(word, 0), size or 1)
        while words[-1:] == ["*"]:
            extent, _ = _Extent(_POINTER_BYTES, _POINTER_BYTES), words.pop()
        return extent


def count(listing: str) -> Figures:
    types, instructions = _Types(listing), _INSTRUCTION.findall(listing)
    operations = [found[1] for opcode, rest in instructions if opcode == "call" and (found := _OPERATION.search(rest))]
    variables = _VARIABLE.findall(listing)
    # A `static` array is a global variable, of which each thread has its own copy.
    local = [rest for opcode, rest in instructions if opcode == "alloca"]
    local += [
        rest
        for qualifiers, kind, rest in variables
        if kind == "global" and "internal" in qualifiers and _GROUP_SHARED not in qualifiers
    ]
    return {
        "instructions": len(instructions),
        "texture_ops": sum(each.startswith(_TEXTURE) and each != "sampleIndex" for each in operations),
        "memory_ops": sum(each.startswith(_MEMORY) for each in operations)
        + sum(opcode in _ACCESSES and _GROUP_SHARED in rest for opcode, rest in instructions),
        "branches": sum(opcode == "switch" or (opcode == "br" and rest[:3] == "i1 ") for opcode, rest in instructions),
        "groupshared": sum(types.extent_of(rest).size for words, _, rest in variables if _GROUP_SHARED in words),
        "indexed_local": sum(each.size for each in map(types.extent_of, local) if each.has_array),
    }
