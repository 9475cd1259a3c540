"""Finds a pass by the name that a config gives it."""

from __future__ import annotations

import dataclasses
from typing import Any

import msgspec

from shaderlink import plugins
from shaderlink.diagnostics import UsageError, did_you_mean
from shaderlink.ir import Module
from shaderlink.job import PassSpec
from shaderlink.passes.base import PassError
from shaderlink.passes.expect_exports import ExpectExports
from shaderlink.passes.internalize import Internalize
from shaderlink.passes.naming import Clone, Rename
from shaderlink.passes.remove_dead import RemoveDead
from shaderlink.passes.strip_export import StripExport

ENTRY_POINT_GROUP = "shaderlink.passes"
BUILT_IN: dict[str, type[Any]] = {
    "internalize": Internalize,
    "strip-export": StripExport,
    "remove-dead": RemoveDead,
    "rename": Rename,
    "clone": Clone,
    "expect-exports": ExpectExports,
}


def find_pass(name: str, folder: str) -> plugins.Loaded:
    """Find a pass by a built-in name, a Python entry point's name, `module:Class`, `file.py` or `file.py:Class`."""
    if name in BUILT_IN:
        return plugins.Loaded(BUILT_IN[name], "", {})
    reference = name
    if ":" not in name and not name.endswith(".py"):
        from importlib.metadata import entry_points

        installed = {each.name: each.value for each in entry_points(group=ENTRY_POINT_GROUP)}
        if name not in installed:
            raise UsageError(f"unknown pass '{name}'{did_you_mean(name, [*BUILT_IN, *installed])}")
        reference = installed[name]
    loaded = plugins.load(reference, folder)
    if not _is_pass(loaded.user_class):
        raise UsageError(f"'{name}' is not a pass: a pass is a dataclass with a method run(self, module)")
    return loaded


def _is_pass(candidate: object) -> bool:
    return isinstance(candidate, type) and dataclasses.is_dataclass(candidate) and hasattr(candidate, "run")


def run_pass(spec: PassSpec, module: Module, root: str) -> None:
    if spec.name in BUILT_IN:
        msgspec.json.decode(spec.options, type=BUILT_IN[spec.name]).run(module)
        return
    with plugins.working_in(folder := f"{root}/{spec.folder}"):
        if (loaded := find_pass(spec.name, folder)).code_digest != spec.code_digest:
            raise PassError("its code was edited during the build; build again")
        with loaded.in_use():
            msgspec.json.decode(spec.options, type=loaded.user_class).run(module)
