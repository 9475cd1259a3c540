"""The commands and their options."""

from __future__ import annotations

import argparse
import sys

from shaderlink import __version__
from shaderlink.importers.shadermake.options import add_options, with_values_joined

SETTINGS = (
    "cache_dir",
    "cache_size",
    "cache_level",
    "remote",
    "remote_read_only",
    "cluster",
    "jobs",
    "timeout",
    "print_after_all",
)


def _shard(text: str) -> tuple[int, int]:
    index, _, count = text.partition("/")
    if not (index.isdecimal() and count.isdecimal() and 1 <= int(index) <= int(count)):
        raise argparse.ArgumentTypeError(f"'{text}' is not I/N with I counted from 1 to N")
    return int(index), int(count)


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a positive number")
    return int(text)


def _add_cache_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--cache-dir", metavar="DIR", help="the local cache (default: a per-user folder)")
    parser.add_argument("--cache-size", metavar="SIZE", help="its limit (default: 5G)")


def _add_plan_options(parser: argparse.ArgumentParser, *, has_out: bool = True) -> None:
    add = parser.add_argument
    add("config", nargs="?", default="shaderlink.yaml", metavar="CONFIG", help="default: shaderlink.yaml")
    if has_out:
        add("--out", "-o", default="build/shaders", metavar="DIR", help="the output folder (default: build/shaders)")
    add("--variant", action="append", default=[], metavar="NAME", help="one of the config's variants; may be repeated")
    add("-D", action="append", default=[], dest="defines", metavar="NAME[=VALUE]", help="a macro for every shader")
    add("-I", action="append", default=[], dest="include_dirs", metavar="DIR", help="one more folder to search")
    # CMake's `shaderlink_add_shaders` passes its variants, include folders and macros in this file.
    add("--cmake", metavar="FILE", help=argparse.SUPPRESS)


def _add_project_options(parser: argparse.ArgumentParser, *, has_out: bool = True) -> None:
    _add_plan_options(parser, has_out=has_out)
    add = parser.add_argument
    add("--jobs", "-j", metavar="N", help="compilers to run at once (default: one for each core)")
    add("--timeout", metavar="SECONDS", help="allowed for one compile (default: 600)")
    _add_cache_options(parser)
    add("--cache-level", metavar="N", help="1 to 3 give the compiler's own bytes, 4 an equivalent (default: 3)")
    add("--remote", metavar="URL", help="a shared cache: http(s)://, s3:// or a folder")
    add("--remote-read-only", action="store_const", const=True, help="never upload to it")


def _add_only(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--only", action="append", default=[], metavar="GLOB", help="take the shaders whose name or source matches"
    )


def _add_build_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--keep-going", "-k", action="store_true", help="build the others after a shader fails")
    _add_only(parser)
    add("--verbose", "-v", action="store_true", help="print for each job a dxc command that reproduces it")
    add("--shard", type=_shard, metavar="I/N", help="build one of N even parts, counted from 1")
    add("--cluster", metavar="ADDRESS", help="compile on this dask.distributed scheduler")
    add("--report", metavar="FILE", help="write a JSON report, on failure too")
    add("--junit", metavar="FILE", help="write JUnit XML")
    add("--github", action="store_true", help="print GitHub annotations (default under GitHub Actions)")
    add("--trace", metavar="FILE", help="write a timeline for Perfetto")
    add("--depfile", metavar="FILE", help="write a depfile for ninja, make or CMake")
    add("--stamp", metavar="FILE", help="touch this after a good build, and make it the depfile's target")
    add("--print-after-all", action="store_const", const=True, help="print the IR after each pass")
    add("--quiet", "-q", action="store_true", help="print only warnings and errors")


def parse(argv: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="shaderlink", description="Builds HLSL through DXC, never stale and never twice."
    )
    parser.add_argument("--version", action="version", version=f"shaderlink {__version__}")
    parser.set_defaults(**dict.fromkeys(SETTINGS), shadermake=None, caller="", cmake=None)
    commands = parser.add_subparsers(metavar="COMMAND", required=True)

    def command(name: str, handler: str, summary: str) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        added.set_defaults(handler=handler)
        return added

    build = command("build", "no_op:build", "build the shaders of a config")
    _add_project_options(build)
    _add_build_options(build)

    watch = command("watch", "watch:watch", "build, then build again on every save")
    _add_project_options(watch)
    _add_only(watch)
    for_programs = watch.add_mutually_exclusive_group().add_argument
    for_programs("--json", action="store_true", help="print one JSON line for each changed output")
    for_programs("--events", action="store_true", help="print JSON lines that tell a running game of each round")

    explain = command("explain", "explain:explain", "say what a build would do and why, without doing it")
    _add_project_options(explain)
    _add_only(explain)
    explain.add_argument("--report", metavar="FILE", help="write it as a JSON report")

    verify = command("verify", "verify:verify", "compile without the cache and compare with the outputs")
    _add_project_options(verify)
    verify.add_argument("--sample", type=_positive, metavar="N", help="check N shaders chosen at random")
    verify.add_argument("--seed", type=int, help="for --sample")

    diff = command("diff", "diff:diff", "list the shaders that differ between a git revision and the working tree")
    diff.add_argument("revision", metavar="REV", help="such as HEAD or origin/main")
    _add_project_options(diff, has_out=False)
    form = diff.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="list each permutation, as JSON")
    form.add_argument("--markdown", action="store_true", help="print a table for a pull request")

    opt = command("opt", "opt:opt", "run passes on LLVM text and print the result")
    opt.add_argument("file", metavar="FILE", help="a .ll file, or - for standard input")
    opt.add_argument("--passes", default="", metavar="LIST", help="such as 'internalize: {keep: [f]}, strip-export'")
    opt.add_argument(
        "--convention", choices=("external", "attribute", "visibility"), help="how the module spells export"
    )
    opt.add_argument("--print-after-all", action="store_true", help="print the IR after each pass, to standard error")

    inspect = command("inspect", "inspect:inspect", "show what is in a shader, a pack or a blob")
    inspect.add_argument("file", metavar="FILE")
    form = inspect.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true")
    form.add_argument("--dot", action="store_true", help="the call graph, for Graphviz")
    form.add_argument("--disassemble", "--disassembly", "-d", action="store_true", help="the listing")

    cache = command("cache", "cache:cache", "show, prune or clear the local cache")
    cache.add_argument("action", choices=("stats", "prune", "clear"))
    _add_cache_options(cache)

    wrap = command("wrap", "wrap:wrap", "build a library that stands in for DXC's, and compiles through the cache")
    wrap.add_argument("library", metavar="LIBRARY", help="such as dxcompiler.dll or libdxcompiler.so")
    wrap.add_argument("--out", "-o", required=True, metavar="DIR", help="gets the stand-in, and the real library")

    server = command("server", "server:server", "show or stop the servers behind shaderlink-dxc and the stand-in")
    # The help leaves out `address`, because only the library that `wrap` builds uses it.
    server.add_argument("action", choices=("status", "stop", "address"), metavar="status|stop")

    importer = command(
        "import", "importer:import_file", "print the YAML for a ShaderMake config or a Visual Studio project"
    )
    importer.add_argument("file", metavar="FILE.cfg|FILE.vcxproj")
    words = sys.argv[1:] if argv is None else argv
    # ShaderMake's many options are added only when they are needed, since adding them would slow down a no-op build.
    # None of them applies to a Visual Studio project.
    if words[:1] == ["import"] and not any(each.lower().endswith(".vcxproj") for each in words):
        add_options(importer)
        words = with_values_joined(words)

    outputs = command("outputs", "outputs:outputs", "list the files that a build would write, one a line")
    _add_plan_options(outputs)

    command("cmake-dir", "outputs:cmake_dir", "print the folder of shaderlinkConfig.cmake")
    command("schema", "schema:schema", "print the config's JSON Schema")
    command("doctor", "doctor:doctor", "show which compilers were found and what they can do")
    return parser.parse_args(words)


def state_name(arguments: argparse.Namespace) -> str:
    """The name under which the output folder keeps this build's ledger and stamp. Usually it is the config's path.

    Two CMake calls or two ShaderMake commands may build one config into one folder, each with outputs of its own. A
    build deletes what its ledger lists and its plan lacks, so with one ledger they would delete each other's files.
    `arguments.caller` tells them apart.
    """
    if arguments.caller:
        return f"{arguments.config}#{arguments.caller.encode(errors='replace').hex()}"
    return str(arguments.config)


def settings_in(arguments: argparse.Namespace) -> dict[str, object]:
    return {name: getattr(arguments, name) for name in SETTINGS}
