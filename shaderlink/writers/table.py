"""The formats that `outputs` can name for a single shader."""

from __future__ import annotations

from shaderlink.job import Artifact
from shaderlink.writers.base import Write, Writer
from shaderlink.writers.binaries import Binary, Pdb, Preprocessed
from shaderlink.writers.descriptions import LlvmText, Reflection
from shaderlink.writers.headers import CHeader, CppHeader
from shaderlink.writers.shadermake import Header

WRITERS: dict[str, Writer] = {
    "binary": Binary(),
    "llvm": LlvmText(),
    "c-header": CHeader(),
    "cpp-header": CppHeader(),
    "pdb": Pdb(),
    "reflection": Reflection(),
    "preprocessed": Preprocessed(),
    "shadermake-header": Header(),
}
BLOBS = ("blob", "blob-header")  # Each is one file for all the permutations of a shader.


def request_for(form: str, artifact: Artifact) -> Write:
    """The request that runs a format's writer in a worker, with the compiler that it needs for this artifact."""
    return Write(form, artifact, WRITERS[form].tool(artifact) or "")
