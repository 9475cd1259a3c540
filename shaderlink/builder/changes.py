"""Puts into words how the definition of a unit has changed."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from shaderlink.diagnostics import listed
from shaderlink.job import Bundle, Job, Link, Unit


def _added_and_removed(noun: str, before: Iterable[str], after: Iterable[str]) -> str:
    old, new = list(before), list(after)
    added, removed = [each for each in new if each not in old], [each for each in old if each not in new]
    changes = [f"{listed(noun, names)} {verb}" for names, verb in ((added, "added"), (removed, "removed")) if names]
    return ", ".join(changes) or f"the order of {noun}s changed"


def changed_settings(before: Unit, after: Unit) -> str:
    if type(before) is not type(after) or isinstance(before, Bundle) or isinstance(after, Bundle):
        return "its definition changed"
    changes = [
        f"{field} changed from {getattr(before, field)} to {getattr(after, field)}"
        for field in ("source", "target", "profile", "entry", "convention", "header_variable")
        if getattr(before, field, None) != getattr(after, field, None)
    ]
    if before.target == after.target and before.translation != after.translation:
        changes.append(f"the options under '{after.target}' changed")
    if before.budget != after.budget:
        changes.append("its budget changed")
    old, new = _lists(before), _lists(after)
    changes += [_added_and_removed(noun, old[noun], new[noun]) for noun in new if old[noun] != new[noun]]
    if [each.name for each in before.pipeline] != [each.name for each in after.pipeline]:
        changes.append(f"pipeline changed to [{', '.join(each.name for each in after.pipeline)}]")
    else:
        for then, now in zip(before.pipeline, after.pipeline, strict=True):
            if then != now:
                changes.append(f"the {'options' if then.options != now.options else 'code'} of pass {now.name} changed")
    return "; ".join(changes) or "its definition changed"


def _lists(unit: Job | Link) -> dict[str, Sequence[str]]:
    lists: dict[str, Sequence[str]] = {"argument": unit.args, "output": unit.formats}
    if isinstance(unit, Link):
        return lists | {"input": [each.name for each in unit.inputs]}
    defines = [f"{name}={value}" for name, value in unit.defines]
    return lists | {"define": defines, "include folder": unit.include_dirs, "Slang argument": unit.slang_args}
