"""What every output format of a single shader has."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple, Protocol

from msgspec import Struct

from shaderlink.job import Artifact

Tools = Mapping[str, Any]  # Loaded compilers, by name.


class Written(NamedTuple):
    """The content of a file, and a warning about it."""

    data: bytes
    warning: str = ""


class Writer(Protocol):
    """Makes one file from one compiled shader.

    A writer that names a tool runs in a worker process, and its result is cached by the artifact. It gets neither the
    name nor the PDB, so that shaders with equal bytes share that result.
    """

    suffix: ClassVar[str]  # Empty for the shader's own extension.
    tools: ClassVar[tuple[str, ...]] = ()
    needs_dxil: ClassVar[bool] = False  # SPIR-V and root signatures cannot have such an output.

    def write(self, name: str, artifact: Artifact, tools: Tools) -> Written:
        """`name` is a C identifier for the shader."""


class Write(Struct, frozen=True, tag=True):
    """The request that runs a writer in a worker."""

    format: str
    artifact: Artifact
