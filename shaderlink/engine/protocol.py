"""What the build and its workers say to each other. A frame is a 32-bit length and then MessagePack."""

from __future__ import annotations

from typing import IO, Literal

import msgspec
from msgspec import Raw, Struct

from shaderlink.compilers.arguments import parse
from shaderlink.compilers.limit import NO_LIMIT, Limit
from shaderlink.hlsl.slicing import Slice
from shaderlink.job import Convention, Defines, PassSpec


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


class Artifact(Struct, frozen=True):
    binary: bytes = b""
    pdb: bytes = b""
    reflection: bytes = b""  # the STAT part, when the binary was stripped of it
    exports: tuple[str, ...] = ()


# Requests, each with its answer.


class Request(Struct, frozen=True, tag=True):
    pass


class Identify(Request, frozen=True):
    """Answered by Identity."""


class Identity(Struct):
    version: str
    signs: bool
    links: bool


class Load(Request, frozen=True):
    """Sent apart from the first use, so that a crash in loading is not blamed on a shader."""


class Analyze(Request, frozen=True):
    call: Call
    level: int


class Analysis(Struct):
    paths: list[str]
    limit: Limit = NO_LIMIT  # What the source adds to the arguments' limit. Level 0 says that it reads the clock.
    uses_line_numbers: bool = False
    slice: Slice | None = None
    macro_values: str = ""  # of the macros that arguments name
    messages: str = ""


class Compile(Request, frozen=True):
    call: Call


class Compiled(Struct):
    paths: list[str]
    artifact: Artifact | None  # None if it failed
    messages: str
    seconds: float


class Transform(Request, frozen=True):
    """Run a pipeline on a container. Answered by Derived."""

    artifact: Artifact
    pipeline: tuple[PassSpec, ...]
    validate: bool
    convention: Convention | None
    authored_exports: tuple[str, ...] | None  # symbols or HLSL names, where linkage says too much
    print_after_all: bool


class TransformText(Request, frozen=True):
    """Run a pipeline on LLVM text. Answered by Derived."""

    text: bytes
    file_name: str
    pipeline: tuple[PassSpec, ...]
    convention: Convention | None
    print_after_all: bool


class LinkLibraries(Request, frozen=True):
    """Answered by Derived."""

    libraries: tuple[tuple[str, Artifact], ...]
    profile: str
    entry: str
    args: tuple[str, ...]
    allow_unresolved: tuple[str, ...]


class Describe(Request, frozen=True):
    """Answered by Derived, whose binary is the text."""

    artifact: Artifact
    form: Literal["llvm", "reflection", "inspection"]


class Derived(Struct):
    artifact: Artifact
    messages: str = ""


AnyRequest = Identify | Load | Analyze | Compile | Transform | TransformText | LinkLibraries | Describe


# Frames.


class Task(Struct, tag=True):
    request: AnyRequest
    root: str
    snapshot: int  # files served under the same number have not changed
    tool: str  # The compiler that it needs, if any.
    tool_files: tuple[str, ...]
    tool_digests: tuple[str, ...]


class Need(Struct, tag=True):
    """A worker reads no source itself. It asks, so every run in a build sees the same bytes and they are known."""

    path: str


class Served(Struct, tag=True):
    found: str = ""  # as spelled on disk; empty if there is no such file
    data: bytes = b""
    identity: str = ""  # equal for two paths to one file
    problem: str = ""


class Done(Struct, tag=True):
    answer: Raw


class Failed(Struct, tag=True):
    message: str
    is_usage_error: bool


def send(stream: IO[bytes], message: object) -> None:
    frame = msgspec.msgpack.encode(message)
    stream.write(len(frame).to_bytes(4, "little") + frame)
    stream.flush()


def receive(stream: IO[bytes]) -> bytes:
    header = stream.read(4)
    size = int.from_bytes(header, "little")
    if len(header) < 4 or len(frame := stream.read(size)) < size:
        raise EOFError
    return frame
