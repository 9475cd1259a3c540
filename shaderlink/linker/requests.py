"""What the linker can be asked for. Each request holds all its own input, so it is the cache key of its answer.

A request's `compiler` names the compiler that the worker must load for it, and is empty if none is needed.
"""

from __future__ import annotations

from typing import ClassVar

from msgspec import Struct

from shaderlink.job import Artifact, Convention, PassSpec


class Transform(Struct, frozen=True, tag=True):
    """Run a pipeline on a container."""

    artifact: Artifact
    pipeline: tuple[PassSpec, ...]
    validate: bool
    convention: Convention | None
    # The symbols or HLSL names of the functions marked `export`, for a library in which others are external too.
    authored_exports: tuple[str, ...] | None
    print_after_all: bool
    compiler: ClassVar[str] = "dxc"


class TransformText(Struct, frozen=True, tag=True):
    """Run a pipeline on LLVM text."""

    text: bytes
    file_name: str
    pipeline: tuple[PassSpec, ...]
    convention: Convention | None
    print_after_all: bool

    @property
    def compiler(self) -> str:
        """DXC is used only to repair the shader flags of DXIL text. The request also runs where there is no DXC."""
        return "dxc" if b"!dx.shaderModel" in self.text else ""


class LinkLibraries(Struct, frozen=True, tag=True):
    """Link libraries, each given with its name."""

    libraries: tuple[tuple[str, Artifact], ...]
    profile: str
    entry: str
    args: tuple[str, ...]
    allow_unresolved: tuple[str, ...]
    compiler: ClassVar[str] = "dxc"


class Inspect(Struct, frozen=True, tag=True):
    """Describe a container as JSON."""

    container: bytes
    compiler: ClassVar[str] = "dxc"


class Opened(Struct, frozen=True):
    """What a user's pass or writer looked at besides its request."""

    digests: tuple[tuple[str, bytes], ...] = ()  # By path. A digest is empty if nothing was there.
    has_hidden_inputs: bool = False  # The code used a program, a server or native code, which may read anything.


class Derived(Struct):
    """The answer to one of these requests. Text comes as the artifact's binary."""

    artifact: Artifact
    messages: str = ""
    opened: Opened = Opened()
