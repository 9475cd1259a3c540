"""Joins a config to the engine. The command line, SCons and the Python API all build through this."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence

from shaderlink.diagnostics import UsageError
from shaderlink.engine.build import Build
from shaderlink.engine.engine import Engine
from shaderlink.engine.project import Project
from shaderlink.engine.report import Report
from shaderlink.engine.sources import Snapshot
from shaderlink.engine.stamp import state_path
from shaderlink.job import Job, Plan, Unit


def open_project(engine: Engine, plan: Plan, config: str, out: str) -> Project:
    if os.path.exists(out) and not os.path.isdir(out):
        raise UsageError(f"the output folder {out} is a file")
    project = Project(engine, plan.root, os.path.abspath(out), state_path(out, config))
    project.set_units(plan.units)
    return project


def shard_of(units: Sequence[Unit], shard: tuple[int, int] | None) -> Sequence[Unit]:
    """Jobs are dealt out in turn, so that neighbours, which cost alike, go to different shards."""
    if shard is None:
        return units
    index, count = shard
    if not 1 <= index <= count:
        raise UsageError(f"there is no shard {index}/{count}: shards are counted from 1 to {count}")
    return sorted((each for each in units if isinstance(each, Job)), key=lambda job: job.id)[index - 1 :: count]


def run(project: Project, build: Build, units: Iterable[Unit]) -> Report:
    project.engine.require_version(project.engine.settings.dxc_version)
    try:
        removed = project.remove_unplanned()
        build.run(units)
    finally:
        project.save()
    project.engine.flush()
    report = build.report()
    report.removed = removed
    return report


def inputs_of(plan: Plan, project: Project, snapshot: Snapshot) -> dict[str, int]:
    """The signature of every file and folder that a finished build depends on."""
    return snapshot.evidence() | plan.evidence | project.engine.toolchain.evidence()


def is_repeatable(project: Project, report: Report) -> bool:
    """Whether building again with nothing changed would do nothing."""
    return report.ok and not report.warnings and not any(each.is_volatile for each in project.ledger.records.values())
