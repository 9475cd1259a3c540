"""One unchanging view of the source files."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec import structs

from shaderlink.files import UNTRUSTED
from shaderlink.hlsl.source.text import SourceText
from shaderlink.sources.handler import path_of
from shaderlink.sources.view import File, FileView, Fingerprints, Lookup, Served

_snapshot_ids = itertools.count(1)


class Change(NamedTuple):
    """Two answers for one path."""

    then: Lookup
    now: Lookup

    @property
    def is_only_of_content(self) -> bool:
        return structs.replace(self.then, digest=self.now.digest) == self.now


class Snapshot:
    """The first answer for each path, kept for one build. An edit during that build is seen only by the next."""

    def __init__(self, sources: FileView) -> None:
        self.id = next(_snapshot_ids)
        self.root = sources.root
        self._sources = sources
        self.files: dict[str, File] = {}

    def look(self, path: str) -> File:
        return self.files.get(path) or self.files.setdefault(path, self._sources.look(path))

    def has_changed(self, path: str) -> bool:
        """Whether a new snapshot would give another answer."""
        return self.look(path).lookup != self._sources.look(path).lookup

    def serve(self, path: str) -> Served:
        file = self.look(path)
        return Served(file.lookup.found, file.text.data if file.text else b"", file.identity, file.lookup.problem)

    def record(self, paths: Iterable[str]) -> tuple[Lookup, ...]:
        """The look-ups of one compile, to be stored. Each also says whether an earlier one led to the same file."""
        first_paths: dict[str, str] = {}
        lookups = []
        for path in paths:
            file = self.look(path)
            first = first_paths.setdefault(file.identity, path) if file.identity else path
            lookups.append(file.lookup if first == path else structs.replace(file.lookup, same_as=first))
        return tuple(lookups)

    def changes_since(self, lookups: Sequence[Lookup]) -> list[Change]:
        """Those of a compile's look-ups that would give another answer now."""
        now = self.record([each.path for each in lookups])
        if now == lookups:  # This is by far the commonest case, and comparing whole tuples is quick.
            return []
        return [Change(then, each) for then, each in zip(lookups, now, strict=True) if then != each]

    def texts(self, paths: Iterable[str]) -> dict[str, SourceText]:
        """By path, the files that were found. Of several answers of a handler for one path, the first counts."""
        found: dict[str, SourceText] = {}
        for looked_up in paths:
            if text := self.look(looked_up).text:
                found.setdefault(path_of(looked_up), text)
        return found

    def fingerprints(self) -> Fingerprints:
        merged: Fingerprints = {}
        for file in list(self.files.values()):
            for location, seen in file.fingerprints.items():
                # Two fingerprints for one path mean that it changed during the build, so neither can be trusted.
                merged[location] = seen if merged.get(location, seen) == seen else UNTRUSTED
        return merged
