"""Reads what a command's arguments name."""

from __future__ import annotations

import sys
from argparse import Namespace

from shaderlink.cli.arguments import settings_in
from shaderlink.config.model import Layer
from shaderlink.config.planner import load_plan, plan_from_shadermake
from shaderlink.config.settings import resolve_settings
from shaderlink.diagnostics import UsageError
from shaderlink.files import absolute_path, read_bytes
from shaderlink.job import Plan, Settings

_MAX_INPUT_BYTES = 2**30


def read_input(file: str) -> bytes:
    try:
        return sys.stdin.buffer.read() if file == "-" else read_bytes(file, _MAX_INPUT_BYTES)
    except OSError as error:
        raise UsageError(f"{file}: error: cannot read it: {error.strerror}") from None


def load(arguments: Namespace) -> tuple[Plan, Settings]:
    if arguments.shadermake:
        plan = plan_from_shadermake(arguments.config, arguments.shadermake)
    else:
        defines = (each.partition("=") for each in arguments.defines)
        added = Layer(
            include_dirs=tuple(map(absolute_path, arguments.include_dirs)),
            defines={name: value if equals else "1" for name, equals, value in defines},
        )
        plan = load_plan(arguments.config, arguments.variant, added=added)
    return plan, resolve_settings(plan.settings, settings_in(arguments))
