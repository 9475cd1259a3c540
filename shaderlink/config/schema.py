"""The JSON Schema of a config, for editors."""

from __future__ import annotations

from typing import Any

from shaderlink.config.model import Config
from shaderlink.config.typed import schema_of
from shaderlink.passes.registry import BUILT_IN


def json_schema() -> dict[str, Any]:
    options = {
        name: {"description": each.__doc__, "anyOf": [schema_of(each, {}), {"type": ["array", "string"]}]}
        for name, each in BUILT_IN.items()
    }
    with_options = {"type": "object", "minProperties": 1, "maxProperties": 1, "properties": options}
    step = {"anyOf": [{"enum": list(BUILT_IN)}, {"type": "string"}, with_options]}
    pipeline = {"anyOf": [{"type": ["string", "null"]}, {"type": "array", "items": step}]}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "shaderlink config",
        **schema_of(Config, {"$ref": "#/$defs/pipeline"}),
        "$defs": {"pipeline": pipeline},
    }
