"""`shaderlink import`."""

from __future__ import annotations

import os
import sys
from argparse import Namespace

from shaderlink.cli.status import DONE
from shaderlink.config.shadermake import import_config
from shaderlink.files import relative_path


def import_shadermake(arguments: Namespace) -> int:
    folder = os.path.dirname(os.path.abspath(arguments.file))
    include_dirs = [relative_path(each, folder) for each in arguments.include_dirs]
    sys.stdout.write(import_config(arguments.file, arguments.defines, include_dirs, arguments.shader_model))
    return DONE
