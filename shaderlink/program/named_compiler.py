"""Reads the compiler in `shaderlink-dxc PATH/TO/dxc ARGS`."""

from __future__ import annotations

import contextlib
import os

from shaderlink.compilers.discovery import Installation, is_our_launcher, named_library
from shaderlink.compilers.dxc.discovery import STEMS, with_validator
from shaderlink.compilers.executable import read_executable
from shaderlink.compilers.libraries import NoLibraryError
from shaderlink.program.effects import ProgramError

_ORIGIN = "the command line"
# SDKs keep these beside DXC's library, which would then compile their commands.
_OTHER_COMPILERS = ("fxc", "slangc", "glslc", "glslang")
_SCRIPT_SUFFIXES = (".bat", ".cmd", ".ps1", ".py", ".sh")


def _has_name_of_dxc(path: str) -> bool:
    """Such as `dxc`, `dxc.exe`, `dxc-linux` or `dxc-3.7`, but not the source `dxc_test.hlsl`."""
    name = os.path.basename(path).lower().removesuffix(".exe")
    return name.startswith("dxc") and not os.path.splitext(name)[1].strip(".0123456789")


def _is_option(word: str) -> bool:
    """`/Ivendor/dxc` is an option. `/Data/tools/dxc` reads like one too, but is a path where `/Data` is a folder."""
    may_hold_a_path = word.startswith(("/I", "/F", "/D"))
    return word.startswith("-") or (may_hold_a_path and not os.path.isdir("/" + word.split("/")[1]))


def _is_program(path: str) -> bool:
    with open(path, "rb") as file:
        return file.read(2) == b"#!" or read_executable(path) is not None


def is_compiler(word: str, folder: str) -> bool:
    if _is_option(word) or not word:
        return False
    path = os.path.join(folder, word)
    if _has_name_of_dxc(word) or word.lower().endswith(_SCRIPT_SUFFIXES) or os.path.isdir(path):
        return True
    return os.path.isfile(path) and _is_program(path)


def _named(compiler: str, folder: str) -> Installation:
    if os.path.basename(compiler).lower().startswith(_OTHER_COMPILERS) and not os.path.isdir(
        os.path.join(folder, compiler)
    ):
        raise ProgramError(f"shaderlink-dxc stands in for dxc, and not for {compiler}")
    try:
        return with_validator(_ORIGIN, named_library(compiler, *STEMS, folder=folder))
    except NoLibraryError as error:
        raise ProgramError(f"the compiler {compiler} cannot be used, because {error}") from None


def _replaced_by_launcher(path: str) -> Installation | None:
    """A project may have put a link to this launcher in the place of its `dxc`, and kept the library."""
    with contextlib.suppress(NoLibraryError):
        if _has_name_of_dxc(path) and not os.environ.get("SHADERLINK_DXC"):
            return with_validator(_ORIGIN, named_library(path, STEMS[0]))
    return None


def take_compiler(own_path: str, words: list[str], folder: str) -> tuple[Installation | None, list[str]]:
    """The compiler, if the command names one, and DXC's own arguments. Relative paths start at `folder`."""
    if not (words and is_compiler(words[0], folder)):
        return _replaced_by_launcher(os.path.join(folder, own_path)), words
    if is_our_launcher(os.path.join(folder, words[0])):
        return take_compiler(words[0], words[1:], folder)  # A build may put the launcher before a command that has it.
    return _named(words[0], folder), words[1:]
