"""Finds FXC's library without loading it."""

from __future__ import annotations

import os

from shaderlink.compilers.discovery import Installation, first_usable, named_library, programs_on_path
from shaderlink.compilers.libraries import IS_WINDOWS, NoLibraryError, libraries_in
from shaderlink.diagnostics import BuildError

NAME = "FXC"
STEMS = ("d3dcompiler_47", "vkd3d-utils")


def _installation(origin: str, library: str) -> Installation:
    # vkd3d keeps its compiler in a second library, which must therefore be in the keys too.
    is_vkd3d = "vkd3d" in os.path.basename(library)
    companions = list(libraries_in([os.path.dirname(library) or "."], "vkd3d-shader"))[:1] if is_vkd3d else []
    return Installation(origin, [library, *companions], is_optional=True)


def _windows_own() -> Installation:
    library = os.path.join(os.environ.get("SYSTEMROOT", "C:\\Windows"), "System32", "d3dcompiler_47.dll")
    if not os.path.isfile(library):
        raise BuildError(
            "no d3dcompiler_47.dll was found. Install the Windows SDK, or set SHADERLINK_FXC to that library"
        )
    return _installation("Windows", library)


def find() -> Installation:
    if named := os.environ.get("SHADERLINK_FXC"):
        try:
            return _installation("SHADERLINK_FXC", named_library(named, *STEMS))
        except NoLibraryError as error:
            raise BuildError(f"SHADERLINK_FXC names {named}, but {error}") from None
    if not IS_WINDOWS:
        raise BuildError(
            "DXBC is compiled by d3dcompiler_47.dll, which only Windows has. Build it there, or set SHADERLINK_FXC to "
            "a library with the same API, such as libvkd3d-utils of vkd3d 2, whose bytes differ from Microsoft's"
        )
    places = (("fxc on PATH", program) for program in programs_on_path("fxc"))
    return first_usable(places, STEMS[:1], _installation, _windows_own)
