"""What the `dxc` program adds to its arguments before it calls the library. Users expect the program's result."""

from __future__ import annotations

import re
from typing import NamedTuple

from shaderlink.compilers.arguments import parse

EMBEDS_DEBUG_INFORMATION = (
    "warning: no output provided for debug - embedding PDB in shader container.  Use -Qembed_debug to silence this "
    "warning."
)
_OLD_PROFILE = re.compile(r"(?:[vpgc]s_4_[01]|[vpgchd]s_5_[01])")


class ForLibrary(NamedTuple):
    """A profile and arguments under which the library does what the program would."""

    profile: str
    words: tuple[str, ...]
    warning: str


def as_the_program(profile: str, words: tuple[str, ...]) -> ForLibrary:
    arguments, warning = parse(profile, words), ""
    if _OLD_PROFILE.fullmatch(profile):
        if not profile.endswith("5_1"):
            words += ("-flegacy-resource-reservation",)
        profile, warning = f"{profile[:2]}_6_0", "warning: Promoting older shader model profile to 6.0 version."
    # Under -Zi without -Fd, the program embeds the debug information. SPIR-V always has it embedded.
    has_pdb = any(arguments.values("Fd")[-1:])
    if arguments.has("Zi") and not has_pdb and not arguments.has("Qembed_debug", "Qstrip_debug", "spirv"):
        words += ("-Qembed_debug",)
    return ForLibrary(profile, words, warning)
