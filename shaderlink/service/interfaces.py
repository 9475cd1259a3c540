"""The bundles that are made from their members' reflection: the check of a program, and the header of `structs`."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from msgspec import structs

from shaderlink import lookup_lock
from shaderlink.compilers.call import CompileError
from shaderlink.diagnostics import BuildError, first_few
from shaderlink.job import Artifact, Bundle, Job, Shader
from shaderlink.service.formats import Members, write_format
from shaderlink.service.routes import compiled_as_dxil
from shaderlink.service.steps import Steps
from shaderlink.writers.programs.check import check
from shaderlink.writers.reflected import Reflected, reflected
from shaderlink.writers.structs.bit_fields import uses_bit_fields
from shaderlink.writers.structs.catalogue import Catalogue
from shaderlink.writers.structs.header import header


def _reflected(members: Members, steps: Steps) -> list[Reflected]:
    """Reflect each distinct member. A unit has one thread, which alone would leave all but one worker idle."""
    distinct = {artifact: shader for shader, artifact in members}

    def reflect(artifact: Artifact) -> bytes:
        try:
            return write_format(distinct[artifact], "reflection", artifact, steps)
        except BuildError as error:
            raise BuildError(f"{error}\n  in the reflection of {distinct[artifact].label}") from None

    with lookup_lock.paused(), ThreadPoolExecutor(steps.settings.jobs or os.cpu_count()) as threads:
        reflections = dict(zip(distinct, threads.map(reflect, distinct), strict=True))
    return list(reflected((shader, artifact.binary, reflections[artifact]) for shader, artifact in members))


def _as_dxil(job: Job, steps: Steps) -> Artifact | None:
    """The code under `#ifdef __spirv__` may be no valid DXIL. The other branch then stands in for it."""
    with contextlib.suppress(CompileError):
        return compiled_as_dxil(job, steps)
    with contextlib.suppress(CompileError):
        return compiled_as_dxil(job, steps, added=())
    return None


def _with_bit_fields_as_dxil(shaders: Sequence[Reflected], steps: Steps) -> Iterator[tuple[Shader, Artifact]]:
    """Compile to DXIL just enough of the shaders for SPIR-V to have each buffer whose bit-fields may be in use."""
    covered, failed = set[bytes](), list[str]()
    for job, binary, _, resources in shaders:
        if not isinstance(job, Job) or job.language != "hlsl" or job.target in ("dxil", "dxbc"):
            continue
        buffers = {text for text, resource in resources.items() if resource.get("members")}
        if not covered.issuperset(buffers) and uses_bit_fields(binary):
            covered |= buffers
            if artifact := _as_dxil(job, steps):
                yield structs.replace(job, target="dxil"), artifact
            else:
                failed.append(job.label)
    if failed:
        steps.warn(
            "warning: some bit-fields may be written as the integers that hold them, because only DXIL tells of them, "
            f"and there is none of {first_few(failed)}"
        )


def _header(bundle: Bundle, shaders: Sequence[Reflected], steps: Steps) -> bytes:
    """`shaders` may end with some that are not the bundle's own. Those add nothing, but must agree with the header."""
    own = shaders[: len(bundle.members)]
    (catalogue := Catalogue(own)).refuse_conflicts()
    if others := shaders[len(own) :]:
        try:
            Catalogue(shaders).refuse_conflicts()
        except BuildError as error:
            variants = first_few(f"'{each.shader.variant or 'default'}'" for each in others)
            raise BuildError(f"{error}\nnote: the output folder has {variants} from an earlier build") from None
    in_dxil = _reflected(list(_with_bit_fields_as_dxil(own, steps)), steps)
    steps.warn("\n".join(catalogue.add_bit_fields(Catalogue(in_dxil))))
    return header(catalogue)


def files_of(bundle: Bundle, members: Members, steps: Steps) -> dict[str, bytes]:
    shaders = _reflected(members, steps)
    if bundle.kind == "structs":
        return {bundle.path: _header(bundle, shaders, steps)}
    errors, warnings = check(bundle.stages, shaders)
    steps.warn(warnings)
    if errors:
        raise BuildError(errors)
    return {}
