"""Builds again whenever a file changes.

File events only wake the loop. Whether something has changed is decided by content, as in any build.
"""

from __future__ import annotations

import contextlib
import os
import posixpath
import time
from collections.abc import Callable, Iterable, Sequence
from typing import NoReturn, Protocol

from shaderlink.builder.build import Listener
from shaderlink.builder.driver import Driver
from shaderlink.builder.project import Project
from shaderlink.builder.repairs import deleted_units, stale_units
from shaderlink.builder.report import Report
from shaderlink.builder.selection import only
from shaderlink.diagnostics import UsageError
from shaderlink.files import absolute_path, all_unchanged
from shaderlink.job import Job, Plan, Settings, Unit
from shaderlink.service.service import Service
from shaderlink.sources.view import Lookup

_QUIET_MS = 3  # An editor's save is a burst of events.
_CHECK_ALL_SECONDS = 1.0  # Every file is compared this often, since some changes raise no event that names the file.


class Audience(Listener, Protocol):
    """Receives the progress of each build as a Listener does, and also the result of each build."""

    def built(self, report: Report, root: str) -> None: ...
    def cannot_build(self, error: UsageError, *, is_repeated: bool) -> None: ...


Load = Callable[[], tuple[Plan, Settings]]


class Watcher:
    """Keeps one config built, and knows which units read each file."""

    def __init__(
        self,
        load: Load,
        config: str,
        out: str,
        audience: Audience,
        stack: contextlib.ExitStack,
        globs: Sequence[str] = (),
    ) -> None:
        """With `globs`, only the units that `--only` would choose are kept built."""
        self._globs, self._chosen = globs, list[Unit]()
        self._load, self._config, self._out, self._audience, self._stack = load, config, out, audience, stack
        self._loaded: tuple[Plan, Settings] | None = None
        self._driver: Driver | None = None
        self._last_error = ""
        self._seen: dict[str, Lookup] = {}  # Each file as the last build that read it saw it.
        self._readers: dict[str, set[str]] = {}  # By path, the units that have looked it up.
        self._failed: set[str] = set()
        self._unwritten: set[str] = set()  # The failed units that were made, but whose files could not be written.
        self._checks_while_unwritten = 0
        # The units that were built from an older version of a file than the one in `_seen`.
        self._behind: set[str] = set()
        self._has_edit_since_check = False
        self.folders = {os.path.dirname(absolute_path(config))}

    def _reload(self, checks_all: bool) -> bool:
        """Read the config again if it has changed. Returns whether the plan or the compiler is new."""
        if checks_all and self._driver and self._driver.project.service.forget_changed_compilers():
            self._loaded = None
        if self._loaded and all_unchanged(self._loaded[0].fingerprints, self._loaded[0].fingerprints.values()):
            return False
        plan, settings = self._load()
        chosen = only(plan.units, self._globs)
        # `_loaded` stays empty if the settings or the plan are refused, so that the old plan is not built in its place.
        previous, self._loaded = self._loaded, None
        self._watch_too(plan.fingerprints)
        if previous is None or previous[1] != settings or self._driver is None:
            self._driver = None
            self._stack.close()
            service = self._stack.enter_context(Service(settings))
            self._driver = Driver(service, plan, self._config, self._out, keeps_last_good=True)
        else:
            self._driver.use(plan)
        self._loaded, self._chosen = (plan, settings), self._driver.project.with_members(chosen)
        return previous is None or (previous[0].units, previous[1]) != (plan.units, settings)

    def _watch_too(self, paths: Iterable[str]) -> None:
        real = map(os.path.realpath, paths)
        self.folders |= {path if os.path.isdir(path) else os.path.dirname(path) for path in real}

    def _note_changed_files(self, project: Project, names: set[str] | None) -> list[str]:
        """Bring `_seen` up to date for the files of these names, or for all. Returns the paths that have changed."""
        suspects = [path for path in self._seen if names is None or posixpath.basename(path).casefold() in names]
        now = {path: project.sources.look(path).lookup for path in suspects}
        changed = {path: lookup for path, lookup in now.items() if lookup != self._seen[path]}
        self._seen |= changed
        return list(changed)

    def _needing_repair(self, project: Project) -> set[str]:
        """Find the units whose outputs are gone. After an edit, find all that are stale for any reason.

        A unit can go stale without an edit: another build may have replaced its files and its record. That alone starts
        no round, or two watches of one folder would undo each other's work for ever.
        """
        follows_edit, self._has_edit_since_check = self._has_edit_since_check, False
        units = [unit for unit in self._chosen if unit.id not in self._failed]
        return {unit.id for unit in (stale_units if follows_edit else deleted_units)(project, units)}

    def _due_for_another_write(self) -> set[str]:
        """Find the units whose files could not be written, if this is the 1st, 2nd, 4th, 8th... check since.

        No event tells when a game has closed a file or a disk has room again. Each try is a round that prints the
        error, so the tries get rarer.
        """
        self._checks_while_unwritten = self._checks_while_unwritten + 1 if self._unwritten else 0
        return self._unwritten if self._checks_while_unwritten.bit_count() == 1 else set()

    def _build(self, driver: Driver, ids: set[str]) -> None:
        project = driver.project
        if project.service.begin_build():
            project.forget_tools()
            ids = set(project.units)
        # Every round tries the failed units, because nothing else remembers them until they have been built once.
        units = [
            unit for unit in self._chosen if unit.id in ids or unit.id in self._failed or not isinstance(unit, Job)
        ]
        report = driver.build(units, keep_going=True, listener=self._audience)
        build = driver.last_build
        self._failed, self._unwritten, self._behind = build.failed_units(), build.unwritten_units, set()
        for path, file in build.snapshot.files.items():
            if self._seen.get(path) is not file.lookup:
                self._watch_too(file.fingerprints)
            if self._seen.get(path, file.lookup) != file.lookup:  # The file was saved again since we looked.
                self._behind |= self._readers.get(path, set())
            self._seen[path] = file.lookup
        for unit in project.with_members(units):
            self._behind.discard(unit.id)
            if record := project.ledger.records.get(unit.id):
                for lookup in project.ledger.lookups_of(record):
                    self._readers.setdefault(lookup.path, set()).add(unit.id)
        self._audience.built(report, project.sources.root)

    def refresh(self, names: set[str] | None) -> None:
        """Build what is out of date. `names` are the casefolded file names in the events; None compares every file."""
        try:
            is_new = self._reload(checks_all=names is None) or bool(self._last_error)
            assert self._driver
            project = self._driver.project
            ids = set(self._behind)
            if is_new:
                self._seen.clear()
                ids.update(project.units)
            if changed := self._note_changed_files(project, names):
                ids.update(*(self._readers.get(path, ()) for path in changed))
            if names is None:
                ids |= self._needing_repair(project) | self._due_for_another_write()
            if is_edit := is_new or bool(changed):
                self._checks_while_unwritten = 0
            if is_edit or ids:
                self._build(self._driver, ids)
            self._has_edit_since_check |= is_edit
            self._last_error = ""
        except UsageError as error:
            self._note_error(error)
        except FileNotFoundError as error:
            _require_current_folder()
            self._note_error(UsageError(f"{error.filename}: error: {error.strerror}"))

    def _note_error(self, error: UsageError) -> None:
        """Report an error that ended a round. The next round looks at every unit."""
        self._audience.cannot_build(error, is_repeated=self._last_error == str(error))
        self._last_error = str(error)


def _require_current_folder() -> None:
    try:
        os.getcwd()
    except FileNotFoundError:
        raise UsageError("the folder in which watch was started has been deleted; start watch again") from None


def _inodes(folders: Iterable[str]) -> dict[str, int]:
    """Get each folder's inode. The system watches an inode, so a folder that was replaced must be watched anew."""
    found = {}
    for folder in folders:
        with contextlib.suppress(OSError):
            found[folder] = os.stat(folder).st_ino
    return found


def watch(load: Load, config: str, out: str, audience: Audience, globs: Sequence[str]) -> NoReturn:
    """Build, and build again after each change. `load` is called to read the config whenever it may have changed."""
    try:
        import watchfiles
    except ImportError:
        raise UsageError("watch needs the extra 'watch': pip install \".[watch]\" in shaderlink's checkout") from None
    if not os.path.isfile(config):
        raise UsageError(f"{config}: error: there is no such config")
    with contextlib.ExitStack() as stack:
        watcher = Watcher(load, config, out, audience, stack, globs)
        watcher.refresh(None)
        last_check = time.monotonic()
        while True:
            wanted, watched = set(watcher.folders), _inodes(watcher.folders)
            with contextlib.suppress(FileNotFoundError):  # A folder went away just now.
                for events in watchfiles.watch(
                    *watched,
                    watch_filter=None,
                    debounce=_QUIET_MS * 10,
                    step=_QUIET_MS,
                    rust_timeout=int(_CHECK_ALL_SECONDS * 1000),
                    yield_on_timeout=True,
                    recursive=False,
                    ignore_permission_denied=True,
                ):
                    if events:
                        watcher.refresh({os.path.basename(path).casefold() for _, path in events})
                    # Comparing inodes is not enough: a folder that is made again may get the deleted one's inode.
                    is_outdated = any(kind == watchfiles.Change.deleted and path in watched for kind, path in events)
                    if not events or time.monotonic() - last_check >= _CHECK_ALL_SECONDS:
                        watcher.refresh(None)
                        last_check = time.monotonic()
                        is_outdated |= _inodes(wanted) != watched
                    if is_outdated or watcher.folders != wanted:
                        break
