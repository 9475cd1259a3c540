"""Builds again with no cache and compares with what is in the output folder."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from shaderlink.diagnostics import BuildError, as_error
from shaderlink.engine.attempt import Attempt
from shaderlink.engine.produce import Producer
from shaderlink.engine.project import Project
from shaderlink.engine.sources import Snapshot
from shaderlink.job import Job, Unit


def differences(project: Project, units: Sequence[Unit]) -> list[str]:
    """The project's engine must have no cache. A shader that reads the clock cannot be compared, and is passed over."""
    snapshot, stop = Snapshot(project.sources), threading.Event()
    binaries: dict[str, bytes] = {}
    volatile: set[str] = set()
    ordered = project.with_members(units)
    members = {member for unit in ordered if not isinstance(unit, Job) for member in unit.members}

    def compare(unit: Unit) -> list[str]:
        needed = () if isinstance(unit, Job) else unit.members
        if not all(member in binaries for member in needed):
            return []  # the member's own failure is reported
        attempt = Attempt(unit.label, snapshot, stop)
        try:
            product = Producer(project.engine, project.units, binaries.__getitem__, attempt).produce(unit)
        except BuildError as error:
            return [f"{unit.label} does not build:\n{as_error(error)}"]
        if unit.id in members:
            binaries[unit.id] = product.binary
        if attempt.is_volatile or not volatile.isdisjoint(needed):
            volatile.add(unit.id)
            return []
        return [
            f"{path} ({unit.label}) differs from a fresh build"
            for path, data in product.files.items()
            if not project.holds(path, data)
        ]

    with ThreadPoolExecutor(project.engine.thread_count()) as executor:
        try:
            found = list(executor.map(compare, [unit for unit in ordered if isinstance(unit, Job)]))
        except BaseException:
            stop.set()
            project.engine.pool.kill()
            raise
    found += [compare(unit) for unit in ordered if not isinstance(unit, Job)]
    return [problem for problems in found for problem in problems]
