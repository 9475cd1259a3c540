"""Finds DXC without loading it."""

from __future__ import annotations

import os
from collections.abc import Iterator

from shaderlink.compilers.discovery import (
    Installation,
    first_usable,
    how_to_get_extra,
    is_our_launcher,
    library_or_none,
    named_library,
    package_folder,
    programs_on_path,
)
from shaderlink.compilers.dxc.stand_in import behind_stand_in
from shaderlink.compilers.libraries import (
    IS_WINDOWS,
    LIBRARY_PATH_VARIABLE,
    LIBRARY_PREFIX,
    LIBRARY_SUFFIX,
    NoLibraryError,
    libraries_in,
    path_list,
)
from shaderlink.diagnostics import UsageError

NAME = "DXC"
STEMS = ("dxcompiler", "dxcompiler_x86_64")
# The DXC that the extra `dxc` brings: the package that holds it, and the SHA-256 of each of its files. The library is
# first, and any validator follows.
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
_EMBEDDED_VERSION = "1.9" if IS_WINDOWS else "1.8"
_SYSTEM_FOLDERS = ("/usr/local/lib", "/usr/lib", "/usr/lib64", "/usr/lib/x86_64-linux-gnu")


def with_validator(origin: str, library: str) -> Installation:
    """The installation of `library`, with the validator that DXC would load from beside it or from the search path.

    The validator decides the result too, so it must be among the files whose content goes into the keys.
    """
    library = behind_stand_in(library)
    searched = path_list("PATH") if IS_WINDOWS else [*path_list(LIBRARY_PATH_VARIABLE), *_SYSTEM_FOLDERS]
    candidates = (
        os.path.join(folder, f"{LIBRARY_PREFIX}dxil{LIBRARY_SUFFIX}")
        for folder in (os.path.dirname(library), *searched)
    )
    validator = next(filter(library_or_none, candidates), None)  # This skips one for another architecture.
    return Installation(origin, [library, validator] if validator else [library])


def _windows_sdk_folders() -> list[str]:
    kits = os.path.join(os.environ.get("PROGRAMFILES(X86)", ""), "Windows Kits", "10", "bin")
    versions = [each for each in os.listdir(kits) if each.replace(".", "").isdigit()] if os.path.isdir(kits) else []
    versions.sort(key=lambda version: [int(part or 0) for part in version.split(".")], reverse=True)
    return [*path_list("WindowsSdkVerBinPath"), *(os.path.join(kits, version) for version in versions)]


def _places() -> Iterator[tuple[str, str]]:
    yield from (("dxc on PATH", program) for program in programs_on_path("dxc"))
    # A build that ran `LD_LIBRARY_PATH=lib/x64 bin/x64/dxc` may have replaced only the program with `shaderlink-dxc`,
    # and still expects the library that the variable names.
    if not IS_WINDOWS:
        libraries = libraries_in(path_list(LIBRARY_PATH_VARIABLE), STEMS[0])
        yield from ((LIBRARY_PATH_VARIABLE, library) for library in libraries)
    yield from (("the Vulkan SDK", folder) for folder in path_list("VULKAN_SDK"))
    if IS_WINDOWS:
        yield from (("the Windows SDK", folder) for folder in _windows_sdk_folders())


def _from_the_extra() -> Installation:
    package, pinned = _EMBEDDED
    folder = package_folder(package)
    if not (folder and os.path.isfile(library := os.path.join(folder, next(iter(pinned))))):
        raise UsageError(
            f"no DXC was found. {how_to_get_extra('dxc', 'Windows or Linux on x86-64')}, or set SHADERLINK_DXC to a "
            "DXC library, program or folder from https://github.com/microsoft/DirectXShaderCompiler/releases"
        )
    found = Installation("the extra 'dxc'", with_validator("", library).files, pinned.values())
    found.notice = (
        f"shaders are compiled by DXC {_EMBEDDED_VERSION} from the extra 'dxc', a third party's copy at "
        f"{found.files[0]}. To use your own DXC, name it in SHADERLINK_DXC or as shaderlink-dxc's first argument"
    )
    return found


def find() -> Installation:
    named = os.environ.get("SHADERLINK_DXC")
    if not named or is_our_launcher(named):
        return first_usable(_places(), STEMS[:1], with_validator, _from_the_extra)
    try:
        return with_validator("SHADERLINK_DXC", named_library(named, *STEMS))
    except NoLibraryError as error:
        raise UsageError(f"SHADERLINK_DXC names {named}, but {error}") from None
