"""Builds again with no cache and compares with what is in the output folder."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import structs

from shaderlink.builder.folder.folder_lock import FolderLock
from shaderlink.builder.folder.ledger import Record
from shaderlink.builder.project import Project
from shaderlink.builder.schedule import Threads, stages
from shaderlink.builder.stamp import remove_stamps
from shaderlink.diagnostics import BuildError, as_error
from shaderlink.job import Artifact, Bundle, Unit, members_of
from shaderlink.keys.audit import REPEATS
from shaderlink.service.context import Context, Tally
from shaderlink.service.produce import Product
from shaderlink.sources.snapshot import Snapshot


class Findings(NamedTuple):
    """What came of comparing an output folder with a fresh build."""

    differences: list[str]  # One message for each difference.
    varying: list[str]  # The labels of the units whose fresh builds differ from each other.
    units: list[Unit]  # The units that have a difference.


def _has_same_messages(record: Record, unit: Unit, fresh: str) -> bool:
    if isinstance(unit, Bundle) or not unit.pipeline:
        return record.messages == fresh
    return set(record.messages.splitlines()).issuperset(fresh.splitlines())  # `--print-after-all` adds more.


def differences(project: Project, units: Sequence[Unit]) -> Findings:
    """Build the units afresh and compare. The project's service must have no cache."""
    snapshot, threads, ordered = Snapshot(project.sources), Threads(project.service), project.with_members(units)
    wanted, records = members_of(ordered), project.ledger.records
    built: dict[str, Artifact] = {}
    incomparable: set[str] = set()
    found: dict[str, list[str]] = {}
    varying: set[str] = set()

    def produce(unit: Unit, tally: Tally) -> Product:
        members = [(project.shader(each), built[each]) for each in unit.members]
        return project.service.produce(unit, members, Context(unit.label, snapshot, threads.stop), tally)

    def varies(unit: Unit, first: Product) -> bool:
        for _ in range(REPEATS):
            # DXC's output can depend on memory addresses, which differ from one process to the next.
            project.service.runner.pool.retire_workers()
            if produce(unit, Tally()) != first:
                return True
        return False

    def compare(unit: Unit) -> None:
        if not all(member in built for member in unit.members):
            return  # The member's own failure is reported.
        try:
            product = produce(unit, tally := Tally())
            if unit.id in wanted:
                built[unit.id] = product.as_member
            differing, record = project.folder.differing(product.files), records.get(unit.id)
            is_as_recorded = not differing and record is not None and record.binary == product.member_digest
            # If the outputs were built from today's sources, only the cache or the compiler can make them differ.
            is_current = record is not None and project.is_built_from(record, unit, snapshot)
            if tally.limit.level == 0 or (is_current and not incomparable.isdisjoint(unit.members)):
                incomparable.add(unit.id)
            elif is_current and not is_as_recorded and varies(unit, product):
                incomparable.add(unit.id)
                varying.add(unit.id)
            elif differing:
                found[unit.id] = [f"{path} ({unit.label}) differs from a fresh build" for path in differing]
            elif is_current and record and not _has_same_messages(record, unit, tally.printed()):
                found[unit.id] = [f"the messages of {unit.label} differ from those of a fresh build"]
        except BuildError as error:
            found[unit.id] = [f"{unit.label} does not build:\n{as_error(error)}"]

    for stage in stages(ordered):
        threads.run(compare, stage)
    problems = [problem for unit in ordered for problem in found.get(unit.id, ())]
    labels = [unit.label for unit in ordered if unit.id in varying]
    return Findings(problems, labels, [unit for unit in ordered if found.get(unit.id)])


def mend(project: Project, units: Sequence[Unit]) -> None:
    """Replace the wrong cache entries of these units, and mark the units in the ledger to be built again.

    The project's service must have the caches that a build uses.
    """
    snapshot, threads = Snapshot(project.sources), Threads(project.service)
    records, built = project.ledger.records, dict[str, Artifact]()
    # A unit that is merely out of date shows nothing about the caches.
    suspects = [
        unit
        for unit in units
        if unit.id not in records or project.is_built_from(records[unit.id], unit, snapshot)
        if any(os.path.exists(project.folder.path(each)) for each in unit.outputs.values())
    ]

    def replace_bad_entries(unit: Unit) -> None:
        context = Context(unit.label, snapshot, threads.stop, is_suspect=True)
        if all(each in built for each in unit.members):
            members = [(project.shader(each), built[each]) for each in unit.members]
            with contextlib.suppress(BuildError):  # It has been reported as a difference.
                built[unit.id] = project.service.produce(unit, members, context, Tally()).as_member

    for stage in stages(ordered := project.with_members(suspects)):
        threads.run(replace_bad_entries, stage)
    if not any(unit.id in records for unit in ordered):
        return
    with FolderLock(project.folder.location):
        project.ledger.reload_if_changed()
        for unit in ordered:
            if record := project.ledger.records.get(unit.id):
                project.ledger.set(unit.id, structs.replace(record, tools=b""))
        remove_stamps(project.folder.state)
        project.ledger.save()
