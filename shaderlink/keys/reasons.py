"""Puts into words why a shader is built again."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from shaderlink.sources.view import Lookup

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
