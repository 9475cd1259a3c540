"""DXC as one of the compilers that a worker can load."""

from __future__ import annotations

from shaderlink.compilers.base import Read
from shaderlink.compilers.call import Analysis, Call, Compiled, Depth, Identity
from shaderlink.compilers.dxc.analyze import analyze
from shaderlink.compilers.dxc.compile import compile_source
from shaderlink.compilers.dxc.library import Dxc
from shaderlink.dxil.digest import is_signed
from shaderlink.hlsl.slicer.parts import FindUnchecked


class DxcCompiler:
    """Analyzes and compiles HLSL. Passes, links and some writers use its `library` too."""

    def __init__(self, library: Dxc) -> None:
        self.library = library

    def analyze(self, call: Call, read: Read, depth: Depth, find_unchecked: FindUnchecked) -> Analysis:
        return analyze(self.library, call, read, depth, find_unchecked)

    def slices_soundly(self, *, with_debug_information: bool) -> bool:
        from shaderlink.compilers.dxc.trial import DEBUG_TRIALS, TRIALS, failures

        return not any(failures(self.library, DEBUG_TRIALS if with_debug_information else TRIALS))

    def compile(self, call: Call, read: Read) -> Compiled:
        return compile_source(self.library, call, read)

    def identify(self) -> Identity:
        dxc = self.library
        trial = dxc.compile(b"[numthreads(1, 1, 1)] void main() {}", ["trial.hlsl", "-T", "cs_6_0"], lambda _: None)
        return Identity(dxc.version(), trial.ok and is_signed(trial.output), dxc.can_link())


def load(files: tuple[str, ...]) -> DxcCompiler:
    return DxcCompiler(Dxc(*files))
