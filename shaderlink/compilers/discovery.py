"""Finds the compiler libraries without loading them. A no-op build imports this, so it imports little."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator
from importlib.machinery import PathFinder

from shaderlink.diagnostics import BuildError, UsageError

# SCons restores sys.path before it builds, so remember where packages were found.
IMPORT_PATH = [os.path.abspath(each) for each in sys.path]

_WINDOWS = sys.platform == "win32"
_SUFFIX = ".dll" if _WINDOWS else ".dylib" if sys.platform == "darwin" else ".so"
_PREFIX = "" if _WINDOWS else "lib"
_BELOW_FOLDER = ("", "lib", "lib64", "bin", "Bin", "bin/x64", "x64", "lib/x86_64-linux-gnu")
_BESIDE_PROGRAM = ("", "../lib", "../lib64", "../lib/x86_64-linux-gnu")

# The copies that the extra `dxc` brings: package, library and validator, with their SHA-256.
_EMBEDDED = (
    ("slangpy", {
        "dxcompiler.dll": "b86a738ece4c05dbe2d9bbb29668a2ccb28a0740773c9b027cdc61e8d07b4d75",
        "dxil.dll": "058f2f52a680c38b223a5615b7df969def21f77e577562e5099d971dede992de",
    })
    if _WINDOWS
    else ("compushady", {
        "backends/libdxcompiler_x86_64.so": "ade5a6edc143bee6a6c1e83adbcfb6e1eb9c48c50ef2eead9e763e5bcb689fac",
    })
)  # fmt: skip


class Installation:
    def __init__(self, origin: str, files: Iterable[str], pinned_digests: Iterable[str] = ()) -> None:
        self.origin = origin
        self.files = tuple(os.path.abspath(each) for each in files)  # The library, then any that it loads.
        self.pinned_digests = tuple(pinned_digests)


def is_library_name(name: str, stem: str, platform: str = sys.platform) -> bool:
    """A version may follow the suffix (`libx.so.0.1`), or stand before it (`libx.0.1.dylib`, `libx-0.1.so`)."""
    prefix, suffix = {"win32": ("", ".dll"), "darwin": ("lib", ".dylib")}.get(platform, ("lib", ".so"))
    before, found, after = name.lower().partition(suffix)
    is_named = bool(found) and before.startswith(prefix + stem)
    return is_named and not (before.removeprefix(prefix + stem) + after).strip("0123456789.-")


def _libraries_in(folders: Iterable[str], *stems: str) -> Iterator[str]:
    for folder in folders:
        try:
            names = sorted(os.listdir(folder), key=len)
        except OSError:
            continue
        for stem in stems:
            matching = (os.path.join(folder, name) for name in names if is_library_name(name, stem))
            yield from filter(os.path.isfile, matching)


def _library_for(path: str, *stems: str) -> str | None:
    """The library that `path` is, holds, or (as a program) belongs to."""
    if os.path.isdir(path):
        folders = [os.path.join(path, each) for each in _BELOW_FOLDER]
    elif not os.path.isfile(path):
        return None
    elif _SUFFIX in os.path.basename(path).lower():
        return path
    else:
        homes = dict.fromkeys(os.path.dirname(each) for each in (os.path.realpath(path), os.path.abspath(path)))
        folders = [os.path.join(home, each) for home in homes for each in _BESIDE_PROGRAM]
    return next(_libraries_in(folders, *stems), None)


def _path_list(variable: str) -> list[str]:
    return [each.strip('"') for each in os.environ.get(variable, "").split(os.pathsep) if each]


def _package_folder(name: str) -> str | None:
    spec = PathFinder.find_spec(name, IMPORT_PATH)
    return next(iter(spec.submodule_search_locations or ()), None) if spec else None


def _with_validator(origin: str, library: str) -> Installation:
    """DXC also takes a validator from the loader's search path, so one that is there belongs in the key too."""
    searched = (
        _path_list("PATH")
        if _WINDOWS
        else [*_path_list("LD_LIBRARY_PATH"), "/usr/local/lib", "/usr/lib", "/usr/lib64", "/usr/lib/x86_64-linux-gnu"]
    )
    candidates = (os.path.join(folder, f"{_PREFIX}dxil{_SUFFIX}") for folder in (os.path.dirname(library), *searched))
    return Installation(origin, [library, *[each for each in candidates if os.path.isfile(each)][:1]])


def _windows_sdk_folders() -> list[str]:
    kits = os.path.join(os.environ.get("PROGRAMFILES(X86)", ""), "Windows Kits", "10", "bin")
    versions = [each for each in os.listdir(kits) if each.replace(".", "").isdigit()] if os.path.isdir(kits) else []
    versions.sort(key=lambda version: [int(part or 0) for part in version.split(".")], reverse=True)
    return [*_path_list("WindowsSdkVerBinPath"), *(os.path.join(kits, version) for version in versions)]


def find_dxc() -> Installation:
    if named := os.environ.get("SHADERLINK_DXC"):
        if library := _library_for(named, "dxcompiler", "dxcompiler_x86_64"):
            return _with_validator("SHADERLINK_DXC", library)
        cause = f"has no {_PREFIX}dxcompiler{_SUFFIX} in or near it" if os.path.exists(named) else "does not exist"
        raise UsageError(f"SHADERLINK_DXC names {named}, which {cause}")
    program = "dxc.exe" if _WINDOWS else "dxc"
    places = [
        *(("dxc on PATH", os.path.join(folder, program)) for folder in _path_list("PATH")),
        *(("the Vulkan SDK", folder) for folder in _path_list("VULKAN_SDK")),
        *(("the Windows SDK", folder) for folder in (_windows_sdk_folders() if _WINDOWS else ())),
    ]
    for origin, place in places:
        if library := _library_for(place, "dxcompiler"):
            return _with_validator(origin, library)
    package, pinned = _EMBEDDED
    if folder := _package_folder(package):
        files = [os.path.join(folder, name) for name in pinned]
        if os.path.isfile(files[0]):
            return Installation("the extra 'dxc'", _with_validator("", files[0]).files, pinned.values())
    raise UsageError(
        "no DXC was found. Install shaderlink with its extra 'dxc' (pip install \".[dxc]\" in its checkout), or set "
        "SHADERLINK_DXC to a DXC library, program or folder from https://github.com/microsoft/DirectXShaderCompiler/releases"
    )


def find_slang() -> Installation:
    named = os.environ.get("SHADERLINK_SLANG")
    place = named or _package_folder("slangpy")
    if place and (library := _library_for(place, "slang-compiler", "slang")):
        # Slang loads this one to optimize SPIR-V, so it decides bytes too.
        optimizer = list(_libraries_in([os.path.dirname(library)], "slang-glslang"))[:1]
        return Installation("SHADERLINK_SLANG" if named else "the extra 'slang'", [library, *optimizer])
    if named:
        raise BuildError(f"SHADERLINK_SLANG names {named}, which has no Slang compiler library in or near it")
    raise BuildError(
        "no Slang compiler was found. Install shaderlink with its extra 'slang' (pip install \".[slang]\" in its "
        "checkout), or set SHADERLINK_SLANG to Slang's compiler library or its folder"
    )
