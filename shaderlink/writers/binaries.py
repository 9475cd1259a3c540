"""The files that the compiler itself made."""

from __future__ import annotations

from shaderlink.job import TRANSLATED, Artifact, Shader
from shaderlink.writers.base import Tools, Writer, Written


class Binary(Writer):
    """The container, the SPIR-V, or the text that it was translated to."""

    suffix = ""

    def write(self, shader: Shader, artifact: Artifact, tools: Tools) -> Written:
        return Written(artifact.binary)


class Pdb(Writer):
    """The debug information."""

    suffix, targets, fits_root_signature = ".pdb", ("dxil", "dxbc"), False

    def write(self, shader: Shader, artifact: Artifact, tools: Tools) -> Written:
        return Written(artifact.pdb)


class Preprocessed(Writer):
    """The source as DXC's preprocessor gives it."""

    suffix, targets = ".i", ("dxil", "spirv", *TRANSLATED)

    def write(self, shader: Shader, artifact: Artifact, tools: Tools) -> Written:
        return Written(dict(artifact.extras)["preprocessed"])
