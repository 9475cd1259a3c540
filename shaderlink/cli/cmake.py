"""What passes between `shaderlink_add_shaders` and the command line. The other end is in `shaderlink/cmake`.

CMake's lists cannot hold every text: a semicolon cuts an item in two, and an open bracket swallows the items after it.
So lists come here in a file, and names go back one by one, each as the quoted argument of a call.
"""

from __future__ import annotations

import os
import re
from argparse import Namespace
from collections.abc import Iterable

from shaderlink.files import read_bytes

_BETWEEN_LISTS = "\x1e"
# CMake's side appends this to an item such as `C:\include\`, whose backslash would escape the semicolon after it.
_AFTER_A_LAST_BACKSLASH = "\x1f"


def _items(text: str) -> list[str]:
    items = re.split(r"(?<!\\);", text)
    return [each.replace("\\;", ";").replace(_AFTER_A_LAST_BACKSLASH, "") for each in items if each]


def read_lists(arguments: Namespace) -> None:
    """Add the caller's name, variants, include folders and macros from the `--cmake` file to `arguments`."""
    arguments.caller, *lists = os.fsdecode(read_bytes(arguments.cmake)).split(_BETWEEN_LISTS)
    for name, text in zip(("variant", "include_dirs", "defines"), lists, strict=False):
        # `target_compile_definitions` takes `-DNAME` for `NAME`, so projects keep lists in that form.
        items = [each.removeprefix("-D") if name == "defines" else each for each in _items(text)]
        setattr(arguments, name, [*getattr(arguments, name), *items])


def calls(command: str, paths: Iterable[str]) -> str:
    """CMake code that calls `command` with each path."""
    quoted = (re.sub(r'[\\"$]', r"\\\g<0>", path.replace(os.sep, "/")) for path in paths)
    return "".join(f'{command}("{each}")\n' for each in quoted)
