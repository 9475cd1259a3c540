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

    A writer that names a tool runs in a worker process, and its result is cached by the artifact. Such a writer is
    given a blank `Shader` and no PDB, so that shaders with equal bytes share one result.
    """

    suffix: ClassVar[str]  # The ending of the file. Both "" and `{extension}` stand for the shader's own extension.
    is_header: ClassVar[bool] = False  # If true, the config's `header_extension` replaces the suffix.
    targets: ClassVar[tuple[str, ...]] = tuple(EXTENSIONS)  # The targets that have this format.
    # Whether a root-signature profile has this format.
    fits_root_signature: ClassVar[bool] = True

    def tool(self, artifact: Artifact) -> str | None:
        """The name of the compiler that this writer needs for the artifact, or None if it needs none."""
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
    # The interpolation modifiers that DXC leaves out of its SPIR-V, as `interpolation_modes` gives them.
    interpolation: dict[str, dict[str, int]] = {}
    compiler: ClassVar[str] = "spirv_cross"


class RunWriter(Struct, frozen=True, tag=True):
    """The request that runs a user's writer in a worker."""

    spec: PassSpec
    name: str
    suffixes: tuple[str, ...]
    # For each permutation: its axes' values, its binary, its reflection, and the reason if it has no reflection.
    permutations: tuple[tuple[Defines, bytes, bytes, str], ...]
    compiler: ClassVar[str] = ""
