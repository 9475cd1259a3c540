"""Reads a config and those that it includes."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from typing import Any, TypeVar, cast

from shaderlink.cache.address import is_url
from shaderlink.config import nodes
from shaderlink.config.model import Config
from shaderlink.config.nodes import Node, Pairs, Problems, folder_of, place_of
from shaderlink.config.option_reader import OptionReader
from shaderlink.config.settings import parse_setting
from shaderlink.config.typed import Converter, InvalidError
from shaderlink.diagnostics import UsageError
from shaderlink.files import absolute_path, fingerprint_before_reading
from shaderlink.job import Settings

MAX_INCLUDE_DEPTH = 32
_SETTINGS = ("dxc_version", "timeout", "cache_level", "cache_size", "remote", "remote_read_only", "remote_timeout")

T = TypeVar("T")


class Documents:
    """A config and all that it includes."""

    def __init__(self, reader: OptionReader, problems: Problems, fingerprints: dict[str, int]) -> None:
        self._reader, self._problems, self._fingerprints = reader, problems, fingerprints
        self._read: set[str] = set()
        self._aliased = nodes.Extent()
        self.configs: list[Config] = []  # Each stands after those that it includes.
        # The names of invalid entries are here too, so that a link to one does not get a second error, "unknown input".
        self.shader_names: set[str] = set()

    def add_file(self, file: str, including: tuple[str, ...] = ()) -> None:
        self._fingerprints[absolute_path(file)] = fingerprint_before_reading(file)
        self._read.add(os.path.realpath(file))
        node = nodes.parse(nodes.read_text(file), file, self._problems, self._aliased)
        self.add_node(node, (*including, os.path.realpath(file)))

    def add_node(self, node: Node, including: tuple[str, ...] = ()) -> None:
        if isinstance(node, nodes.Null):
            self._problems.add(node, "the config is empty")
        try:
            config: Config = Converter(self._problems).convert(node, Config, "the config")
        except InvalidError:
            return
        if isinstance(node, Pairs) and isinstance(shaders := dict[str, Node](node).get("shaders"), Pairs):
            self.shader_names.update(str(name) for name, _ in shaders)
        for written in config.include:
            file = self._reader.joined(os.path.dirname(cast(nodes.Text, written).file), written.replace("\\", "/"))
            if not os.path.isfile(file):
                self._reader.report_missing(written, "included config", file)
            elif os.path.realpath(file) in including:
                self._problems.add(written, f"including '{written}' makes a cycle")
            elif len(including) >= MAX_INCLUDE_DEPTH:
                self._problems.add(written, f"configs include each other deeper than the limit of {MAX_INCLUDE_DEPTH}")
            elif os.path.realpath(file) not in self._read:
                self.add_file(file, including)
        self.configs.append(config)

    def merged(self, section: Callable[[Config], Mapping[str, T]], noun: str) -> dict[str, T]:
        """One section, such as `shaders`, of all the configs together. A name that two of them define is an error."""
        keys: dict[str, str] = {}
        merged: dict[str, T] = {}
        for config in self.configs:
            for key, value in section(config).items():
                if keys.setdefault(key, key) is not key:
                    self._problems.add(key, f"the {noun} '{key}' is already defined at {place_of(keys[key])}")
                merged[key] = value
        return merged

    def settings(self) -> Settings:
        values: dict[str, Any] = {}
        for config, name in ((config, name) for config in self.configs for name in _SETTINGS):
            if (written := getattr(config, name)) is not None:
                try:
                    values[name] = value = parse_setting(name, written, f"'{name}'")
                except UsageError as error:
                    self._problems.add(written, str(error))
                    continue
                if name == "remote" and value and not is_url(written):
                    values[name] = os.path.join(folder_of(written), str(value))
        return Settings(**values)
