"""What the linker can be asked for. Each request holds all its own input, so its answer can be cached by it."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

from shaderlink.job import Artifact, Convention, PassSpec


class Transform(Struct, frozen=True, tag=True):
    """Run a pipeline on a container. Answered by Derived."""

    artifact: Artifact
    pipeline: tuple[PassSpec, ...]
    validate: bool
    convention: Convention | None
    authored_exports: tuple[str, ...] | None  # symbols or HLSL names, where linkage says too much
    print_after_all: bool


class TransformText(Struct, frozen=True, tag=True):
    """Run a pipeline on LLVM text. Answered by Derived."""

    text: bytes
    file_name: str
    pipeline: tuple[PassSpec, ...]
    convention: Convention | None
    print_after_all: bool


class LinkLibraries(Struct, frozen=True, tag=True):
    """Answered by Derived."""

    libraries: tuple[tuple[str, Artifact], ...]
    profile: str
    entry: str
    args: tuple[str, ...]
    allow_unresolved: tuple[str, ...]


class Describe(Struct, frozen=True, tag=True):
    """Answered by Derived, whose binary is the text."""

    artifact: Artifact
    form: Literal["llvm", "reflection", "inspection"]


class Derived(Struct):
    artifact: Artifact
    messages: str = ""
