"""Finds the library that belongs to a compiler's program or folder, as the system's loader would."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator

from shaderlink.compilers.executable import ORIGIN, OWN_ARCHITECTURE, expanded, read_executable, why_foreign
from shaderlink.compilers.libraries import (
    IS_WINDOWS,
    LIBRARY_PATH_VARIABLE,
    LIBRARY_PREFIX,
    LIBRARY_SUFFIX,
    NoLibraryError,
    is_library_name,
    libraries_in,
    path_list,
)
from shaderlink.files import read_bytes

LOADER_CACHE = "/etc/ld.so.cache"
_MULTIARCH = "lib/aarch64-linux-gnu" if OWN_ARCHITECTURE == "arm64" else "lib/x86_64-linux-gnu"
_BELOW_FOLDER = (
    *("", "lib", "lib64", "bin", "Bin", _MULTIARCH),
    *(f"{parent}{OWN_ARCHITECTURE}" for parent in ("bin/", "lib/", "")),
)


def _near_program(program: str) -> Iterator[str]:
    """The folders where packages keep a program's library.

    They are searched even if the loader would not look there now, since a build often sets LD_LIBRARY_PATH only for the
    command that runs the program.
    """
    for home in dict.fromkeys(os.path.dirname(each) for each in (os.path.realpath(program), os.path.abspath(program))):
        parent, own_name = os.path.split(home)
        root, parent_name = os.path.split(parent)
        yield home
        yield from (os.path.join(parent, each) for each in ("lib", "lib64", _MULTIARCH))
        if parent_name.lower() == "bin":  # bin/x64/dxc has its library in lib/x64.
            yield from (os.path.join(root, "lib", own_name), os.path.join(root, "lib"))
        elif parent_name.lower() == "tools":  # vcpkg has tools/directx-dxc/dxc.
            yield os.path.join(root, "bin" if IS_WINDOWS else "lib")


def _folders_known_to_ldconfig(name: str) -> list[str]:
    """The loader's cache lists the libraries of each folder in /etc/ld.so.conf, as paths that end with a NUL."""
    try:
        paths = os.fsdecode(read_bytes(LOADER_CACHE)).split("\0")
    except OSError:
        return []
    return [os.path.dirname(each) for each in paths if each.startswith("/") and each.endswith(f"/{name}")]


def _system_folders(name: str) -> list[str]:
    if IS_WINDOWS:
        return [os.path.join(os.environ.get("SYSTEMROOT", "C:\\Windows"), "System32"), *path_list("PATH")]
    if sys.platform == "darwin":
        return path_list("DYLD_FALLBACK_LIBRARY_PATH") or ["/usr/local/lib", "/usr/lib"]
    return [*_folders_known_to_ldconfig(name), "/usr/local/lib", f"/usr/{_MULTIARCH}", "/usr/lib64", "/usr/lib"]


def _folders_from_environment(program: str) -> list[str]:
    """The folders in LD_LIBRARY_PATH. Linux's loader also splits it at `;`, and takes an empty entry for `.`."""
    if sys.platform != "linux":
        return [] if IS_WINDOWS else path_list(LIBRARY_PATH_VARIABLE)
    value = os.environ.get(LIBRARY_PATH_VARIABLE, "")
    folders = [each or "." for each in value.replace(";", ":").split(":")] if value else []
    return expanded(folders, os.path.dirname(os.path.realpath(program)), *ORIGIN)


def _sets_library_path(script: str) -> bool:
    try:
        return f"{LIBRARY_PATH_VARIABLE}=".encode() in read_bytes(script)
    except OSError:
        return False


def _libraries_of_program(program: str, stems: tuple[str, ...]) -> Iterator[str]:
    header = read_executable(program)
    near = list(_near_program(program))
    if header and not header.is_native:  # The program is for another system, so this loader's folders do not apply.
        yield from libraries_in(near, *stems)
        return
    from_environment = _folders_from_environment(program)
    if header is None:
        # The program is a script. Nothing shows that it uses the system's library, so those folders are not searched.
        # If the script sets LD_LIBRARY_PATH itself, the variable's present value does not lead to its library either.
        yield from libraries_in(near if _sets_library_path(program) else [*from_environment, *near], *stems)
        return
    needed = [each for each in header.needed if any(is_library_name(os.path.basename(each), stem) for stem in stems)]
    # The program may name its library by a whole path, such as @executable_path/../lib/libdxcompiler.dylib.
    linked = [os.path.dirname(each) for each in needed if os.path.isabs(each)]
    folders = [*header.early_folders, *from_environment, *linked, *header.late_folders, *near]
    names = [os.path.basename(each) for each in needed]
    if names:
        yield from filter(os.path.isfile, (os.path.join(folder, names[0]) for folder in folders))
        # The name is often that of a symbolic link. An archive or a wheel may have kept only the link's target.
        yield from libraries_in(near, *stems)
    else:
        yield from libraries_in(folders, *stems)
    # We do not read which libraries a Windows program needs, so there the system's folders are always searched.
    for name in [f"{stem}.dll" for stem in stems] if IS_WINDOWS else names[:1]:
        yield from filter(os.path.isfile, (os.path.join(folder, name) for folder in _system_folders(name)))


def library_of(path: str, stems: tuple[str, ...]) -> str:
    name = os.path.basename(path).lower()
    if os.path.isdir(path):
        libraries = libraries_in((os.path.join(path, each) for each in _BELOW_FOLDER), *stems)
    elif name.endswith(LIBRARY_SUFFIX) or f"{LIBRARY_SUFFIX}." in name:
        libraries = iter([path])
    else:
        libraries = _libraries_of_program(path, stems)
    foreign = []
    for library in libraries:  # Like the loader, skip a library for another architecture.
        if not (why := why_foreign(library)):
            return library
        foreign.append(why)
    wanted = f"{LIBRARY_PREFIX}{stems[0]}{LIBRARY_SUFFIX}"
    where = f"in {path}" if os.path.isdir(path) else f"near {path}, or where its loader would look"
    raise NoLibraryError(foreign[0] if foreign else f"there is no {wanted} {where}")
