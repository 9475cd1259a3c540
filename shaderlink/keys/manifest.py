"""Cache levels 1 and 2: a result is reused if its files are the same, or differ only in comments and layout.

A manifest is stored under the key of a Call, and lists that call's recent results as *candidates*. Each candidate names
all its own files, so two builds that write at once can lose a candidate, but never make one wrong.

A file's *shape* is a digest of it that ignores comments and the amount of white space.
"""

from __future__ import annotations

import functools
import posixpath
from collections.abc import Collection

from msgspec import Struct, structs

from shaderlink.cache.tiers import Cache
from shaderlink.compilers.call import Analysis, Call
from shaderlink.compilers.limit import Limit
from shaderlink.hlsl.source.messages import Anchor, anchor, clean_path, replay
from shaderlink.hlsl.source.text import SourceText
from shaderlink.job import Artifact
from shaderlink.keys import scheme
from shaderlink.keys.query import Hit, Query
from shaderlink.keys.reasons import Miss, changed_files
from shaderlink.sources.handler import path_of
from shaderlink.sources.snapshot import Snapshot
from shaderlink.sources.view import Lookup

_MAX_CANDIDATES = 16


class Result(Struct, frozen=True):
    """One compile as the cache remembers it."""

    artifact: str  # The key of the artifact.
    seconds: float
    messages: str
    anchors: list[Anchor] | None  # How to find the lines that the messages name. None if that cannot be done.

    def messages_for(self, texts: dict[str, SourceText]) -> str | None:
        return replay(self.messages, self.anchors, texts) if self.messages else ""


class Candidate(Struct, frozen=True):
    """A result, and the files that gave it."""

    lookups: tuple[Lookup, ...]
    shapes: tuple[bytes, ...]  # One for each look-up. A shape is empty if that file must have the same bytes.
    result: Result
    limit: Limit  # The limit that these files set.
    slice_key: str = ""
    rests_on_slice: bool = False
    # An audit found this result wrong. The candidate is kept to overrule its copy in a shared cache, which we may not
    # be able to replace.
    is_refuted: bool = False


def new_result(artifact_key: str, seconds: float, messages: str, texts: dict[str, SourceText]) -> Result:
    return Result(artifact_key, seconds, messages, anchor(messages, texts))


def new_candidate(
    snapshot: Snapshot, analysis: Analysis, result: Result, slice_key: str, *, rests_on_slice: bool
) -> Candidate:
    paths, sliced = analysis.paths, analysis.slice
    shapes = [b""] * len(paths)
    if analysis.limit.level >= 2 and sliced and not analysis.uses_line_numbers:
        texts = (None if path_of(each) in sliced.layout_files else snapshot.look(each).text for each in paths)
        shapes = [text.shape if text else b"" for text in texts]
    return Candidate(snapshot.record(paths), tuple(shapes), result, analysis.limit, slice_key, rests_on_slice)


@functools.lru_cache(maxsize=1 << 14)
def _is_inside_any(folders: tuple[str, ...], path: str) -> bool:
    prefixes = (f"{folder}/" if folder else "" for folder in map(clean_path, folders))
    below = (path[len(prefix) :] for prefix in prefixes if path.startswith(prefix))
    return any(
        ".." not in rest.split("/") and rest[:1] != "/" and ":" not in rest and "\\" not in rest for rest in below
    )


class _Search:
    """Tells which paths a call's includes can lead to.

    A manifest may come from a shared cache. Without this test, a forged one could make us read any file.
    """

    def __init__(self, call: Call, snapshot: Snapshot, known_paths: Collection[str]) -> None:
        self._snapshot, self._known, self._source = snapshot, known_paths, clean_path(call.source)
        self._folders = (posixpath.dirname(clean_path(call.source)), *call.include_dirs)
        # The files whose `#include` lines are not read yet. Few paths need them, so they are read only on demand.
        self._unscanned: list[str] = []
        self._folders_of_files = {"", *map(clean_path, self._folders)}
        self._mentioned: dict[str, set[str]] = {}  # The paths in `#include` lines, by their last component.

    def allows(self, looked_up: str) -> bool:
        path = path_of(looked_up)
        allowed = (
            looked_up in self._known
            or path == self._source
            or _is_inside_any(self._folders, path)
            or self._is_spelled_out(path)
        )
        if allowed:
            self._unscanned.append(looked_up)
        return allowed

    def _is_spelled_out(self, path: str) -> bool:
        """Whether a file that was allowed earlier names this path, as `#include "../x.h"` does."""
        for file, text in self._snapshot.texts(self._unscanned).items():
            self._folders_of_files.add(posixpath.dirname(file))
            for name in map(clean_path, text.mentioned_files):
                self._mentioned.setdefault(posixpath.basename(name), set()).add(name)
        self._unscanned = []
        return any(
            path == name or (path.endswith(f"/{name}") and path[: -len(name) - 1] in self._folders_of_files)
            for name in self._mentioned.get(posixpath.basename(path), ())
        )


def _match(candidate: Candidate, call: Call, snapshot: Snapshot, known_paths: Collection[str]) -> str | None:
    """The candidate's messages with today's line numbers, or None if the candidate does not match today's files.

    `known_paths` are the paths that the preprocessor itself has asked for, which are safe to read.
    """
    if len(candidate.shapes) != len(candidate.lookups):
        return None
    search = _Search(call, snapshot, known_paths)
    # This stops at the first file whose code differs, since the compiler may not ask for the files after that one.
    for then, shape in zip(candidate.lookups, candidate.shapes, strict=True):
        if not search.allows(then.path):
            return None
        now = snapshot.look(then.path)
        if now.lookup.digest != then.digest and not (shape and now.text and now.text.shape == shape):
            return None
    changes = snapshot.changes_since(candidate.lookups)
    if not all(each.is_only_of_content for each in changes):
        return None
    if not changes:
        return candidate.result.messages
    return candidate.result.messages_for(snapshot.texts(each.path for each in candidate.lookups))


class Manifest:
    """The recent results of one query's call, newest first."""

    def __init__(self, cache: Cache, key: str, query: Query, *, believes_slices: bool) -> None:
        self._cache, self.key, self._query, self._believes_slices = cache, key, query, believes_slices
        self._candidates: list[Candidate] = []
        self._is_refuted = False

    @property
    def newest(self) -> Candidate | None:
        return self._candidates[0] if self._candidates else None

    def find(self) -> Hit | None:
        """Read the local manifest, and the shared one if no local candidate matches."""
        for stored in self._cache.versions(self.key, list[Candidate]):
            self._candidates += stored
            if hit := self._first_match(stored, ()):
                return hit
        return None

    def find_again(self, known_paths: Collection[str]) -> Hit | None:
        """Try the candidates again, now that the preprocessor has shown which paths the call really reads.

        `find` passes over a candidate with a path outside the include folders that no `#include` spells out.
        """
        return self._first_match(self._candidates, set(known_paths))

    def _first_match(self, candidates: list[Candidate], known_paths: Collection[str]) -> Hit | None:
        for candidate in (each for each in candidates if self._believes_slices or not each.rests_on_slice):
            messages = _match(candidate, self._query.call, self._query.files, known_paths)
            self._is_refuted |= messages is not None and candidate.is_refuted
            if messages is not None and not self._is_refuted and (hit := self.hit(candidate, messages)):
                is_exact = all(
                    self._query.files.look(each.path).lookup.digest == each.digest for each in candidate.lookups
                )
                return hit._replace(level=1 if is_exact else 2)
        return None

    def hit(self, candidate: Candidate, messages: str) -> Hit | None:
        """Load the candidate's artifact. None if the cache has lost it."""
        if (artifact := self._cache.get(candidate.result.artifact, Artifact, scheme.artifact_key)) is None:
            return None
        paths = [each.path for each in candidate.lookups]
        return Hit(artifact, paths, messages, candidate.result.seconds, candidate.limit, candidate.rests_on_slice)

    def miss(self, paths: list[str], detail: str = "") -> Miss:
        still_read = set(paths)
        earlier = [each for each in self.newest.lookups if each.path in still_read] if self.newest else []
        return Miss(changed_files(self._query.files.changes_since(earlier)), detail)

    def _store(self, candidates: list[Candidate]) -> None:
        by_lookups: dict[tuple[Lookup, ...], Candidate] = {}
        for candidate in candidates:
            by_lookups.setdefault(candidate.lookups, candidate)
        self._candidates = list(by_lookups.values())[:_MAX_CANDIDATES]
        if not self._query.is_dry_run:
            self._cache.put(self.key, self._candidates)

    def remember(self, newest: Candidate) -> None:
        self._store([newest, *self._candidates])

    def refute(self, known_paths: Collection[str]) -> None:
        """Mark every candidate that matches today's files as wrong."""
        call, files = self._query.call, self._query.files
        self._store(
            [
                each if _match(each, call, files, known_paths) is None else structs.replace(each, is_refuted=True)
                for each in self._candidates
            ]
        )
