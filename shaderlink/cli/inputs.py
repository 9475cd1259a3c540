"""Reads the config or the input file that a command names."""

from __future__ import annotations

import os
import sys
from argparse import Namespace

from shaderlink.cli.arguments import settings_in
from shaderlink.config.model import Layer
from shaderlink.config.planner import load_plan
from shaderlink.config.settings import resolve_settings
from shaderlink.diagnostics import ConfigError, UsageError
from shaderlink.files import absolute_path, read_bytes
from shaderlink.job import Plan, Settings

_MAX_INPUT_BYTES = 2**30
_NO_CONFIG = (
    "shaderlink.yaml: error: cannot read it: there is no such file here. Name a config after the command, or write "
    "one, such as 'shaders: {sky: {source: sky.hlsl, profile: ps_6_0}}'"
)


def read_input(file: str) -> bytes:
    try:
        return sys.stdin.buffer.read() if file == "-" else read_bytes(file, _MAX_INPUT_BYTES)
    except OSError as error:
        raise UsageError(f"{file}: error: cannot read it: {error.strerror}") from None


def added_by(arguments: Namespace) -> Layer:
    """What `-I` and `-D` add to every shader."""
    defines = (each.partition("=") for each in arguments.defines)
    return Layer(
        include_dirs=tuple(map(absolute_path, arguments.include_dirs)),
        defines={name: value if equals else "1" for name, equals, value in defines},
    )


def load(arguments: Namespace) -> tuple[Plan, Settings]:
    if arguments.shadermake:
        from shaderlink.importers.shadermake.plan import plan_from_shadermake

        plan = plan_from_shadermake(arguments.config, arguments.shadermake)
    elif arguments.config == "shaderlink.yaml" and not os.path.lexists(arguments.config):
        raise ConfigError([_NO_CONFIG])
    else:
        plan = load_plan(arguments.config, arguments.variant, added=added_by(arguments))
    return plan, resolve_settings(plan.settings, settings_in(arguments))
