"""The files that the compiler itself made."""

from __future__ import annotations

from shaderlink.job import Artifact, Shader
from shaderlink.writers.base import Tools, Writer, Written


class Binary(Writer):
    """The container, or the SPIR-V."""

    suffix = ""

    def write(self, shader: Shader, artifact: Artifact, tools: Tools) -> Written:
        return Written(artifact.binary)


class Pdb(Writer):
    """The debug information."""

    suffix, fits_spirv, fits_root_signature = ".pdb", False, False

    def write(self, shader: Shader, artifact: Artifact, tools: Tools) -> Written:
        return Written(artifact.pdb)


class Preprocessed(Writer):
    """The source as DXC's preprocessor gives it."""

    suffix = ".i"

    def write(self, shader: Shader, artifact: Artifact, tools: Tools) -> Written:
        return Written(dict(artifact.extras)["preprocessed"])
