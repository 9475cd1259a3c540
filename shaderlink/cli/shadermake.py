"""`shaderlink-shadermake`: ShaderMake's command line and config, built as `shaderlink build` would."""

from __future__ import annotations

import argparse
import contextlib
import os
import shutil
import sys

from shaderlink.cli import finish, run_command
from shaderlink.cli.arguments import parse
from shaderlink.cli.status import FAILED
from shaderlink.compilers import table
from shaderlink.diagnostics import ShaderlinkError, UsageError, as_error, say
from shaderlink.importers.shadermake.options import (
    OUTPUT_KINDS,
    add_options,
    compiler_of,
    what_names_the_files,
    with_values_joined,
)


class _Parser(argparse.ArgumentParser):
    """Exits with status 1 for a wrong call, as ShaderMake does, where argparse would give 2."""

    def exit(self, status: int = 0, message: str | None = None) -> None:  # type: ignore[override]
        super().exit(min(status, 1), message)


def _warn(text: str) -> None:
    say(f"shaderlink: warning: {text}\n", sys.stderr)


def _read(words: list[str]) -> argparse.Namespace:
    parser = _Parser(prog="shaderlink-shadermake", description=__doc__, add_help=False, allow_abbrev=False)
    parser.add_argument("--help", action="help")
    parser.add_argument("-c", "--config", required=True, metavar="FILE.cfg")
    parser.add_argument("-o", "--out", required=True, metavar="DIR")
    add_options(parser, has_short_header=True)
    parser.add_argument(
        "--sortKeys",
        action=argparse.BooleanOptionalAction,
        help="sort the macros in a blob's keys, as ShaderMake's reader has done since April 2025",
    )
    parser.add_argument("stray", nargs="*", help=argparse.SUPPRESS)
    given = parser.parse_intermixed_args(["--help"] if words == ["-h"] else with_values_joined(words))
    for word in filter(None, given.stray):
        _warn(f"as in ShaderMake, '{word}' is ignored, because it belongs to no option")
    if not given.platform:
        parser.error("the following arguments are required: -p/--platform")
    if not any(getattr(given, each) for each in (*OUTPUT_KINDS, "blob")):
        parser.error("one of --binary, --header, --binaryBlob and --headerBlob is required")
    if given.sortKeys is None:
        # The versions of ShaderMake that had --blob did not sort a key's macros when they read a blob.
        given.sortKeys = not given.blob
    return given


def _variable_of(compiler: str) -> str:
    return f"SHADERLINK_{compiler.upper()}"


def _library_at(compiler: str, place: str) -> str:
    """The library that `SHADERLINK_DXC` or its like would choose if it were `place`. Raises UsageError if none."""
    variable = _variable_of(compiler)
    before, os.environ[variable] = os.environ.get(variable), place
    try:
        return table.find(compiler).files[0]
    except ShaderlinkError as error:
        raise UsageError(str(error).replace(variable, "--compiler", 1)) from None
    finally:
        if before is None:
            del os.environ[variable]
        else:
            os.environ[variable] = before


def _choose_compiler(given: argparse.Namespace) -> None:
    """Pass --compiler on by setting `SHADERLINK_DXC` or its like, because the worker processes read that too."""
    if given.compiler is None or os.path.basename(given.compiler).lower().removesuffix(".exe") == "shaderlink-dxc":
        return
    if not given.compiler:
        raise UsageError("--compiler is empty")
    compiler = compiler_of(given)
    program = given.compiler if os.path.exists(given.compiler) else shutil.which(given.compiler) or given.compiler
    if override := os.environ.get(variable := _variable_of(compiler)):
        with contextlib.suppress(UsageError):
            if os.path.samefile(_library_at(compiler, program), _library_at(compiler, override)):
                return
        _warn(f"{variable} is set, so {override} compiles in place of --compiler {given.compiler}")
        return
    _library_at(compiler, program)
    os.environ[variable] = os.path.abspath(program)
    if compiler == "slang" and not os.environ.get(_variable_of("dxc")):
        with contextlib.suppress(UsageError):  # Slang loads the DXC that lies beside it, if there is one.
            os.environ[_variable_of("dxc")] = _library_at("dxc", os.path.dirname(os.path.realpath(program)))


def run() -> None:
    given = _read(sys.argv[1:])
    try:
        _choose_compiler(given)
    except UsageError as error:
        say(f"{as_error(error)}\n", sys.stderr)
        finish(FAILED)
    flags = {"-k": getattr(given, "continue"), "-j1": given.serial, "-v": given.verbose}
    arguments = parse(["build", f"--out={given.out}", *filter(flags.get, flags), "--", given.config])
    arguments.shadermake, arguments.caller = given, what_names_the_files(given)
    run_command(arguments, highest_status=FAILED)
