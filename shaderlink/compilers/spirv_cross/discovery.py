"""Finds SPIRV-Cross's C library without loading it."""

from __future__ import annotations

import os

from shaderlink.compilers.discovery import Installation, library_or_none
from shaderlink.compilers.libraries import IS_WINDOWS, path_list
from shaderlink.diagnostics import BuildError

NAME = "SPIRV-Cross"
_STEM = "spirv-cross-c-shared"
_SYSTEM_FOLDERS = (
    "/usr/local/lib",
    "/usr/lib/x86_64-linux-gnu",
    "/usr/lib/aarch64-linux-gnu",
    "/usr/lib64",
    "/usr/lib",
)
# The system's folders are too large to list in every no-op build, so only this one name is tried there.
_SYSTEM_NAME = f"lib{_STEM}.so.0"


def find() -> Installation:
    if named := os.environ.get("SHADERLINK_SPIRV_CROSS"):
        if library := library_or_none(named, _STEM):
            return Installation("SHADERLINK_SPIRV_CROSS", [library], is_optional=True)
        raise BuildError(f"SHADERLINK_SPIRV_CROSS names {named}, which has no {_STEM} library in or near it")
    for sdk in path_list("VULKAN_SDK"):
        if library := library_or_none(sdk, _STEM):
            return Installation("the Vulkan SDK", [library], is_optional=True)
    if not IS_WINDOWS:
        for folder in (*path_list("LD_LIBRARY_PATH"), *_SYSTEM_FOLDERS):
            if os.path.isfile(library := os.path.join(folder, _SYSTEM_NAME)):
                return Installation("the system", [library], is_optional=True)
    raise BuildError(
        "SPIR-V is read by SPIRV-Cross, and none was found. Install the Vulkan SDK or Debian's "
        f"libspirv-cross-c-shared0, or set SHADERLINK_SPIRV_CROSS to a {_STEM} library"
    )
