"""Finds the units that `watch` must build again although none of their sources has changed."""

from __future__ import annotations

import os
from collections.abc import Iterable

from shaderlink.builder.folder.ledger import Ledger
from shaderlink.builder.project import Project
from shaderlink.job import Unit
from shaderlink.sources.snapshot import Snapshot


def stale_units(project: Project, units: Iterable[Unit]) -> list[Unit]:
    """The units that a build would make again, except those that every build makes again."""
    snapshot = Snapshot(project.sources)

    def is_stale(unit: Unit) -> bool:
        if (record := project.ledger.records.get(unit.id)) and record.is_volatile:
            return not all(map(project.folder.is_intact, project.ledger.files_of(record)))
        return bool(project.why_stale(unit, snapshot))

    return list(filter(is_stale, units))


def deleted_units(project: Project, units: Iterable[Unit]) -> list[Unit]:
    """The units that lack a file, unless a build of another variant has put its own files in their place."""

    def all_exist(paths: Iterable[str]) -> bool:
        return all(os.path.exists(project.folder.path(path)) for path in paths)

    def is_whole(unit: Unit) -> bool:
        # The paths come from the plan, because the ledger may have been deleted with the folder.
        record = project.ledger.records.get(unit.id)
        return all_exist(unit.outputs.values()) and all_exist(record.shared if record else ())

    if not (lacking := [unit for unit in units if not is_whole(unit)]):
        return []
    on_disk = Ledger(project.folder.state).records

    def was_replaced(unit: Unit) -> bool:
        record = on_disk.get(unit.id)
        if record is None or record.has_failed or record.variant == unit.variant:
            return False
        return all_exist(output.path for output in record.outputs)

    return [unit for unit in lacking if not was_replaced(unit)]
