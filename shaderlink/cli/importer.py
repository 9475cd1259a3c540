"""`shaderlink import`."""

from __future__ import annotations

import sys
from argparse import Namespace

from shaderlink.cli.status import DONE
from shaderlink.diagnostics import say
from shaderlink.importers.printing import as_yaml
from shaderlink.importers.shadermake.translate import import_config
from shaderlink.importers.vcxproj import import_project


def import_file(arguments: Namespace) -> int:
    if arguments.file.lower().endswith(".vcxproj"):
        (config, warnings), notes = import_project(arguments.file), ["Build it with --variant."]
    else:
        top, shaders, warnings, notes = import_config(arguments.file, arguments)
        config = top | {"shaders": {name: entry for name, (_, entry) in shaders.items()}}
    say("".join(f"shaderlink: warning: {each}\n" for each in warnings), sys.stderr)
    sys.stdout.write(
        as_yaml(
            config, ["Paths are relative to this file: keep it beside the one that it came from.", *notes, *warnings]
        )
    )
    return DONE
