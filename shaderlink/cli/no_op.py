"""The start of `shaderlink build`: answers from the stamp if it can, before anything heavy is imported."""

from __future__ import annotations

import os
import sys
from argparse import Namespace

from shaderlink.cli.status import DONE
from shaderlink.engine.stamp import Stamp, state_path

_OPTIONS_THAT_NEED_A_PLAN = ("report", "junit", "trace", "depfile", "stamp", "shard")


def build(arguments: Namespace) -> int:
    arguments.github |= os.environ.get("GITHUB_ACTIONS") == "true"
    stamp = None
    if not any(getattr(arguments, name) for name in _OPTIONS_THAT_NEED_A_PLAN):
        told = {name: value for name, value in vars(arguments).items() if name not in ("jobs", "keep_going")}
        stamp = Stamp(state_path(arguments.out, arguments.config), told)
        if (notes := stamp.notes_if_current()) is not None:
            for stream, note in zip((sys.stderr, sys.stdout), notes, strict=False):
                stream.write(note)
            return DONE
    from shaderlink.cli.build import build_in_full

    return build_in_full(arguments, stamp)
