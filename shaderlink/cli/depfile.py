"""The file of `--depfile`, which make and ninja must both be able to read."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping, Sequence

from shaderlink.diagnostics import UsageError
from shaderlink.files import MISSING, absolute_path

# Make reads the characters in _SYNTAX as syntax. They cannot be escaped, because ninja would take make's escapes for a
# part of the name. The end of a name has more traps: make drops a space, reads `&:` and `::` as kinds of rule, and
# takes `a(b)` for a member of the archive `a`.
_BAD_ENDING = r"(?:[ &:]|\(.+\))$"
_SYNTAX = rf"[\x00-\x1f;=%|*?\\]|{_BAD_ENDING}"
_NOT_A_TARGET = re.compile(_SYNTAX)
_NOT_AN_INPUT = re.compile(rf"{_SYNTAX}|\[")  # Make would watch `a1.h` in place of `a[1].h`.
_CUT_BY_NINJA = re.compile(r"""["&'<>^`\x7f]""")  # Ninja ends a name at these. Since 1.12 it accepts the first three.
_ALWAYS = "shaderlink-always-runs"  # No such file exists, so a rule that has it as an input always runs.


def _with_slashes(path: str) -> str:
    return path.replace(os.sep, "/")


def _quoted(path: str) -> str:
    drive, rest = os.path.splitdrive(path)
    return (drive + re.sub(r"[ #:]", r"\\\g<0>", rest)).replace("$", "$$")


def _as_input(path: str) -> str:
    """Make a path absolute. Make would misread the end of the folder `Program Files (x86)`, so that gets a `/.`."""
    path = _with_slashes(absolute_path(path))
    return f"{path}/." if re.search(_BAD_ENDING, path) and os.path.isdir(path) else path


def refuse_unspellable(targets: Iterable[str]) -> None:
    """Raise UsageError for a target that a depfile cannot name. Left out, it would never be built again."""
    for target in targets:
        if found := _NOT_A_TARGET.search(_with_slashes(target)):
            raise UsageError(
                f"--depfile cannot have the target '{target}', because make and ninja have no common spelling for its "
                f"'{found[0]}'; name a file without that with --stamp"
            )


def depfile(targets: Sequence[str], inputs: Mapping[str, int], *, is_always_stale: bool) -> bytes:
    """The depfile's content. It lists folders too, because a new file in one may shadow a header or match a glob.

    An input that cannot be spelled is replaced by a file that never exists, so that the build always runs.
    """
    paths = sorted({_as_input(path) for path, seen in inputs.items() if seen != MISSING})
    spelled = [_quoted(path) for path in paths if not _NOT_AN_INPUT.search(path)]
    if is_always_stale or len(spelled) < len(paths):
        spelled.append(_ALWAYS)
    # The targets that ninja misreads go first. If it does not know the first target it just runs the command, but any
    # later one that it does not know is an error.
    ordered = sorted(targets, key=lambda target: not _CUT_BY_NINJA.search(target))
    rule = " ".join(_quoted(_with_slashes(each)) for each in ordered) + ":"
    rule += "".join(f" \\\n  {each}" for each in spelled)
    # With an empty rule for each input, make goes on when one has been deleted.
    return os.fsencode(rule + "\n" + "".join(f"{each}:\n" for each in spelled))
