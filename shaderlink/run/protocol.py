"""What the build and its workers say to each other. A frame is a 32-bit length and then MessagePack."""

from __future__ import annotations

from typing import IO, ClassVar, Protocol

import msgspec
from msgspec import Raw, Struct

from shaderlink.compilers.call import Call, Depth
from shaderlink.hlsl.slicer.parts import FindUnchecked, WitnessesByFile
from shaderlink.linker.requests import Inspect, LinkLibraries, Transform, TransformText
from shaderlink.run.tool import Tool
from shaderlink.sources.view import Served
from shaderlink.writers.base import RunWriter, Translate, Write
from shaderlink.writers.figures import Measure


class Load(Struct, frozen=True, tag=True):
    """Load the compiler. This is a separate request, so that a crash in loading is not blamed on a shader."""

    compiler: str


class Identify(Struct, frozen=True, tag=True):
    """Ask DXC for its Identity."""

    compiler: ClassVar[str] = "dxc"


class Analyze(Struct, frozen=True, tag=True):
    """Ask a compiler for an Analysis."""

    call: Call
    depth: Depth

    @property
    def compiler(self) -> str:
        return self.call.tool


class TrySlices(Struct, frozen=True, tag=True):
    """Ask whether a compiler gives the same bytes for slices of some sample shaders as for their originals."""

    compiler: str
    with_debug_information: bool


class Compile(Struct, frozen=True, tag=True):
    """Ask a compiler to compile a call. The answer is a `Compiled`."""

    call: Call

    @property
    def compiler(self) -> str:
        return self.call.tool


# Each request has an attribute `compiler`: the name of the compiler that it needs, or "" if it needs none.
AnyRequest = (
    Load
    | Identify
    | Analyze
    | TrySlices
    | Compile
    | Transform
    | TransformText
    | LinkLibraries
    | Inspect
    | Write
    | Translate
    | RunWriter
    | Measure
)


class Task(Struct, tag=True):
    """A request, with the compiler and the files that it is to use."""

    request: AnyRequest
    root: str
    snapshot: int  # The id of the build's snapshot. While it is the same, a worker may reuse the files that it has.
    tool: str  # The name of the compiler that the request needs, if any.
    tool_files: tuple[str, ...]
    tool_digests: tuple[str, ...]
    tool_fingerprints: tuple[int, ...]  # While a file has its fingerprint, it need not be hashed again.


class Files(Protocol):
    """The source files that a worker may ask for. Under one `id` they never change."""

    id: int
    root: str

    def serve(self, path: str) -> Served: ...


def task_for(request: AnyRequest, files: Files, tool: Tool | None) -> Task:
    about_tool = (tool.name, tool.files, tool.digests, (*tool.fingerprints.values(),)) if tool else ("", (), (), ())
    return Task(request, files.root, files.id, *about_tool)


class Need(Struct, tag=True):
    """A worker asks for a file. Workers read no source themselves, so the build knows all that each compile read."""

    path: str

    def answer(self, files: Files, _: FindUnchecked | None) -> Served:
        return files.serve(self.path)


class AreChecked(Struct, tag=True):
    """A worker asks which of these witnesses no compile has accepted yet."""

    witnesses: WitnessesByFile

    def answer(self, _: Files, find_unchecked: FindUnchecked | None) -> list[bytes]:
        assert find_unchecked
        return find_unchecked(self.witnesses)


class Done(Struct, tag=True):
    """A worker's answer to a task."""

    answer: Raw


class Failed(Struct, tag=True):
    """The error that a task raised in a worker."""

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
