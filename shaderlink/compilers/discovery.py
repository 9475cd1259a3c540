"""Searches for compiler libraries without loading them. A no-op build imports this, so it imports little.

A compiler that the user names is used, or is an error. One that a search comes upon may be passed over, but never in
silence, since the next one would write other bytes.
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
        # Goes on with the search, given the reason why this compiler does not load. None if there is to be no other.
        self.search_on: Callable[[str], Installation] | None = None


def is_our_launcher(path: str) -> bool:
    """People put `shaderlink-dxc` where `dxc` was, or link it under that name. It has no library of its own."""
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
    """The library that `path` is, holds as a folder, or would load as a program. Raises NoLibraryError."""
    if not os.path.exists(path):
        raise NoLibraryError(f"{path} does not exist")
    from shaderlink.compilers import loader  # A no-op build needs it only where there is something to look at.

    return loader.library_of(path, stems)


def library_for(path: str, *stems: str) -> str | None:
    try:
        return library_of(path, *stems)
    except NoLibraryError:
        return None


def named_library(name: str, *stems: str, folder: str = "") -> str:
    """Like `library_of`, but a program may be named as a shell in `folder` would take it, such as `dxc` on PATH."""
    is_bare, path = not os.path.dirname(name), os.path.join(folder, name)
    if is_bare and (program := next(programs_on_path(name), None)):
        # A folder `dxc` in the current folder may be what is meant, but only if it holds the compiler.
        return library_for(path, *stems) or library_of(program, *stems)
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
    """Search `places`, each an origin with a program or a folder. `installation_of` takes an origin and a library.

    `last_resort` gives the compiler to use when no place has one, or raises an error that says how to get one.
    """
    remaining, passed_over, tried = iter(places), list[str](), set[str]()

    def search() -> Installation:
        for origin, place in remaining:
            try:
                library = library_of(place, *stems)
            except NoLibraryError as error:
                if os.path.isfile(place):  # An SDK need not have this compiler at all.
                    passed_over.append(f"{place} ({origin}) is passed over, because {error}")
                continue
            if (real := os.path.realpath(library)) not in tried:
                tried.add(real)
                return may_not_load(installation_of(origin, library), place)
        try:
            return with_warnings(last_resort())
        except ShaderlinkError as error:
            raise type(error)(". ".join([str(error), *passed_over])) from None

    def may_not_load(found: Installation, place: str) -> Installation:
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
    """The start of a sentence, which goes on with the other way to get the compiler."""
    newest = "{}.{}".format(*_NEWEST_PYTHON_WITH_WHEELS)
    if sys.version_info[:2] > _NEWEST_PYTHON_WITH_WHEELS:
        own = "{}.{}".format(*sys.version_info[:2])
        return f"The extra '{extra}' brings none on Python {own}. Install it under Python {newest} or earlier"
    return f"On {platforms}, install shaderlink with its extra '{extra}' (pip install \".[{extra}]\" in its checkout)"
