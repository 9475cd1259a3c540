"""Finds FXC's library without loading it."""

from __future__ import annotations

import os

from shaderlink.compilers.discovery import IS_WINDOWS, Installation, library_for, path_list
from shaderlink.diagnostics import BuildError

NAME = "FXC"
STEMS = ("d3dcompiler_47", "vkd3d-utils")


def find() -> Installation:
    if named := os.environ.get("SHADERLINK_FXC"):
        if library := library_for(named, *STEMS):
            # vkd3d keeps its compiler in a second library, which so decides bytes too.
            behind = "vkd3d" in os.path.basename(library) and library_for(os.path.dirname(library), "vkd3d-shader")
            return Installation("SHADERLINK_FXC", filter(None, [library, behind or ""]), is_optional=True)
        raise BuildError(
            f"SHADERLINK_FXC names {named}, which has no d3dcompiler_47.dll or libvkd3d-utils in or near it"
        )
    if not IS_WINDOWS:
        raise BuildError(
            "DXBC is compiled by d3dcompiler_47.dll, which only Windows has. Build it there, or set SHADERLINK_FXC to "
            "a library with the same API, such as libvkd3d-utils of vkd3d 2, whose bytes differ from Microsoft's"
        )
    places = [
        *(("fxc on PATH", os.path.join(folder, "fxc.exe")) for folder in path_list("PATH")),
        ("Windows", os.path.join(os.environ.get("SYSTEMROOT", "C:\\Windows"), "System32", "d3dcompiler_47.dll")),
    ]
    for origin, place in places:
        if library := library_for(place, STEMS[0]):
            return Installation(origin, [library], is_optional=True)
    raise BuildError("no d3dcompiler_47.dll was found. Install the Windows SDK, or set SHADERLINK_FXC to that library")
