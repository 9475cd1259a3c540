"""What every pass shares."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase
from typing import Protocol

from shaderlink.diagnostics import BuildError, did_you_mean
from shaderlink.ir import Function, Module
from shaderlink.ir.linkage import function_symbols
from shaderlink.ir.names import display_name


class Pass(Protocol):
    """An edit of a module. A pass is a frozen dataclass whose fields are its options."""

    def run(self, module: Module) -> None: ...


class PassError(BuildError):
    """Raised by a pass to fail the shader with a plain message."""


def select(
    module: Module, globs: Iterable[str], among: Collection[Function] | None = None, what: str = "function"
) -> set[Function]:
    """The functions whose HLSL name or symbol matches a glob, with all overloads. A glob with no match is an error."""
    allowed = set(module.functions if among is None else among)
    named = [
        (display_name(symbol.name), symbol.name.lstrip("\x01"), function)
        for symbol, function in function_symbols(module).items()
        if function in allowed
    ]
    exact: dict[str, set[Function]] = {}
    for name, symbol_name, function in named:
        exact.setdefault(name, set()).add(function)
        exact.setdefault(symbol_name, set()).add(function)
    selected: set[Function] = set()
    for glob in globs:
        matched = exact.get(glob) or {function for name, _, function in named if fnmatchcase(name, glob)}
        if not matched:
            names = sorted({name for name, _, _ in named})
            in_namespace = [name for name in names if fnmatchcase(name.rpartition("::")[2], glob)]
            hint = f"; did you mean '{in_namespace[0]}'?" if in_namespace else did_you_mean(glob.strip("*"), names)
            listed = f"; there are: {', '.join(names[:8])}{', ...' if names[8:] else ''}" if names else ""
            raise PassError(f"'{glob}' matches no {what}{hint or listed}")
        selected |= matched
    return selected
