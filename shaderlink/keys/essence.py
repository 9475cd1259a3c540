"""The *essence* of a result, which is what an equivalent result of cache level 4 must share with the compiler's own.

Audits and `verify` compare it. It leaves out debug information, and for SPIR-V and libraries also the numbers, names
and order that unreached code can shift.
"""

from __future__ import annotations

import collections
import re
from collections.abc import Callable

import msgspec

from shaderlink.compilers.dxc.whole_result import OBJECT, WholeResult
from shaderlink.compilers.limit import HIGHEST_LEVEL
from shaderlink.dxil.container import read_parts, target_of
from shaderlink.job import Artifact, Profile
from shaderlink.keys.query import Query
from shaderlink.writers.spirv.essence import essence_of_spirv

_EMBEDDED_DEBUG_INFORMATION = ("ILDB", "PRIV")
# Beside embedded debug information, -Zss may make the hash and the name of the PDB from the source.
_DEBUG_PARTS = (*_EMBEDDED_DEBUG_INFORMATION, "SRCI", "PDBI", "ILDN", "HASH")
_FUNCTION = re.compile(r"^define [^@]*(@[^(]+)\(.*?\n(.*?)^}", re.MULTILINE | re.DOTALL)
# This is a row of the listing's table of resources. The groups leave out its ID, which counts in the order of the
# table.
_BINDING = re.compile(r"^; (\S+ +(?:cbuffer|sampler|texture|tbuffer|UAV) .*? )(?:CB|[STU])\d+(.*)", re.MULTILINE)
_CONSTANT = re.compile(r"^@\S+ = internal .*?(constant .*)", re.MULTILINE)
_LOCAL_NAME = re.compile(r"""[%@](?:"[^"]*"|[-\w.$]+)|, ![\w.]+ !\d+| #\d+| *;.*""")


def _instructions(body: str) -> collections.Counter[tuple[str, ...]]:
    """Count a function's instructions by their words, without the names of values, and in any order of operands."""
    lines = (line for line in body.split("\n") if line.startswith("  ") and "@llvm.dbg." not in line)
    return collections.Counter(tuple(sorted(re.findall(r"[-+\w.]+", _LOCAL_NAME.sub("", each)))) for each in lines)


def _essence_of_library(listing: str) -> object:
    functions = {name: _instructions(body) for name, body in _FUNCTION.findall(listing)}
    bindings = sorted("".join(each).split() for each in _BINDING.findall(listing))
    return functions, bindings, sorted(_LOCAL_NAME.sub("", each) for each in _CONSTANT.findall(listing))


def essence(binary: bytes, disassemble: Callable[[bytes], str] | None) -> object:
    """`disassemble` is given only for a library whose unreached functions are left out of its key."""
    match target_of(binary):
        case "spirv":
            return essence_of_spirv(binary)
        case "dxil" if disassemble:
            return _essence_of_library(disassemble(binary))
        case "dxil" if not (parts := read_parts(binary)).keys().isdisjoint(_EMBEDDED_DEBUG_INFORMATION):
            return {name: data for name, data in parts.items() if name not in _DEBUG_PARTS}
    return binary


def essence_for(query: Query, artifact: Artifact) -> object:
    binary = artifact.binary
    if query.call.purpose == "engine":
        binary = msgspec.msgpack.decode(binary, type=WholeResult).outputs[OBJECT].data
    if Profile(query.call.profile).is_library and query.limit.level == HIGHEST_LEVEL:
        return essence(binary, query.compiler.disassemble)
    return essence(binary, None), artifact.reflection
