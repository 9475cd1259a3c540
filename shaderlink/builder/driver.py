"""Opens a config's output folder and builds into it. The API, the command line and `watch` all come through here."""

from __future__ import annotations

import os
from collections.abc import Sequence

from shaderlink.builder.build import Build, Listener
from shaderlink.builder.folder.folder_lock import FolderLock
from shaderlink.builder.folder.keeper import Keeper
from shaderlink.builder.folder.output_folder import OutputFolder
from shaderlink.builder.project import Project
from shaderlink.builder.report import Report
from shaderlink.builder.stamp import state_path
from shaderlink.diagnostics import UsageError
from shaderlink.files import absolute_path
from shaderlink.job import Link, Plan, Unit
from shaderlink.service.service import Service
from shaderlink.sources.disk import DiskFiles
from shaderlink.sources.snapshot import Snapshot


def open_project(service: Service, plan: Plan, config: str, out: str) -> Project:
    if os.path.exists(out) and not os.path.isdir(out):
        raise UsageError(f"the output folder {out} is a file")
    project = Project(service, DiskFiles(plan.root), OutputFolder(absolute_path(out), state_path(out, config)))
    project.set_units(plan.units)
    return project


def named_inputs(plan: Plan) -> list[str]:
    """List the configs, the code of passes and the prebuilt libraries."""
    links = (unit for unit in plan.units if isinstance(unit, Link))
    return [*plan.fingerprints, *(each.file for link in links for each in link.inputs if each.file)]


class Driver:
    """One config and its output folder, ready to be built any number of times.

    The ledger and the stamp are named after `state_name`, which by default is the config's own path. With
    `keeps_last_good` an output that is out of date stays until it is replaced, because a running game may load it.
    """

    def __init__(
        self,
        service: Service,
        plan: Plan,
        config: str,
        out: str,
        *,
        state_name: str = "",
        keeps_last_good: bool = False,
    ) -> None:
        self._config, self._keeps_last_good = absolute_path(config), keeps_last_good
        self.project = open_project(service, plan, state_name or config, out)
        self.use(plan)

    def use(self, plan: Plan) -> None:
        """Build from this plan from now on. `watch` calls this when the config has been edited."""
        self.project.set_units(plan.units)
        for warning in plan.warnings:
            self.project.service.warn(warning)
        inputs, others = named_inputs(plan), plan.other_variants
        self.keeper = Keeper(self.project, self._config, inputs, others, keeps_last_good=self._keeps_last_good)
        # `last_build` is kept so that the caller can report what was done even if `build` raises.
        self.last_build = Build(self.project, self.keeper)

    def build(self, units: Sequence[Unit], *, keep_going: bool = False, listener: Listener | None = None) -> Report:
        project, keeper, service = self.project, self.keeper, self.project.service
        build = self.last_build = Build(project, keeper, keep_going=keep_going, listener=listener)
        service.require_version(service.settings.dxc_version)
        with FolderLock(project.folder.location):
            keeper.open()
            try:
                keeper.claim()
                was_held = service.is_held
                build.run(units, remove_stale_bundles=True)
                if service.is_held and not was_held:
                    # An audit has just found a fault in slicing. That puts every output that came from a slice in
                    # doubt, including those that this build was not asked for.
                    build.run([*units, *project.doubted_units(build.snapshot)], remove_stale_bundles=True)
            finally:
                keeper.close()
        service.flush()
        return build.report()


def inputs_of(plan: Plan, project: Project, snapshot: Snapshot) -> dict[str, int]:
    """The fingerprint of every file and folder that a finished build depends on."""
    return snapshot.fingerprints() | plan.fingerprints | project.service.toolchain.fingerprints()


def stamp_fingerprints(plan: Plan, project: Project, snapshot: Snapshot) -> dict[str, int]:
    """The fingerprints for the stamp. While none of them changes, building again would do nothing."""
    return inputs_of(plan, project, snapshot) | project.folder.fingerprints() | project.service.hold_fingerprints()


def is_repeatable(project: Project, report: Report) -> bool:
    """Whether building again with nothing changed would do nothing."""
    return report.ok and not report.warnings and not any(each.is_volatile for each in project.ledger.records.values())
