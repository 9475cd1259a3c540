"""Turns a list of passes, as written, into checked PassSpecs."""

from __future__ import annotations

import msgspec

from shaderlink.config.nodes import Items, Node, Null, Pairs, Problems, Text, folder_of, parse
from shaderlink.config.typed import Converter, InvalidError, fields_of
from shaderlink.diagnostics import UsageError, did_you_mean
from shaderlink.files import relative_path
from shaderlink.job import PassSpec

Pipeline = tuple[PassSpec, ...]


class Pipelines:
    """The pipelines of a config, named or written in place."""

    def __init__(self, root: str, problems: Problems, evidence: dict[str, int]) -> None:
        self._root, self._problems, self._evidence = root, problems, evidence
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
        for item in node if isinstance(node, Items) else [] if isinstance(node, Null) else [node]:
            if type(item) is Text:
                steps.append((item, Null("", item.file, item.line, item.column)))
            elif isinstance(item, Pairs) and len(item) == 1:
                steps.append(item[0])
            else:
                self._problems.add(item, "a pass is written 'name' or 'name: {option: value}'; check the indentation")
        names: list[str] = [name for name, _ in steps]
        if "strip-export" in names and "internalize" in names[(stripped := names.index("strip-export")) :]:
            self._problems.add(
                names[stripped], "'strip-export' before 'internalize' would hide every export; put it after"
            )
        return tuple(filter(None, (self._spec(name, options) for name, options in steps)))

    def _spec(self, name: Text, options: Node) -> PassSpec | None:
        from shaderlink.passes.registry import find_pass  # It imports the IR model, and many configs have no pass.

        folder, problems_before = folder_of(name), len(self._problems)
        try:
            loaded = find_pass(name, folder)
            self._evidence.update(loaded.evidence)
            fields = fields_of(loaded.pass_class)
            if fields and not isinstance(options, Pairs | Null):  # `expect-exports: [a, b]` sets the first option
                options = Pairs([(Text(next(iter(fields)), name.file, name.line, name.column), options)])
                options.start = name
            values = Converter(self._problems, as_plain_data=True).convert(options, loaded.pass_class, f"pass '{name}'")
            if len(self._problems) > problems_before:
                return None
            encoded = msgspec.json.encode(values, order="sorted")
            msgspec.json.decode(encoded, type=loaded.pass_class)
        except InvalidError:
            return None
        except UsageError as error:
            self._problems.add(name, str(error))
            return None
        except Exception as error:  # A user's annotations or __post_init__ may raise anything.
            self._problems.add(name, f"pass '{name}': {error}")
            return None
        return PassSpec(
            str(name), encoded, loaded.code_digest, relative_path(folder, self._root) if loaded.code_digest else "."
        )


def parse_passes(text: str, root: str) -> Pipeline:
    """`--passes`, which is a YAML list without its brackets."""
    problems = Problems()
    pipeline = Pipelines(root, problems, {}).resolve(parse(f"[{text}]", "--passes", problems))
    problems.raise_if_any()
    return pipeline
