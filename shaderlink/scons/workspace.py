"""Builds the SCons targets that share a config and an output folder. The config is read on first use."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import SCons.Errors
import SCons.Script

from shaderlink.builder import driver
from shaderlink.builder.build import Build
from shaderlink.builder.folder.keeper import Keeper
from shaderlink.builder.folder.output_folder import OutputFolder
from shaderlink.builder.messages import format_messages, messages_of
from shaderlink.builder.project import Project
from shaderlink.builder.report import Report
from shaderlink.config.settings import ENVIRONMENT, resolve_settings
from shaderlink.diagnostics import ShaderlinkError, as_error, say
from shaderlink.job import Plan, Unit
from shaderlink.scons.compilers import adopt_compilers
from shaderlink.scons.generated import GeneratedFiles, VariantDir
from shaderlink.scons.run import RUN
from shaderlink.sources.disk import DiskFiles
from shaderlink.sources.snapshot import Snapshot

_lock = threading.RLock()

Options = tuple[tuple[str, str], ...]  # The settings that an Environment gives, such as ("cache_dir", "cache").


def is_building() -> bool:
    return not any(SCons.Script.GetOption(name) for name in ("no_exec", "question", "clean", "help"))


class Workspace:
    """The targets that share a config and an output folder.

    `owner` is the path of that config. It is "" for a pack, and for `env.Shader` and `env.ShaderLink`. `state` is the
    path, without an extension, of the ledger and the stamp. `load` makes the plan.
    """

    def __init__(
        self,
        env: Any,
        root: str,
        out: str,
        state: str,
        owner: str,
        variant_dir: VariantDir | None,
        load: Callable[[], Plan],
    ) -> None:
        self._env, self._root, self._variant_dir, self._load = env, root, variant_dir, load
        self.out, self.state, self.owner = out, state, owner
        self.added: dict[str, Unit] = {}  # The units of env.Shader and env.ShaderLink, which have no config.
        self._options: dict[int, Options] = {}  # By the id of an Environment.
        self._projects: dict[Options, Project] = {}
        self._run_number = 0
        self._shared_snapshot: Snapshot | None = None
        self._keeper: Keeper | None = None
        self._has_failures = False
        RUN.add(out, self)

    @cached_property
    def plan(self) -> Plan:
        try:
            return self._load()
        except ShaderlinkError as error:
            raise SCons.Errors.UserError(f"shaderlink\n{as_error(error)}") from None

    @cached_property
    def generated(self) -> GeneratedFiles:
        return GeneratedFiles(self._env.fs, self._root, self._variant_dir)

    def options(self, env: Any) -> Options:
        """Read the settings from construction variables, which are named like the environment variables."""
        if id(env) not in self._options:
            adopt_compilers(env)
            self._options[id(env)] = tuple(
                (name, env.subst(f"${key}")) for key, name in ENVIRONMENT.items() if key in env
            )
        return self._options[id(env)]

    def project(self, env: Any = None) -> Project:
        """The Project for an Environment's settings. A workspace's projects share its output folder and its sources."""
        with _lock:
            RUN.begin()
            if self._run_number != RUN.number:
                self._run_number, self._shared_snapshot = RUN.number, None
                for project in self._projects.values():
                    project.forget_tools()
                    if not self._keeper:
                        project.ledger.reload_if_changed()
            if (options := self.options(self._env if env is None else env)) not in self._projects:
                self._projects[options] = self._new_project(options)
            return self._projects[options]

    def _new_project(self, options: Options) -> Project:
        jobs = {"jobs": SCons.Script.GetOption("num_jobs") or 1}
        service = RUN.service(resolve_settings(self.plan.settings, jobs | dict(options)))
        service.require_version(service.settings.dxc_version)
        for warning in self.plan.warnings:
            service.warn(warning)
        if first := next(iter(self._projects.values()), None):
            project = Project(service, first.sources, first.folder)
            project.units = first.units
        else:
            project = Project(
                service, DiskFiles(self._root, self.generated.elsewhere), OutputFolder(self.out, self.state)
            )
            project.set_units([*self.plan.units, *self.added.values()])
        return project

    # `Run` calls `open`, `claim` and `close` while it holds the folder's lock.

    def open(self) -> None:
        if not (self._projects or self.owner):
            return  # No target has needed this workspace yet. If it is an up-to-date pack, its config must not be read.
        self._keeper = Keeper(self.project(), self.owner, driver.named_inputs(self.plan), self.plan.other_variants)
        # The outputs of an env.Shader call that is gone are kept, since the SConscript may skip it in this run only.
        self._keeper.open(sweeps=not self.added)

    def claim(self) -> None:
        if self._keeper:
            self._keeper.claim()

    def close(self) -> None:
        keeper, self._keeper = self._keeper, None
        for project in self._projects.values():
            # An audit has found a wrong result, so all results from slices are in doubt. SCons may have accepted some
            # targets before that, and will not ask about them again, so they are built again here.
            if keeper and project.service.is_held:
                build = Build(project, keeper, keep_going=True)
                build.run(project.doubted_units(build.snapshot))
                self._say_messages(build.report())
        if keeper and self._has_failures:
            project = next(iter(self._projects.values()))
            snapshot = Snapshot(project.sources)
            keeper.withdraw_stale(lambda unit: bool(project.why_stale(unit, snapshot)))
        if keeper:
            keeper.close()
        self._has_failures = False

    def _held_keeper(self) -> Keeper:
        with _lock:
            if self._keeper is None:
                self.open()
                self.claim()
            assert self._keeper
            return self._keeper

    def generated_inputs(self, unit: Unit) -> list[Any]:
        if not self.generated.paths:
            return []
        project = self.project()
        nodes: dict[Any, None] = {}
        for member in project.with_members([unit]):
            record = project.ledger.records.get(member.id)
            before = (each.path for each in project.ledger.lookups_of(record)) if record else ()
            nodes.update(dict.fromkeys(self.generated.needed_by(member, project.sources, before)))
        return list(nodes)

    def snapshot(self, *, has_built_inputs: bool) -> Snapshot:
        """Targets that read only plain sources share one snapshot.

        A target with built inputs gets a new one, because SCons may have built them after the shared one looked at
        them.
        """
        sources = self.project().sources
        if has_built_inputs:
            return Snapshot(sources)
        self._shared_snapshot = self._shared_snapshot or Snapshot(sources)
        return self._shared_snapshot

    def why_stale(self, units: Sequence[Unit], snapshot: Snapshot, env: Any) -> str | None:
        project = self.project(env)
        if self._keeper is None and is_building():
            with RUN.holding(self.out):  # Even a run with nothing to build deletes the outputs of removed shaders.
                self._held_keeper()
        if self._keeper and any(map(self._keeper.is_withdrawn, units)):
            return "an input changed"
        return next(filter(None, (project.why_stale(each, snapshot) for each in project.with_members(units))), None)

    def build(self, units: Sequence[Unit], env: Any) -> bool:
        project = self.project(env)
        with RUN.holding(self.out):
            build = Build(project, self._held_keeper(), keep_going=bool(SCons.Script.GetOption("keep_going")))
            try:
                build.run(units)
            finally:
                report = build.report()
                self._has_failures |= not report.ok
        self._say_messages(report)
        return report.ok

    def _say_messages(self, report: Report) -> None:
        found = messages_of(report, self._root)
        with _lock:
            # One message shared by many permutations is printed for the first; SCons names the others that fail.
            say(format_messages(each for each in found if each.text not in RUN.printed), sys.stderr)
            RUN.printed.update(each.text for each in found)
