"""Reads `outputs`, and makes the units whose files hold many shaders."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from msgspec import structs

from shaderlink.config import naming
from shaderlink.config.nodes import Node, Problems, Text
from shaderlink.config.plugins import Plugins, name_and_options
from shaderlink.diagnostics import did_you_mean
from shaderlink.job import Bundle, Job, Link, PassSpec
from shaderlink.writers.table import BLOBS, WRITERS

if TYPE_CHECKING:
    from shaderlink.config.family import Family

_SUFFIX = re.compile(r"[\w.-]*[\w-]")


class UserWriter(NamedTuple):
    """A user's class in `outputs`."""

    spec: PassSpec
    suffixes: tuple[str, ...]


Outputs = tuple[str | UserWriter, ...]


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
        elif name in (*WRITERS, *BLOBS) and name is item:
            outputs.append(str(name))
        else:
            choices = [*WRITERS, *BLOBS]
            hint = did_you_mean(name, choices) or f"; choose from {', '.join(choices)}"
            why = "; it takes no options" if name in choices else hint
            problems.add(name, f"an item of 'outputs' cannot be '{name}'{why}")
    return tuple(dict.fromkeys(filter(None, outputs)))


def _bundles_of(family: Family) -> Iterator[Bundle]:
    base, options = family.base, family.options

    def path(ending: str) -> str:
        return naming.within_name_limit(base.stem, len(ending.encode())) + ending

    for output in options.outputs or ():
        if output == "blob":
            yield Bundle(path(options.blob_extension or ".bin"), "blob", (), base.variant)
        elif output == "blob-header":
            ending = options.header_extension or f"{options.blob_extension or base.extension}.h"
            yield Bundle(path(ending), "blob-header", (), base.variant, base.header_variable or base.shadermake_array)
        elif isinstance(output, UserWriter):
            stem = naming.within_name_limit(base.stem, max(len(each.encode()) for each in output.suffixes))
            yield Bundle(stem, "writer", (), base.variant, base.name, output.spec, output.suffixes)


def shared_files(built: Sequence[tuple[Family, Sequence[Job | Link]]], claims: naming.OutputClaims) -> list[Bundle]:
    """The blobs and the files of users' writers. Entries with one output share these, as ShaderMake's lines do."""
    bundles: dict[str, tuple[Bundle, list[str]]] = {}
    for family, shaders in built:
        for bundle in _bundles_of(family) if shaders else ():
            if bundle.id not in bundles or bundles[bundle.id][0].writer != bundle.writer:
                for path in bundle.outputs.values():
                    claims.claim(path, family.key, bundle.variant)
            bundles.setdefault(bundle.id, (bundle, []))[1].extend(each.id for each in shaders)
    return [structs.replace(bundle, members=tuple(members)) for bundle, members in bundles.values()]
