"""Makes the outputs of one GLSL stage match the inputs of the next, though each stage is translated alone.

From GLSL 410 and ESSL 310 on, stages are joined by location. Older versions join them by name, so names are made from
semantics. A geometry shader cannot give an input and an output the same name, but it can give that name to an input
block and an output block. So GLSL 150 to 400, which has geometry shaders and no locations, gets a block around each
value.

A hull shader and its domain shader are always joined by name, because Slang gives them locations that do not agree.

Where a stage has a value for each vertex, an array such as `float weights[2]` becomes an array of arrays. GLSL allows
that only from 430 on, and ESSL never does between a hull and a domain shader. In those cases an array gets a block too,
and is joined by name.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence

from shaderlink.compilers.spirv_cross.compiler import Module
from shaderlink.job import Translation
from shaderlink.writers.spirv.signatures import LOCATION, PATCH, Varying, split_semantic
from shaderlink.writers.translation.glsl_text import replace_uses

_NO_PERSPECTIVE, _FLAT, _CENTROID, _SAMPLE = 13, 14, 16, 17  # Decorations.
# By DXIL::InterpolationMode.
_QUALIFIERS = {
    1: (_FLAT,), 3: (_CENTROID,), 4: (_NO_PERSPECTIVE,), 5: (_NO_PERSPECTIVE, _CENTROID), 6: (_SAMPLE,),
    7: (_NO_PERSPECTIVE, _SAMPLE),
}  # fmt: skip
_NOT_BETWEEN_STAGES = {("vertex", "inputs"), ("pixel", "outputs")}
_FROM_HULL_TO_DOMAIN = {("hull", "outputs"), ("domain", "inputs")}
_ARRAY_OF_ARRAYS = re.compile(r"\w \w+\[\w*\]\[|\]\[\w*\]\(")  # A declaration or a constructor.


def _label(varying: Varying) -> str:
    """A name that is the same for the output of one stage and the matching input of the next, such as `TEXCOORD0`."""
    # For a patch constant from Slang, only the member's name is known in both stages. DXC's names have `.var.`.
    if varying.is_patch and ".var." not in varying.name:
        semantic = varying.name.rpartition(".")[2]
    elif not (semantic := varying.semantic):
        return str((varying.location or 0) - varying.start)
    name, index = split_semantic(semantic)
    return re.sub(r"[\W_]+", "_", f"{name.upper()}{index}", flags=re.ASCII).lstrip("_")


def _passed_on(stage: str, varyings: Sequence[Varying]) -> Iterator[Varying]:
    return (each for each in varyings if (stage, each.section) not in _NOT_BETWEEN_STAGES | _FROM_HULL_TO_DOMAIN)


def _needs_a_block(translation: Translation, stage: str, varying: Varying) -> bool:
    is_desktop = translation.language == "glsl"
    if (stage, varying.section) in _FROM_HULL_TO_DOMAIN:
        return bool(varying.type.array and not varying.is_patch) and (not is_desktop or translation.version < 430)
    if not is_desktop or (stage, varying.section) in _NOT_BETWEEN_STAGES:
        return False
    return 150 <= translation.version < (430 if varying.type.array else 410)


def name_varyings(module: Module, translation: Translation, stage: str, varyings: Sequence[Varying]) -> None:
    for each in _passed_on(stage, varyings):
        prefix = "input" if each.section == "inputs" and stage != "pixel" else "varying"
        module.get("set_name", each.id, f"{prefix}_{_label(each)}".encode())
        if _needs_a_block(translation, stage, each):
            module.get("unset_decoration", each.id, LOCATION)
    for each in varyings:
        if (stage, each.section) in _FROM_HULL_TO_DOMAIN:
            module.get("set_name", each.id, f"{'patch' if each.is_patch else 'control'}_{_label(each)}".encode())
            module.get("unset_decoration", each.id, LOCATION)
            if each.is_patch:
                module.get("set_decoration", each.id, PATCH, 0)


def qualify_varyings(
    module: Module, stage: str, varyings: Sequence[Varying], modes: Mapping[str, Mapping[str, int]]
) -> None:
    """Add interpolation qualifiers such as `flat`.

    DXC writes them only where Vulkan needs them. ESSL and older GLSL need them on both the output and the input.
    """
    for each in _passed_on(stage, varyings):
        name, index = split_semantic(each.semantic.upper())
        qualifiers = _QUALIFIERS.get(modes.get(each.section, {}).get(f"{name}{index}", 0), ())
        for qualifier in qualifiers if each.type.scalar in ("", "half", "float") else (_FLAT,):
            module.get("set_decoration", each.id, qualifier, 0)
    for each in varyings:
        if (stage, each.section) in _FROM_HULL_TO_DOMAIN:
            for qualifier in (_NO_PERSPECTIVE, _FLAT, _CENTROID, _SAMPLE):
                module.get("unset_decoration", each.id, qualifier)


def _in_a_block(text: str, name: str, varying: Varying) -> str:
    label = _label(varying)
    declaration = re.search(
        rf"^((?:\w+ )*?(in|out) (?:\w+p )?(\w+)) {name}(\[\d*\])?((?:\[\d+\])*);$", text, re.MULTILINE
    )
    if not declaration:
        return text
    start, way, element, outer, inner = declaration.groups("")
    before, after, member = text[: declaration.start()], text[declaration.end() :], f"varying_{label}"
    if varying.vertices is None:  # The member of a block without an instance name is used as a variable is.
        return f"{before}{way} Block_{label} {{ {declaration[0]} }};{after}"
    vertices = ", ".join(f"{name}[{each}].{member}" for each in range(varying.vertices))
    whole_array = f"{element}[{varying.vertices}]{inner}({vertices})"
    after = replace_uses(after, name, lambda index: f"{name}{index}.{member}" if index else whole_array)
    return f"{before}{way} Block_{label} {{ {start} {member}{inner}; }} {name}{outer};{after}"


def with_blocks(text: str, module: Module, translation: Translation, stage: str, varyings: Sequence[Varying]) -> str:
    for each in varyings:
        if _needs_a_block(translation, stage, each):
            text = _in_a_block(text, module.text("get_name", each.id), each)
    # SPIRV-Cross asks for this extension for arrays of arrays, and the blocks may have removed the last of them.
    if not _ARRAY_OF_ARRAYS.search(text):
        text = text.replace("#extension GL_ARB_arrays_of_arrays : require\n", "")
    return text
