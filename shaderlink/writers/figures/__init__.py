"""A shader's *figures*: counts of what its binary holds, for `diff` and for budgets. docs/diff.md defines each."""

from __future__ import annotations

from msgspec import Struct

from shaderlink.job import Job, Shader

Figures = dict[str, int]

IN_CODE = ("instructions", "texture_ops", "memory_ops", "branches", "groupshared", "indexed_local")
NAMES = ("size", *IN_CODE)
IN_BYTES = ("size", "groupshared", "indexed_local")


class Measure(Struct, frozen=True, tag=True):
    """The request that counts the figures of DXIL or SPIR-V code in a worker. The answer's binary is their JSON."""

    code: bytes  # A container's DXIL part, or a SPIR-V module.
    compiler: str


def has_only_size(shader: Shader) -> bool:
    return shader.target == "dxbc" or (isinstance(shader, Job) and shader.language == "llvm")
