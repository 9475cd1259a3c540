"""The start of `shaderlink build`. If the stamp shows that no file has changed, it ends before any slow import."""

from __future__ import annotations

import os
import sys
from argparse import Namespace

from shaderlink.builder.stamp import Stamp, state_path
from shaderlink.cli.arguments import state_name
from shaderlink.cli.process import import_command
from shaderlink.cli.status import DONE
from shaderlink.diagnostics import say

_OPTIONS_THAT_NEED_A_PLAN = ("report", "junit", "trace", "depfile", "stamp", "shard", "only", "verbose")


def build(arguments: Namespace) -> int:
    arguments.github |= os.environ.get("GITHUB_ACTIONS") == "true"
    stamp = None
    if not any(getattr(arguments, name) for name in _OPTIONS_THAT_NEED_A_PLAN):
        options = {name: value for name, value in vars(arguments).items() if name not in ("jobs", "keep_going")}
        stamp = Stamp(state_path(arguments.out, state_name(arguments)), options, variants=arguments.variant)
        if (notes := stamp.notes_if_current()) is not None:
            for stream, note in zip((sys.stderr, sys.stdout), notes, strict=False):
                say(note, stream, is_trusted=True)
            return DONE
    status: int = import_command("build").build_in_full(arguments, stamp)
    return status
