"""Key levels 1 and 2: the same bytes were read, or bytes that differ only in comments and layout.

A manifest is stored under the key of a Call and lists that call's recent results. Each candidate stands alone, so two
writers can lose one but never make one wrong.
"""

from __future__ import annotations

import functools
import posixpath
from collections.abc import Collection

from msgspec import Struct, structs

from shaderlink.compilers.call import Analysis, Call
from shaderlink.compilers.limit import NO_LIMIT, Limit
from shaderlink.hlsl.source import messages as dxc_messages
from shaderlink.hlsl.source.messages import Anchor, clean_path
from shaderlink.hlsl.source.text import SourceText
from shaderlink.keys import first_release
from shaderlink.sources.snapshot import Snapshot
from shaderlink.sources.view import Lookup

_MAX_CANDIDATES = 16
REVISION = 3


class Result(Struct, frozen=True):
    """One compile as the cache remembers it."""

    artifact: str  # The key of the artifact.
    seconds: float
    messages: str
    anchors: list[Anchor] | None

    def messages_for(self, texts: dict[str, SourceText]) -> str | None:
        return dxc_messages.replay(self.messages, self.anchors, texts) if self.messages else ""


class Candidate(Struct, frozen=True):
    """A result, and the files that gave it. It is stored by field name."""

    lookups: tuple[Lookup, ...]
    shapes: tuple[bytes, ...]  # One for each look-up. It is empty where only the same bytes will do.
    result: Result
    slice_key: str = ""
    revision: int = 1
    limit: Limit = NO_LIMIT  # The limit that these files set.
    baseline: str = ""  # The key of what is known about its opening header.


Manifest = list[Candidate]


def new_candidate(snapshot: Snapshot, analysis: Analysis, result: Result, slice_key: str) -> Candidate:
    paths = analysis.paths
    shapes: dict[str, bytes] = {}
    if analysis.limit.level >= 2 and analysis.slice and not analysis.uses_line_numbers:
        shapes = {
            path: text.shape for path, text in snapshot.texts(paths).items() if path not in analysis.slice.layout_files
        }
    return Candidate(
        snapshot.record(paths),
        tuple(shapes.get(path, b"") for path in paths),
        result,
        slice_key,
        REVISION,
        analysis.limit,
        analysis.baseline,
    )


def after_edit(candidate: Candidate, snapshot: Snapshot, result: Result, layout_files: Collection[str]) -> Candidate:
    """The candidate for the files as they are now, after an edit that is known not to matter."""
    paths = [each.path for each in candidate.lookups]
    texts = snapshot.texts(paths)
    shapes = tuple(
        texts[path].shape if shape and path not in layout_files else b""
        for path, shape in zip(paths, candidate.shapes, strict=True)
    )
    return structs.replace(candidate, lookups=snapshot.record(paths), shapes=shapes, result=result)


def with_candidate(manifest: Manifest, newest: Candidate) -> Manifest:
    by_lookups = {newest.lookups: newest}
    for candidate in manifest:
        by_lookups.setdefault(candidate.lookups, candidate)
    return list(by_lookups.values())[:_MAX_CANDIDATES]


@functools.lru_cache(maxsize=1 << 14)
def _is_below(folders: tuple[str, ...], path: str) -> bool:
    prefixes = (f"{folder}/" if folder else "" for folder in map(clean_path, folders))
    below = (path[len(prefix) :] for prefix in prefixes if path.startswith(prefix))
    return any(
        ".." not in rest.split("/") and rest[:1] != "/" and ":" not in rest and "\\" not in rest for rest in below
    )


class _Search:
    """Where a call's includes can lead. A manifest may come from a shared cache, and is believed no further."""

    def __init__(self, call: Call, snapshot: Snapshot, known_paths: Collection[str]) -> None:
        self._snapshot, self._known = snapshot, known_paths
        self._folders = (posixpath.dirname(clean_path(call.source)), *call.include_dirs)
        self._read: list[str] = []

    def allows(self, path: str) -> bool:
        allowed = path in self._known or _is_below(self._folders, path) or self._is_spelled_out(path)
        if allowed:
            self._read.append(path)
        return allowed

    def _is_spelled_out(self, path: str) -> bool:
        """Whether a file that was read names it, as `#include "../x.h"` does."""
        texts = self._snapshot.texts(self._read)
        folders = {"", *map(clean_path, self._folders), *map(posixpath.dirname, texts)}
        file_name = posixpath.basename(path)
        names = {name for text in texts.values() for name in text.mentioned_files if name.endswith(file_name)}
        return any(clean_path(posixpath.join(folder, name)) == path for name in names for folder in folders)


def match_files(
    candidate: Candidate,
    call: Call,
    snapshot: Snapshot,
    known_paths: Collection[str] = (),
    despite: Collection[str] = (),
) -> str | None:
    """The candidate's messages as they read today, or None if it does not hold.

    `known_paths` came from DXC itself. The caller answers for any edit to the files in `despite`.
    """
    if len(candidate.shapes) != len(candidate.lookups):
        return None
    search, is_exact = _Search(call, snapshot, known_paths), True
    for then, shape in zip(candidate.lookups, candidate.shapes, strict=True):
        if not search.allows(then.path):
            return None
        now = snapshot.look(then.path)
        if now.lookup.digest != then.digest and not (candidate.revision == 1 and first_release.has_digest(now, then)):
            if not (then.path in despite or (shape and now.text and now.text.shape == shape)):
                return None
            is_exact = False
    paths = [each.path for each in candidate.lookups]
    pairs = zip(snapshot.record(paths), candidate.lookups, strict=True)
    if any((now.found, now.same_as, now.problem) != (then.found, then.same_as, then.problem) for now, then in pairs):
        return None
    return candidate.result.messages if is_exact else candidate.result.messages_for(snapshot.texts(paths))


def match(candidate: Candidate, call: Call, snapshot: Snapshot, known_paths: Collection[str] = ()) -> str | None:
    """As `match_files`, for a candidate that can be believed."""
    messages = match_files(candidate, call, snapshot, known_paths)
    if messages is not None and candidate.revision == 1:
        texts = list(snapshot.texts(each.path for each in candidate.lookups).values())
        return messages if first_release.is_believed(call, texts, is_from_slice=bool(candidate.slice_key)) else None
    return messages
