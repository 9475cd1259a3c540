"""The engine's side of a SCons run: one project for each config and output folder, opened on first use."""

from __future__ import annotations

import atexit
import sys
import threading
from collections.abc import Callable
from functools import cached_property
from typing import Any

import SCons.Errors
import SCons.Script

from shaderlink.config.settings import ENVIRONMENT, resolve_settings
from shaderlink.diagnostics import ShaderlinkError, as_error
from shaderlink.engine.build import Build
from shaderlink.engine.engine import Engine
from shaderlink.engine.project import Project
from shaderlink.engine.sources import Snapshot
from shaderlink.job import Job, Plan, Settings, Unit
from shaderlink.messages import format_messages, messages_of
from shaderlink.scons.generated import GeneratedFiles

_lock = threading.RLock()
_engines: dict[Settings, Engine] = {}
_printed: set[str] = set()


def is_building() -> bool:
    return not any(SCons.Script.GetOption(name) for name in ("no_exec", "question", "clean", "help"))


def _engine(settings: Settings) -> Engine:
    if settings not in _engines:
        engine = _engines[settings] = Engine(settings)
        atexit.register(engine.__exit__, None)
    return _engines[settings]


class Workspace:
    def __init__(
        self, env: Any, root: str, out: str, state: str, variant: tuple[str, str] | None, load: Callable[[], Plan]
    ) -> None:
        self._env, self._root, self._out, self.state, self._variant, self._load = env, root, out, state, variant, load
        self._project: Project | None = None
        self.added: dict[str, Unit] = {}  # by env.Shader and env.ShaderLink, which have no config

    @cached_property
    def plan(self) -> Plan:
        try:
            return self._load()
        except ShaderlinkError as error:
            raise SCons.Errors.UserError(f"shaderlink\n{as_error(error)}") from None

    @cached_property
    def generated(self) -> GeneratedFiles:
        return GeneratedFiles(self._env.fs, self._root, self._variant)

    @cached_property
    def options(self) -> dict[str, object]:
        """From construction variables, which are named like the environment variables."""
        return {name: self._env.subst(f"${key}") for key, name in ENVIRONMENT.items() if key in self._env}

    @property
    def project(self) -> Project:
        with _lock:
            if self._project is None:
                engine = _engine(
                    resolve_settings(
                        self.plan.settings, {"jobs": SCons.Script.GetOption("num_jobs") or 1} | self.options
                    )
                )
                engine.require_version(engine.settings.dxc_version)
                self._project = Project(engine, self._root, self._out, self.state, self.generated.redirect)
                self._project.set_units([*self.plan.units, *self.added.values()])
                if is_building():
                    if not self.added:  # an SConscript may have left a shader out of this run only
                        self._project.remove_unplanned()
                    atexit.register(self._project.save)
            return self._project

    def generated_inputs(self, unit: Unit) -> list[Any]:
        if not self.generated.paths:
            return []
        project, nodes = self.project, dict[Any, None]()
        for job in project.with_members([unit]):
            if isinstance(job, Job):
                record = project.ledger.records.get(job.id)
                before = (each.path for each in project.ledger.lookups_of(record)) if record else ()
                nodes.update(dict.fromkeys(self.generated.needed_by(job, project.sources, before)))
        return list(nodes)

    @cached_property
    def _shared_snapshot(self) -> Snapshot | None:
        return None if SCons.Script.GetOption("interactive") else Snapshot(self.project.sources)

    def snapshot(self, *, has_built_inputs: bool) -> Snapshot:
        """What reads only plain sources can share one view of them. A built file may be newer than that view."""
        return (None if has_built_inputs else self._shared_snapshot) or Snapshot(self.project.sources)

    def why_stale(self, unit: Unit, snapshot: Snapshot) -> str | None:
        project = self.project
        return next(filter(None, (project.why_stale(each, snapshot) for each in project.with_members([unit]))), None)

    def build(self, unit: Unit) -> bool:
        project = self.project
        build = Build(project, keep_going=bool(SCons.Script.GetOption("keep_going")))
        build.run([unit])
        project.engine.proofs.save()
        report = build.report()
        found = messages_of(report, self._root)
        with _lock:
            # One message shared by many permutations is printed for the first; SCons names the others that fail.
            sys.stderr.write(format_messages(each for each in found if each.text not in _printed))
            _printed.update(each.text for each in found)
        return report.ok
