"""Reads a config with those that it includes, and makes the Plan."""

from __future__ import annotations

import contextlib
import gc
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar, cast

from shaderlink.config import naming, nodes
from shaderlink.config.links import LinkReader
from shaderlink.config.model import Config
from shaderlink.config.nodes import Node, Pairs, Problems, folder_of, place_of
from shaderlink.config.options import OptionReader, Options
from shaderlink.config.pipelines import Pipelines
from shaderlink.config.settings import parse_setting
from shaderlink.config.shaders import Family, ShaderReader, output_stem, permutations
from shaderlink.config.typed import Converter, InvalidError
from shaderlink.diagnostics import UsageError, did_you_mean
from shaderlink.files import signature
from shaderlink.job import Bundle, Job, Link, Plan, Settings, Unit

MAX_JOBS = 1_000_000
MAX_INCLUDE_DEPTH = 32
_SETTINGS = ("dxc_version", "timeout", "cache_level", "cache_size", "remote", "remote_read_only", "remote_timeout")

T = TypeVar("T")


class _Planner:
    def __init__(self, root: str, exists: Callable[[str], bool]) -> None:
        self._root = root
        self.problems = Problems()
        self._evidence: dict[str, int] = {}
        self._configs: list[Config] = []  # each after those that it includes
        self._declared: set[str] = set()  # shader names, whether or not their entries are valid
        self._pipelines = Pipelines(root, self.problems, self._evidence)
        self._reader = OptionReader(root, self.problems, self._pipelines)
        self._shaders = ShaderReader(root, self._reader, self.problems, self._evidence, exists)

    def add_file(self, file: str, including: tuple[str, ...] = ()) -> None:
        self._evidence[os.path.abspath(file)] = signature(file)
        self.add_node(nodes.parse(nodes.read_text(file), file, self.problems), (*including, os.path.realpath(file)))

    def add_node(self, node: Node, including: tuple[str, ...] = ()) -> None:
        if isinstance(node, nodes.Null):
            self.problems.add(node, "the config is empty")
        try:
            config: Config = Converter(self.problems).convert(node, Config, "the config")
        except InvalidError:
            return
        sections = (value for key, value in (node if isinstance(node, Pairs) else ()) if key == "shaders")
        self._declared.update(str(name) for section in sections if isinstance(section, Pairs) for name, _ in section)
        for written in config.include:
            file = os.path.normpath(
                os.path.join(os.path.dirname(cast(nodes.Text, written).file), written.replace("\\", "/"))
            )
            if not os.path.isfile(file):
                self._shaders.require_file(written, "included config")
            elif os.path.realpath(file) in including:
                self.problems.add(written, f"including '{written}' makes a cycle")
            elif len(including) >= MAX_INCLUDE_DEPTH:
                self.problems.add(written, f"configs include each other deeper than the limit of {MAX_INCLUDE_DEPTH}")
            elif os.path.abspath(file) not in self._evidence:
                self.add_file(file, including)
        self._configs.append(config)

    def _merged(self, section: Callable[[Config], Mapping[str, T]], noun: str) -> dict[str, T]:
        keys: dict[str, str] = {}
        merged: dict[str, T] = {}
        for config in self._configs:
            for key, value in section(config).items():
                if keys.setdefault(key, key) is not key:
                    self.problems.add(key, f"the {noun} '{key}' is already defined at {place_of(keys[key])}")
                merged[key] = value
        return merged

    def _variant(self, name: str | None, file: str) -> Options:
        chosen = Options()
        for config in self._configs:
            for key, layer in config.variants.items():
                options = self._reader.read(layer)  # all are checked, whichever is built
                chosen = chosen.then(options) if key == name else chosen
        names = [key for config in self._configs for key in config.variants]
        if name is not None and name not in names:
            hint = did_you_mean(name, names) or f"; it has {', '.join(dict.fromkeys(names)) or 'none'}"
            self.problems.add(nodes.Text("", file), f"unknown variant '{name}'{hint}")
        return chosen

    def _settings(self) -> Settings:
        values: dict[str, Any] = {}
        for config, name in ((config, name) for config in self._configs for name in _SETTINGS):
            if (written := getattr(config, name)) is not None:
                is_folder = name == "remote" and written and "://" not in written
                try:
                    values[name] = (
                        os.path.join(folder_of(written), written)
                        if is_folder
                        else parse_setting(name, written, f"'{name}'")
                    )
                except UsageError as error:
                    self.problems.add(written, str(error))
        return Settings(**values)

    def _families(self, top: Options, variant: Options) -> list[Family]:
        by_name: dict[str, Family] = {}
        entries = self._merged(lambda config: config.shaders, "shader")
        found = [
            each
            for key, entry in entries.items()
            for each in self._shaders.families(key, entry, top.then(self._reader.read(entry)).then(variant))
        ]
        named = {each.base.name for each in found if not each.is_from_glob}
        total = 0
        for family in found:
            name = family.base.name
            if family.is_from_glob and name in named:
                continue  # an entry of its own takes a shader out of the glob
            if (first := by_name.setdefault(name, family)) is not family:
                self.problems.add(
                    family.key,
                    f"two shaders named '{name}' have the same output; the other is from {place_of(first.key)}",
                )
            elif (total := total + family.size) > MAX_JOBS:
                self.problems.add(
                    family.key,
                    f"the {family.size:,} permutations of '{name}' pass the limit of {MAX_JOBS:,} jobs in all",
                )
                self.problems.raise_if_any()
        return list(by_name.values())

    def _bundles(
        self, built: Sequence[tuple[Family, Sequence[Job | Link]]], claims: naming.OutputClaims, pack: str | None
    ) -> Iterator[Bundle]:
        blobs: dict[str, list[str]] = {}
        for family, shaders in built:
            if "blob" in (family.options.outputs or ()) and shaders:
                path = family.base.stem + (family.options.blob_extension or ".bin")
                if path not in blobs:  # entries with one output share a blob, as ShaderMake's lines do
                    claims.claim(path, family.key)
                blobs.setdefault(path, []).extend(each.id for each in shaders)
        yield from (Bundle(path, "blob", tuple(members)) for path, members in blobs.items())
        if pack is not None:
            path = output_stem(pack, str(pack), "", self.problems)
            claims.claim(path, pack)
            yield Bundle(path, "pack", tuple(each.id for _, shaders in built for each in shaders))

    def plan(self, variant_name: str | None, file: str) -> Plan:
        for name, node in self._merged(lambda config: config.pipelines, "pipeline").items():
            self._pipelines.define(name, cast(Node, node))
        top = Options()
        for config in self._configs:
            top = top.then(self._reader.read(config))
        variant = self._variant(variant_name, file)
        built: dict[str, tuple[Family, Sequence[Job | Link]]] = {
            family.base.name: (family, list(permutations(family))) for family in self._families(top, variant)
        }
        link_reader = LinkReader(self._reader, self._shaders, self.problems, MAX_JOBS)
        for key, entry in self._merged(lambda config: config.links, "link").items():
            if key in built:
                self.problems.add(key, f"a shader and a link are both named '{key}', so they have the same output")
            built[key] = link_reader.links(key, entry, top.then(variant), built, self._declared)
        claims, units = naming.OutputClaims(self.problems), list[Unit]()
        for family, shaders in built.values():
            units += shaders
            for shader in shaders:
                for path in shader.outputs.values():
                    claims.claim(path, family.key)
                if "binary" not in shader.formats:
                    claims.claim(f"{shader.id} (not written)", family.key)
        pack = next((config.pack for config in reversed(self._configs) if config.pack is not None), None)
        units += self._bundles(list(built.values()), claims, pack)
        settings = self._settings()
        self.problems.raise_if_any()
        return Plan(self._root, tuple(units), settings, self._evidence)


@contextlib.contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """A large config makes millions of objects and no cycles; the collector would scan them again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def load_plan(file: str, variant: str | None = None, exists: Callable[[str], bool] = os.path.isfile) -> Plan:
    """`exists` lets a build system vouch for a source that it has yet to generate."""
    with _without_garbage_collection():
        planner = _Planner(os.path.dirname(os.path.abspath(file)), exists)
        planner.add_file(file)
        return planner.plan(variant, file)


def plan_from_python(config: Mapping[str, object], root: str, file: str, line: int) -> Plan:
    """The same keys as Python values, written at `file` and `line`. Files need not exist yet."""
    planner = _Planner(root, lambda _: True)
    planner.add_node(nodes.from_python(config, file, line))
    return planner.plan(None, file)
