"""Makes the result of a user's pass or writer depend on the files that it opened.

Those files are known only after the code has run, so each stored result lists them with their digests. If one has
changed since, the result is looked for again, under a key that also contains today's digests. Each version of a file
thus keeps its own result.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import PurePath

from shaderlink.compilers.limit import NO_LIMIT, Limit
from shaderlink.files import absolute_path
from shaderlink.job import PassSpec
from shaderlink.linker.requests import Derived, Opened, Transform, TransformText
from shaderlink.run.opened_files import digest_at
from shaderlink.service.context import Tally
from shaderlink.sources.listing import is_about_a_folder
from shaderlink.sources.snapshot import Snapshot
from shaderlink.writers.base import RunWriter

_HAS_HIDDEN_INPUTS = Limit(
    0, "its pass or writer starts a program, asks a server or loads native code", "do that work in Python, from files"
)
_READS_AN_UNSTEADY_FILE = Limit(0, "its pass or writer reads a file that is changing, too large or unreadable")
LIMITS = (_HAS_HIDDEN_INPUTS, _READS_AN_UNSTEADY_FILE)

Run = Callable[[], Derived]
# Gives the result that is stored under a key, or else runs the function and stores what that returns.
FindOrRun = Callable[[object, Run], Derived]


class _NotToStoreError(Exception):
    """Raised to return a result through `find_or_run` without having it stored."""

    def __init__(self, derived: Derived) -> None:
        self.derived = derived


def _users_code_in(request: object) -> list[PassSpec]:
    if isinstance(request, Transform | TransformText):
        return [each for each in request.pipeline if each.code_digest]
    return [request.spec] if isinstance(request, RunWriter) else []


class _CurrentFiles:
    """Compares the files that a result says it opened with the files of this build."""

    def __init__(self, code: list[PassSpec], files: Snapshot) -> None:
        self._files = files
        homes = (os.path.join(each.folder, os.path.dirname(each.name.replace("\\", "/"))) for each in code)
        self._folders = [self._location(each) for each in (".", *(each.folder for each in code), *homes)]

    def _location(self, path: str) -> str:
        return absolute_path(os.path.join(self._files.root, path))

    def is_in_the_project(self, opened: Opened) -> bool:
        """Whether every opened path is relative, and is under the config's folder or the folder of the user's code.

        Only such a result is stored or taken from the cache. Any other path may mean another file in another checkout.
        Also, someone who can write to a shared cache could list any file of this machine in an entry, and learn about
        it from the key that we ask for next.
        """
        return all(
            not os.path.isabs(path) and any(map(PurePath(self._location(path)).is_relative_to, self._folders))
            for path, _ in opened.digests
        )

    def as_of_today(self, opened: Opened) -> Opened:
        return Opened(tuple((path, digest_at(self._files.root, path)) for path, _ in opened.digests))

    def _is_in_the_snapshot_as_it_is(self, path: str) -> bool:
        is_unreadable = self._files.look(path).lookup.problem and not is_about_a_folder(path)
        return not (is_unreadable or self._files.has_changed(path))

    def limit(self, opened: Opened) -> Limit:
        """Level 0, which runs the code in every build, if the ledger could not tell when the result goes stale.

        The ledger records files as the snapshot has them, so the result must have been made from those very versions.
        """
        if opened.has_hidden_inputs:
            return _HAS_HIDDEN_INPUTS
        # The snapshot reads each file before `as_of_today` does. In the other order, an edit between the two would
        # leave the ledger with the new file and the output with the old result.
        is_recordable = all(self._is_in_the_snapshot_as_it_is(path) for path, _ in opened.digests)
        return NO_LIMIT if is_recordable and self.as_of_today(opened) == opened else _READS_AN_UNSTEADY_FILE


def _find_or_run(request: object, run: Run, find_or_run: FindOrRun, current: _CurrentFiles) -> Derived:
    def run_and_compare() -> Derived:
        derived = run()
        if not (current.is_in_the_project(derived.opened) and current.as_of_today(derived.opened) == derived.opened):
            raise _NotToStoreError(derived)
        return derived

    key = request
    try:
        while current.is_in_the_project((derived := find_or_run(key, run_and_compare)).opened):
            if (today := current.as_of_today(derived.opened)) == derived.opened:
                return derived
            key = (key, today)
    except _NotToStoreError as error:
        return error.derived
    return run()


def derive_with_opened_files(
    request: object, run: Run, find_or_run: FindOrRun, files: Snapshot, tally: Tally
) -> Derived:
    if not (code := _users_code_in(request)):
        return find_or_run(request, run)
    derived = _find_or_run(request, run, find_or_run, current := _CurrentFiles(code, files))
    tally.paths_looked_up.update(dict.fromkeys(path for path, _ in derived.opened.digests))
    tally.limit = min(tally.limit, current.limit(derived.opened))
    return derived
