"""A compiled shader with its reflection, as the check of a program and the header of `structs` read it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import msgspec

from shaderlink.ir.layouts import Json
from shaderlink.job import Shader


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


def reflected(shaders: Iterable[tuple[Shader, bytes, bytes]]) -> Iterator[Reflected]:
    """Each shader comes with its binary and its `reflection` output. An engine's large buffers are decoded once."""
    decoded: dict[bytes, tuple[bytes, Json]] = {}
    by_reflection: dict[bytes, tuple[list[Json], dict[bytes, Json]]] = {}
    for shader, binary, reflection in shaders:
        if reflection not in by_reflection:
            facts = msgspec.json.decode(reflection, type=_Reflection)
            texts = list(map(bytes, facts.resources))
            decoded |= {text: (text, msgspec.json.decode(text)) for text in texts if text not in decoded}
            by_reflection[reflection] = facts.entries, dict(decoded[text] for text in texts)
        yield Reflected(shader, binary, *by_reflection[reflection])
