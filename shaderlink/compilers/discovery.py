"""Searches for compiler libraries without loading them. A no-op build imports this, so it imports little.

If the user names a compiler, it is used or the build fails. A compiler that a search finds may be passed over, but only
with a warning, since the next one would write other bytes.

A library's *stem* is its name without prefix, suffix or version: `dxcompiler` for `libdxcompiler.so.3`.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from importlib.machinery import PathFinder

from shaderlink.compilers.libraries import (
    IS_WINDOWS,
    NoLibraryError,
    path_list,
)
from shaderlink.diagnostics import ShaderlinkError

# SCons restores sys.path before it builds, so remember where packages were found.
IMPORT_PATH = [os.path.abspath(each) for each in sys.path]

_NEWEST_PYTHON_WITH_WHEELS = (3, 14)  # The markers of the extras in pyproject.toml say the same.


class Installation:
    """Where a compiler is, and how it was found. If an optional one does not work, only its own shaders fail."""

    def __init__(
        self, origin: str, files: Iterable[str], pinned_digests: Iterable[str] = (), *, is_optional: bool = False
    ) -> None:
        self.origin, self.is_optional = origin, is_optional
        self.files = tuple(os.path.abspath(each) for each in files)  # The library, then any that it loads.
        self.pinned_digests = tuple(pinned_digests)
        self.notice = ""  # What the first build with this compiler tells the user.
        self.warnings: tuple[str, ...] = ()  # One for each compiler that the search passed over.
        # Call this if the compiler does not load, with the reason, to get the next one that the search finds. It is
        # None if no other compiler may take this one's place.
        self.search_on: Callable[[str], Installation] | None = None


def is_our_launcher(path: str) -> bool:
    """Whether `path` is `shaderlink-dxc`, which people link under the name `dxc`. It has no DXC library to find."""
    return os.path.basename(os.path.realpath(path)).lower().removesuffix(".exe") == "shaderlink-dxc"


def _as_program(name: str) -> str:
    return f"{name}.exe" if IS_WINDOWS and not name.lower().endswith(".exe") else name


def programs_on_path(name: str) -> Iterator[str]:
    seen = set()
    for program in filter(os.path.isfile, (os.path.join(each, _as_program(name)) for each in path_list("PATH"))):
        if (real := os.path.realpath(program)) not in seen and not is_our_launcher(real):
            seen.add(real)
            yield program


def library_of(path: str, *stems: str) -> str:
    """Find the library for `path`, which is the library itself, a folder or a program. Raises NoLibraryError."""
    if not os.path.exists(path):
        raise NoLibraryError(f"{path} does not exist")
    from shaderlink.compilers import loader  # Imported late, so that a no-op build seldom pays for it.

    return loader.library_of(path, stems)


def library_or_none(path: str, *stems: str) -> str | None:
    try:
        return library_of(path, *stems)
    except NoLibraryError:
        return None


def named_library(name: str, *stems: str, folder: str = "") -> str:
    """Like `library_of`, for a name that the user gave. It may be relative to `folder`, or a program on PATH."""
    is_bare, path = not os.path.dirname(name), os.path.join(folder, name)
    if is_bare and (program := next(programs_on_path(name), None)):
        # A folder `dxc` in the current folder may be what is meant, but only if it holds the compiler.
        return library_or_none(path, *stems) or library_of(program, *stems)
    if os.path.isfile(_as_program(path)):
        return library_of(_as_program(path), *stems)
    if is_bare and not os.path.exists(path):
        raise NoLibraryError(f"{name} does not exist, and is not on PATH")
    return library_of(path, *stems)


def first_usable(
    places: Iterable[tuple[str, str]],
    stems: tuple[str, ...],
    installation_of: Callable[[str, str], Installation],
    last_resort: Callable[[], Installation],
) -> Installation:
    """Find the first of `places` that has the library.

    Each place is a pair: its origin for messages, such as "the Vulkan SDK", and the path of a program or a folder.
    `installation_of` takes an origin and a library. `last_resort` gives the compiler to use when no place has one, or
    raises an error that says how to get one.
    """
    remaining, passed_over, tried = iter(places), list[str](), set[str]()

    def search() -> Installation:
        for origin, place in remaining:
            try:
                library = library_of(place, *stems)
            except NoLibraryError as error:
                if os.path.isfile(place):  # A folder draws no warning, since an SDK need not have this compiler.
                    passed_over.append(f"{place} ({origin}) is passed over, because {error}")
                continue
            if (real := os.path.realpath(library)) not in tried:
                tried.add(real)
                return with_fallback(installation_of(origin, library), place)
        try:
            return with_warnings(last_resort())
        except ShaderlinkError as error:
            raise type(error)(". ".join([str(error), *passed_over])) from None

    def with_fallback(found: Installation, place: str) -> Installation:
        def search_on(why: str) -> Installation:
            passed_over.append(f"{place} ({found.origin}) is passed over, because {why}")
            return search()

        found.search_on = search_on
        return with_warnings(found)

    def with_warnings(found: Installation) -> Installation:
        used = f"{found.files[0]} (from {found.origin}) is used instead"
        found.warnings = tuple(f"{each}. {used}" for each in passed_over)
        return found

    return search()


def package_folder(name: str) -> str | None:
    spec = PathFinder.find_spec(name, IMPORT_PATH)
    return next(iter(spec.submodule_search_locations or ()), None) if spec else None


def how_to_get_extra(extra: str, platforms: str) -> str:
    """Advice on installing a pip extra. It has no full stop, so that the caller can add ", or set ..."."""
    newest = "{}.{}".format(*_NEWEST_PYTHON_WITH_WHEELS)
    if sys.version_info[:2] > _NEWEST_PYTHON_WITH_WHEELS:
        own = "{}.{}".format(*sys.version_info[:2])
        return f"The extra '{extra}' brings none on Python {own}. Install it under Python {newest} or earlier"
    return f"On {platforms}, install shaderlink with its extra '{extra}' (pip install \".[{extra}]\" in its checkout)"
