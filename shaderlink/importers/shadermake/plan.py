"""Plans a ShaderMake config for `shaderlink-shadermake`, without writing a config of ours to disk."""

from __future__ import annotations

import os
from argparse import Namespace

from msgspec import structs

from shaderlink.config import nodes
from shaderlink.config.planner import plan_from_node
from shaderlink.files import absolute_path, fingerprint_before_reading
from shaderlink.importers.shadermake.options import PLATFORMS
from shaderlink.importers.shadermake.translate import Imported, import_config
from shaderlink.job import Bundle, Plan, Unit


def _as_node(imported: Imported, file: str) -> nodes.Pairs:
    """Each entry is placed at its own line of the ShaderMake config, so that an error in it names that line."""
    config = nodes.from_python(imported.top | {"variants": {each: {} for each in PLATFORMS}}, file, 0)
    assert isinstance(config, nodes.Pairs)
    entries = nodes.Pairs(
        (nodes.Text(name, file, line.line), nodes.from_python(entry, file, line.line))
        for name, (line, entry) in imported.shaders.items()
    )
    entries.start = config.start
    config.append((nodes.Text("shaders", file), entries))
    return config


def _with_unsorted_keys(unit: Unit) -> Unit:
    return structs.replace(unit, sorts_keys=False) if isinstance(unit, Bundle) else unit


def plan_from_shadermake(file: str, given: Namespace) -> Plan:
    """`given` is ShaderMake's command line. Each platform is a variant, so that several can share an output folder."""
    before_reading = fingerprint_before_reading(file)
    imported = import_config(file, given)
    plan = plan_from_node(_as_node(imported, file), os.path.dirname(absolute_path(file)), given.platform, file)
    return structs.replace(
        plan,
        units=plan.units if given.sortKeys else tuple(map(_with_unsorted_keys, plan.units)),
        fingerprints=plan.fingerprints | {absolute_path(file): before_reading},
        warnings=(*imported.warnings, *plan.warnings),
    )
