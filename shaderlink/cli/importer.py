"""`shaderlink import`."""

from __future__ import annotations

import sys
from argparse import Namespace

from shaderlink.cli.status import DONE
from shaderlink.diagnostics import UsageError, say
from shaderlink.importers.printing import as_yaml
from shaderlink.importers.shadermake.options import compiler_of
from shaderlink.importers.shadermake.translate import import_config
from shaderlink.importers.vcxproj import import_project

_OTHER_FILES_OF_VISUAL_STUDIO = (".sln", ".slnx", ".vcxitems", ".props", ".targets", ".filters", ".vcproj")


def import_file(arguments: Namespace) -> int:
    if arguments.file.lower().endswith(".vcxproj"):
        config, warnings = import_project(arguments.file)
        notes = ["Build it with --variant."]
    elif arguments.file.lower().endswith(_OTHER_FILES_OF_VISUAL_STUDIO):
        raise UsageError(f"{arguments.file}: error: it is no project; import each .vcxproj that has shaders")
    else:
        top, shaders, warnings, notes = import_config(arguments.file, arguments)
        if arguments.compiler:
            variable = f"SHADERLINK_{compiler_of(arguments).upper()}"
            warnings.append(f"a config cannot name a compiler, so set {variable} to {arguments.compiler}")
        config = top | {"shaders": {name: entry for name, (_, entry) in shaders.items()}}
    say("".join(f"shaderlink: warning: {each}\n" for each in warnings), sys.stderr)
    sys.stdout.write(
        as_yaml(
            config, ["Paths are relative to this file: keep it beside the one that it came from.", *notes, *warnings]
        )
    )
    return DONE
