"""`shaderlink opt`."""

from __future__ import annotations

import os
import sys
from argparse import Namespace

from shaderlink.cli.inputs import read_input
from shaderlink.cli.status import DONE
from shaderlink.config.pipelines import parse_passes
from shaderlink.files import to_utf8
from shaderlink.job import Settings
from shaderlink.linker.requests import Derived, TransformText
from shaderlink.service.service import Service


def opt(arguments: Namespace) -> int:
    pipeline = parse_passes(arguments.passes, os.getcwd())
    name = "<stdin>" if arguments.file == "-" else arguments.file
    request = TransformText(
        to_utf8(read_input(arguments.file)), name, pipeline, arguments.convention, arguments.print_after_all
    )
    with Service(Settings(jobs=1), use_cache=False) as service:
        derived = service.runner.call(request, Derived)
    if derived.messages:
        print(derived.messages, file=sys.stderr)
    sys.stdout.buffer.write(derived.artifact.binary)
    return DONE
