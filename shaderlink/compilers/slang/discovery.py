"""Finds Slang without loading it."""

from __future__ import annotations

import os

from shaderlink.compilers.discovery import (
    Installation,
    first_usable,
    how_to_get_extra,
    named_library,
    package_folder,
    programs_on_path,
)
from shaderlink.compilers.libraries import NoLibraryError, libraries_in
from shaderlink.diagnostics import BuildError

NAME = "Slang"
_STEMS = ("slang-compiler", "slang")
# Slang loads these to optimize SPIR-V and for `import glsl`, so they decide bytes too.
_COMPANIONS = ("slang-glslang", "slang-glsl-module")


def _installation(origin: str, library: str) -> Installation:
    folder = os.path.dirname(library) or "."
    # In newer releases, slang.dll only forwards to the library beside it, whose bytes must be the ones in the key.
    if os.path.basename(library).lower() == "slang.dll":
        library = next(libraries_in([folder], "slang-compiler"), library)
    companions = [each for stem in _COMPANIONS for each in list(libraries_in([folder], stem))[:1]]
    return Installation(origin, [library, *companions], is_optional=True)


def _from_the_extra() -> Installation:
    if (folder := package_folder("slangpy")) and (library := next(libraries_in([folder], *_STEMS), None)):
        return _installation("the extra 'slang'", library)
    raise BuildError(
        f"no Slang compiler was found. {how_to_get_extra('slang', 'Windows on x86-64, Linux or Apple silicon')}, or "
        "set SHADERLINK_SLANG to a slangc program, its library or its folder"
    )


def find() -> Installation:
    if named := os.environ.get("SHADERLINK_SLANG"):
        try:
            return _installation("SHADERLINK_SLANG", named_library(named, *_STEMS))
        except NoLibraryError as error:
            raise BuildError(f"SHADERLINK_SLANG names {named}, but {error}") from None
    places = (("slangc on PATH", program) for program in programs_on_path("slangc"))
    return first_usable(places, _STEMS, _installation, _from_the_extra)
