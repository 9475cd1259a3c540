"""Compares the units of a plan with the ledger of their output folder, to tell which are current and why not.

The *members* of a link or a bundle are the units that it is made of.
"""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from shaderlink.builder.changes import changed_settings
from shaderlink.builder.folder.ledger import Output, Record, digest
from shaderlink.builder.folder.output_folder import OutputFolder
from shaderlink.cache.entry import key_of
from shaderlink.compilers.limit import NO_LIMIT
from shaderlink.dxil.container import MAGIC, shader_hash
from shaderlink.dxil.digest import is_signed
from shaderlink.job import Artifact, Bundle, Job, Link, Unit
from shaderlink.keys.reasons import changed_files
from shaderlink.run.tool import own_code
from shaderlink.service import opened_files
from shaderlink.service.context import Tally
from shaderlink.service.produce import Product
from shaderlink.service.service import Service
from shaderlink.sources.disk import DiskFiles
from shaderlink.sources.snapshot import Snapshot

NOT_BUILT_BEFORE = "not built before"
FOUND_BY_VERIFY = "verify found a difference"
_DOUBTED = "an audit found a difference in another result"
_OWN_CODE_CHANGED = "shaderlink changed"
_TOOL_DIGEST_SIZE = 8


class _Tools(NamedTuple):
    """Short digests of what a unit is built with. `Record.tools` is the three of them joined."""

    compilers: bytes
    own_code: bytes
    settings: bytes

    @classmethod
    def split(cls, joined: bytes) -> _Tools:
        return cls(
            joined[:_TOOL_DIGEST_SIZE], joined[_TOOL_DIGEST_SIZE:-_TOOL_DIGEST_SIZE], joined[-_TOOL_DIGEST_SIZE:]
        )


class Project:
    """The units of a plan with their sources, their output folder and its ledger."""

    def __init__(self, service: Service, sources: DiskFiles, folder: OutputFolder) -> None:
        self.service, self.sources, self.folder, self.ledger = service, sources, folder, folder.ledger
        self.set_units([])

    def set_units(self, units: Iterable[Unit]) -> None:
        self.units = {unit.id: unit for unit in units}
        self.forget_tools()

    def forget_tools(self) -> None:
        self._tools: dict[tuple[str, ...], _Tools] = {}

    def shader(self, member: str) -> Job | Link:
        shader = self.units[member]
        assert not isinstance(shader, Bundle)
        return shader

    def with_members(self, units: Iterable[Unit]) -> list[Unit]:
        """The given units and, recursively, their members. Each unit comes after its members."""
        ordered: dict[str, Unit] = {}
        for unit in units:
            if unit.members:
                members = self.with_members(self.units[member] for member in unit.members if member not in ordered)
                ordered.update((member.id, member) for member in members)
            ordered[unit.id] = unit
        return list(ordered.values())

    # Whether a unit is current.

    def _tools_of(self, compiler_names: tuple[str, ...]) -> _Tools:
        if compiler_names not in self._tools:
            settings, compilers = self.service.settings, map(self.service.toolchain.get_if_installed, compiler_names)
            # Naming a new shared cache makes the units stale. Building them again uploads their results to it.
            remote = None if settings.remote_read_only else self.service.cache.remote
            parts = (
                [each.digests for each in compilers if each],
                own_code().digests,
                (settings.cache_level, settings.print_after_all, remote and remote.name),
            )
            self._tools[compiler_names] = _Tools(*(bytes.fromhex(key_of(each))[:_TOOL_DIGEST_SIZE] for each in parts))
        return self._tools[compiler_names]

    def _members_digest(self, unit: Unit) -> bytes:
        if isinstance(unit, Job):
            return b""
        records = self.ledger.records
        # A member's definition counts too, because a bundle stores the names and permutations of its members.
        return digest(
            b"".join(records[each].binary + records[each].unit if each in records else b"?" for each in unit.members)
        )

    def _has_equivalent_member(self, unit: Unit) -> bool:
        return any(record and record.is_equivalent for record in map(self.ledger.records.get, unit.members))

    def why_stale(self, unit: Unit, snapshot: Snapshot) -> str | None:
        """The reason to build the unit again, in the words of docs/why.md. None if the unit is current."""
        if (record := self.ledger.records.get(unit.id)) is None:
            return NOT_BUILT_BEFORE
        if not record.unit:
            return "its last build failed" if record.has_failed else "its last build was cut short"
        then, now = _Tools.split(record.tools), self._tools_of(record.compilers)
        if record.tools and then.own_code != now.own_code:
            # This comes before the units are compared, since another version may encode the same unit differently.
            return _OWN_CODE_CHANGED
        if record.unit != msgspec.msgpack.encode(unit):
            try:
                return changed_settings(msgspec.msgpack.decode(record.unit, type=Unit), unit)
            except msgspec.MsgspecError:
                return _OWN_CODE_CHANGED
        if changes := snapshot.changes_since(self.ledger.lookups_of(record)):
            return changed_files(changes)
        if not record.tools:  # `verify` empties this field to mark a wrong output.
            return FOUND_BY_VERIFY
        if then != now:
            return "the compiler changed" if then.compilers != now.compilers else "the build's settings changed"
        if record.members != self._members_digest(unit):
            return "an input changed"
        if unit.members and record.is_equivalent != self._has_equivalent_member(unit):
            return "an input changed"
        if record.is_volatile:
            if record.limit and record.limit in opened_files.LIMITS:
                return record.limit.why
            return "it uses __TIME__ or __DATE__"
        for output in self.ledger.files_of(record):
            if not self.folder.is_intact(output):
                fate = "edited" if os.path.exists(self.folder.path(output.path)) else "deleted"
                return f"the output {output.path} was {fate}"
        return _DOUBTED if record.rests_on_slice and self.service.is_held else None

    def doubted_units(self, snapshot: Snapshot) -> list[Unit]:
        """The units that are stale only because an audit found a difference, and the links and bundles of those."""
        doubted: dict[str, Unit] = {}
        for unit in self.with_members(self.units.values()):
            reason = self.why_stale(unit, snapshot)
            if reason == _DOUBTED or (reason is None and not doubted.keys().isdisjoint(unit.members)):
                doubted[unit.id] = unit
        return list(doubted.values())

    def is_built_from(self, record: Record, unit: Unit, snapshot: Snapshot) -> bool:
        """Whether the record's files are intact, and came from the unit and the sources as they are now.

        Unlike `why_stale`, this ignores the compilers and the settings.
        """
        return (
            record.unit == msgspec.msgpack.encode(unit)
            and record.members == self._members_digest(unit)
            and not snapshot.changes_since(self.ledger.lookups_of(record))
            and all(map(self.folder.is_intact, record.outputs))
        )

    def stored_member(self, unit: Unit) -> Artifact | None:
        """The unit's artifact, read from its output file. None if that file lacks some of it, or was edited."""
        record = self.ledger.records.get(unit.id)
        binary = self.folder.read(unit.id) if record else None
        return Artifact(binary) if record and binary and digest(binary) == record.binary else None

    def record_of(
        self, unit: Unit, product: Product, snapshot: Snapshot, tally: Tally, outputs: list[Output]
    ) -> Record:
        return Record(
            msgspec.msgpack.encode(unit),
            b"".join(self._tools_of(compilers := tuple(sorted(tally.compilers)))),
            self.ledger.intern(snapshot.record(tally.paths_looked_up)),
            self._members_digest(unit),
            product.member_digest,
            outputs,
            tally.printed(),
            tally.seconds,
            product.binary.startswith(MAGIC) and is_signed(product.binary),
            tally.limit.level == 0,
            None if tally.limit == NO_LIMIT else tally.limit,
            unit.variant,
            rests_on_slice=tally.rests_on_slice,
            shared=tuple(product.shared_files),
            compilers=compilers,
            is_equivalent=tally.is_equivalent or self._has_equivalent_member(unit),
            shader_hash=None if isinstance(unit, Bundle) else shader_hash(product.binary),
        )
