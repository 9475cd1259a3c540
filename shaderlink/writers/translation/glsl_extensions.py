"""Asks for the extensions that a text needs, where SPIRV-Cross forgets them."""

from __future__ import annotations

import re

from shaderlink.job import Translation

_ANY_STAGE = ("vertex", "hull", "domain", "geometry", "pixel", "compute")
# Each row has a language, the first version that needs no extension (None if all do), the stages, a pattern for the
# words that need the extension, and the extension.
_NEEDED = (
    ("glsl", None, ("vertex", "domain"), r"gl_Layer|gl_ViewportIndex", "GL_ARB_shader_viewport_layer_array"),
    ("glsl", 410, ("geometry",), r"gl_ViewportIndex", "GL_ARB_viewport_array"),
    ("glsl", 400, _ANY_STAGE, r"[iu]?samplerCubeArray(?:Shadow)?", "GL_ARB_texture_cube_map_array"),
    ("essl", 320, _ANY_STAGE, r"[iu]?samplerCubeArray(?:Shadow)?", "GL_EXT_texture_cube_map_array"),
    ("essl", None, ("vertex", "pixel"), r"gl_ClipDistance|gl_CullDistance", "GL_EXT_clip_cull_distance"),
    ("essl", None, ("geometry", "pixel"), r"gl_ViewportIndex", "GL_OES_viewport_array"),
)


def with_extensions(text: str, translation: Translation, stage: str) -> str:
    version, _, rest = text.partition("\n")
    lines = [
        f"#extension {extension} : require"
        for language, first_without, stages, use, extension in _NEEDED
        if language == translation.language and stage in stages and translation.version < (first_without or 1000)
        if extension not in text and re.search(rf"\b(?:{use})\b", text)
    ]
    return "\n".join([version, *lines, rest])
