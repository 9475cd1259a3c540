"""The JSON Schema of a config, for editors."""

from __future__ import annotations

import re
import typing
from typing import Annotated, Any, Literal

from shaderlink.config.model import Budget, Config, OutputItem
from shaderlink.config.nodes import Items, Pairs
from shaderlink.config.typed import MAPPINGS, Unconverted, analyse, fields_of
from shaderlink.passes.registry import BUILT_IN
from shaderlink.writers.figures import NAMES
from shaderlink.writers.table import BLOBS, WRITERS


def _schema_of(annotation: Any, unconverted: dict[str, Any]) -> dict[str, Any]:
    """`unconverted` is the schema to use for a field that is annotated as Unconverted."""
    origin, arguments, kind = analyse(annotation)
    described = {"description": typing.get_args(annotation)[1]} if typing.get_origin(annotation) is Annotated else {}
    if annotation == Budget:
        limits = {name: {"type": ["integer", "string", "null"]} for name in NAMES}
        return described | {"type": ["object", "null"], "properties": limits, "additionalProperties": False}
    if annotation == OutputItem:
        writer = {"type": ["string", "object"], "pattern": ":|\\.py$", "minProperties": 1, "maxProperties": 1}
        return described | {"anyOf": [{"enum": [*WRITERS, *BLOBS]}, writer]}
    inner = [_schema_of(each, unconverted) for each in arguments if each is not Ellipsis and origin is not Literal]
    if origin is typing.Union:
        return described | {"anyOf": inner}
    if origin is Literal:
        # An editor reads `version: 2.1` as a number, so the schema must allow that beside the text "2.1".
        numbers = [float(each) for each in arguments if re.fullmatch(r"\d\.\d", str(each))]
        return described | {"enum": [*arguments, *numbers]}
    if kind is Items:
        return described | {"anyOf": [{"type": ["array", "null"], "items": inner[0]}, inner[0]]}
    if origin in MAPPINGS:
        return described | {"type": ["object", "null"], "additionalProperties": inner[1]}
    if kind is Pairs:
        fields = fields_of(origin)
        return described | {
            "type": ["object", "null"],
            "properties": {key: _schema_of(field.annotation, unconverted) for key, field in fields.items()},
            "required": [key for key, field in fields.items() if field.is_required],
            "additionalProperties": False,
        }
    if origin is Unconverted:
        return described | unconverted
    names = {bool: "boolean", int: "integer", float: "number", type(None): "null"}
    return described | {"type": names.get(origin, ["string", "number", "boolean"])}


def json_schema() -> dict[str, Any]:
    options = {
        name: {"description": each.__doc__, "anyOf": [_schema_of(each, {}), {"type": ["array", "string"]}]}
        for name, each in BUILT_IN.items()
    }
    with_options = {"type": "object", "minProperties": 1, "maxProperties": 1, "properties": options}
    step = {"anyOf": [{"enum": list(BUILT_IN)}, {"type": "string"}, with_options]}
    pipeline = {"anyOf": [{"type": ["string", "null"]}, {"type": "array", "items": step}]}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "shaderlink config",
        **_schema_of(Config, {"$ref": "#/$defs/pipeline"}),
        "$defs": {"pipeline": pipeline},
    }
