"""Makes the files of a bundle from its members."""

from __future__ import annotations

from shaderlink.diagnostics import BuildError
from shaderlink.job import Artifact, Bundle, Defines, Shader
from shaderlink.service.formats import Members, write_format
from shaderlink.service.steps import Steps
from shaderlink.writers import bundles, shadermake
from shaderlink.writers.base import RunWriter


def _for_a_writer(shader: Shader, artifact: Artifact, steps: Steps) -> tuple[Defines, bytes, bytes, str]:
    """What a user's writer is given for one shader: its permutation, binary and reflection, and an error.

    A failure to reflect is passed on and not raised, because a writer that never asks for the reflection still works.
    """
    try:
        return shader.permutation, artifact.binary, write_format(shader, "reflection", artifact, steps), ""
    except BuildError as error:
        return shader.permutation, artifact.binary, b"", str(error)


def files_of_bundle(bundle: Bundle, members: Members, steps: Steps) -> dict[str, bytes]:
    if bundle.kind in ("program", "structs"):
        from shaderlink.service import interfaces  # Every build would pay for this import, and many do not need it.

        return interfaces.files_of(bundle, members, steps)
    if bundle.writer:
        permutations = tuple(_for_a_writer(shader, artifact, steps) for shader, artifact in members)
        files = steps.derive(RunWriter(bundle.writer, bundle.name, bundle.suffixes, permutations)).extras
        return {bundle.path + suffix: data for suffix, data in files}
    binaries = [(shader, artifact.binary) for shader, artifact in members]
    binary = bundles.pack(binaries) if bundle.kind == "pack" else shadermake.blob(binaries, bundle.sorts_keys)
    binary = shadermake.header(bundle.name, binary) if bundle.kind == "blob-header" else binary
    return {bundle.path: binary}
