"""One run of a compiler, and what comes of it. These are plain data, so they can go to a worker and back."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

from shaderlink.compilers.dxc.arguments import parse
from shaderlink.compilers.limit import NO_LIMIT, Limit
from shaderlink.hlsl.slicing import Slice
from shaderlink.job import Artifact, Defines


class Call(Struct, frozen=True):
    """One run of a compiler over one source. `exports` runs DXC to list a library's exports."""

    tool: Literal["dxc", "exports", "slang"]
    source: str
    profile: str
    entry: str
    defines: Defines
    include_dirs: tuple[str, ...]
    args: tuple[str, ...]
    text: bytes | None = None  # a generated source, which is no file

    @property
    def is_full_compile(self) -> bool:
        return self.tool != "slang" and not parse(self.profile, self.args).has("fcgl")


class Identity(Struct):
    version: str
    signs: bool
    links: bool


class Analysis(Struct):
    paths: list[str]
    limit: Limit = NO_LIMIT  # What the source adds to the arguments' limit. Level 0 says that it reads the clock.
    uses_line_numbers: bool = False
    slice: Slice | None = None
    macro_values: str = ""  # of the macros that arguments name
    messages: str = ""


class Compiled(Struct):
    paths: list[str]
    artifact: Artifact | None  # None if it failed
    messages: str
    seconds: float
