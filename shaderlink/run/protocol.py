"""What the build and its workers say to each other. A frame is a 32-bit length and then MessagePack."""

from __future__ import annotations

from typing import IO

import msgspec
from msgspec import Raw, Struct

from shaderlink.compilers.call import Call
from shaderlink.linker.requests import Describe, LinkLibraries, Transform, TransformText

# Requests, each with its answer.


class Identify(Struct, frozen=True, tag=True):
    """Answered by Identity."""


class Load(Struct, frozen=True, tag=True):
    """Sent apart from the first use, so that a crash in loading is not blamed on a shader."""


class Analyze(Struct, frozen=True, tag=True):
    call: Call
    level: int


class Compile(Struct, frozen=True, tag=True):
    call: Call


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
