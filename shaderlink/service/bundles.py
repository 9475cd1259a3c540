"""Makes the files of a bundle from its members."""

from __future__ import annotations

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from shaderlink import lookup_lock
from shaderlink.diagnostics import BuildError
from shaderlink.job import Artifact, Bundle, Defines, Shader
from shaderlink.service.steps import Steps
from shaderlink.writers import bundles, shadermake
from shaderlink.writers.base import RunWriter
from shaderlink.writers.reflected import Reflected, reflected
from shaderlink.writers.table import WRITERS, request_for

Members = Sequence[tuple[Shader, Artifact]]


def write_format(shader: Shader, form: str, artifact: Artifact, steps: Steps) -> bytes:
    if (writer := WRITERS[form]).tool(artifact):
        return steps.derive(request_for(form, Artifact(artifact.binary, reflection=artifact.reflection))).binary
    data, warning = writer.write(shader, artifact, {})
    steps.warn(warning)
    return data


def _for_a_writer(shader: Shader, artifact: Artifact, steps: Steps) -> tuple[Defines, bytes, bytes, str]:
    """What a user's writer is given for one shader: its permutation, binary and reflection, and an error.

    A failure to reflect is passed on and not raised, because a writer that never asks for the reflection still works.
    """
    try:
        return shader.permutation, artifact.binary, write_format(shader, "reflection", artifact, steps), ""
    except BuildError as error:
        return shader.permutation, artifact.binary, b"", str(error)


def _reflected(members: Members, steps: Steps) -> list[Reflected]:
    """Reflect each distinct member. One unit has a single thread, which would leave all the workers but one idle."""
    distinct = {artifact: shader for shader, artifact in members}
    with lookup_lock.paused(), ThreadPoolExecutor(steps.settings.jobs or os.cpu_count()) as threads:
        results = threads.map(lambda each: write_format(distinct[each], "reflection", each, steps), distinct)
        reflections = dict(zip(distinct, results, strict=True))
    return list(reflected((shader, artifact.binary, reflections[artifact]) for shader, artifact in members))


def _check_program(program: Bundle, members: Members, steps: Steps) -> None:
    from shaderlink.writers.programs.check import check  # Few builds need this, and each would pay for the import.

    errors, warnings = check(program.stages, _reflected(members, steps))
    steps.warn(warnings)
    if errors:
        raise BuildError(errors)


def _structs(bundle: Bundle, members: Members, steps: Steps) -> bytes:
    """`members` may have more than the bundle's own. Those add nothing to the header, but must agree with it."""
    from shaderlink.writers.structs.catalogue import Catalogue
    from shaderlink.writers.structs.header import header

    shaders = _reflected(members, steps)
    if len(shaders) > len(bundle.members):
        Catalogue(shaders).refuse_conflicts()
    return header(shaders[: len(bundle.members)])


def files_of_bundle(bundle: Bundle, members: Members, steps: Steps) -> dict[str, bytes]:
    if bundle.kind == "program":
        _check_program(bundle, members, steps)
        return {}
    if bundle.kind == "structs":
        return {bundle.path: _structs(bundle, members, steps)}
    if bundle.writer:
        permutations = tuple(_for_a_writer(shader, artifact, steps) for shader, artifact in members)
        files = steps.derive(RunWriter(bundle.writer, bundle.name, bundle.suffixes, permutations)).extras
        return {bundle.path + suffix: data for suffix, data in files}
    binaries = [(shader, artifact.binary) for shader, artifact in members]
    binary = bundles.pack(binaries) if bundle.kind == "pack" else shadermake.blob(binaries, bundle.sorts_keys)
    binary = shadermake.header(bundle.name, binary) if bundle.kind == "blob-header" else binary
    return {bundle.path: binary}
