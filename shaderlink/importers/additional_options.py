"""Reads the `AdditionalOptions` of an `FxCompile` item into arguments, each option together with its values."""

from __future__ import annotations

import os
import re

from shaderlink.compilers.arguments import Argument, read_arguments

_PIECE_OF_COMMAND = re.compile(r'(\\*)"|\\+|\s+|[^\\"\s]+')
_QUOTE_AFTER_A_FOLDER = re.compile(r'(?<=/)\\"(?!\S)')


class UnclosedQuoteError(Exception):
    """A command line has an opening quote without a closing one."""


def _windows_words(command: str) -> list[str]:
    r"""Splits a command line as a Windows program does: quotes group words, and `\"` is a quote in a word."""
    words: list[str] = []
    is_quoted, is_between_words = False, True
    for piece in _PIECE_OF_COMMAND.finditer(command):
        if piece[0].isspace() and not is_quoted:
            is_between_words = True
            continue
        if is_between_words:
            words.append("")
            is_between_words = False
        if (backslashes := piece[1]) is None:
            words[-1] += piece[0]
        elif is_quoted and _QUOTE_AFTER_A_FOLDER.match(command, piece.start()):
            # This is the end of `"$(OutDir)\"`. In Visual Studio `$(OutDir)` ends in a backslash, so the quote follows
            # two backslashes and closes the word. Here the folder ends in `/`, and the quote only looks escaped.
            is_quoted = False
        elif len(backslashes) % 2:
            words[-1] += backslashes[1::2] + '"'
        else:
            words[-1] += backslashes[1::2]
            is_quoted = not is_quoted
    if is_quoted:
        raise UnclosedQuoteError
    return words


def _is_option(word: str) -> bool:
    """Whether a word is an option. On Linux and macOS, the path `/Data/game/` must not be taken for `/D ata/game/`."""
    if not word.startswith("/"):
        return bool(re.match(r"--?[A-Za-z]", word))
    first_name, slash, _ = word[1:].partition("/")
    is_path = os.name != "nt" and slash and os.path.isdir(f"/{first_name}")
    return not is_path and any(each.option for each in read_arguments([word]))


def additional_arguments(text: str) -> list[Argument]:
    # An empty property turns `/I $(Sdk) /Zpr` into `/I /Zpr`, so an option is never read as the value of another.
    runs: list[list[str]] = [[]]
    for word in _windows_words(text):
        if _is_option(word):
            runs.append([])
        runs[-1].append(word)
    arguments: list[Argument] = []
    for each in (argument for run in runs for argument in read_arguments(run)):
        # DXC's table reads an option that only FXC has, such as `/Fx listing.asm`, as two input files. They are joined,
        # so that they are left out together with one warning.
        if each.is_input and not each.words[0].startswith("/") and arguments and arguments[-1].is_input:
            arguments[-1] = Argument(None, (), arguments[-1].words + each.words)
        else:
            arguments.append(each)
    return arguments
