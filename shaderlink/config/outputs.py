"""Reads the key `outputs`."""

from __future__ import annotations

import re
from collections.abc import Sequence

from shaderlink.config.nodes import Node, Problems, Text
from shaderlink.config.options import Outputs, UserWriter
from shaderlink.config.plugins import Plugins, name_and_options
from shaderlink.diagnostics import did_you_mean
from shaderlink.writers.table import BLOBS, WRITERS

_SUFFIX = re.compile(r"[\w.-]*[\w-]")


def _user_writer(name: Text, options: Node, plugins: Plugins, problems: Problems) -> UserWriter | None:
    from shaderlink.writers.user import find_writer

    if (found := plugins.spec("writer", name, options, find_writer)) is None:
        return None
    suffixes = getattr(found[1], "suffixes", None)
    if not (
        isinstance(suffixes, tuple | list)
        and suffixes
        and all(isinstance(each, str) and _SUFFIX.fullmatch(each) for each in suffixes)
    ):
        problems.add(name, f"writer '{name}' must list the endings of its files in `suffixes`, such as ('.table.hpp',)")
        return None
    return UserWriter(found[0], tuple(dict.fromkeys(suffixes)))


def read_outputs(items: Sequence[Node], plugins: Plugins, problems: Problems) -> Outputs:
    outputs: list[str | UserWriter | None] = []
    for item in items:
        name, options = name_and_options(item) or (None, item)
        if name is None:
            problems.add(item, "an output is written 'name', or 'file.py:Class: {option: value}'")
        elif ":" in name or name.endswith(".py"):
            outputs.append(_user_writer(name, options, plugins, problems))
        elif name in (*WRITERS, *BLOBS) and name is item:  # A built-in output stands alone, without options.
            outputs.append(str(name))
        else:
            choices = [*WRITERS, *BLOBS]
            hint = did_you_mean(name, choices) or f"; choose from {', '.join(choices)}"
            why = "; it takes no options" if name in choices else hint
            problems.add(name, f"an item of 'outputs' cannot be '{name}'{why}")
    return tuple(dict.fromkeys(filter(None, outputs)))
