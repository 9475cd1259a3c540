"""Reads the compiler in `shaderlink-dxc PATH/TO/dxc ARGS`. A repeated command imports this, so it imports little."""

from __future__ import annotations

import contextlib
import os

from shaderlink.compilers.discovery import is_our_launcher, named_library
from shaderlink.compilers.dxc.discovery import STEMS
from shaderlink.compilers.executable import read_executable
from shaderlink.compilers.libraries import NoLibraryError
from shaderlink.launcher.effects import ProgramError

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


def is_compiler(word: str) -> bool:
    if _is_option(word):
        return False
    if _has_name_of_dxc(word) or word.lower().endswith(_SCRIPT_SUFFIXES) or os.path.isdir(word):
        return True
    return os.path.isfile(word) and _is_program(word)


def _library_of(compiler: str) -> str:
    if os.path.basename(compiler).lower().startswith(_OTHER_COMPILERS) and not os.path.isdir(compiler):
        raise ProgramError(f"shaderlink-dxc stands in for dxc, and not for {compiler}")
    try:
        return os.path.abspath(named_library(compiler, *STEMS))
    except NoLibraryError as error:
        raise ProgramError(f"the compiler {compiler} cannot be used, because {error}") from None


def _library_of_replaced_dxc(path: str) -> str | None:
    """A project may have put a link to this launcher in the place of its `dxc`, and kept the library."""
    with contextlib.suppress(NoLibraryError):
        if _has_name_of_dxc(path) and not os.environ.get("SHADERLINK_DXC"):
            return named_library(os.path.abspath(path), STEMS[0])
    return None


def take_compiler(own_path: str, words: list[str]) -> list[str]:
    """Returns DXC's own arguments. A compiler before them goes into SHADERLINK_DXC, which discovery reads first."""
    compiler, arguments = (words[0], words[1:]) if words and is_compiler(words[0]) else (None, words)
    if compiler and is_our_launcher(compiler) and arguments and is_compiler(arguments[0]):
        return take_compiler(compiler, arguments)  # A build may put the launcher before a command that has it already.
    if compiler and not is_our_launcher(compiler):
        os.environ["SHADERLINK_DXC"] = _library_of(compiler)
    elif library := _library_of_replaced_dxc(compiler or own_path):
        os.environ["SHADERLINK_DXC"] = library
    return arguments
