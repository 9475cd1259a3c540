"""`shaderlink-shadermake`: ShaderMake's command line and config, built as `shaderlink build` would."""

from __future__ import annotations

import argparse
import os
import sys

from shaderlink.cli import run_command
from shaderlink.cli.arguments import parse
from shaderlink.compilers.discovery import library_for
from shaderlink.config.shadermake_options import add_options, with_compiler_options_joined


class _Parser(argparse.ArgumentParser):
    """It fails with ShaderMake's status."""

    def exit(self, status: int = 0, message: str | None = None) -> None:  # type: ignore[override]
        super().exit(min(status, 1), message)


def _read(words: list[str]) -> argparse.Namespace:
    parser = _Parser(prog="shaderlink-shadermake", description=__doc__, add_help=False, allow_abbrev=False)
    parser.add_argument("--help", action="help")
    parser.add_argument("-c", "--config", required=True, metavar="FILE.cfg")
    parser.add_argument("-o", "--out", required=True, metavar="DIR")
    add_options(parser, has_short_header=True)
    given = parser.parse_args(["--help"] if words == ["-h"] else with_compiler_options_joined(words))
    if not given.platform:
        parser.error("the following arguments are required: -p/--platform")
    if not (given.binary or given.header or given.binaryBlob or given.headerBlob):
        parser.error("one of --binary, --header, --binaryBlob and --headerBlob is required")
    return given


def run() -> None:
    given = _read(sys.argv[1:])
    variable, stems = (
        ("SHADERLINK_SLANG", ("slang-compiler", "slang")) if given.slang else ("SHADERLINK_DXC", ("dxcompiler",))
    )
    if given.platform == "DXBC":
        variable, stems = "SHADERLINK_FXC", ("d3dcompiler_47",)
    if given.compiler and not os.environ.get(variable) and (library := library_for(given.compiler, *stems)):
        os.environ[variable] = library
    flags = {"-k": getattr(given, "continue"), "-j1": given.serial, "-v": given.verbose}
    # Each platform is a variant, so that they can share an output folder.
    arguments = parse(
        ["build", f"--out={given.out}", f"--variant={given.platform}", *filter(flags.get, flags), "--", given.config]
    )
    arguments.shadermake = given
    run_command(arguments, highest_status=1)
