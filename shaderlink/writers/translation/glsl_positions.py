"""Applies `fix_depth` and `flip_y` to GLSL.

A stage cannot know whether it is the last before the rasterizer. So each stage that might be the last converts the
positions that it writes. A hull or a geometry shader, which may follow such a stage, undoes the conversion on the
positions that it reads. Any chain of stages then converts once, and every stage computes with the positions that it has
in Direct3D.
"""

from __future__ import annotations

import re

from shaderlink.diagnostics import BuildError
from shaderlink.job import Translation
from shaderlink.writers.translation.glsl_text import replace_uses

_FIX_DEPTH, _FLIP_Y = 0x1000003, 0x1000004  # From spvc_compiler_option.
_EMIT = re.compile(r"^( *)(?=Emit(?:Stream)?Vertex\()", re.MULTILINE)


def position_options(translation: Translation, stage: str, *, writes_position: bool) -> dict[int, int]:
    """The options that make SPIRV-Cross convert the position in a vertex or a domain shader.

    SPIRV-Cross converts at the end of `main`, which is too late for the vertices that a geometry shader emits.
    `with_converted_positions` handles those.
    """
    if stage == "mesh" and (translation.fix_depth or translation.flip_y):
        raise BuildError("error: 'fix_depth' and 'flip_y' cannot be applied to a mesh shader in GLSL")
    applies = writes_position and stage in ("vertex", "domain")
    return {_FIX_DEPTH: applies and translation.fix_depth, _FLIP_Y: applies and translation.flip_y}


def with_converted_positions(text: str, translation: Translation, stage: str, *, writes_position: bool) -> str:
    if stage not in ("hull", "geometry") or not (translation.fix_depth or translation.flip_y):
        return text

    def converted_back(index: str) -> str:
        at = f"gl_in{index}.gl_Position"
        y = f"-{at}.y" if translation.flip_y else f"{at}.y"
        z = f"0.5 * ({at}.z + {at}.w)" if translation.fix_depth else f"{at}.z"
        return f"vec4({at}.x, {y}, {z}, {at}.w)"

    text = replace_uses(text, "gl_in", converted_back, member=".gl_Position")
    statements = {
        "gl_Position.z = 2.0 * gl_Position.z - gl_Position.w;": translation.fix_depth,
        "gl_Position.y = -gl_Position.y;": translation.flip_y,
    }
    before_each_vertex = "".join(rf"\1{each}\n" for each, is_wanted in statements.items() if is_wanted)
    return _EMIT.sub(before_each_vertex + r"\1", text) if writes_position else text
