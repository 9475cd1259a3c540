"""A compiled shader with its reflection, as the check of a program and the header of `structs` read it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import msgspec

from shaderlink.ir.layouts import Json
from shaderlink.job import Job, Shader
from shaderlink.writers.spirv.layouts import SLANG_ARRAY, SLANG_MATRIX

_ADDED_BY_SLANG = re.compile(r"^SLANG_ParameterGroup_|^x24(?=bit_field)|(?:_natural)?_\d+$")


class _Reflection(msgspec.Struct):
    """The fields of the `reflection` output that are needed here."""

    entries: list[Json]
    resources: list[msgspec.Raw]


class Reflected(NamedTuple):
    """One shader. Those with equal resources share the objects, which must not be changed."""

    shader: Shader
    binary: bytes
    entries: list[Json]
    resources: dict[bytes, Json]  # By their JSON, which tells quickly whether one has been seen before.


def _as_in_slang(described: Json) -> Json:
    """A resource or a member as its author wrote it. Slang's HLSL numbers each name, and wraps some types."""
    plain: Json = described | {
        key: _ADDED_BY_SLANG.sub("", described[key]) for key in ("name", "type", "struct") if key in described
    }
    if "members" not in plain:
        return plain
    members = list(map(_as_in_slang, plain.pop("members")))
    if matrix := SLANG_MATRIX.match(plain.get("type", "")):
        return plain | {"type": matrix["type"], "row_major": not matrix["column_major"]}
    if SLANG_ARRAY.match(plain.get("type", "")):
        lengths = [*plain.get("array", ()), *members[0]["array"]]
        return members[0] | {"name": plain["name"], "offset": plain["offset"], "array": lengths}
    return plain | {"members": members}


def reflected(shaders: Iterable[tuple[Shader, bytes, bytes]]) -> Iterator[Reflected]:
    """Each shader comes with its binary and its `reflection` output. An engine's large buffers are decoded once."""
    decoded: dict[bytes, tuple[bytes, Json]] = {}
    by_reflection: dict[bytes, tuple[list[Json], dict[bytes, Json]]] = {}
    for shader, binary, reflection in shaders:
        if reflection not in by_reflection:
            facts = msgspec.json.decode(reflection, type=_Reflection)
            texts = list(map(bytes, facts.resources))
            is_from_slang = isinstance(shader, Job) and (shader.language, shader.target) == ("slang", "dxil")
            for text in (each for each in texts if each not in decoded):
                resource = msgspec.json.decode(text)
                decoded[text] = text, _as_in_slang(resource) if is_from_slang else resource
            by_reflection[reflection] = facts.entries, dict(decoded[text] for text in texts)
        yield Reflected(shader, binary, *by_reflection[reflection])
