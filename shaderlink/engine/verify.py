"""Builds again with no cache and compares with what is in the output folder."""

from __future__ import annotations

from collections.abc import Sequence

from shaderlink.diagnostics import BuildError, as_error
from shaderlink.engine.attempt import Attempt
from shaderlink.engine.produce import Producer
from shaderlink.engine.project import Project
from shaderlink.engine.schedule import Threads, stages
from shaderlink.engine.sources import Snapshot
from shaderlink.job import Unit, members_of


def differences(project: Project, units: Sequence[Unit]) -> list[str]:
    """The project's engine must have no cache. A shader that reads the clock cannot be compared, and is passed over."""
    snapshot, threads, ordered = Snapshot(project.sources), Threads(project.engine), project.with_members(units)
    wanted = members_of(ordered)
    binaries: dict[str, bytes] = {}
    volatile: set[str] = set()
    found: dict[str, list[str]] = {}

    def compare(unit: Unit) -> None:
        if not all(member in binaries for member in unit.members):
            return  # the member's own failure is reported
        attempt = Attempt(unit.label, snapshot, threads.stop)
        members = [(project.shader(each), binaries[each]) for each in unit.members]
        try:
            product = Producer(project.engine, attempt).produce(unit, members)
        except BuildError as error:
            found[unit.id] = [f"{unit.label} does not build:\n{as_error(error)}"]
            return
        if unit.id in wanted:
            binaries[unit.id] = product.binary
        if attempt.is_volatile or not volatile.isdisjoint(unit.members):
            volatile.add(unit.id)
        else:
            differing = project.folder.differing(product.files)
            found[unit.id] = [f"{path} ({unit.label}) differs from a fresh build" for path in differing]

    for stage in stages(ordered):
        threads.run(compare, stage)
    return [problem for unit in ordered for problem in found.get(unit.id, ())]
