"""Joins a config's plan to the service and to an output folder, for every front end that builds one."""

from __future__ import annotations

import fnmatch
import os
import re
from collections.abc import Iterable, Sequence

from shaderlink.builder.build import Build
from shaderlink.builder.folder.folder_lock import FolderLock
from shaderlink.builder.folder.keeper import Keeper
from shaderlink.builder.folder.output_folder import OutputFolder
from shaderlink.builder.project import Project
from shaderlink.builder.report import Report
from shaderlink.builder.stamp import state_path
from shaderlink.diagnostics import UsageError, did_you_mean
from shaderlink.files import absolute_path
from shaderlink.job import Bundle, Job, Link, Plan, Unit
from shaderlink.service.service import Service
from shaderlink.sources.disk import DiskFiles
from shaderlink.sources.snapshot import Snapshot


def open_project(service: Service, plan: Plan, config: str, out: str) -> Project:
    if os.path.exists(out) and not os.path.isdir(out):
        raise UsageError(f"the output folder {out} is a file")
    location = absolute_path(out)
    project = Project(service, DiskFiles(plan.root), OutputFolder(location, state_path(out, config)))
    project.set_units(plan.units)
    return project


def named_inputs(plan: Plan) -> list[str]:
    """List the configs, the code of passes and the prebuilt libraries."""
    links = (unit for unit in plan.units if isinstance(unit, Link))
    return [*plan.evidence, *(each.file for link in links for each in link.inputs if each.file)]


def keeper_of(project: Project, plan: Plan, config: str, *, keeps_last_good: bool = False) -> Keeper:
    for warning in plan.warnings:
        project.service.warn(warning)
    return Keeper(
        project, absolute_path(config), named_inputs(plan), plan.other_variants, keeps_last_good=keeps_last_good
    )


def shard_of(units: Sequence[Unit], shard: tuple[int, int] | None) -> Sequence[Unit]:
    """Jobs are dealt out in turn, so that neighbours, which cost alike, go to different shards."""
    if shard is None:
        return units
    index, count = shard
    if not 1 <= index <= count:
        raise UsageError(f"there is no shard {index}/{count}: shards are counted from 1 to {count}")
    return sorted((each for each in units if isinstance(each, Job)), key=lambda job: job.id)[index - 1 :: count]


def only(units: Sequence[Unit], globs: Sequence[str]) -> Sequence[Unit]:
    """The shaders whose name, source or output matches, and the files that hold nothing else."""
    if not globs:
        return units
    shaders, chosen = [each for each in units if not isinstance(each, Bundle)], set[str]()
    for glob in globs:
        matches = re.compile(fnmatch.translate(glob.replace("\\", "/"))).match
        found = {
            each.id
            for each in shaders
            if glob == each.label
            or any(map(matches, (each.name, each.stem, each.id, *([each.source] if isinstance(each, Job) else []))))
        }
        if not found:
            raise UsageError(f"--only '{glob}' matches no shader{did_you_mean(glob, {each.name for each in shaders})}")
        chosen |= found
    return [
        each for each in units if each.id in chosen or (isinstance(each, Bundle) and chosen.issuperset(each.members))
    ]


def run(project: Project, keeper: Keeper, build: Build, units: Iterable[Unit]) -> Report:
    project.service.require_version(project.service.settings.dxc_version)
    (lock := FolderLock(project.folder.location)).acquire()
    try:
        keeper.open()
        try:
            keeper.claim()
            build.run(units, answers_for_the_folder=True)
        finally:
            keeper.close()
    finally:
        lock.release()
    project.service.flush()
    return build.report()


def inputs_of(plan: Plan, project: Project, snapshot: Snapshot) -> dict[str, int]:
    """The signature of every file and folder that a finished build depends on."""
    return snapshot.evidence() | plan.evidence | project.service.toolchain.evidence()


def stamp_evidence(plan: Plan, project: Project, snapshot: Snapshot) -> dict[str, int]:
    """The signature of all that shows that building again would do nothing."""
    return inputs_of(plan, project, snapshot) | project.folder.evidence() | project.service.hold_evidence()


def is_repeatable(project: Project, report: Report) -> bool:
    """Whether building again with nothing changed would do nothing."""
    return report.ok and not report.warnings and not any(each.is_volatile for each in project.ledger.records.values())
