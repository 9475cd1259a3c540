"""Makes the Plan of a config: every job, link and bundle, each with outputs of its own."""

from __future__ import annotations

import contextlib
import gc
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import cast

from shaderlink.config import naming, nodes
from shaderlink.config.documents import Documents
from shaderlink.config.family import Family, permutations
from shaderlink.config.links import LinkReader
from shaderlink.config.nodes import Node, Problems, place_of
from shaderlink.config.options import OptionReader, Options
from shaderlink.config.pipelines import Pipelines
from shaderlink.config.shaders import ShaderReader
from shaderlink.diagnostics import did_you_mean
from shaderlink.files import absolute_path
from shaderlink.job import Bundle, Job, Link, Plan, Unit

MAX_JOBS = 1_000_000


class _Planner:
    """Makes one Plan, and collects every error on the way."""

    def __init__(self, root: str, exists: Callable[[str], bool]) -> None:
        self._root = root
        self._problems = Problems()
        self._evidence: dict[str, int] = {}
        self._pipelines = Pipelines(root, self._problems, self._evidence)
        self._reader = OptionReader(root, self._problems, self._pipelines, exists, self._evidence)
        self._shaders = ShaderReader(root, self._reader, self._problems, self._evidence)
        self.documents = Documents(self._reader, self._problems, self._evidence)

    def _variant(self, name: str | None, file: str) -> Options:
        chosen = Options()
        for config in self.documents.configs:
            for key, layer in config.variants.items():
                options = self._reader.read(layer)  # Every variant is checked, whichever is built.
                chosen = chosen.then(options) if key == name else chosen
        names = [key for config in self.documents.configs for key in config.variants]
        if name is not None and name not in names:
            hint = did_you_mean(name, names) or f"; it has {', '.join(dict.fromkeys(names)) or 'none'}"
            self._problems.add(nodes.Text("", file), f"unknown variant '{name}'{hint}")
        return chosen

    def _families(self, top: Options, variant: Options) -> list[Family]:
        by_name: dict[str, Family] = {}
        entries = self.documents.merged(lambda config: config.shaders, "shader")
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
                continue  # An entry of its own takes a shader out of the glob.
            if (first := by_name.setdefault(name, family)) is not family:
                self._problems.add(
                    family.key,
                    f"two shaders named '{name}' have the same output; the other is from {place_of(first.key)}",
                )
            elif (total := total + family.size) > MAX_JOBS:
                self._problems.add(
                    family.key,
                    f"the {family.size:,} permutations of '{name}' pass the limit of {MAX_JOBS:,} jobs in all",
                )
                self._problems.raise_if_any()
        return list(by_name.values())

    def _bundles(
        self, built: Sequence[tuple[Family, Sequence[Job | Link]]], claims: naming.OutputClaims, pack: str | None
    ) -> Iterator[Bundle]:
        blobs: dict[str, list[str]] = {}
        for family, shaders in built:
            if "blob" in (family.options.outputs or ()) and shaders:
                extension = family.options.blob_extension or ".bin"
                path = naming.within_name_limit(family.base.stem, len(extension.encode())) + extension
                if path not in blobs:  # Entries with one output share a blob, as ShaderMake's lines do.
                    claims.claim(path, family.key)
                blobs.setdefault(path, []).extend(each.id for each in shaders)
        yield from (Bundle(path, "blob", tuple(members)) for path, members in blobs.items())
        if pack is not None:
            path = naming.within_name_limit(naming.output_stem(pack, str(pack), "", self._problems))
            claims.claim(path, pack)
            yield Bundle(path, "pack", tuple(each.id for _, shaders in built for each in shaders))

    def plan(self, variant_name: str | None, file: str) -> Plan:
        for name, node in self.documents.merged(lambda config: config.pipelines, "pipeline").items():
            self._pipelines.define(name, cast(Node, node))
        top = Options()
        for config in self.documents.configs:
            top = top.then(self._reader.read(config))
        variant = self._variant(variant_name, file)
        built: dict[str, tuple[Family, Sequence[Job | Link]]] = {
            family.base.name: (family, list(permutations(family))) for family in self._families(top, variant)
        }
        link_reader = LinkReader(self._reader, self._problems, MAX_JOBS)
        for key, entry in self.documents.merged(lambda config: config.links, "link").items():
            if key in built:
                self._problems.add(key, f"a shader and a link are both named '{key}', so they have the same output")
            built[key] = link_reader.links(key, entry, top.then(variant), built, self.documents.shader_names)
        claims, units = naming.OutputClaims(self._problems), list[Unit]()
        for family, shaders in built.values():
            units += shaders
            for shader in shaders:
                for path in shader.outputs.values():
                    claims.claim(path, family.key)
                if "c-header" in shader.formats or "cpp-header" in shader.formats:
                    claims.claim_array(shader.array_name, family.key)
                if "binary" not in shader.formats:
                    claims.claim(f"{shader.id} (not written)", family.key)
        pack = next((config.pack for config in reversed(self.documents.configs) if config.pack is not None), None)
        units += self._bundles(list(built.values()), claims, pack)
        settings = self.documents.settings()
        self._problems.raise_if_any()
        return Plan(self._root, tuple(units), settings, self._evidence, tuple(self._problems.warnings))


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
        planner = _Planner(os.path.dirname(absolute_path(file)), exists)
        planner.documents.add_file(file)
        return planner.plan(variant, file)


def plan_from_python(config: Mapping[str, object], root: str, file: str, line: int) -> Plan:
    """The same keys as Python values, written at `file` and `line`. Files need not exist yet."""
    planner = _Planner(root, lambda _: True)
    planner.documents.add_node(nodes.from_python(config, file, line))
    return planner.plan(None, file)
