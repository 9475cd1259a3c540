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
from shaderlink.dxil.container import SPIRV_MAGIC, read_parts, target_of
from shaderlink.job import Artifact, Profile
from shaderlink.keys.query import Query
from shaderlink.writers.spirv.essence import essence_of_spirv, why_unused_variables_stay

_EMBEDDED_DEBUG_INFORMATION = ("ILDB", "PRIV")
# Beside embedded debug information, -Zss may make the hash and the name of the PDB from the source.
_DEBUG_PARTS = (*_EMBEDDED_DEBUG_INFORMATION, "SRCI", "PDBI", "ILDN", "HASH")
_FUNCTION = re.compile(r"^define [^@]*(@[^(]+)\(.*?\n(.*?)^}", re.MULTILINE | re.DOTALL)
# This is a row of the listing's table of resources. The groups leave out its ID, which counts in the order of the
# table.
_BINDING = re.compile(r"^; (\S+ +(?:cbuffer|sampler|texture|tbuffer|UAV) .*? )(?:CB|[STU])\d+(.*)", re.MULTILINE)
_CONSTANT = re.compile(r"^@\S+ = internal .*?((?:constant|global) .*)", re.MULTILINE)
_IMPORT = re.compile(r'^declare [^@]*(@"[^"]*")', re.MULTILINE)
_SUBOBJECTS = re.compile(r"^; Subobjects:\n((?:;.*\n)*)", re.MULTILINE)
_NODE = re.compile(r"^!(\d+|dx\.\w+) = (?:distinct )?!\{(.*)\}$", re.MULTILINE)
_REFERENCE = re.compile(r"(?<!\S)!(\d+)")
_TYPE_NAME = re.compile(r"""%(?:"[^"]*"|[-\w.$]+)""")
_LOCAL_NAME = re.compile(r"""[%@](?:"[^"]*"|[-\w.$]+)|, ![\w.]+ !\d+| #\d+| *;.*""")


def _instructions(body: str) -> collections.Counter[tuple[str, ...]]:
    """Count a function's instructions by their words, without the names of values, and in any order of operands."""
    lines = (line for line in body.split("\n") if line.startswith("  ") and "@llvm.dbg." not in line)
    return collections.Counter(tuple(sorted(re.findall(r"[-+\w.]+", _LOCAL_NAME.sub("", each)))) for each in lines)


def _annotations(listing: str) -> list[str]:
    """The properties and signatures of the entry points, and the qualifiers of the payloads, without node numbers."""
    nodes = dict(_NODE.findall(listing))

    def written_out(text: str) -> str:
        return _REFERENCE.sub(lambda found: f"{{{written_out(nodes.get(found[1], ''))}}}", text)

    listed = " ".join(nodes.get(name, "") for name in ("dx.entryPoints", "dx.dxrPayloadAnnotations"))
    # The entry without a function stands for the library as a whole, and lists its resources in order.
    texts = (text for each in _REFERENCE.findall(listed) if not (text := nodes.get(each, "")).startswith("null"))
    return sorted(each for text in texts for each in _TYPE_NAME.split(written_out(text)))


def _essence_of_library(listing: str) -> object:
    functions = {name: _instructions(body) for name, body in _FUNCTION.findall(listing)}
    bindings = sorted("".join(each).split() for each in _BINDING.findall(listing))
    constants = sorted(_LOCAL_NAME.sub("", each) for each in _CONSTANT.findall(listing))
    subobjects = sorted("".join(_SUBOBJECTS.findall(listing)).split("\n"))
    return functions, bindings, constants, subobjects, sorted(_IMPORT.findall(listing)), _annotations(listing)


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


def _binary_of(query: Query, artifact: Artifact) -> bytes:
    if query.call.purpose == "engine":
        return msgspec.msgpack.decode(artifact.binary, type=WholeResult).outputs[OBJECT].data
    return artifact.binary


def why_not_equivalent(query: Query, artifact: Artifact) -> str:
    """Why this result of a slice may not stand for another source after all, or "" if it may."""
    binary = _binary_of(query, artifact)
    cause = why_unused_variables_stay(binary) if binary.startswith(SPIRV_MAGIC) else ""
    return cause and f"unused resources stay in SPIR-V that has {cause}"


def essence_for(query: Query, artifact: Artifact) -> object:
    binary = _binary_of(query, artifact)
    if Profile(query.call.profile).is_library and query.limit.level == HIGHEST_LEVEL:
        return essence(binary, query.compiler.disassemble)
    return essence(binary, None), artifact.reflection
