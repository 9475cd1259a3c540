"""Puts into words why a shader is built again."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from shaderlink.engine.sources import Lookup
from shaderlink.job import Bundle, Job, Link, Unit

_NAMED = 3


def _some(items: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(items))
    return ", ".join(distinct[:_NAMED]) + (f" and {len(distinct) - _NAMED} more" if distinct[_NAMED:] else "")


def listed(noun: str, names: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(names))
    return f"{noun}{'s' if distinct[1:] else ''} {_some(distinct)}"


def changed_files(before: Sequence[Lookup], after: Sequence[Lookup]) -> str:
    now = {each.path: each for each in after}
    changes = []
    for then in before:
        if (current := now.get(then.path, then)) != then:
            verb = "changed" if then.found and current.found else "was removed" if then.found else "appeared"
            changes.append(f"{current.found or then.found or then.path} {verb}")
    return _some(changes)


def changed_functions(before: Mapping[str, bytes], after: Mapping[str, bytes]) -> str:
    edited = [name for name, digest in after.items() if before.get(name, digest) != digest]
    names = edited or [name for name in after if name not in before]
    return listed("function", names) if names else "a declaration outside functions"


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
        for field in ("source", "profile", "entry", "convention")
        if getattr(before, field, None) != getattr(after, field, None)
    ]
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
