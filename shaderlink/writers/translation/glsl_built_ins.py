"""Mends SPIRV-Cross's uses of built-in variables where GLSL has stricter rules than SPIR-V, or lacks the variable."""

from __future__ import annotations

import re

from shaderlink.compilers.spirv_cross.compiler import Module
from shaderlink.job import Translation
from shaderlink.writers.translation.glsl_text import after_brackets

_BUILT_IN = 11  # A decoration.
_INVOCATION_ID = 8  # A SpvBuiltIn, as are the keys below.
_BASES = {4424: "first_vertex_of_draw", 4425: "first_instance_of_draw"}
_FIRST_WITH_DRAW_PARAMETERS = 440  # glslang has GL_ARB_shader_draw_parameters only from this version on.
_OPTIONAL_DRAW_PARAMETERS = re.compile(
    r"^#ifdef GL_ARB_shader_draw_parameters\n#.*\n(?:#else\n(?P<otherwise>uniform .*\n))?#endif\n", re.MULTILINE
)
_WRITE_TO_A_CONTROL_POINT = re.compile(r"^ +(?:gl_out|control_\w+)(?=\[)", re.MULTILINE)


def hide_bases_from_essl(module: Module, translation: Translation) -> None:
    """Turn the base vertex and base instance, which ESSL lacks, into plain inputs.

    Slang subtracts them to get SV_VertexID and SV_InstanceID. `with_mended_built_ins` then makes each the constant 0.
    """
    for variable, built_in, _ in module.built_ins("inputs"):
        if built_in in _BASES and translation.language == "essl":
            module.get("unset_decoration", variable, _BUILT_IN)
            module.get("set_name", variable, _BASES[built_in].encode())


def _writing_own_control_point(text: str) -> str:
    """Index each write to a control point with `gl_InvocationID` itself, as GLSL demands. Slang uses a copy of it."""
    for write in reversed(list(_WRITE_TO_A_CONTROL_POINT.finditer(text))):
        text = f"{text[: write.end()]}[gl_InvocationID]{text[after_brackets(text, write.end()) :]}"
    return text


def _has_unsigned_invocation(module: Module) -> bool:
    inputs = module.built_ins("inputs")
    return any(built_in == _INVOCATION_ID and module.type(kind).scalar == "uint" for _, built_in, kind in inputs)


def with_mended_built_ins(text: str, module: Module, translation: Translation, stage: str) -> str:
    if _has_unsigned_invocation(module):  # gl_InvocationID is an int, and ESSL has no implicit conversion to uint.
        text = re.sub(r"(?<!uint\()\bgl_InvocationID\b(?!\])", "uint(gl_InvocationID)", text)
    if stage == "hull":
        text = _writing_own_control_point(text)
    if translation.language == "essl":
        return re.sub(rf"^in (\w+ (?:{'|'.join(_BASES.values())}));", r"const \1 = 0;", text, flags=re.MULTILINE)
    if translation.version < _FIRST_WITH_DRAW_PARAMETERS:
        return _OPTIONAL_DRAW_PARAMETERS.sub(r"\g<otherwise>", text)
    return text
