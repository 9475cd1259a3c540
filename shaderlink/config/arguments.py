"""Checks a list of DXC's arguments where it was written. Each is honoured or refused; none is dropped."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from shaderlink.compilers.arguments import Argument, dashed_spelling, read_arguments, split_item
from shaderlink.compilers.fxc.arguments import KNOWN
from shaderlink.compilers.options import WITHOUT_EFFECT
from shaderlink.config.nodes import Problems

_FOLDER_BESIDE_OUTPUT = re.compile(r"(?:\w[\w.-]*/)+")


class CheckedArguments(NamedTuple):
    """A list of arguments, with `-I` and `-spirv` taken out because a config has `include_dirs` and `target`."""

    words: tuple[str, ...] = ()
    folders: tuple[str, ...] = ()
    asks_for_spirv: bool = False


def _why_refused(argument: Argument, key: str) -> str:
    """Why the argument may not stand under the config's key `key`, or "" if it may."""
    option = argument.option
    if argument.is_input:
        if dashed := dashed_spelling(argument.words[0]):
            return f"DXC takes it for a file name; write '{dashed}'"
        if argument.words[0].startswith("@"):
            return "DXC reads no response file; list the arguments here, or in an included config"
        return "DXC takes it for the name of a source; an option that is new to shaderlink starts with '-'"
    if option is None:
        return ""
    if option.name == "Fd" and key != "link" and _FOLDER_BESIDE_OUTPUT.fullmatch("".join(argument.values)):
        return ""
    if option.name == "spirv" and key != "args" and key != "spirv_args":
        return "a shader chooses its target with 'target'"
    if option.name == "encoding" and not argument.lacks_values and argument.values[0].lower() != "utf8":
        return "a source says its encoding with a byte-order mark, and messages are UTF-8"
    if key == "link" and option.reads:
        return f"DXC's linker reads no {option.reads}"
    if key == "slang_args" and option.reads in ("file", "folder"):
        return "put it into 'args'"
    return option.refusal


def checked_arguments(
    written: Sequence[str], key: str, path_of: Callable[[str, str], str], problems: Problems
) -> CheckedArguments:
    """Check the arguments of one key, and report those that are refused.

    `key` is the config's key, such as `spirv_args`, or "link" for the `args` of a link. `path_of(item, path)` makes a
    path that was written in `item` relative to the folder of the main config.
    """
    if not written:
        return CheckedArguments()
    # One item may hold several words, as `-HV 2021` does. Errors point to the item, which knows its line.
    words_and_items = [(str(word), item) for item in written for word in split_item(item)]
    words: list[str] = []
    folders: list[str] = []
    position, asks_for_spirv = 0, False
    for argument in read_arguments([word for word, _ in words_and_items]):
        _, item = words_and_items[position]
        position += len(argument.words)
        if argument.words == ("",):  # DXC takes an empty word only as an option's value.
            continue
        reads = argument.option.reads if argument.option else ""
        if why := _why_refused(argument, key):
            problems.add(item, f"the argument '{argument.words[0]}' is not allowed: {why}")
        elif argument.lacks_values:
            problems.add(item, f"the argument '{argument.words[0]}' lacks its value")
        elif reads == "folder":
            folders.append(path_of(item, argument.values[0]))
        elif reads == "file":
            words += argument.with_value(path_of(item, argument.values[0])).words
        elif argument.name == "spirv":
            asks_for_spirv = key == "args"
        elif argument.name not in WITHOUT_EFFECT or (key == "dxbc_args" and argument.name in KNOWN):
            words += argument.words
    return CheckedArguments(tuple(words), tuple(folders), asks_for_spirv)
