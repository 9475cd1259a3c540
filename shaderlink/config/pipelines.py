"""Turns a list of passes, as written, into checked PassSpecs."""

from __future__ import annotations

from shaderlink.config.nodes import Node, Problems, Text, items_of, parse
from shaderlink.config.plugins import Plugins, name_and_options
from shaderlink.diagnostics import did_you_mean
from shaderlink.job import PassSpec

Pipeline = tuple[PassSpec, ...]


class Pipelines:
    """The pipelines of a config, named or written in place."""

    def __init__(self, root: str, problems: Problems, fingerprints: dict[str, int]) -> None:
        self._problems, self.plugins = problems, Plugins(root, problems, fingerprints)
        self._named: dict[str, Pipeline] = {}
        self._inline: dict[int, Pipeline] = {}

    def define(self, name: str, node: Node) -> None:
        self._named[name] = self._read(node)

    def resolve(self, node: Node) -> Pipeline:
        if type(node) is not Text:
            if id(node) not in self._inline:
                self._inline[id(node)] = self._read(node)
            return self._inline[id(node)]
        if node not in self._named:
            hint = did_you_mean(node, self._named) or "; define it under 'pipelines', or write a list of passes"
            self._problems.add(node, f"unknown pipeline '{node}'{hint}")
        return self._named.get(node, ())

    def _read(self, node: Node) -> Pipeline:
        steps: list[tuple[Text, Node]] = []
        for item in items_of(node):
            if step := name_and_options(item):
                steps.append(step)
            else:
                self._problems.add(item, "a pass is written 'name' or 'name: {option: value}'; check the indentation")
        names: list[str] = [name for name, _ in steps]
        if "strip-export" in names:
            stripped = names.index("strip-export")
            if "internalize" in names[stripped:]:
                self._problems.add(
                    names[stripped], "'strip-export' before 'internalize' would hide every export; put it after"
                )
        return tuple(filter(None, (self._spec(name, options) for name, options in steps)))

    def _spec(self, name: Text, options: Node) -> PassSpec | None:
        # The registry is imported late, because it loads the IR model and many configs have no pass.
        from shaderlink.passes.registry import find_pass

        found = self.plugins.spec("pass", name, options, find_pass)
        return found[0] if found else None


def parse_passes(text: str, root: str) -> Pipeline:
    """Read the value of `--passes`, which is a YAML list without its brackets."""
    problems = Problems()
    pipeline = Pipelines(root, problems, {}).resolve(parse(f"[{text}]", "--passes", problems))
    problems.raise_if_any()
    return pipeline
