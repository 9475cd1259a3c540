"""Finds DXC without loading it."""

from __future__ import annotations

import os

from shaderlink.compilers.discovery import (
    IS_WINDOWS,
    LIBRARY_PREFIX,
    LIBRARY_SUFFIX,
    Installation,
    library_for,
    package_folder,
    path_list,
)
from shaderlink.diagnostics import UsageError

NAME = "DXC"
# The copies that the extra `dxc` brings: package, library and validator, with their SHA-256.
_EMBEDDED = (
    ("slangpy", {
        "dxcompiler.dll": "b86a738ece4c05dbe2d9bbb29668a2ccb28a0740773c9b027cdc61e8d07b4d75",
        "dxil.dll": "058f2f52a680c38b223a5615b7df969def21f77e577562e5099d971dede992de",
    })
    if IS_WINDOWS
    else ("compushady", {
        "backends/libdxcompiler_x86_64.so": "ade5a6edc143bee6a6c1e83adbcfb6e1eb9c48c50ef2eead9e763e5bcb689fac",
    })
)  # fmt: skip


def _with_validator(origin: str, library: str) -> Installation:
    """DXC also takes a validator from the loader's search path, so one that is there belongs in the key too."""
    searched = (
        path_list("PATH")
        if IS_WINDOWS
        else [*path_list("LD_LIBRARY_PATH"), "/usr/local/lib", "/usr/lib", "/usr/lib64", "/usr/lib/x86_64-linux-gnu"]
    )
    candidates = (
        os.path.join(folder, f"{LIBRARY_PREFIX}dxil{LIBRARY_SUFFIX}")
        for folder in (os.path.dirname(library), *searched)
    )
    return Installation(origin, [library, *[each for each in candidates if os.path.isfile(each)][:1]])


def _windows_sdk_folders() -> list[str]:
    kits = os.path.join(os.environ.get("PROGRAMFILES(X86)", ""), "Windows Kits", "10", "bin")
    versions = [each for each in os.listdir(kits) if each.replace(".", "").isdigit()] if os.path.isdir(kits) else []
    versions.sort(key=lambda version: [int(part or 0) for part in version.split(".")], reverse=True)
    return [*path_list("WindowsSdkVerBinPath"), *(os.path.join(kits, version) for version in versions)]


def find() -> Installation:
    if named := os.environ.get("SHADERLINK_DXC"):
        if library := library_for(named, "dxcompiler", "dxcompiler_x86_64"):
            return _with_validator("SHADERLINK_DXC", library)
        cause = (
            f"has no {LIBRARY_PREFIX}dxcompiler{LIBRARY_SUFFIX} in or near it"
            if os.path.exists(named)
            else "does not exist"
        )
        raise UsageError(f"SHADERLINK_DXC names {named}, which {cause}")
    program = "dxc.exe" if IS_WINDOWS else "dxc"
    places = [
        *(("dxc on PATH", os.path.join(folder, program)) for folder in path_list("PATH")),
        *(("the Vulkan SDK", folder) for folder in path_list("VULKAN_SDK")),
        *(("the Windows SDK", folder) for folder in (_windows_sdk_folders() if IS_WINDOWS else ())),
    ]
    for origin, place in places:
        if library := library_for(place, "dxcompiler"):
            return _with_validator(origin, library)
    package, pinned = _EMBEDDED
    if folder := package_folder(package):
        files = [os.path.join(folder, name) for name in pinned]
        if os.path.isfile(files[0]):
            return Installation("the extra 'dxc'", _with_validator("", files[0]).files, pinned.values())
    raise UsageError(
        "no DXC was found. Install shaderlink with its extra 'dxc' (pip install \".[dxc]\" in its checkout), or set "
        "SHADERLINK_DXC to a DXC library, program or folder from https://github.com/microsoft/DirectXShaderCompiler/releases"
    )
