"""Fills in the placeholders of `output` and `header_variable`."""

from __future__ import annotations

import posixpath
import re
import sys
from collections.abc import Collection, Mapping

from shaderlink.config import naming
from shaderlink.config.nodes import Problems, Text
from shaderlink.diagnostics import did_you_mean

_PLACEHOLDER = re.compile(r"\{(?:(\w+)|hash:([\w,]*))\}")
_IDENTIFIER = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_MASK = 2**64 - 1

DEFAULT_VARIANT = "default"  # What {variant} gives in a build without one.

Chosen = Mapping[str, str | None]  # A value for each axis.


def written_at(key: str, text: str) -> str:
    """Give `text`, a default value, the file and line of the entry's key, so that an error in it points there."""
    return Text(text, key.file, key.line, key.column) if isinstance(key, Text) else text


def _std_hash(key: bytes) -> int:
    """`std::hash<std::string>`: FNV-1a in Microsoft's library, and a variant of MurmurHash2 in GCC's."""
    if sys.platform == "win32":
        state = 0xCBF29CE484222325
        for byte in key:
            state = (state ^ byte) * 0x100000001B3 & _MASK
        return state
    factor = 0xC6A4A7935BD1E995
    state = 0xC70F6907 ^ len(key) * factor & _MASK
    for start in range(0, len(key), 8):
        word = int.from_bytes(chunk := key[start : start + 8], "little")
        if len(chunk) == 8:
            word = word * factor & _MASK
            word = (word ^ word >> 47) * factor & _MASK
        state = (state ^ word) * factor & _MASK
    state = (state ^ state >> 47) * factor & _MASK
    return state ^ state >> 47


def shadermake_suffix(chosen: Chosen, bare: Collection[str]) -> str:
    """What ShaderMake adds to the name of a permutation. `bare` are the macros that its line gives without a value."""
    key = " ".join(
        sorted(axis if axis in bare else f"{axis}={value}" for axis, value in chosen.items() if value is not None)
    )
    hashed = _std_hash(key.encode())
    return f"_{(hashed ^ hashed >> 32) & 0xFFFFFFFF:08X}" if key else ""


class Templates:
    """The `output` and `header_variable` of one shader or link.

    `values` has the placeholders that are the same for every permutation, such as `{name}` and `{stem}`.
    """

    def __init__(
        self, output: str, variable: str | None, values: Mapping[str, str], axes: Collection[str], problems: Problems
    ) -> None:
        self._output, self._variable, self._values, self._axes, self._problems = (
            output,
            variable,
            values,
            axes,
            problems,
        )
        named = {each[1] or "hash" for each in _PLACEHOLDER.finditer(output)} - values.keys()
        # An axis that `output` names, as in `Blur{TAPS}`, adds no suffix such as `.TAPS-3`. `{hash}` names all axes.
        self.named_axes = set(axes) if "hash" in named - set(axes) else named.intersection(axes)
        self.depend_on_axes = bool(self.named_axes or (variable and axes))

    def report_unknown(self) -> None:
        known = [*self._values, *self._axes, "hash"]
        for template in filter(None, (self._output, self._variable)):
            for match in (each for each in _PLACEHOLDER.finditer(template) if each[1] and each[1] not in known):
                hint = did_you_mean(match[1], known) or f"; there are {', '.join(known)}"
                self._problems.add(template, f"unknown placeholder '{match[0]}'{hint}")

    def _fill(self, template: str, chosen: Chosen, unsafe: str, values: Mapping[str, str]) -> str:
        """`unsafe` is a regular expression. What it matches in the value of an axis becomes `_`."""

        def replace(match: re.Match[str]) -> str:
            if match[1] in values:
                return values[match[1]]
            if match[1] in self._axes:
                return re.sub(unsafe, "_", chosen.get(match[1]) or "")
            return shadermake_suffix(chosen, (match[2] or "").split(",")) if match[1] in ("hash", None) else match[0]

        return _PLACEHOLDER.sub(replace, template)

    def path(self, chosen: Chosen, *, without_variant: bool = False) -> str:
        """Fill in `output`. An empty `chosen` gives the path of a file that all permutations share, such as a blob."""
        values = {**self._values, "variant": ""} if without_variant else self._values
        filled = self._fill(self._output, chosen, r"[/\\]|^\.+$", values)
        if not (self.named_axes or (without_variant and "{variant}" in self._output)):
            return filled
        # An empty placeholder may leave a separator behind, as `{FOG}/sky` and `sky_{FOG}` do.
        filled = filled if self._output.startswith(("/", "\\")) else filled.lstrip("/")
        return filled if chosen else posixpath.normpath(filled).rstrip("_-.")

    def stem(self, chosen: Chosen, extension: str) -> str:
        return naming.output_stem(self._output, self.path(chosen) or self._values["name"], extension, self._problems)

    def variable(self, chosen: Chosen) -> str:
        if self._variable is None:
            return ""
        values = {name: re.sub(r"\W", "_", value, flags=re.ASCII) for name, value in self._values.items()}
        name = self._fill(self._variable, chosen, r"[^A-Za-z0-9_]", values)
        if not _IDENTIFIER.fullmatch(name) and (chosen or not self._axes):
            self._problems.add(self._variable, f"'{name}' is not a name that C allows for a variable")
        return name
