"""`shaderlink watch`. File events only wake it; whether something changed is decided by content, as in any build."""

from __future__ import annotations

import contextlib
import json
import os
import posixpath
import sys
from argparse import Namespace
from collections.abc import Iterable

from shaderlink import driver
from shaderlink.cli import console
from shaderlink.cli.inputs import load
from shaderlink.diagnostics import UsageError, as_error
from shaderlink.engine.build import Build
from shaderlink.engine.engine import Engine
from shaderlink.engine.project import Project
from shaderlink.engine.report import Outcome
from shaderlink.engine.sources import Lookup
from shaderlink.files import all_unchanged
from shaderlink.job import Job, Plan, Settings, Unit
from shaderlink.messages import format_messages, messages_of

_QUIET_MS = 3  # an editor's save is a burst of events
_RECHECK_MS = 1000  # for file systems that send none


class _Watcher:
    def __init__(self, arguments: Namespace, stack: contextlib.ExitStack) -> None:
        self._arguments, self._stack = arguments, stack
        self._log = sys.stderr if arguments.json else sys.stdout
        self._loaded: tuple[Plan, Settings] | None = None
        self._project: Project | None = None
        self._complaint = ""
        self._seen: dict[str, Lookup] = {}
        self._readers: dict[str, set[str]] = {}  # by path, the units that have looked it up
        self._failed: set[str] = set()
        self.folders = {os.path.dirname(os.path.abspath(arguments.config))}

    def expect(self, count: int) -> None:
        pass

    def finished(self, outcome: Outcome) -> None:
        if not self._arguments.json:
            if outcome.status != "unchanged":
                print(f"{outcome.status} {outcome.label}: {outcome.reason}", flush=True)
            return
        for output in outcome.written:
            path = os.path.abspath(os.path.join(self._arguments.out, output))
            print(
                json.dumps({"name": outcome.name, "defines": outcome.defines, "output": output, "path": path}),
                flush=True,
            )

    def _reload(self) -> bool:
        """Whether the plan or the compiler is new."""
        if self._project and self._project.engine.toolchain.forget_if_changed():
            self._loaded = None
        if self._loaded and all_unchanged(self._loaded[0].evidence, self._loaded[0].evidence.values()):
            return False
        plan, settings = load(self._arguments)
        previous, self._loaded = self._loaded, (plan, settings)
        self._watch_too(plan.evidence)
        if previous is None or previous[1] != settings or self._project is None:
            self._stack.close()
            self._project = driver.open_project(
                self._stack.enter_context(Engine(settings)), plan, self._arguments.config, self._arguments.out
            )
        self._project.set_units(plan.units)
        return previous is None or (previous[0].units, previous[1]) != (plan.units, settings) or bool(self._complaint)

    def _watch_too(self, paths: Iterable[str]) -> None:
        real = map(os.path.realpath, paths)
        self.folders |= {path if os.path.isdir(path) else os.path.dirname(path) for path in real}

    def _affected(self, project: Project, names: set[str] | None) -> list[Unit]:
        suspects = (
            [path for path in self._seen if posixpath.basename(path).casefold() in names] if names else list(self._seen)
        )
        changed = [path for path in suspects if project.sources.look(path).lookup != self._seen[path]]
        if not changed:
            return []
        ids = self._failed.union(*(self._readers.get(path, ()) for path in changed))
        self._seen.update((path, project.sources.look(path).lookup) for path in changed)
        return [unit for name, unit in project.units.items() if name in ids or not isinstance(unit, Job)]

    def _build(self, project: Project, units: list[Unit]) -> None:
        build = Build(project, keep_going=True, keeps_last_good=True, listener=self)
        report = driver.run(project, build, units)
        self._failed = build.failed_units()
        self._watch_too(
            location
            for path, file in build.snapshot.files.items()
            if self._seen.get(path) is not file.lookup
            for location in file.evidence
        )
        for path, file in build.snapshot.files.items():
            self._seen.setdefault(path, file.lookup)
        for unit in units:
            if record := project.ledger.records.get(unit.id):
                for lookup in project.ledger.lookups_of(record):
                    self._readers.setdefault(lookup.path, set()).add(unit.id)
        print(format_messages(messages_of(report, project.sources.root)), end="", file=sys.stderr, flush=True)
        print(console.closing_line(report), end="", file=self._log, flush=True)

    def refresh(self, names: set[str] | None) -> None:
        """`names` are the files that events named, in folded case. With none, every file is checked."""
        try:
            is_new = self._reload()
            assert self._project
            if is_new:
                self._seen.clear()
            if units := list(self._project.units.values()) if is_new else self._affected(self._project, names):
                self._build(self._project, units)
            self._complaint = ""
        except UsageError as error:
            if self._complaint != str(error):
                print(as_error(error), file=sys.stderr, flush=True)
            self._complaint = str(error)


def watch(arguments: Namespace) -> int:
    try:
        import watchfiles
    except ImportError:
        raise UsageError("watch needs the extra 'watch': pip install \".[watch]\" in shaderlink's checkout") from None
    if not os.path.isfile(arguments.config):
        raise UsageError(f"{arguments.config}: error: there is no such config")
    with contextlib.ExitStack() as stack:
        watcher = _Watcher(arguments, stack)
        watcher.refresh(None)
        while True:
            watched = set(watcher.folders)
            with contextlib.suppress(FileNotFoundError):  # a folder went away just now
                for events in watchfiles.watch(
                    *filter(os.path.isdir, watched),
                    watch_filter=None,
                    debounce=_QUIET_MS * 10,
                    step=_QUIET_MS,
                    rust_timeout=_RECHECK_MS,
                    yield_on_timeout=True,
                    recursive=False,
                    ignore_permission_denied=True,
                ):
                    watcher.refresh({os.path.basename(path).casefold() for _, path in events})
                    if watcher.folders != watched:
                        break
