"""Turns a pass or a writer, as written with its options, into a checked PassSpec."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import msgspec

from shaderlink.config.nodes import Node, Null, Pairs, Problems, Text, folder_of
from shaderlink.config.typed import Converter, InvalidError, fields_of
from shaderlink.diagnostics import UsageError
from shaderlink.files import relative_path
from shaderlink.job import PassSpec

if TYPE_CHECKING:
    from shaderlink.plugins import Loaded


def name_and_options(item: Node) -> tuple[Text, Node] | None:
    """Read `name` or `name: {option: value}`."""
    if type(item) is Text:
        return item, Null("", item.file, item.line, item.column)
    return item[0] if isinstance(item, Pairs) and len(item) == 1 else None


class Plugins:
    """Loads the passes and writers that a config names, and adds the fingerprints of their files to the plan's."""

    def __init__(self, root: str, problems: Problems, fingerprints: dict[str, int]) -> None:
        self._root, self._problems, self._fingerprints = root, problems, fingerprints

    def spec(
        self, noun: str, name: Text, options: Node, find: Callable[[str, str], Loaded]
    ) -> tuple[PassSpec, object] | None:
        """The spec, and an instance of the class with its options. Returns None after reporting an error.

        `noun` is "pass" or "writer", for messages. `find(name, folder)` loads the class.
        """
        folder, problems_before = folder_of(name), len(self._problems)
        try:
            loaded = find(name, folder)
            self._fingerprints.update(loaded.fingerprints)
            fields = fields_of(loaded.user_class)
            # A value that is no mapping, as in `expect-exports: [a, b]`, sets the first option.
            if fields and not isinstance(options, Pairs | Null):
                options = Pairs([(Text(next(iter(fields)), name.file, name.line, name.column), options)])
                options.start = name
            values = Converter(self._problems, as_plain_data=True).convert(
                options, loaded.user_class, f"{noun} '{name}'"
            )
            if len(self._problems) > problems_before:
                return None
            encoded = msgspec.json.encode(values, order="sorted")
            instance = msgspec.json.decode(encoded, type=loaded.user_class)
        except InvalidError:
            return None
        except UsageError as error:
            self._problems.add(name, str(error))
            return None
        except Exception as error:  # A user's annotations or __post_init__ may raise anything.
            self._problems.add(name, f"{noun} '{name}': {error}")
            return None
        where = relative_path(folder, self._root) if loaded.code_digest else "."
        return PassSpec(str(name), encoded, loaded.code_digest, where), instance
