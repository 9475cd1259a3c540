"""Converts nodes by Python type annotations.

A dataclass is a mapping of its fields. Wherever a list is expected, one value alone will do.
"""

from __future__ import annotations

import dataclasses
import functools
import types
import typing
from collections import abc
from typing import Annotated, Any, Literal, NamedTuple

from shaderlink.config.nodes import Items, Node, Null, Pairs, Problems, Text, items_of
from shaderlink.config.settings import parse_boolean
from shaderlink.diagnostics import did_you_mean

_LISTS = (list, tuple, set, frozenset, abc.Sequence)
MAPPINGS = (dict, abc.Mapping)
_EXPECTED = {Text: "one value", Items: "a list", Pairs: "a mapping"}
_INVALID = object()


class Unconverted:
    """An annotation for a field that gets its node as it is, to be read later."""


class InvalidError(Exception):
    """A node cannot be converted. The problem has been recorded already."""


class Field(NamedTuple):
    """One field of a dataclass, as a key of the config."""

    name: str
    annotation: Any
    is_required: bool


@functools.cache
def fields_of(owner: Any) -> dict[str, Field]:
    """Get a dataclass's fields by their keys in the config. The field `from_` has the key `from`."""
    hints = typing.get_type_hints(owner, include_extras=True)
    # A field is required if it has neither a default nor a factory. Both are then `dataclasses.MISSING`.
    return {
        each.name.removesuffix("_"): Field(each.name, hints[each.name], each.default is each.default_factory)
        for each in dataclasses.fields(owner)
        if each.init
    }


@functools.cache
def analyse(annotation: Any) -> tuple[Any, tuple[Any, ...], type[Node] | None]:
    """An annotation's origin and arguments, and the kind of node that it takes, which is None if several will do.

    `tuple[str, ...]` gives `tuple`, `(str, ...)` and `Items`.
    """
    if typing.get_origin(annotation) is Annotated:
        return analyse(typing.get_args(annotation)[0])
    origin, arguments = typing.get_origin(annotation) or annotation, typing.get_args(annotation)
    if origin in (typing.Union, types.UnionType):
        return typing.Union, arguments, None
    if origin in MAPPINGS or dataclasses.is_dataclass(origin):
        return origin, arguments, Pairs
    if origin in (Any, object, Unconverted):
        return origin, arguments, None
    return origin, arguments, Items if origin in _LISTS else Text


class Converter:
    """Turns nodes into values of the types that annotations name.

    With `as_plain_data`, a dataclass becomes a dict and text loses its place, so that the result can be stored as JSON.
    """

    def __init__(self, problems: Problems, *, as_plain_data: bool = False) -> None:
        self._problems, self._as_plain_data = problems, as_plain_data
        # The results by a node's id and an annotation. Each keeps its node alive, so that no other node gets that id.
        self._converted: dict[tuple[int, Any], tuple[Node, Any]] = {}

    def _invalid(self, node: Node, message: str) -> InvalidError:
        self._problems.add(node, message)
        return InvalidError()

    def convert(self, node: Node, annotation: Any, what: str) -> Any:
        """Convert a node. `what` names it in error messages. Raises InvalidError.

        A list or a mapping is converted once, however many aliases name it, so the caller must not change the result.
        """
        if isinstance(node, Text):
            return self._convert(node, annotation, what)
        if (key := (id(node), annotation)) not in self._converted:
            self._converted[key] = (node, _INVALID)  # This stays if the next line raises, so the error is given once.
            self._converted[key] = (node, self._convert(node, annotation, what))
        if (value := self._converted[key][1]) is _INVALID:
            raise InvalidError
        return value

    def _convert(self, node: Node, annotation: Any, what: str) -> Any:
        origin, arguments, kind = analyse(annotation)
        if origin is Unconverted:
            return node
        if origin is typing.Union:
            if isinstance(node, Null) and type(None) in arguments:
                return None
            choices = [each for each in arguments if each is not type(None)]
            fitting = (each for each in choices if isinstance(node, analyse(each)[2] or object))
            return self._convert(node, next(fitting, choices[0]), what)
        if kind is None:
            return self._convert(node, str | list[Any] | dict[str, Any] | None, what)
        if kind is Items:
            return self._list(node, arguments, what)
        if kind is Pairs and isinstance(node, Pairs | Null):
            pairs = node if isinstance(node, Pairs) else []
            if origin in MAPPINGS:
                return self._mapping([(key, value, arguments[1] if arguments else Any) for key, value in pairs])
            return self._record(node, pairs, origin, what)
        if kind is Text and type(node) is Text:
            return self._scalar(node, origin, arguments, what)
        if isinstance(node, Text):
            found = "nothing" if isinstance(node, Null) else f"'{node}'"
        else:
            found = _EXPECTED[type(node)]
        raise self._invalid(node, f"{what} takes {_EXPECTED[kind]}, not {found}")

    def _list(self, node: Node, arguments: tuple[Any, ...], what: str) -> tuple[Any, ...]:
        items = items_of(node)
        is_fixed = len(arguments) == len(items) and Ellipsis not in arguments
        converted = []
        for index, item in enumerate(items):
            try:
                converted.append(
                    self.convert(item, arguments[index if is_fixed else 0] if arguments else Any, f"an item of {what}")
                )
            except InvalidError:
                continue
        return tuple(converted)

    def _mapping(self, entries: list[tuple[Text, Node, Any]]) -> dict[str, Any]:
        converted: dict[str, Any] = {}
        for key, value, annotation in entries:
            try:
                converted[str(key) if self._as_plain_data else key] = self.convert(value, annotation, f"'{key}'")
            except InvalidError:
                continue
        return converted

    def _record(self, node: Node, pairs: list[tuple[Text, Node]], owner: Any, what: str) -> Any:
        fields, given = fields_of(owner), {key for key, _ in pairs}
        noun = "option" if self._as_plain_data else "key"
        hints = {key: did_you_mean(key, fields) for key in given - fields.keys()}
        for key, hint in hints.items():
            choices = f"; it takes {', '.join(fields)}" if fields else f"; it takes no {noun}s"
            self._problems.add(key, f"unknown {noun} '{key}' in {what}{hint or choices}")
        values = self._mapping([(key, value, fields[key].annotation) for key, value in pairs if key in fields])
        missing = [key for key, field in fields.items() if field.is_required and key not in values]
        for name in missing:
            if name not in given and not any(f"'{name}'" in hint for hint in hints.values()):
                self._problems.add(node, f"{what} lacks the {noun} '{name}'")
        if missing:
            raise InvalidError
        by_name = {fields[key].name: value for key, value in values.items()}
        return by_name if self._as_plain_data else owner(**by_name)

    def _scalar(self, text: Text, origin: Any, arguments: tuple[Any, ...], what: str) -> Any:
        if origin is Literal:
            choices = {str(each): each for each in arguments}
            if text not in choices:
                raise self._invalid(
                    text,
                    f"{what} cannot be '{text}'{did_you_mean(text, choices) or '; choose from ' + ', '.join(choices)}",
                )
            return choices[text]
        if origin in (bool, int, float):
            try:
                return parse_boolean(text) if origin is bool else origin(text)
            except ValueError:
                wanted = {bool: "true or false", int: "a whole number", float: "a number"}[origin]
                raise self._invalid(text, f"{what} takes {wanted}, not '{text}'") from None
        if not text.isprintable() and any(each < " " and each != "\t" for each in text):
            raise self._invalid(text, f"{what} holds a line break or another control character")
        return str(text) if self._as_plain_data else text
