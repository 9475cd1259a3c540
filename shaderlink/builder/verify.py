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
from shaderlink.diagnostics import BuildError, as_error, counted
from shaderlink.job import Artifact, Bundle, Job, Profile, Unit, members_of
from shaderlink.keys.audit import REPEATS
from shaderlink.keys.essence import essence
from shaderlink.service.context import Context, Tally
from shaderlink.service.produce import Product
from shaderlink.service.service import Service
from shaderlink.sources.snapshot import Snapshot
from shaderlink.writers.table import request_for


class Findings(NamedTuple):
    """What came of comparing an output folder with a fresh build."""

    differences: list[str]  # One message for each difference.
    notes: list[str]  # What could not be compared byte for byte, and why.
    units: list[Unit]  # The units that have a difference.


def _has_same_messages(record: Record, unit: Unit, fresh: str) -> bool:
    if isinstance(unit, Bundle) or not unit.pipeline:
        return record.messages == fresh
    return set(record.messages.splitlines()).issuperset(fresh.splitlines())  # `--print-after-all` adds more.


class _Comparison:
    """One run of `verify`. The *members* of a link or a bundle are the units that it is made of."""

    def __init__(self, project: Project, at_level_four: Service, ordered: Sequence[Unit]) -> None:
        self._project, self._at_level_four, self._wanted = project, at_level_four, members_of(ordered)
        self._snapshot, self.threads = Snapshot(project.sources), Threads(project.service)
        self._built: dict[str, Artifact] = {}
        self._incomparable: set[str] = set()
        self.found: dict[str, list[str]] = {}
        self.notes: dict[str, str] = {}

    def _produce(self, unit: Unit, tally: Tally) -> Product:
        members = [(self._project.shader(each), self._built[each]) for each in unit.members]
        return self._project.service.produce(unit, members, self._context(unit), tally)

    def _context(self, unit: Unit, *, is_suspect: bool = False) -> Context:
        return Context(unit.label, self._snapshot, self.threads.stop, is_suspect=is_suspect)

    def _varies(self, unit: Unit, first: Product) -> bool:
        for _ in range(REPEATS):
            # DXC's output can depend on memory addresses, which differ from one process to the next.
            self._project.service.runner.pool.retire_workers()
            if self._produce(unit, Tally()) != first:
                return True
        return False

    def _is_as_recorded(self, product: Product, record: Record) -> bool:
        return record.binary == product.member_digest and not self._project.folder.differing(product.files)

    def _pass_over(self, unit: Unit, note: str) -> None:
        self._incomparable.add(unit.id)
        self.notes[unit.id] = f"{note}, so it cannot be compared"

    def _compare_messages(self, unit: Unit, record: Record, tally: Tally) -> None:
        if not _has_same_messages(record, unit, tally.printed()):
            self.found[unit.id] = [f"the messages of {unit.label} differ from those of a fresh build"]

    def _compare_bytes(self, unit: Unit, current: Record | None) -> None:
        """`current` is the unit's record if its outputs were built from today's sources.

        Only the cache or the compiler can then make them differ.
        """
        product = self._produce(unit, tally := Tally())
        if unit.id in self._wanted:
            self._built[unit.id] = product.as_member
        if tally.limit.level == 0 or (current and not self._incomparable.isdisjoint(unit.members)):
            self._incomparable.add(unit.id)
        elif current and not self._is_as_recorded(product, current) and self._varies(unit, product):
            self._pass_over(unit, f"the compiler's own output for {unit.label} differs from run to run")
        elif differing := self._project.folder.differing(product.files):
            self.found[unit.id] = [f"{path} ({unit.label}) differs from a fresh build" for path in differing]
        elif current:
            self._compare_messages(unit, current, tally)

    def _compare_equivalent(self, job: Job, record: Record) -> None:
        """Have the cached result audited against a fresh compile, and make the job's files again from that result."""
        service = self._at_level_four
        product = service.produce(job, [], self._context(job, is_suspect=True), tally := Tally())
        if job.id in self._wanted:
            self._built[job.id] = product.as_member
        self._compare_messages(job, record, tally)
        if self._is_as_recorded(product, record):
            return
        # The audit has replaced the cached result, or the cache has lost the one that these files were made of.
        binary = self._project.folder.read(job.id) if "binary" in job.formats and not job.translation else None
        if binary is None and not service.is_held:
            self._pass_over(job, f"{job.label} is an equivalent result that the cache no longer has")
        elif binary is None or self._essence(job, binary) != self._essence(job, product.binary):
            self.found[job.id] = [f"{job.id} ({job.label}) is not equivalent to a fresh build"]
        else:
            self._incomparable.add(job.id)  # The links and bundles hold these bytes, and not those of `product`.

    def _essence(self, job: Job, binary: bytes) -> object:
        def disassemble(container: bytes) -> str:
            steps = self._project.service.steps(self._context(job), Tally())
            return steps.derive(request_for("llvm", Artifact(container))).binary.decode(errors="surrogateescape")

        return essence(binary, disassemble if Profile(job.profile).is_library else None)

    def compare(self, unit: Unit) -> None:
        if not all(member in self._built for member in unit.members):
            return  # The member's own failure is reported.
        record = self._project.ledger.records.get(unit.id)
        current = record if record and self._project.is_built_from(record, unit, self._snapshot) else None
        try:
            if current and current.is_equivalent and isinstance(unit, Job):
                self._compare_equivalent(unit, current)
            else:
                self._compare_bytes(unit, current)
        except BuildError as error:
            self.found[unit.id] = [f"{unit.label} does not build:\n{as_error(error)}"]


def differences(project: Project, units: Sequence[Unit], at_level_four: Service) -> Findings:
    """Build the units afresh and compare. The project's service must have no cache.

    `at_level_four` has the caches of a build, and is asked only about equivalent results.
    """
    ordered, records = project.with_members(units), project.ledger.records
    comparison = _Comparison(project, at_level_four, ordered)
    for stage in stages(ordered):
        comparison.threads.run(comparison.compare, stage)
    found = comparison.found
    notes = [comparison.notes[unit.id] for unit in ordered if unit.id in comparison.notes]
    if count := sum(
        isinstance(unit, Job) and unit.id in records and records[unit.id].is_equivalent for unit in ordered
    ):
        notes.append(f"{counted(count, 'shader')} of cache level 4 need only be equivalent; ship a build at level 3")
    problems = [problem for unit in ordered for problem in found.get(unit.id, ())]
    return Findings(problems, notes, [unit for unit in ordered if unit.id in found])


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
