"""One run of a compiler, and what comes of it. These are plain data, so they can go to a worker and back."""

from __future__ import annotations

from typing import Literal, NamedTuple

from msgspec import Struct

from shaderlink.compilers.limit import NO_LIMIT, Limit
from shaderlink.compilers.result import FAILED
from shaderlink.diagnostics import BuildError
from shaderlink.hlsl.slicer.parts import Slice
from shaderlink.job import Artifact, Defines

# What a call is to give: a shader, the names that a library exports, or the preprocessed text. An `engine` call comes
# from the stand-in. It gets its files from the engine's include handler, and gives every output of DXC.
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
    text: bytes | None = None  # The text of a generated source. None means that `source` is read as a file.
    purpose: Purpose = "shader"


class Traits(NamedTuple):
    """What the cache must know about a call before any file is read. The defaults suit a compiler at level 1."""

    limit: Limit
    limit_at_level_four: Limit | None = None  # None if no result of the call can be merely equivalent.
    # The parts of the call that decide whether an unreached declaration compiles. Calls with an equal scope share their
    # checks.
    check_scope: tuple[object, ...] = ()
    output_words: tuple[object, ...] = ()  # The arguments outside that scope that still change the result.
    defines: Defines = ()  # The macros of the command line, and any predefined macro that can differ within one scope.
    has_analysis: bool = False  # Without an analysis, a miss at level 1 goes straight to the compile.
    is_full_compile: bool = True  # Only full compiles are counted in the report.
    gives_the_shader: bool = True  # False for a side step, such as preprocessing or glslang's verdict.
    replays_messages: bool = True
    may_run_on_a_cluster: bool = False

    def limit_for(self, allows_equivalent: bool) -> Limit:
        return self.limit_at_level_four if allows_equivalent and self.limit_at_level_four else self.limit


class Analysis(Struct, frozen=True):
    """What preprocessing a call shows about its keys."""

    paths: list[str]  # Every path that was looked up, found or not.
    limit: Limit = NO_LIMIT  # The limit that the source sets. The arguments may set a lower one.
    uses_line_numbers: bool = False
    slice: Slice | None = None
    macro_values: str = ""  # The values of the macros that arguments such as -rootsig-define name.
    messages: str = ""
    # A call that compiles only the slice and the unchecked declarations, and gives the same bytes as the original.
    slice_call: Call | None = None
    check: Call | None = None  # A call that compiles only the unchecked declarations, and gives no shader.
    # The least time that `slice_call` saves, which is the time to preprocess the text that it leaves out.
    seconds_cut: float = 0
    level_four_digest: bytes = b""  # What level 4 would key on, if that was asked for.


class Depth(NamedTuple):
    """How far an analysis is to go."""

    level: int  # The highest cache level that may be used.
    wants_level_four_digest: bool = False  # The build is at level 3, and tells what level 4 would spare.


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
