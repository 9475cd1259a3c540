"""Finds glslang's program without running it."""

from __future__ import annotations

import os
from collections.abc import Iterable

from shaderlink.compilers.discovery import Installation
from shaderlink.compilers.libraries import IS_WINDOWS, path_list
from shaderlink.diagnostics import BuildError

NAME = "glslang"
_PROGRAMS = ("glslang.exe", "glslangValidator.exe") if IS_WINDOWS else ("glslang", "glslangValidator")


class NoGlslangError(BuildError):
    """No glslang is installed, and none was asked for. A build goes on without it."""


def _program_in(folders: Iterable[str]) -> str | None:
    # A no-op build searches too, and would be slowed by importing `shutil` for `which`.
    paths = (os.path.join(folder, name) for folder in folders for name in _PROGRAMS)
    return next((path for path in paths if os.access(path, os.X_OK) and os.path.isfile(path)), None)


def find() -> Installation:
    if named := os.environ.get("SHADERLINK_GLSLANG"):
        if program := named if os.path.isfile(named) else _program_in([named, os.path.join(named, "bin")]):
            return Installation("SHADERLINK_GLSLANG", [program], is_optional=True)
        raise BuildError(f"SHADERLINK_GLSLANG names {named}, which is not glslang's program or its folder")
    if program := _program_in(path_list("PATH")):
        return Installation("PATH", [program], is_optional=True)
    if program := _program_in(os.path.join(sdk, "bin") for sdk in path_list("VULKAN_SDK")):
        return Installation("the Vulkan SDK", [program], is_optional=True)
    raise NoGlslangError(
        "no glslang was found. Install the Vulkan SDK or Debian's glslang-tools, or set SHADERLINK_GLSLANG"
    )
