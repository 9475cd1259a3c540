"""The small commands: `opt`, `cache`, `import`, `schema` and `doctor`."""

from __future__ import annotations

import json
import os
import sys
from argparse import Namespace

from shaderlink import __version__, include_dir
from shaderlink.cache.folder import FolderStore, default_folder
from shaderlink.cli.arguments import settings_in
from shaderlink.compilers.discovery import find_slang
from shaderlink.config.pipelines import parse_passes
from shaderlink.config.schema import json_schema
from shaderlink.config.settings import resolve_settings
from shaderlink.config.shadermake import import_config
from shaderlink.diagnostics import BuildError, UsageError
from shaderlink.engine.engine import Engine
from shaderlink.engine.protocol import Derived, TransformText
from shaderlink.files import read_bytes, relative_path, to_utf8
from shaderlink.job import Settings

_MAX_INPUT_BYTES = 2**30


def read_input(file: str) -> bytes:
    try:
        return sys.stdin.buffer.read() if file == "-" else read_bytes(file, _MAX_INPUT_BYTES)
    except OSError as error:
        raise UsageError(f"{file}: error: cannot read it: {error.strerror}") from None


def opt(arguments: Namespace) -> int:
    pipeline = parse_passes(arguments.passes, os.getcwd())
    name = "<stdin>" if arguments.file == "-" else arguments.file
    request = TransformText(
        to_utf8(read_input(arguments.file)), name, pipeline, arguments.convention, arguments.print_after_all
    )
    with Engine(Settings(jobs=1), use_cache=False) as engine:
        derived = engine.call(request, Derived)
    if derived.messages:
        print(derived.messages, file=sys.stderr)
    sys.stdout.buffer.write(derived.artifact.binary)
    return 0


def _mebibytes(size: int) -> str:
    return f"{size / 2**20:,.1f} MiB"


def cache(arguments: Namespace) -> int:
    settings = resolve_settings(Settings(), settings_in(arguments))
    store = FolderStore(settings.cache_dir or default_folder())
    if arguments.action != "stats" and os.path.isdir(store.folder):
        removed = store.prune(settings.cache_size if arguments.action == "prune" else -1)
        print(f"removed  {len(removed)} entries, {_mebibytes(sum(each.size for each in removed))}")
    entries = store.entries()
    size = sum(each.size for each in entries)
    print(f"folder   {store.folder}\nentries  {len(entries)}")
    print(f"size     {_mebibytes(size)} of {_mebibytes(settings.cache_size)}")
    return 0


def import_shadermake(arguments: Namespace) -> int:
    folder = os.path.dirname(os.path.abspath(arguments.file))
    include_dirs = [relative_path(each, folder) for each in arguments.include_dirs]
    sys.stdout.write(import_config(arguments.file, arguments.defines, include_dirs, arguments.shader_model))
    return 0


def schema(_: Namespace) -> int:
    print(json.dumps(json_schema(), indent=2))
    return 0


def doctor(_: Namespace) -> int:
    settings = resolve_settings(Settings(), {})
    try:
        slang = "{0.files[0]} (from {0.origin})".format(find_slang())
    except BuildError as error:
        slang = str(error)

    def show(name: str, value: str) -> None:
        print(f"{name:13}{value}", flush=True)

    show("shaderlink", f"{__version__} on Python {sys.version.split()[0]}")
    show("cache", settings.cache_dir or default_folder())
    show("pack reader", os.path.join(include_dir(), "shaderlink_pack.h"))
    show("Slang", slang)
    with Engine(Settings(jobs=1), use_cache=False) as engine:
        dxc = engine.toolchain.get("dxc")
        show("DXC", f"{dxc.files[0]} (from {dxc.origin})")
        show("  sha256", dxc.digests[0])
        identity = engine.identity()
    show("  version", identity.version)
    show("  validator", dxc.files[1] if dxc.files[1:] else "built in")
    show("  signs", "yes" if identity.signs else "no; shaderlink signs what passes validation")
    show("  links", "yes" if identity.links else "no")
    return 0
