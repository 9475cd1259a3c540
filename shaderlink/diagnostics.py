"""Errors that reach users as a message, never as a traceback."""

from __future__ import annotations

import errno
import os

TYPE_CHECKING = False  # Importing `typing` would slow down a no-op build.
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import TextIO


class ShaderlinkError(Exception):
    """Base of every error that shaderlink raises on purpose."""


class UsageError(ShaderlinkError):
    """A wrong config, call or installation: no shader can be built."""


class ConfigError(UsageError):
    """Everything that is wrong with a config, one `file:line:column: error:` line each."""

    def __init__(self, problems: Iterable[str]) -> None:
        self.problems = tuple(dict.fromkeys(problems))
        super().__init__("\n".join(self.problems))

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.problems,)


class BuildError(ShaderlinkError):
    """One shader, link or file failed. Others may still build."""


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A suffix for a message that names the nearest choices, or nothing if none is near."""
    import difflib

    by_folded = {choice.casefold(): choice for choice in choices}
    near = difflib.get_close_matches(word.casefold(), by_folded, n=3, cutoff=0.6)
    if not near:
        return ""
    return "; did you mean " + " or ".join(f"'{by_folded[match]}'" for match in near) + "?"


def as_error(text: object) -> str:
    """The message in the form that editors and CI logs recognize."""
    message = str(text).rstrip()
    return message if "error" in message and ":" in message.partition("error")[2] else f"error: {message}"


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def first_few(items: Iterable[str]) -> str:
    """Such as `a, b, c and 2 more`."""
    distinct = list(dict.fromkeys(items))
    return ", ".join(distinct[:3]) + (f" and {len(distinct) - 3} more" if distinct[3:] else "")


def listed(noun: str, names: Iterable[str]) -> str:
    """Such as `functions a, b`."""
    distinct = list(dict.fromkeys(names))
    return f"{noun}{'s' if distinct[1:] else ''} {first_few(distinct)}"


def for_log(text: str) -> str:
    """Make text safe to print. A file name or a source line must not act as a terminal escape or as a CI command."""
    import re  # `re` is slow to import, and the launcher does not need it.

    text = re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", text)
    return re.sub(r"(?m)^(?=[^\S\n]*::)", "| ", re.sub(r"##(?=(?:vso|teamcity)?\[)", "## ", text))


def say(text: str, stream: TextIO | None, *, is_trusted: bool = False) -> None:
    """Print text, after `for_log` unless it `is_trusted`. A closed pipe, as after `| head`, is no error."""
    if stream is None:
        return
    try:
        stream.write(text if is_trusted else for_log(text))
        stream.flush()
    except OSError as error:
        if error.errno not in (errno.EPIPE, errno.EINVAL):  # Windows gives EINVAL for a closed pipe.
            raise
        os.dup2(nowhere := os.open(os.devnull, os.O_WRONLY), stream.fileno())
        os.close(nowhere)
