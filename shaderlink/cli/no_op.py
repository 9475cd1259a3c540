"""The start of `shaderlink build`: answers from the stamp if it can, before anything heavy is imported."""

from __future__ import annotations

import os
import sys
from argparse import Namespace

from shaderlink.engine.stamp import Stamp, state_path

NOTE_SEPARATOR = "\f"  # between what a no-op prints on standard error and on standard output


def build(arguments: Namespace) -> int:
    arguments.github |= os.environ.get("GITHUB_ACTIONS") == "true"
    stamp = None
    if not (
        arguments.report
        or arguments.junit
        or arguments.trace
        or arguments.depfile
        or arguments.stamp
        or arguments.shard
    ):
        told = {name: value for name, value in vars(arguments).items() if name not in ("jobs", "keep_going")}
        stamp = Stamp(state_path(arguments.out, arguments.config), told)
        if (note := stamp.note_if_current()) is not None:
            errors, _, output = note.partition(NOTE_SEPARATOR)
            sys.stderr.write(errors)
            sys.stdout.write(output)
            return 0
    from shaderlink.cli.build import build_in_full

    return build_in_full(arguments, stamp)
