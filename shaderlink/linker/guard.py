"""Compares a container before and after its passes.

DXC's validator is not enough: it accepts a container that has lost a root signature or a subobject, for example.
"""

from __future__ import annotations

import re
from collections.abc import Set

from shaderlink.diagnostics import BuildError
from shaderlink.ir import Module, dx_metadata
from shaderlink.ir.names import display_name
from shaderlink.ir.reflection import describe
from shaderlink.linker.program import Program

_CONSTRUCTORS = "llvm.global_ctors"
_PARTS = {"RTS0": "root signature", "ISG1": "input signature", "OSG1": "output signature", "PSG1": "patch signature"}
_WORDING = {
    "subobject": "the subobject '{}'",
    "resource": "the resource '{}' (its binding, names or layout)",
    "entry": "the entry point '{}' (its stage, signatures or root signature)",
    "part": "the container's {}",
    "initializers": "the static initializers",
}
_NAME = re.compile(r'%[A-Za-z_][\w.]*|!"[^"]+"')

# What the application relies on, by the kind and name that a pass gives to `accept_loss`.
Facts = dict[tuple[str, str], object]


def container_facts(program: Program) -> Facts:
    described, reflection = describe(program.reflection), program.reflection
    root_signatures = {
        display_name(entry.name): reflection.operands(entry.properties.get(dx_metadata.ROOT_SIGNATURE, "null"))
        for entry in dx_metadata.entries(reflection)
    }
    found: Facts = {("subobject", str(each[0])): each for each in program.subobjects}
    found |= {("resource", each["name"]): each for each in described["resources"]}
    found |= {("entry", each["name"]): (each, root_signatures[each["name"]]) for each in described["entries"]}
    found |= {("part", wording): program.parts[name] for name, wording in _PARTS.items() if name in program.parts}
    return found


def code_facts(module: Module) -> Facts:
    if not (constructors := module.symbols.get(_CONSTRUCTORS)):
        return {}
    targets = [module.resolve(name) for name in constructors.symbols()[1:]]
    return {("initializers", ""): (constructors.linkage, sum(bool(each and each.is_definition) for each in targets))}


def check(before: Facts, after: Facts, accepted: Set[tuple[str, str]]) -> None:
    if losses := [
        f"{'changed' if (kind, name) in after else 'lost'}, though no pass asked for it: {_WORDING[kind].format(name)}"
        for (kind, name), fact in before.items()
        if after.get((kind, name)) != fact and (kind, name) not in accepted
    ]:
        raise BuildError("\n".join(losses))


def additions(before: Facts, after: Facts, accepted: Set[tuple[str, str]]) -> list[str]:
    """Warn of what appeared. It is no error, since a pass can add these only on purpose."""
    return [
        f"warning: added, though no pass announced it: {_WORDING[kind].format(name)}"
        for kind, name in after
        if (kind, name) not in before and (kind, name) not in accepted
    ]


def check_nothing_leaked(before: Program, after: Program, after_passes: str) -> None:
    """Fail if a name or a part that DXC kept out of the shipped container is back.

    `after_passes` is the text that the passes left. Only names that the rebuild added to it count as leaks.
    """
    if parts := sorted({"ILDB", "ILDN", "STAT", "PRIV"} & after.parts.keys() - before.parts.keys()):
        raise BuildError(f"added, though no pass asked for it: the container's part {', '.join(parts)}")
    if added_by_rebuild := set(_NAME.findall(after.text)).difference(_NAME.findall(after_passes)):
        hidden = _NAME.findall(f"{before.debug_text} {before.reflection}")
        if leaked := sorted(added_by_rebuild.intersection(hidden)):
            raise BuildError(f"added, though no pass asked for it: the stripped names {', '.join(leaked[:5])}")
