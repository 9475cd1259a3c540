"""Writes an imported config as YAML that a person will go on to edit."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping

import yaml


class _Dumper(yaml.SafeDumper):
    """Writes YAML with few quotes. A config reads `ON` and `1.10` as text, so only `null` and `<<` need quoting."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [each for each in resolvers if each[0].endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeDumper.yaml_implicit_resolvers.items()
    }

    def ignore_aliases(self, data: object) -> bool:
        return True


def _one_line(value: object) -> str:
    return yaml.dump(
        value, Dumper=_Dumper, default_flow_style=True, sort_keys=False, width=math.inf, allow_unicode=True
    ).strip()


def as_yaml(config: Mapping[str, object], notes: Iterable[str]) -> str:
    """Each shader and each variant gets one line. The notes come first, as comments."""
    lines = [f"# {note if note.isprintable() else ascii(note)}" for note in notes]
    for key, value in config.items():
        if key in ("shaders", "variants") and isinstance(value, Mapping):
            lines += [f"{key}:", *(f"  {_one_line({name: entry})[1:-1]}" for name, entry in value.items())]
        else:
            lines.append(_one_line({key: value})[1:-1])
    return "\n".join(lines) + "\n"
