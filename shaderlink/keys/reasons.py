"""Puts into words why a shader is built again."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from shaderlink.diagnostics import first_few, listed
from shaderlink.sources.view import Lookup


class Miss(NamedTuple):
    """Why no key held, as far as the cache can tell."""

    files: str = ""  # The files that differ from those of its newest result.
    detail: str = ""  # What differs within them.


def changed_files(before: Sequence[Lookup], after: Sequence[Lookup]) -> str:
    now = {each.path: each for each in after}
    changes = []
    for then in before:
        if (current := now.get(then.path, then)) != then:
            verb = "changed" if then.found and current.found else "was removed" if then.found else "appeared"
            changes.append(f"{current.found or then.found or then.path} {verb}")
    return first_few(changes)


def changed_functions(before: Mapping[str, bytes], after: Mapping[str, bytes]) -> str:
    edited = [name for name, digest in after.items() if before.get(name, digest) != digest]
    names = edited or [name for name in after if name not in before]
    return listed("function", names) if names else "a declaration outside functions"
