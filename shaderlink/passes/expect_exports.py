"""Fails the build when the set of a library's visible functions changes."""

from __future__ import annotations

from dataclasses import dataclass

from shaderlink.ir import Module
from shaderlink.ir.linkage import function_symbols
from shaderlink.ir.names import display_name
from shaderlink.passes.base import PassError


@dataclass(frozen=True)
class ExpectExports:
    """Fail unless the visible functions, entry points included, are exactly `names`."""

    names: tuple[str, ...]

    def run(self, module: Module) -> None:
        visible = {display_name(symbol.name) for symbol in function_symbols(module) if symbol.is_visible}
        if differing := sorted(visible.symmetric_difference(self.names)):
            lines = [f"+ {name} (not expected)" if name in visible else f"- {name} (missing)" for name in differing]
            raise PassError("\n".join(["the visible functions differ from the list:", *lines]))
