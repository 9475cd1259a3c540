"""The files that the compiler itself made."""

from __future__ import annotations

from shaderlink.job import Artifact
from shaderlink.writers.base import Tools, Writer, Written


class Binary(Writer):
    """The container, or the SPIR-V."""

    suffix = ""

    def write(self, name: str, artifact: Artifact, tools: Tools) -> Written:
        return Written(artifact.binary)


class Pdb(Writer):
    """The debug information."""

    suffix, needs_dxil = ".pdb", True

    def write(self, name: str, artifact: Artifact, tools: Tools) -> Written:
        return Written(artifact.pdb)
