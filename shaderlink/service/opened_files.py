"""Makes the result of a user's pass or writer depend on the files that it opened.

Those are known only after it has run, so each stored result lists them with their digests. If one has changed since,
the result is looked for again under a key that also holds today's digests. So each version of a file keeps its result.
"""

from __future__ import annotations

from collections.abc import Callable

from shaderlink.compilers.limit import Limit
from shaderlink.linker.requests import Derived, Opened
from shaderlink.run.opened_files import digest_at
from shaderlink.service.context import Tally
from shaderlink.sources.listing import LISTING
from shaderlink.sources.snapshot import Snapshot

_STARTS_A_PROGRAM = Limit(0, "its pass or writer starts a program", "do that work in Python")
_READS_AN_UNSTEADY_FILE = Limit(0, "its pass or writer reads a file that is changing, too large or unreadable")
LIMITS = (_STARTS_A_PROGRAM, _READS_AN_UNSTEADY_FILE)

# Gives the result that is stored under a key, or else runs the function and stores what that returns.
FindOrRun = Callable[[object, Callable[[], Derived]], Derived]


class _UnrepeatableError(Exception):
    """Carries a result past the cache, which must not store it."""

    def __init__(self, derived: Derived, limit: Limit) -> None:
        self.derived, self.limit = derived, limit


def _as_of_today(opened: Opened, files: Snapshot) -> Opened:
    """The snapshot looks first, so that the build never records a newer file than the result was made from."""
    for path, _ in opened.digests:
        files.look(path)
    digests = tuple((path, digest_at(files.root, path)) for path, _ in opened.digests)
    return Opened(digests, files.root if opened.root else "")


def _would_be_misrecorded(opened: Opened, files: Snapshot) -> bool:
    """Whether the next build could miss a change, because the snapshot does not hold a file as the result saw it."""
    return any(
        files.has_changed(path) or (files.look(path).lookup.problem and not path.endswith(LISTING))
        for path, _ in opened.digests
    )


def derive_with_opened_files(
    request: object, run: Callable[[], Derived], find_or_run: FindOrRun, files: Snapshot, tally: Tally
) -> Derived:
    def run_if_repeatable() -> Derived:
        derived = run()
        if derived.opened.has_started_a_program:  # What that program read cannot be known.
            raise _UnrepeatableError(derived, _STARTS_A_PROGRAM)
        if _as_of_today(derived.opened, files) != derived.opened:
            raise _UnrepeatableError(derived, _READS_AN_UNSTEADY_FILE)
        return derived

    key = request
    try:
        derived = find_or_run(key, run_if_repeatable)
        while (today := _as_of_today(derived.opened, files)) != derived.opened:
            derived = find_or_run(key := (key, today), run_if_repeatable)
        if _would_be_misrecorded(derived.opened, files):
            tally.limit = _READS_AN_UNSTEADY_FILE
    except _UnrepeatableError as error:
        derived, tally.limit = error.derived, error.limit
    tally.paths_looked_up.update(dict.fromkeys(path for path, _ in derived.opened.digests))
    return derived
