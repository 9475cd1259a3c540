"""What a worker process asks of every compiler."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, Protocol

from shaderlink.compilers.call import Analysis, Call, Compiled, Depth
from shaderlink.hlsl.slicer.parts import FindUnchecked
from shaderlink.hlsl.source.text import SourceText
from shaderlink.sources.view import Served


class ServedFile(NamedTuple):
    """The build's answer for one path, with its text if there is such a file."""

    served: Served
    text: SourceText | None


Read = Callable[[str], ServedFile]


class Compiler(Protocol):
    """A loaded compiler. It gets every file through `read`, so that the build learns of every look-up."""

    def compile(self, call: Call, read: Read) -> Compiled: ...


class AnalyzingCompiler(Compiler, Protocol):
    """A compiler whose traits say `has_analysis`. Only such a compiler can have cache levels above 1."""

    def analyze(self, call: Call, read: Read, depth: Depth, find_unchecked: FindUnchecked) -> Analysis:
        """Preprocess the source to find its cache keys."""

    def slices_soundly(self, *, with_debug_information: bool) -> bool:
        """Try on some awkward shaders whether unreached code leaves no trace in this compiler's output."""
