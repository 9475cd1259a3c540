"""Turns SPIR-V into MSL, GLSL or ESSL, with a reflection that has the names and slots of that text."""

from __future__ import annotations

from shaderlink.compilers.spirv_cross.compiler import NO_TEXT, SpirvCross
from shaderlink.diagnostics import BuildError
from shaderlink.job import Artifact
from shaderlink.linker.describe import as_json
from shaderlink.writers.base import Translate
from shaderlink.writers.spirv.reflection import describe
from shaderlink.writers.translation.glsl import to_glsl
from shaderlink.writers.translation.msl import to_msl


def translate(cross: SpirvCross, request: Translate) -> Artifact:
    spirv, translation = request.spirv, request.translation
    with cross.open(spirv, NO_TEXT) as module:
        description = describe(module, spirv, request.source_facts)
    try:
        if translation.language == "msl":
            text = to_msl(cross, spirv, translation, description)
        else:
            text = to_glsl(cross, request, description)
    except BuildError as error:
        advice = "; try -fvk-use-gl-layout in 'spirv_args'" if "std140" in str(error) else ""
        raise BuildError(f"{str(error).rstrip('.')}{advice}") from None
    facts = description.facts | {"profile": translation.language}
    return Artifact(text.encode(errors="surrogateescape"), reflection=as_json(facts))
