"""One run of a compiler, and what comes of it. These are plain data, so they can go to a worker and back."""

from __future__ import annotations

from typing import Literal, NamedTuple

from msgspec import Struct

from shaderlink.compilers.limit import NO_LIMIT, Limit
from shaderlink.compilers.result import FAILED
from shaderlink.diagnostics import BuildError
from shaderlink.hlsl.slicer.parts import Slice
from shaderlink.job import Artifact, Defines

# What a call is to give: a shader, the names that a library exports, the preprocessed text, or all of the result that
# DXC would hand an engine. The last takes its files from that engine's include handler.
Purpose = Literal["shader", "exports", "preprocess", "engine"]


class Call(Struct, frozen=True):
    """One run of a compiler over one source."""

    tool: str  # One of the names in `table.py`.
    source: str
    profile: str
    entry: str
    defines: Defines
    include_dirs: tuple[str, ...]
    args: tuple[str, ...]
    text: bytes | None = None  # The source, if it was generated and so is no file.
    purpose: Purpose = "shader"


class Traits(NamedTuple):
    """What the cache must know about a call before any file is read. The defaults suit a compiler at level 1."""

    limit: Limit
    scope: tuple[object, ...] = ()  # All in the call that decides whether an unreached declaration compiles.
    defines: Defines = ()  # The macros of the command line, and any predefined one that the scope does not fix.
    has_analysis: bool = False  # Without one, a miss at level 1 goes straight to the compile.
    is_full_compile: bool = True  # The report counts these.
    gives_the_shader: bool = True  # False for a step before or beside the compile.
    replays_messages: bool = True
    may_run_on_a_cluster: bool = False


class Analysis(Struct, frozen=True):
    """What preprocessing a call shows about its keys."""

    paths: list[str]  # Every path that was looked up, found or not.
    limit: Limit = NO_LIMIT  # The limit that the source sets. The arguments may set a lower one.
    uses_line_numbers: bool = False
    slice: Slice | None = None
    macro_values: str = ""  # The values of the macros that arguments such as -rootsig-define name.
    messages: str = ""
    shorter: Call | None = None  # It compiles the slice with the unchecked declarations, and gives the same bytes.
    check: Call | None = None  # It compiles only the unchecked declarations, and gives no shader.
    seconds_cut: float = 0  # The least time that `shorter` saves: that of preprocessing what it leaves out.


class Compiled(Struct):
    """The result of a compile. It has no artifact if the compile failed."""

    paths: list[str]
    artifact: Artifact | None
    messages: str
    seconds: float
    status: int = 0  # The HRESULT of a failure, where the compiler gives one.


class CompileError(BuildError):
    """A compiler rejected a source."""

    def __init__(self, messages: str, status: int = 0) -> None:
        super().__init__(messages)
        self.status = status or FAILED


class Identity(Struct):
    """What the DXC in use is, and what it can do."""

    version: str
    signs: bool
    links: bool
