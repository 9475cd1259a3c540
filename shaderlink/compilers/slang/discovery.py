"""Finds Slang without loading it."""

from __future__ import annotations

import os

from shaderlink.compilers.discovery import Installation, libraries_in, library_for, package_folder
from shaderlink.diagnostics import BuildError

NAME = "Slang"


def find() -> Installation:
    named = os.environ.get("SHADERLINK_SLANG")
    place = named or package_folder("slangpy")
    if place and (library := library_for(place, "slang-compiler", "slang")):
        # Slang loads this one to optimize SPIR-V, so it decides bytes too.
        optimizer = list(libraries_in([os.path.dirname(library)], "slang-glslang"))[:1]
        return Installation(
            "SHADERLINK_SLANG" if named else "the extra 'slang'", [library, *optimizer], is_optional=True
        )
    if named:
        raise BuildError(f"SHADERLINK_SLANG names {named}, which has no Slang compiler library in or near it")
    raise BuildError(
        "no Slang compiler was found. Install shaderlink with its extra 'slang' (pip install \".[slang]\" in its "
        "checkout), or set SHADERLINK_SLANG to Slang's compiler library or its folder"
    )
