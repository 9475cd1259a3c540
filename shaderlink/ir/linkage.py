"""Tells which functions are entry points and which are exports, and how each compiler marks an export."""

from __future__ import annotations

import re
from collections.abc import Callable

from shaderlink.ir import dx_metadata
from shaderlink.ir.entities import Function, Symbol
from shaderlink.ir.module import Module, string
from shaderlink.job import Convention

EXPORT = "hlsl.export"
SHADER = "hlsl.shader"
_FIRST_CLANG_WITH_HIDDEN = 21


def entry_points(module: Module) -> list[Function]:
    listed = {entry.function for entry in dx_metadata.entries(module)}
    return [each for each in module.functions if each in listed or module.has_attribute(each, SHADER)]


def function_symbols(module: Module) -> dict[Symbol, Function]:
    """Each function and each alias of one, with the real function."""
    resolved = ((symbol, module.resolve(name)) for name, symbol in module.symbols.items())
    return {symbol: target for symbol, target in resolved if isinstance(target, Function)}


def exports(module: Module) -> list[Symbol]:
    """What other modules can call: the visible functions other than entry points and patch-constant functions."""
    stages = {*entry_points(module), *dx_metadata.patch_constant_functions(module)}
    return [symbol for symbol, target in function_symbols(module).items() if symbol.is_visible and target not in stages]


def imports(module: Module) -> list[Function]:
    intrinsics = ("dx.op.", "dx.hl.", "llvm.")
    return [each for each in module.functions if not each.is_definition and not each.name.startswith(intrinsics)]


def detect_convention(module: Module) -> Convention:
    if any(module.has_attribute(function, EXPORT) for function in module.functions):
        return "attribute"
    producers = " ".join(string(each) for node in module.operands("!llvm.ident") for each in module.operands(node))
    if producers.startswith("dxc") or dx_metadata.is_dxil(module):
        return "external"
    if version := re.search(r"clang version (\d{1,4})", producers):
        return "visibility" if int(version[1]) >= _FIRST_CLANG_WITH_HIDDEN else "attribute"
    return "visibility" if any(each.is_definition and each.is_hidden for each in module.functions) else "attribute"


def mark_exports(module: Module, convention: Convention, is_authored: Callable[[str], bool] | None = None) -> None:
    """Translate the convention into the `"hlsl.export"` attribute, the only spelling that passes know.

    In a library such as `lib_6_x`, plain functions are external too. There `is_authored` tells which symbols the author
    really marked `export`.
    """
    if convention == "attribute":
        return
    targets = function_symbols(module)
    for symbol in exports(module):
        if (convention == "visibility" and symbol.is_hidden) or (is_authored and not is_authored(symbol.name)):
            continue
        if not module.has_attribute(targets[symbol], EXPORT):
            targets[symbol].add_attribute(EXPORT)


def unmark_exports(module: Module) -> None:
    """Remove the attribute from groups and from inline lists."""
    for function in module.functions:
        function.remove_own_attribute(EXPORT)
    marked = [group for group in module.groups.values() if group.find_attribute(EXPORT)]
    for group in marked:
        group.remove_own_attribute(EXPORT)
    # LLVM rejects an empty group, so such a group is removed, and so is each `#N` that names it.
    if empty := {group.id: group for group in marked if not group.attribute_range()}:
        module.remove(empty.values())
        for symbol in module.symbols.values():
            for index in reversed([index for index, word in enumerate(symbol.words) if word in empty]):
                symbol.replace(index, index + 1)
