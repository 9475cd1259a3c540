"""Translates the `FxCompile` items of a Visual Studio project. Each of its configurations becomes a variant."""

from __future__ import annotations

import functools
import itertools
import os
import re
import tempfile
from pathlib import Path

from shaderlink.config.planner import load_plan
from shaderlink.diagnostics import ConfigError, UsageError, first_few
from shaderlink.importers.additional_options import UnclosedQuoteError
from shaderlink.importers.fxcompile import Entry, ItemReader
from shaderlink.importers.msbuild.project import Configuration, evaluate
from shaderlink.importers.printing import as_yaml

_SHARED_KEYS = ("include_dirs", "defines", "args", "dxbc_args")


def _take_common_keys(entries: list[Entry]) -> Entry:
    """Remove the keys that are the same in all entries, and return them for the variant.

    Only whole values move. Moving part of a list would change its order, since a variant's items follow a shader's.
    """
    common = {
        key: entries[0][key]
        for key in _SHARED_KEYS
        if entries and all(each[key] == entries[0][key] for each in entries)
    }
    for entry in entries:
        for key in common:
            del entry[key]
    return {key: value for key, value in common.items() if value}


def _entries(
    file: str, configuration: Configuration, sources_by_warning: dict[str, list[str]]
) -> list[tuple[str, Entry]]:
    def warn(source: str, text: str) -> None:
        sources_by_warning.setdefault(text, []).append(source)

    entries: list[tuple[str, Entry]] = []
    folder = os.path.dirname(os.path.abspath(file))
    for item in configuration.items:
        try:
            entries += ItemReader(item, configuration, folder, functools.partial(warn, item.path)).entries()
        except UnclosedQuoteError:
            raise UsageError(
                f"{file}: error: in the AdditionalOptions of {item.path}, a quote is never closed"
            ) from None
    return entries


def _refusals(config: Entry) -> list[str]:
    """The errors that a build would report for the config, such as that two shaders have the same output."""
    with tempfile.TemporaryDirectory(prefix="shaderlink-") as scratch:
        Path(path := os.path.join(scratch, "shaderlink.yaml")).write_text(as_yaml(config, []), encoding="utf-8")
        try:
            load_plan(path, list(config["variants"]), exists=lambda _: True)
        except ConfigError as error:
            return [re.sub(rf" \({re.escape(path)}:\d+\)", "", each.partition("error: ")[2]) for each in error.problems]
    return []


def import_project(file: str) -> tuple[Entry, list[str]]:
    """The config, with paths relative to the project, and the warnings."""
    configurations, warnings = evaluate(file)
    has_one_platform = len({each.platform for each in configurations}) == 1
    sources_by_warning: dict[str, list[str]] = {}
    variants: dict[str, Entry] = {}
    # A shader's entry may differ between configurations, and each distinct entry is a "form". This holds each form with
    # the variants that have it, by the shader's name and then by the form's `repr`.
    forms: dict[str, dict[str, tuple[Entry, list[str]]]] = {}
    for configuration in configurations:
        variant = configuration.name if has_one_platform else f"{configuration.name}-{configuration.platform}"
        entries = _entries(file, configuration, sources_by_warning)
        variants[variant] = _take_common_keys([entry for _, entry in entries])
        for name, entry in entries:
            form = {key: value for key, value in entry.items() if value}
            _, names = forms.setdefault(name, {}).setdefault(repr(form), (form, []))
            if variant not in names:
                names.append(variant)
    warnings += [f"{file}: {first_few(sources)}: {text}" for text, sources in sources_by_warning.items()]
    if not forms:
        last = f"{file}: error: it has no FxCompile item that shaderlink can build"
        raise UsageError("\n".join([*dict.fromkeys(warnings), last]))
    shaders: dict[str, Entry] = {}
    for name, known in forms.items():
        # The first form keeps the shader's name. The others become `name-2`, `name-3` and so on.
        keys = (f"{name}-{number}" for number in itertools.count(2) if f"{name}-{number}" not in forms)
        for key, (form, names) in zip(itertools.chain([name], keys), known.values(), strict=False):
            shaders[key] = form if names == list(variants) else form | {"variants": names}
    config = {"version": "1", "variants": variants, "shaders": shaders}
    warnings += [f"{file}: edit the config before you build it: {each}" for each in _refusals(config)]
    return config, list(dict.fromkeys(warnings))
