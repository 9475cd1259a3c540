"""Makes the Plan of a config: every job, link and bundle, each with outputs of its own."""

from __future__ import annotations

import contextlib
import functools
import gc
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, cast

from msgspec import structs

from shaderlink.config import globs, naming, nodes
from shaderlink.config.bundles import make_bundles
from shaderlink.config.documents import Documents
from shaderlink.config.family import Family, permutations
from shaderlink.config.joining import Joiner
from shaderlink.config.limits import Total
from shaderlink.config.links import Catalogue, LinkFamily, LinkReader
from shaderlink.config.model import Layer, LinkEntry, ShaderEntry
from shaderlink.config.nodes import Node, Problems, place_of
from shaderlink.config.option_reader import OptionReader
from shaderlink.config.options import Options
from shaderlink.config.pipelines import Pipelines
from shaderlink.config.programs import ProgramReader
from shaderlink.config.shaders import ShaderReader
from shaderlink.config.templates import DEFAULT_VARIANT
from shaderlink.diagnostics import did_you_mean
from shaderlink.files import absolute_path
from shaderlink.job import Bundle, Job, Link, Plan, Profile, Unit, members_of


class _VariantEntries(NamedTuple):
    """The shaders and links of one variant, before their permutations are made."""

    variant: str
    shaders: list[Family]
    links: list[LinkFamily]
    catalogue: Catalogue


def _has_reflection(shader: Job | Link) -> bool:
    is_llvm_text = isinstance(shader, Job) and shader.language == "llvm"
    return not (is_llvm_text or Profile(shader.profile).is_root_signature)


def _keeping_reflection(units: list[Unit]) -> list[Unit]:
    """Have the members of programs and of `structs` keep the reflection that is not in their binaries."""
    wanted = members_of(each for each in units if isinstance(each, Bundle) and each.kind in ("program", "structs"))
    if not wanted:
        return units
    return [structs.replace(each, keeps_reflection=True) if each.id in wanted else each for each in units]


class _Planner:
    """Makes one Plan, and collects every error on the way."""

    def __init__(self, root: str, exists: Callable[[str], bool]) -> None:
        self._root = root
        self._problems = Problems()
        self._claims = naming.OutputClaims(self._problems)
        self._fingerprints: dict[str, int] = {}
        self._pipelines = Pipelines(root, self._problems, self._fingerprints)
        self._reader = OptionReader(root, self._problems, self._pipelines, exists, self._fingerprints)
        self._shaders = ShaderReader(root, self._reader, self._problems, self._fingerprints)
        self._links, self._link_total = LinkReader(self._reader, self._problems), Total("links", self._problems)
        self._programs = ProgramReader(self._problems)
        self.documents = Documents(self._reader, self._problems, self._fingerprints)

    def _variants(self, names: Sequence[str], file: str) -> dict[str, Options]:
        """The options of every variant, by name. All are checked, whichever is built. "" is a build without one."""
        variants = {"": Options()}
        for config in self.documents.configs:
            for key, layer in config.variants.items():
                variants[str(key)] = variants.get(key, Options()).then(self._reader.read(layer))
        entries = (entry for config in self.documents.configs for entry in config.shaders.values())
        listed = (each for entry in entries for each in entry.variants or () if each != DEFAULT_VARIANT)
        for name in (*names, *listed):
            if name not in variants:
                hint = did_you_mean(name, variants) or f"; it has {', '.join(filter(None, variants)) or 'none'}"
                self._problems.add(
                    name if isinstance(name, nodes.Text) else nodes.Text("", file), f"unknown variant '{name}'{hint}"
                )
        return variants

    def _count_jobs(self, entries: Mapping[str, ShaderEntry], variants: Sequence[str]) -> None:
        total, chosen = Total("jobs", self._problems), {each or DEFAULT_VARIANT for each in variants}
        for key, entry in entries.items():
            if builds := len(variants if entry.variants is None else chosen.intersection(entry.variants)):
                total.add(key, builds * self._shaders.job_count(entry))

    def _count_link_entries(self, entries: Mapping[str, LinkEntry], variants: Sequence[str]) -> None:
        """Refuse too many link entries before any is read. `_read_entries` counts their permutations later."""
        total = Total("links", self._problems)
        for key in entries:
            total.add(key, len(variants))

    def _families(self, entries: Mapping[str, ShaderEntry], top: Options, last: Options, variant: str) -> Catalogue:
        """The shaders of one variant. `top` has the top-level options, and `last` those of the variant and command."""
        found = {
            key: list(self._shaders.families(key, entry, top.then(self._reader.read(entry)).then(last), variant))
            for key, entry in entries.items()
            if entry.variants is None or (variant or DEFAULT_VARIANT) in entry.variants
        }
        families = [family for of_entry in found.values() for family in of_entry]
        named = {each.base.name for each in families if not each.is_from_glob}
        by_name: dict[str, Family] = {}
        for family in families:
            name = family.base.name
            if family.is_from_glob and name in named:
                continue  # A shader that also has an entry of its own is taken from that entry, not from the glob.
            if (first := by_name.setdefault(name, family)) is not family:
                self._problems.add(
                    family.key,
                    f"two shaders named '{name}' have the same output; the other is from {place_of(first.key)}",
                )
        names = {key: [each.base.name for each in of_entry] for key, of_entry in found.items()}
        others = {key: entry for key, entry in entries.items() if key not in found}
        names_elsewhere = functools.cache(lambda: _Planner(self._root, lambda _: True)._names_of(others))
        return Catalogue(by_name, names, self.documents.shader_names - found.keys(), names_elsewhere)

    def _names_of(self, entries: Mapping[str, ShaderEntry]) -> set[str]:
        """The shader names that come from globs and from lists of entry points in these entries.

        Call this on a throwaway planner, so that the errors of entries that are not being built are not reported.
        """
        several = {
            key: each for key, each in entries.items() if globs.is_glob(each.source) or not isinstance(each.entry, str)
        }
        total = Total("shaders", self._problems)
        for key, entry in several.items():
            total.add(key, self._shaders.family_count(entry))
        return {
            each.base.name
            for key, entry in several.items()
            for each in self._shaders.families(key, entry, Options(), "")
        }

    def _read_entries(
        self,
        entries: Mapping[str, ShaderEntry],
        links: Mapping[str, LinkEntry],
        top: Options,
        last: Options,
        variant: str,
    ) -> _VariantEntries:
        catalogue = self._families(entries, top, last, variant)
        found = _VariantEntries(variant, list(catalogue.families.values()), [], catalogue)
        for key, entry in links.items():
            if key in catalogue.families:
                self._problems.add(key, f"a shader and a link are both named '{key}', so they have the same output")
            link = self._links.read(key, entry, top.then(last), catalogue, variant)
            catalogue.add_link(key, link and link.family)
            if link:
                self._link_total.add(key, link.size)
                found.links.append(link)
        return found

    def _claim(self, family: Family, shader: Job | Link) -> None:
        key, variant = family.key, shader.variant
        for path in shader.outputs.values():
            self._claims.claim(path, key, variant)
        if not shader.header_variable and ("c-header" in shader.formats or "cpp-header" in shader.formats):
            self._claims.claim_array(shader.array_name, key, variant)
        # A unit's id is the path of its binary, and must be unique even if that file is not written.
        if "binary" not in shader.formats:
            self._claims.claim(f"{shader.id} (not written)", key, variant)
        if not shader.profile and isinstance(shader, Job) and shader.language != "llvm" and family.choices:
            self._problems.add(key, f"'{shader.label}' has no profile; give one to the shader, or to every choice")

    def _path(self, written: str, variant: str) -> str:
        filled = written.replace("{variant}", variant or DEFAULT_VARIANT)
        return naming.within_name_limit(naming.output_stem(written, filled, "", self._problems))

    def _headers(self, units: Sequence[Unit], variants: Sequence[str]) -> Iterator[Bundle]:
        """The headers of `structs`. Variants share one unless its path has {variant}."""
        written = [each.structs for each in self.documents.configs if each.structs is not None]
        sharing: dict[str, list[str]] = {}
        for variant in variants if written else ():
            sharing.setdefault(self._path(written[-1], variant), []).append(variant)
        for path, names in sharing.items():
            self._claims.claim(path, written[-1], names[0])
            shaders = (each for each in units if not isinstance(each, Bundle) and each.variant in names)
            members = tuple(each.id for each in shaders if _has_reflection(each))
            yield Bundle(path, "structs", members, names[0], is_shared="{variant}" not in written[-1])

    def _units(self, entries: _VariantEntries, programs: Mapping[str, Sequence[str]]) -> list[Unit]:
        variant = entries.variant
        built: dict[str, tuple[Family, Sequence[Job | Link]]] = {}
        for family in entries.shaders:
            built[family.base.name] = (family, list(permutations(family)))
        joiner = Joiner(built, self._problems)
        for link in entries.links:
            built[link.family.key] = (link.family, joiner.links(link))
        for family, shaders in built.values():
            for shader in shaders:
                self._claim(family, shader)
        members = [each for _, shaders in built.values() for each in shaders]
        units: list[Unit] = [*members, *make_bundles(list(built.values()), self._claims)]
        units += self._programs.programs(programs, entries.catalogue, built, variant)
        if packs := [each.pack for each in self.documents.configs if each.pack is not None]:
            self._claims.claim(path := self._path(packs[-1], variant), packs[-1], variant)
            units.append(Bundle(path, "pack", tuple(each.id for each in members), variant))
        return units

    def plan(self, names: Sequence[str], file: str, added: Layer | None = None) -> Plan:
        chosen = list(dict.fromkeys(names)) or [""]
        entries = self.documents.merged(lambda config: config.shaders, "shader")
        links = self.documents.merged(lambda config: config.links, "link")
        # Counting comes first, since aliases can make even the options of a short config slow to read.
        self._count_jobs(entries, chosen)
        self._count_link_entries(links, chosen)
        for name, node in self.documents.merged(lambda config: config.pipelines, "pipeline").items():
            self._pipelines.define(name, cast(Node, node))
        top = Options()
        for config in self.documents.configs:
            top = top.then(self._reader.read(config))
        variants = self._variants(names, file)
        last = self._reader.read(added) if added else Options()
        # The links of all the variants are counted here, before the first permutation is made.
        by_variant = [
            self._read_entries(entries, links, top, variants.get(name, Options()).then(last), name) for name in chosen
        ]
        programs = self.documents.merged(lambda config: config.programs, "program")
        units = [unit for each in by_variant for unit in self._units(each, programs)]
        units = _keeping_reflection([*units, *self._headers(units, chosen)])
        settings = self.documents.settings()
        self._problems.raise_if_any()
        others = frozenset(variants.keys() - chosen)
        return Plan(
            self._root,
            tuple(units),
            settings,
            self._fingerprints,
            tuple(dict.fromkeys(self._problems.warnings)),
            others,
        )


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


def load_plan(
    file: str,
    variant: str | Sequence[str] | None = None,
    exists: Callable[[str], bool] = os.path.isfile,
    added: Layer | None = None,
) -> Plan:
    """Read a config file and plan it. Raises ConfigError.

    `exists` tests for a source. A build system passes its own, to accept a file that it has yet to generate. `added`
    has the command line's options, such as `-D`, which apply after the variant's.
    """
    with _without_garbage_collection():
        planner = _Planner(os.path.dirname(absolute_path(file)), exists)
        planner.documents.add_file(file)
        return planner.plan([variant] if isinstance(variant, str) else variant or [], file, added)


def plan_from_python(config: Mapping[str, object], root: str, file: str, line: int) -> Plan:
    """Plan a config that is given as Python values. Errors point to `file` and `line`. Sources need not exist yet."""
    planner = _Planner(root, lambda _: True)
    planner.documents.add_node(nodes.from_python(config, file, line))
    return planner.plan([], file)


def plan_from_node(config: Node, root: str, variant: str, file: str) -> Plan:
    """Plan a config that an importer has made from `file`."""
    planner = _Planner(root, os.path.isfile)
    planner.documents.add_node(config)
    return planner.plan([variant], file)
