"""Reads what a command's arguments name."""

from __future__ import annotations

import sys
from argparse import Namespace

from shaderlink.cli.arguments import settings_in
from shaderlink.config.planner import load_plan
from shaderlink.config.settings import resolve_settings
from shaderlink.diagnostics import UsageError
from shaderlink.files import read_bytes
from shaderlink.job import Plan, Settings

_MAX_INPUT_BYTES = 2**30


def read_input(file: str) -> bytes:
    try:
        return sys.stdin.buffer.read() if file == "-" else read_bytes(file, _MAX_INPUT_BYTES)
    except OSError as error:
        raise UsageError(f"{file}: error: cannot read it: {error.strerror}") from None


def load(arguments: Namespace) -> tuple[Plan, Settings]:
    plan = load_plan(arguments.config, arguments.variant)
    return plan, resolve_settings(plan.settings, settings_in(arguments))
