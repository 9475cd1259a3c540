"""Puts into words why a shader is built again."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from shaderlink.diagnostics import first_few, listed
from shaderlink.hlsl.slicer.parts import is_function
from shaderlink.sources.snapshot import Change


class Miss(NamedTuple):
    """Why no cached result could be used, as far as the cache can tell."""

    files: str = ""  # The files that have changed since the call's newest result.
    detail: str = ""  # What has changed within those files, such as `function fog`.


def changed_files(changes: Iterable[Change]) -> str:
    return first_few(
        f"{now.found or then.found or then.path} "
        + ("changed" if then.found and now.found else "was removed" if then.found else "appeared")
        for then, now in changes
    )


def _by_noun(labels: Iterable[str]) -> str:
    """Such as `struct Light and functions fog, haze`."""
    names: dict[str, list[str]] = {}
    for noun, _, name in (each.partition(" ") for each in labels if each):
        names.setdefault(noun, []).append(name)
    return " and ".join(listed(noun, each) for noun, each in names.items()) or "a declaration outside functions"


def changed_declarations(before: Mapping[str, bytes], after: Mapping[str, bytes]) -> str:
    edited = [label for label, digest in after.items() if before.get(label, digest) != digest]
    return _by_noun(edited or [label for label in after if label not in before])


def to_check(labels: Iterable[str]) -> str:
    named = _by_noun(labels := list(filter(None, labels)))
    return f"to check {named}, which it does not {'call' if all(map(is_function, labels)) else 'use'}"
