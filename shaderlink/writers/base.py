"""What every output format of a single shader has."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple, Protocol

from msgspec import Struct

from shaderlink.job import EXTENSIONS, Artifact, Defines, PassSpec, Shader, Translation

Tools = Mapping[str, Any]  # Loaded compilers, by name.


class Written(NamedTuple):
    """The content of a file, and a warning about it."""

    data: bytes
    warning: str = ""


class Writer(Protocol):
    """Makes one file from one compiled shader.

    A writer that names a tool runs in a worker process, and its result is cached by the artifact. It gets a blank
    shader and no PDB, so that shaders with equal bytes share that result.
    """

    suffix: ClassVar[str]  # Empty for the shader's own extension, which {extension} also stands for.
    is_header: ClassVar[bool] = False  # Then `header_extension` replaces the suffix.
    targets: ClassVar[tuple[str, ...]] = tuple(EXTENSIONS)  # Those that have this format.
    fits_root_signature: ClassVar[bool] = True

    def tool(self, artifact: Artifact) -> str | None:
        """The compiler that it needs for this artifact."""
        return None

    def write(self, shader: Shader, artifact: Artifact, tools: Tools) -> Written: ...


class Write(Struct, frozen=True, tag=True):
    """The request that runs a writer in a worker."""

    format: str
    artifact: Artifact
    compiler: str


class Translate(Struct, frozen=True, tag=True):
    """The request that turns SPIR-V into another language in a worker."""

    spirv: bytes
    translation: Translation
    source_facts: bytes = b""  # What Slang knows of the source and leaves out of its SPIR-V.
    interpolation: dict[str, dict[str, int]] = {}  # What DXC leaves out, as `interpolation_modes` gives it.
    compiler: ClassVar[str] = "spirv_cross"


class RunWriter(Struct, frozen=True, tag=True):
    """The request that runs a user's writer in a worker."""

    spec: PassSpec
    name: str
    suffixes: tuple[str, ...]
    # For each: its axes' values, its binary, its reflection, and why it has none.
    permutations: tuple[tuple[Defines, bytes, bytes, str], ...]
    compiler: ClassVar[str] = ""
