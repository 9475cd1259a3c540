r"""Keeps MSBuild on Linux and macOS from turning the backslashes of a macro into slashes.

Where a value starts like a path, MSBuild there rewrites all of it. So `$(Root)inc\sub /D NAME=\"sky\"` would define
NAME as `/sky/`. MSBuild leaves a backslash alone that is written as `%5C`, so it gets a copy of the file in which the
backslashes of macros are written that way.
"""

from __future__ import annotations

import re

_TEXT_OR_METADATA = re.compile(r'>[^<>]*</|(?:(?<=AdditionalOptions=")|(?<=PreprocessorDefinitions="))[^"]*')
_VALUE_OF_MACRO_OR_QUOTE = re.compile(r'=[^$;]*|\\+(?:"|&quot;)?')


def _escaped(piece: re.Match[str]) -> str:
    is_in_path = not piece[0].strip("\\")
    # MSBuild also turns `//` into `/`, which would break a URL in a macro.
    return piece[0] if is_in_path else piece[0].replace("\\", "%5C").replace("//", "/%2F")


def with_backslashes_escaped(project: str) -> bytes | None:
    """The project file with those backslashes escaped, or None if it needs no change. Line numbers stay the same.

    The result is UTF-8 whatever its XML declaration says, since MSBuild ignores that declaration.
    """
    changed = _TEXT_OR_METADATA.sub(lambda text: _VALUE_OF_MACRO_OR_QUOTE.sub(_escaped, text[0]), project)
    return None if changed == project else changed.encode(errors="surrogateescape")
