"""Passes that give functions new names."""

from __future__ import annotations

import re
from dataclasses import dataclass

from shaderlink.ir import Function, Module, entry_points
from shaderlink.ir import dx_metadata as dx
from shaderlink.ir.debug_info import strip_debug_info
from shaderlink.ir.linkage import EXPORT, SHADER
from shaderlink.ir.names import display_name, with_name
from shaderlink.ir.tokens import Tokens, quote, symbol_word
from shaderlink.passes.base import PassError, select

_QUALIFIED_NAME = re.compile(r"[A-Za-z_]\w*(::[A-Za-z_]\w*)*")


@dataclass(frozen=True)
class _Naming:
    """The options that `rename` and `clone` share."""

    from_: str
    to: str

    def __post_init__(self) -> None:
        if not _QUALIFIED_NAME.fullmatch(self.to):
            raise ValueError(f"'to' must be an HLSL name, not {self.to!r}")

    def _new_symbols(self, module: Module, among: list[Function], what: str) -> list[tuple[Function, str]]:
        selected = select(module, [self.from_], among, what)
        named = [(function, with_name(function.name, self.to)) for function in among if function in selected]
        return [(function, symbol) for function, symbol in named if module.resolve(symbol) is not function]


@dataclass(frozen=True)
class Rename(_Naming):
    """Give a definition or an import another name, in all its overloads."""

    def run(self, module: Module) -> None:
        for function, new in self._new_symbols(module, module.functions, "function"):
            old = function.name
            if other := module.symbols.get(new):
                if not isinstance(other, Function) or (function.is_definition and other.is_definition):
                    raise PassError(f"cannot rename '{display_name(old)}': '{self.to}' is already defined")
                # The new name exists, and at most one of the two functions has a body. They merge into one.
                declaration = other if function.is_definition else function
                dx.drop_function_annotations(module, {declaration.name})
                module.remove([declaration])
                module.remove_unused_metadata()
            module.rename({old: new})
            _rename_in_strings(module, old, new)


def _rename_in_strings(module: Module, old: str, new: str) -> None:
    """Entry records and subobjects name a function in a string, which `Module.rename` does not change."""
    for entry in dx.entries(module):
        if entry.name == old:
            dx.set_entry_operand(module, entry, dx.ENTRY_NAME, f"!{quote(new)}")
            module.accept_loss("entry", display_name(old))
            module.accept_loss("entry", display_name(new))
    spellings = {old: new, display_name(old).rpartition("::")[2]: display_name(new).rpartition("::")[2]}

    def follow(subobject: str, name: str) -> str:
        if name in spellings:
            module.accept_loss("subobject", subobject)
        return spellings.get(name, name)

    dx.map_subobject_exports(module, follow)


@dataclass(frozen=True)
class Clone(_Naming):
    """Copy a function under a new name. The copy is internal unless `export` or `entry` is set."""

    export: bool = False
    entry: bool = False

    def run(self, module: Module) -> None:
        defined = [function for function in module.functions if function.is_definition]
        entries = entry_points(module)
        for original, name in self._new_symbols(module, defined, "defined function"):
            if name in module.symbols:
                raise PassError(f"cannot clone '{display_name(original.name)}': '{self.to}' already exists")
            if self.entry and original not in entries:
                raise PassError(f"the copy cannot be an entry point: '{display_name(original.name)}' is not one")
            self._copy(module, original, name)

    def _copy(self, module: Module, original: Function, name: str) -> None:
        copy = Function(list(original.words), ["\n", *original.gaps[1:]])
        copy.name = name
        # Two functions cannot share a debug record or a comdat, so the copy gets neither.
        strip_debug_info(copy)
        if "comdat" in copy.words[: copy.body_start]:
            start = copy.words.index("comdat")
            copy.replace(start, copy.closer(start + 1) + 1 if copy.words[start + 1] == "(" else start + 1)
        module.remove_attribute(copy, EXPORT)
        if self.export:
            copy.add_attribute(EXPORT)
        if not self.entry:
            module.remove_attribute(copy, SHADER)
        copy.linkage = "external" if self.export or self.entry else "internal"
        module.add(str(copy), after=original)

        def retargeted(operand: str) -> str:
            words = Tokens.of(operand)
            words.words = [symbol_word(name) if word[0] == "@" else word for word in words.words]
            return str(words)

        annotations = dx.type_annotations(module, dx.FUNCTIONS)
        copied = [(retargeted(each), node) for each, node in annotations if module.resolve_operand(each) is original]
        dx.set_annotations(module, dx.FUNCTIONS, annotations + copied)
        if not self.entry:
            return
        for entry in dx.entries(module):
            if entry.function is original:
                record = module.new_node([retargeted(entry.operands[0]), f"!{quote(name)}", *entry.operands[2:]])
                module.set_named(dx.ENTRY_POINTS, [*module.operands(dx.ENTRY_POINTS), record])
                module.accept_loss("entry", display_name(name))
