"""Makes every change to a build's output folder, and keeps the ledger in step.

Links and bundles contain the bytes of other units, their *members*. Before a member changes, the files of its links and
bundles are *withdrawn*: moved into `.shaderlink`, so that they cannot ship if the build goes no further. They are put
back if they turn out to be current.
"""

from __future__ import annotations

import functools
import os
import threading
from collections.abc import Callable, Collection

from shaderlink.builder.folder.ledger import failure_record
from shaderlink.builder.folder.neighbours import Neighbours
from shaderlink.builder.folder.overlap import Overlap, describe_overlap
from shaderlink.builder.project import Project
from shaderlink.diagnostics import BuildError
from shaderlink.dxil.container import MAGIC, SPIRV_MAGIC
from shaderlink.files import relative_path
from shaderlink.job import Bundle, Job, Link, Unit
from shaderlink.service.context import Context, Tally
from shaderlink.service.produce import Product
from shaderlink.sources.snapshot import Snapshot
from shaderlink.writers import headers

_MADE_BY_A_COMPILER = (MAGIC, SPIRV_MAGIC, headers.OPENING.encode(), b"NVSP", b"// {")


class MayBeReadError(Exception):
    """An output would replace a file that no shader compiler wrote, and that another shader may turn out to read.

    The unit is tried again after the others.
    """


class Keeper:
    """Keeps a project's folder for one plan. Each build must hold the folder's lock from `open` to `close`.

    `owner` is the config's path, and is empty if there is no config. `named_inputs` are the files that the build reads
    besides its units' sources. The outputs of `other_variants` are left alone, unless a unit of this plan has the same
    id. With `keeps_last_good` an output that is out of date stays until it is replaced, because a running game may load
    it.
    """

    def __init__(
        self,
        project: Project,
        owner: str,
        named_inputs: Collection[str],
        other_variants: Collection[str],
        *,
        keeps_last_good: bool = False,
    ) -> None:
        self._project, self._folder, self._ledger = project, project.folder, project.folder.ledger
        self._owner, self._other_variants, self._keeps_last_good = owner, other_variants, keeps_last_good
        self.overlap = Overlap(project.units.values(), project.folder, project.sources, named_inputs)
        self.removed: list[str] = []
        self._is_plan_applied = False
        self._lock = threading.RLock()
        self._withdrawn: dict[str, Unit] = {}  # The withdrawn links and bundles, by id.

    def open(self, *, sweeps: bool = True) -> None:
        """Load the ledger, and clear up after a killed build. `sweeps` deletes the outputs of shaders that are gone."""
        self.removed = []
        self._is_plan_applied &= not self._ledger.reload_if_changed()
        self._folder.drop_withdrawn()
        if self._ledger.was_cut_short or self._ledger.owner is None:
            self._folder.remove_leftovers()
        owner = self._owner and relative_path(self._owner, self._folder.location)
        if self._ledger.owner != owner:
            self._ledger.owner, self._ledger.is_dirty = owner, True
        if not self._is_plan_applied:
            self.overlap.refuse_declared_inputs()
            if sweeps:
                self._remove_unplanned()
            self._is_plan_applied = True

    def claim(self) -> None:
        """Take the plan's output paths for this config. Raises UsageError if one belongs to another config."""
        neighbours = Neighbours(self._folder)
        if neighbours.exist:
            for warning in neighbours.take_over(self._planned):
                self._project.service.warn(warning)

    @functools.cached_property
    def _planned(self) -> set[str]:
        return {os.path.normcase(path) for unit in self._project.units.values() for path in unit.outputs.values()}

    def _remove_unplanned(self) -> None:
        """Delete the outputs that left the plan, unless they were edited, are read, or are another config's."""
        units = self._project.units
        suspects = [
            (name, record)
            for name, record in self._ledger.records.items()
            if (name not in units and record.variant not in self._other_variants)
            or (name in units and [each.path for each in record.outputs] != [*units[name].outputs.values()])
        ]
        if not suspects:
            return
        neighbours = Neighbours(self._folder)
        for name, record in suspects:
            for output in (each for each in record.outputs if os.path.normcase(each.path) not in self._planned):
                is_wanted = neighbours.have(output.path) or self.overlap.is_declared(self._folder.path(output.path))
                if not is_wanted and self._folder.remove(output):
                    self.removed.append(output.path)
            if name not in units:
                self._ledger.set(name, None)
        for path in self.removed:
            self._folder.remove_empty_folders_above(path)

    # Withdrawing links and bundles.

    @functools.cached_property
    def _dependents(self) -> dict[str, list[Unit]]:
        """For each unit's id, the links and bundles that contain it, as a member or as a prebuilt library."""
        dependents: dict[str, list[Unit]] = {}
        for unit in (each for each in self._project.units.values() if not isinstance(each, Job)):
            members = list(unit.members)
            if isinstance(unit, Link):
                writers = (self.overlap.writer_of(each.file) for each in unit.inputs if each.file)
                members += [writer.id for writer in writers if writer]
            for member in members:
                dependents.setdefault(member, []).append(unit)
        return dependents

    def _withdraw(self, unit: Unit) -> None:
        with self._lock:
            if self._keeps_last_good or unit.id in self._withdrawn:
                return
            self._withdrawn[unit.id] = unit
            if record := self._ledger.records.get(unit.id):
                for output in record.outputs:
                    self._folder.withdraw(output)
            self._withdraw_dependents_of(unit)

    def _withdraw_dependents_of(self, unit: Unit) -> None:
        for dependent in self._dependents.get(unit.id, ()):
            self._withdraw(dependent)

    def withdraw_stale(self, is_stale: Callable[[Unit], bool]) -> None:
        """Withdraw each link and bundle that is stale or has a stale member, until it is built or found current."""
        if self._keeps_last_good:
            return
        units = self._project.units
        for unit in (each for each in units.values() if not isinstance(each, Job)):
            if is_stale(unit) or any(is_stale(units[each]) for each in unit.members):
                self._withdraw(unit)

    def is_withdrawn(self, unit: Unit) -> bool:
        return unit.id in self._withdrawn

    def confirm(self, unit: Unit) -> None:
        """Put back the files of a withdrawn unit that turned out to be current."""
        if unit.id in self._withdrawn:
            del self._withdrawn[unit.id]
            self._folder.put_back(self._ledger.records[unit.id].outputs)

    # One unit's files.

    def _has_foreign_file(self, unit: Unit, relative: str) -> bool:
        """Whether this output's path has a file that neither we nor another shader compiler wrote."""
        record = self._ledger.records.get(unit.id)
        if record and any(each.path == relative and self._folder.is_intact(each) for each in record.outputs):
            return False
        content = self._folder.read(relative)
        return content is not None and not content.startswith(_MADE_BY_A_COMPILER)

    def commit(self, unit: Unit, product: Product, context: Context, tally: Tally) -> list[str]:
        """Write a unit's files and record them. Returns those whose bytes changed."""
        self.overlap.refuse_reading_outputs(unit, tally.paths_looked_up)
        changed = self._folder.differing(product.files)
        for relative in (each for each in changed if self._has_foreign_file(unit, each)):
            if not context.turn.is_last:
                raise MayBeReadError
            if self.overlap.is_read(self._folder.path(relative), context.files, or_mentioned=True):
                raise BuildError(describe_overlap(self._folder.path(relative)))
        before = self._ledger.records.get(unit.id)
        if not before or before.binary != product.member_digest:
            self._withdraw_dependents_of(unit)
        changed_shared = self._folder.write_shared(product.shared_files)
        outputs = self._folder.write(unit.id, product, changed)
        self._ledger.set(unit.id, self._project.record_of(unit, product, context.files, tally, outputs))
        self._withdrawn.pop(unit.id, None)
        return changed + changed_shared

    def _still_there(self, unit: Unit) -> list[str]:
        return [path for path in unit.outputs.values() if os.path.isfile(self._folder.path(path))]

    def discard(self, unit: Unit) -> list[str]:
        """Remove the outputs of a unit that no longer builds, so that they cannot ship. Returns those that stay."""
        # No game loads a header, and C++ must not be compiled against one that the shaders have outgrown.
        is_header = isinstance(unit, Bundle) and unit.kind == "structs"
        if not self._keeps_last_good or (is_header and self._project.why_stale(unit, Snapshot(self._project.sources))):
            self._withdraw_dependents_of(unit)
            self._withdrawn.pop(unit.id, None)
            if record := self._ledger.records.get(unit.id):
                for output in record.outputs:
                    self._folder.remove(output)
                if not any(map(self._folder.is_intact, record.outputs)):
                    self._ledger.set(unit.id, failure_record(unit.variant))
        return self._still_there(unit)

    def close(self) -> None:
        service = self._project.service
        self.removed += self._folder.drop_withdrawn()
        for path in (path for unit in self._withdrawn.values() for path in self._still_there(unit)):
            service.warn(f"{self._folder.path(path)} may be out of date: it was not built, and could not be removed")
        self._withdrawn.clear()
        try:
            self._ledger.save()
        except OSError as error:
            service.warn(f"cannot record this build in {self._folder.location}: {error.strerror}")
        self._folder.wait_for_clock_tick()
