"""Finds which textures a shader reads through which samplers."""

from __future__ import annotations

from ctypes import byref, c_uint32
from typing import NamedTuple

from shaderlink.compilers.spirv_cross.compiler import Module


class Pair(NamedTuple):
    """The ids of a new variable, and of the texture and the sampler that it stands for."""

    id: int
    texture: int
    sampler: int | None  # None stands for the uses that need no sampler, such as `Load` and `GetDimensions`.


def combine_samplers(module: Module) -> list[Pair]:
    """Give the module one variable for each pair, as GLSL needs."""
    module.do("build_dummy_sampler_for_combined_images", byref(dummy := c_uint32()))
    module.do("build_combined_image_samplers")
    return [
        Pair(variable, texture, None if sampler == dummy.value else sampler)
        for variable, texture, sampler in module.listed("get_combined_image_samplers", c_uint32 * 3)
    ]
