"""Turns SPIR-V into MSL, GLSL or ESSL, with a reflection that has the names and slots of that text."""

from __future__ import annotations

from msgspec import structs

from shaderlink.compilers.spirv_cross.compiler import NO_TEXT, SpirvCross
from shaderlink.diagnostics import BuildError
from shaderlink.job import Artifact
from shaderlink.linker.describe import as_json
from shaderlink.writers.base import Translate
from shaderlink.writers.spirv.reflection import Description, describe
from shaderlink.writers.translation.glsl import to_glsl
from shaderlink.writers.translation.msl import to_msl
from shaderlink.writers.translation.render_targets import with_targets_by_semantic


def _described(cross: SpirvCross, request: Translate) -> Description:
    with cross.open(request.spirv, NO_TEXT) as module:
        return describe(module, request.spirv, request.source_facts)


def translate(cross: SpirvCross, request: Translate) -> Artifact:
    translation, description = request.translation, _described(cross, request)
    if request.source_facts and description.facts["entries"][0]["stage"] == "pixel":
        request = structs.replace(request, spirv=with_targets_by_semantic(request.spirv, description.varyings))
        description = _described(cross, request)
    try:
        if translation.language == "msl":
            text = to_msl(cross, request.spirv, translation, description)
        else:
            text = to_glsl(cross, request, description)
    except BuildError as error:
        advice = "; try -fvk-use-gl-layout in 'spirv_args'" if "std140" in str(error) else ""
        raise BuildError(f"{str(error).rstrip('.')}{advice}") from None
    facts = description.facts | {"profile": translation.language}
    return Artifact(text.encode(errors="surrogateescape"), reflection=as_json(facts))
