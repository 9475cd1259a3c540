"""Plans a config as it was at a revision.

The planner reads the disk, so the config is searched first for whatever may be a path, and all that is brought into
the revision's scratch folder. Bringing too much does no harm.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence

from msgspec import structs

from shaderlink.compilers.arguments import Argument, read_arguments
from shaderlink.config import globs, nodes
from shaderlink.config.model import Layer
from shaderlink.config.nodes import Items, Node, Pairs, Problems, Text
from shaderlink.config.planner import load_plan
from shaderlink.diagnostics import ConfigError
from shaderlink.diff.revision import Revision
from shaderlink.files import absolute_path, relative_path
from shaderlink.job import Bundle, Job, Link, Plan

_USERS_CODE = re.compile(r"(?P<file>.*\.py)(?::\w+)?|[\w.]+:\w+")


def _scalars(node: Node, key: str = "") -> Iterator[tuple[str, Text]]:
    """Every key and value, each with the key that it stands under."""
    if isinstance(node, Pairs):
        for name, value in node:
            yield "", name
            yield from _scalars(value, name)
    elif isinstance(node, Items):
        for item in node:
            yield from _scalars(item, key)
    else:
        yield key, node


class OldPlanner:
    """Plans `config` at the revision. `today` is its plan in the working tree."""

    def __init__(self, revision: Revision, config: str, today: Plan) -> None:
        self._revision, self._config, self._today = revision, absolute_path(config), today
        self._variants = {""}  # The empty name stands for a build without a variant.
        self._sources_then: set[str] = set()  # What the revision's own configs have under `source`.
        self.has_users_code = False
        # A config that is not under version control has no past, so today's stands for it.
        self.todays_configs: set[str] = set()

    def _refuse_if_absolute(self, written: Text, path: str) -> None:
        if os.path.isabs(path) and self._revision.is_in_repository(path):
            place = f"{self._revision.original(written.file)}:{written.line}:{written.column}"
            raise ConfigError([f"{place}: error: diff cannot follow '{written}' to a revision; make it relative"])

    def _bring_glob(self, folder: str, pattern: str, *, is_from_git: bool) -> None:
        revision, parts = self._revision, pattern.split("/")
        fixed = next(index for index, part in enumerate(parts) if globs.is_glob(part))
        revision.bring_glob(os.path.join(folder, "/".join(parts[:fixed])), parts[fixed:])
        # A glob must match something. If the revision has nothing for its own glob, those files are generated.
        if is_from_git and not globs.expand(revision.mirror(folder), pattern, {})[1]:
            base, found = globs.expand(folder, pattern, {})
            for name in found:
                revision.admit(absolute_path(os.path.join(folder, base, name)))

    def _bring_config(self, file: str, seen: set[str]) -> None:
        self._revision.admit(file)
        if not self._revision.has(file) or (real := os.path.realpath(copy := self._revision.mirror(file))) in seen:
            return
        seen.add(real)
        if not (is_from_git := self._revision.is_from_git(file)):
            self.todays_configs.add(os.path.realpath(file))
        config, folder = nodes.parse(nodes.read_text(copy), copy, Problems()), os.path.dirname(file)
        top = dict[str, Node](config) if isinstance(config, Pairs) else {}
        if isinstance(variants := top.get("variants"), Pairs):
            self._variants.update(name for name, _ in variants)
        for _, written in _scalars(top.get("include", Items())):
            self._refuse_if_absolute(written, path := written.replace("\\", "/"))
            self._bring_config(absolute_path(os.path.join(folder, path)), seen)
        for key, written in dict.fromkeys(_scalars(config)):
            path = written.replace("\\", "/")
            if key == "source" and is_from_git:
                self._sources_then.add(absolute_path(os.path.join(folder, path)))
            if key == "source" and globs.is_glob(path):
                self._refuse_if_absolute(written, path)
                self._bring_glob(folder, path, is_from_git=is_from_git)
            elif code := _USERS_CODE.fullmatch(path):
                self._refuse_if_absolute(written, code["file"] or "")
                self._revision.bring(os.path.join(folder, code["file"] or ""))
                self.has_users_code = True
            elif ".." in path:  # The planner asks whether the folder before it is a link.
                self._revision.bring(os.path.join(folder, path.rpartition("..")[0]))

    def _as_in_checkout(self, path: str) -> str:
        """The planner spells an absolute path by where it lies from the root, which was in the scratch folder."""
        location = os.path.normpath(os.path.join(self._revision.mirror(self._today.root), path))
        if self._revision.original(location) != location:
            return path
        relative = relative_path(location, self._today.root)
        return path if os.path.isabs(path) and relative.partition("/")[0] == ".." else relative

    def _words_of(self, argument: Argument) -> tuple[str, ...]:
        names_a_file = argument.option and argument.option.reads == "file"
        return (argument.with_value(self._as_in_checkout(argument.values[0])) if names_a_file else argument).words

    def _mended(self, shader: Job | Link) -> Job | Link:
        args = tuple(word for each in read_arguments(shader.args) for word in self._words_of(each))
        shader = structs.replace(shader, args=args)
        if isinstance(shader, Link):
            inputs = (
                structs.replace(each, file=each.file and self._as_in_checkout(each.file)) for each in shader.inputs
            )
            return structs.replace(shader, inputs=tuple(inputs))
        folders = tuple(map(self._as_in_checkout, shader.include_dirs))
        return structs.replace(shader, source=self._as_in_checkout(shader.source), include_dirs=folders)

    def _exists(self, path: str) -> bool:
        return self._revision.has(self._revision.original(absolute_path(path)))

    def _new_sources(self) -> set[str]:
        """The sources in today's config that the revision lacks. One that its own configs name is generated."""
        sources = {each.source for each in self._today.units if isinstance(each, Job)}
        locations = {each: os.path.join(self._today.root, each) for each in sources}
        lacking = (each for each in sources if not self._revision.has(locations[each]))
        return {each for each in lacking if absolute_path(locations[each]) not in self._sources_then}

    def shaders(self, variants: Sequence[str], added: Layer) -> list[Job | Link]:
        """Raises ConfigError. A variant or a config that did not exist yet has no shaders."""
        self._bring_config(self._config, set())
        if not self._revision.has(self._config):
            return []
        if variants and not (variants := [each for each in variants if each in self._variants]):
            return []
        if self.has_users_code:
            self._revision.bring_python()
            for location in filter(os.path.isfile, self._today.fingerprints):  # Some of the code may be generated.
                if location.endswith(".py"):
                    self._revision.bring(location)
        new = self._new_sources() if self.todays_configs else set()
        with self._revision.pretending([os.path.join(self._today.root, each) for each in new]):
            plan = load_plan(self._revision.mirror(self._config), variants, self._exists, added)
        shaders: dict[str, Job | Link] = {}
        for shader in (self._mended(each) for each in plan.units if not isinstance(each, Bundle)):
            if shader.source not in new if isinstance(shader, Job) else all(map(shaders.get, shader.members)):
                shaders[shader.id] = shader
        return list(shaders.values())
