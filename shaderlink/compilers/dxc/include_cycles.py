"""Keeps DXC's preprocessor from running for ever on headers that include each other without guards.

If `a.h` includes `b.h` and `c.h`, and both include `a.h`, a compile fails at once with "#include nested too deeply".
The preprocessor alone goes on after that error, and would take 2 to the power of 100 steps.
"""

from __future__ import annotations

import posixpath
from collections.abc import Mapping

from shaderlink.hlsl.source.text import SourceText

# Once any file is too deep, every file with these lines around it is empty.
_WITH_A_DEPTH_LIMIT = b"""#if __INCLUDE_LEVEL__ > 100
#define SHADERLINK_TOO_DEEP
#error
#endif
#ifndef SHADERLINK_TOO_DEEP
%s

#endif
"""


def _closes_a_cycle(newest: SourceText, texts: Mapping[str, SourceText]) -> bool:
    """Whether a file may include itself through files without guards. This goes by file names, whatever the folder."""
    if newest.has_include_guard:
        return False
    unguarded: dict[str, list[SourceText]] = {}
    for path, text in texts.items():
        if not text.has_include_guard:
            unguarded.setdefault(posixpath.basename(path).casefold(), []).append(text)
    pending = [newest]
    while pending:
        for name in pending.pop().mentioned_files:
            included = unguarded.pop(posixpath.basename(name).casefold(), [])
            if newest in included:
                return True
            pending += included
    return False


class CycleGuard:
    """Puts a depth limit on the file of each cycle that is read last. That changes the preprocessor's output."""

    def __init__(self) -> None:
        self.has_changed_a_file = False

    def limited(self, data: bytes, texts: Mapping[str, SourceText], path: str) -> bytes:
        if not (text := texts.get(path)) or not text.mentioned_files or not _closes_a_cycle(text, texts):
            return data
        self.has_changed_a_file = True
        return _WITH_A_DEPTH_LIMIT % data
