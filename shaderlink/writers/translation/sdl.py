"""The slots at which SDL's GPU API binds resources in Metal, as SDL's documentation states them.

    buffers   uniform buffers, then read-only storage buffers, then read-write ones
    textures  sampled textures, then read-only storage textures, then read-write ones
    samplers  each has the slot of its texture

The pages of `SDL_CreateGPUShader` and `SDL_CreateGPUComputePipeline` also prescribe registers for HLSL. If a source has
those registers, its slots follow from them, so a resource keeps its slot in a permutation that does not use the
resource before it. The resources of any other source are numbered without gaps.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence

from shaderlink.diagnostics import BuildError
from shaderlink.writers.spirv.resources import Variable
from shaderlink.writers.translation.pairs import Pair

# By stage and class, the register space that SDL prescribes.
_SPACES = {
    "vertex": {"srv": 0, "sampler": 0, "uav": 0, "cbuffer": 1},
    "pixel": {"srv": 2, "sampler": 2, "uav": 2, "cbuffer": 3},
    "compute": {"srv": 0, "sampler": 0, "uav": 1, "cbuffer": 2},
}
TEXTURES = ("textures", "separate_images", "images", "subpass_inputs")
FIRST_VERTEX_BUFFER = 14


def _register(variable: Variable) -> int:
    return int(variable.resource["register"] or 0)


def _count(variable: Variable) -> int:
    return int(variable.resource["count"] or 1)


def _end(variables: Sequence[Variable]) -> int:
    return max((_register(each) + _count(each) for each in variables), default=0)


def _textures_and_buffers(variables: Sequence[Variable], space: int) -> tuple[list[Variable], list[Variable]]:
    views = [each for each in variables if each.resource["space"] == space and each.resource["class"] != "sampler"]
    return [each for each in views if each.section in TEXTURES], [e for e in views if e.section not in TEXTURES]


def _by_register(variables: Sequence[Variable], spaces: dict[str, int]) -> dict[int, int]:
    slots = {each.id: _register(each) for each in variables if each.resource["class"] in ("cbuffer", "sampler")}
    textures_before, buffers_before = 0, _end([each for each in variables if each.resource["class"] == "cbuffer"])
    for space in dict.fromkeys((spaces["srv"], spaces["uav"])):
        textures, buffers = _textures_and_buffers(variables, space)
        if buffers and _register(first := min(buffers, key=_register)) > _end(textures):
            raise BuildError(
                f"error: the register before '{first.resource['name']}' is not in use, and SDL's slots depend on "
                "whether that is a texture or a buffer; close the gap, or keep unused resources with "
                "-fspv-preserve-bindings in 'spirv_args' (for Slang, -preserve-params in 'slang_args')"
            )
        slots |= {each.id: textures_before + _register(each) for each in textures}
        slots |= {each.id: buffers_before + _register(each) - _end(textures) for each in buffers}
        textures_before += _end(textures)
        buffers_before += max(0, _end(buffers) - _end(textures))
    return slots


def _has_sdls_registers(variables: Sequence[Variable], spaces: dict[str, int]) -> bool:
    if any(each.resource["space"] != spaces[each.resource["class"]] for each in variables):
        return False
    for space in (spaces["srv"], spaces["uav"]):
        textures, buffers = _textures_and_buffers(variables, space)
        registers = [_register(each) for each in textures + buffers]
        if len(set(registers)) < len(registers) or any(_register(each) < _end(textures) for each in buffers):
            return False
    return True


def rank_of(variable: Variable, sampled: Collection[int]) -> tuple[int, ...]:
    """Sorts the resources of one table into SDL's order."""
    is_sampled = variable.id in sampled or variable.section == "textures"
    group = 0 if is_sampled else {"cbuffer": 0, "sampler": 0, "srv": 1, "uav": 2}[variable.resource["class"]]
    return group, variable.resource["space"] or 0, _register(variable)


def _without_gaps(variables: Sequence[Variable], pairs: Sequence[Pair]) -> dict[int, int]:
    sampled = {each.texture for each in pairs if each.sampler}
    slots, next_free = dict[int, int](), {"texture": 0, "buffer": 0}
    for each in sorted(variables, key=lambda each: rank_of(each, sampled)):
        if each.resource["class"] != "sampler":
            table = "texture" if each.section in TEXTURES else "buffer"
            slots[each.id] = next_free[table]
            next_free[table] += _count(each)
    samplers: dict[int, int] = {}
    for pair in sorted(pairs, key=lambda pair: slots[pair.texture]):
        if pair.sampler and pair.sampler not in samplers and slots[pair.texture] not in samplers.values():
            samplers[pair.sampler] = slots[pair.texture]
    return slots | samplers


def sdl_slots(stage: str, declared: Sequence[Variable], used: Collection[int], pairs: Sequence[Pair]) -> dict[int, int]:
    """The slot of each variable, by its id. A texture's second sampler may be missing, and can then take any slot."""
    if (spaces := _SPACES.get(stage)) is None:
        raise BuildError(f"error: 'bindings: sdl' cannot number a {stage} shader, since SDL has no such stage")
    in_use = [each for each in declared if each.id in used]
    if not _has_sdls_registers(in_use, spaces):
        return _without_gaps(in_use, pairs)
    # An unused resource still takes up its slot if it is in this stage's spaces. One source may declare the resources
    # of other stages too, and those do not count.
    own = [each for each in declared if each.resource["space"] == spaces[each.resource["class"]]]
    return _by_register(own if _has_sdls_registers(own, spaces) else in_use, spaces)
