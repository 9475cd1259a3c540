"""Errors that reach users as a message, never as a traceback."""

from __future__ import annotations

from collections.abc import Iterable


class ShaderlinkError(Exception):
    """Base of every error that shaderlink raises on purpose."""


class UsageError(ShaderlinkError):
    """A wrong config, call or installation: no shader can be built."""


class ConfigError(UsageError):
    """Everything that is wrong with a config, one `file:line:column: error:` line each."""

    def __init__(self, problems: Iterable[str]) -> None:
        self.problems = tuple(dict.fromkeys(problems))
        super().__init__("\n".join(self.problems))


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
