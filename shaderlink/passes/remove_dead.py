"""Removes what nothing visible can reach. DXC's own `-globaldce` leaves a module that does not assemble."""

from __future__ import annotations

from dataclasses import dataclass

from shaderlink.ir import Module, Symbol, Variable, entry_points
from shaderlink.ir import dx_metadata as dx
from shaderlink.ir.module import string
from shaderlink.ir.tokens import Tokens


@dataclass(frozen=True)
class RemoveDead:
    """Drop unreachable internal functions, variables, declarations and resources."""

    def run(self, module: Module) -> None:
        live = _reachable(module)
        dead = {name for name, symbol in module.symbols.items() if symbol not in live}
        if not dead:
            return
        _drop_resources(module, dead)
        dx.drop_function_annotations(module, dead)
        module.remove([module.symbols[name] for name in dead])
        module.remove_unused_metadata()
        _drop_references(module, dead)
        # Unnamed symbols must be numbered without gaps.
        unnamed = [name for name in module.symbols if name.isdigit()]
        if renumbered := {name: str(number) for number, name in enumerate(unnamed) if name != str(number)}:
            module.rename(renumbered)


def _reachable(module: Module) -> set[Symbol]:
    # `llvm.global_ctors` and `llvm.used` are visible definitions, so what they list is reached.
    pending: list[Symbol] = [
        symbol for symbol in module.symbols.values() if symbol.is_visible and not _is_group_shared(symbol)
    ]
    pending += [*entry_points(module), *dx.patch_constant_functions(module)]
    # An entry record may name its function through an alias, which must then stay too.
    named = (name for entry in dx.entries(module) for name in Tokens.of(entry.operands[dx.ENTRY_FUNCTION]).symbols())
    pending += [module.symbols[name] for name in named if name in module.symbols]
    live = set(pending)
    while pending:
        for name in pending.pop().symbols():
            if (symbol := module.symbols.get(name)) and symbol not in live:
                live.add(symbol)
                pending.append(symbol)
    # Outside a library, code refers to resources by id and not by symbol, so their symbols only look unused.
    if not _is_library(module):
        records = (record for records in dx.resources(module) for record in records)
        live.update(filter(None, (module.resolve_operand(record[dx.RESOURCE_SYMBOL]) for record in records)))
    return live


def _is_group_shared(symbol: Symbol) -> bool:
    """Whether a symbol is `groupshared`. Even a visible one must go with its last user, or validation fails."""
    return isinstance(symbol, Variable) and "addrspace(3)" in "".join(symbol.words[:8])


def _is_library(module: Module) -> bool:
    return any(entry.function is None for entry in dx.entries(module))


def _drop_resources(module: Module, dead: set[str]) -> None:
    before = dx.resources(module)
    after: list[list[list[str]]] = []
    for records in before:
        after.append([])
        for record in records:
            if dead.isdisjoint(Tokens.of(record[dx.RESOURCE_SYMBOL]).symbols()):
                after[-1].append([f"i32 {len(after[-1])}", *record[1:]])  # The ids within a class must have no gaps.
            else:
                module.accept_loss("resource", string(record[dx.RESOURCE_NAME]))
    if list(map(len, after)) != list(map(len, before)):
        dx.set_resources(module, after)


def _drop_references(module: Module, dead: set[str]) -> None:
    """Take the dead symbols out of the metadata that names them.

    A debug record itself must stay when its function or variable goes, since inlined code may still point at it.
    """
    for node in module.metadata.values():
        if dead.isdisjoint(node.symbols()):
            continue
        operands = [(each, dead.isdisjoint(Tokens.of(each).symbols())) for each in node.operands]
        node.operands = [each if is_live else "null" for each, is_live in operands if is_live or node.is_tuple]
