"""The linkage rule: a defined function stays visible only if something outside needs it."""

from __future__ import annotations

from dataclasses import dataclass

from shaderlink.ir import Function, Module, dx_metadata, entry_points, written_name
from shaderlink.ir.linkage import EXPORT, SHADER, function_symbols
from shaderlink.ir.names import display_name
from shaderlink.passes.base import PassError, select


@dataclass(frozen=True)
class Internalize:
    """Make every function internal that is not an entry point, an export or a patch-constant function."""

    exports: tuple[str, ...] | None = None
    keep: tuple[str, ...] = ()
    entries: tuple[str, ...] | None = None

    def run(self, module: Module) -> None:
        defined = [function for function in module.functions if function.is_definition]
        marked = [function for function in defined if module.has_attribute(function, EXPORT)]
        entries = entry_points(module)
        kept_entries = set(entries) if self.entries is None else select(module, self.entries, entries, "entry point")
        kept = select(module, self.keep, defined, "defined function")
        exports = self._narrowed_exports(module, marked, kept)
        _cut_entries(module, [entry for entry in entries if entry not in kept_entries])
        patch_constant_functions = dx_metadata.patch_constant_functions(module)

        def must_keep(function: Function) -> bool:
            if not function.is_definition:
                return True  # Another module defines it.
            if function in kept_entries:
                return True  # The runtime calls it.
            if function in patch_constant_functions:
                return True  # The tessellator calls it.
            return function in exports or function in kept  # Another module may call it.

        cut = [
            symbol for symbol, target in function_symbols(module).items() if symbol.is_visible and not must_keep(target)
        ]
        _refuse_if_a_subobject_names(module, {symbol.name for symbol in cut})
        for symbol in cut:
            symbol.linkage = "internal"
        for function in marked:
            if not must_keep(function):
                module.remove_attribute(function, EXPORT)

    def _narrowed_exports(self, module: Module, marked: list[Function], kept: set[Function]) -> set[Function]:
        if self.exports is None:
            return set(marked)
        exports = select(module, self.exports, marked, "export")
        for function in marked:
            if function not in exports and function not in kept and written_name(function.name) is None:
                raise PassError(
                    f"cannot read the name of the export '{display_name(function.name)}' to match it against "
                    "'exports'; list it as shown to keep it"
                )
        return exports


def _cut_entries(module: Module, cut: list[Function]) -> None:
    if not cut:
        return
    functions = set(cut)
    records = dx_metadata.entries(module)
    module.set_named(dx_metadata.ENTRY_POINTS, [each.reference for each in records if each.function not in functions])
    for function in cut:
        module.remove_attribute(function, SHADER)
        module.accept_loss("entry", display_name(function.name))


def _refuse_if_a_subobject_names(module: Module, cut: set[str]) -> None:
    def spellings(symbols: set[str]) -> set[str]:
        return {name for symbol in symbols for name in (symbol, display_name(symbol).rpartition("::")[2])}

    staying = {function.name for function in module.functions if function.is_visible} - cut
    gone = spellings(cut) - spellings(staying)

    def check(subobject: str, name: str) -> str:
        if name in gone:
            raise PassError(f"cannot cut '{name}': the subobject '{subobject}' still names it")
        return name

    dx_metadata.map_subobject_exports(module, check)
