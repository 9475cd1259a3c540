"""The units of a plan, held against the ledger of their output folder: which are current, and from what."""

from __future__ import annotations

import os
from collections.abc import Iterable

import msgspec

from shaderlink.builder.changes import changed_settings
from shaderlink.builder.folder.ledger import Output, Record, digest
from shaderlink.builder.folder.output_folder import OutputFolder
from shaderlink.cache.entry import key_of
from shaderlink.compilers.limit import NO_LIMIT
from shaderlink.diagnostics import BuildError
from shaderlink.dxil.container import MAGIC
from shaderlink.dxil.digest import is_signed
from shaderlink.job import Artifact, Bundle, Job, Link, Unit
from shaderlink.keys.reasons import changed_files
from shaderlink.run.tool import own_code
from shaderlink.service import opened_files
from shaderlink.service.context import Tally
from shaderlink.service.produce import Product
from shaderlink.service.routes import route_of
from shaderlink.service.service import Service
from shaderlink.sources.disk import DiskFiles
from shaderlink.sources.snapshot import Snapshot

NOT_BUILT_BEFORE = "not built before"
FOUND_BY_VERIFY = "verify found a difference"
_DOUBTED = "an audit found a difference in another result"
_TOOL_CHANGES = ("the compiler changed", "shaderlink changed", "the build's settings changed")
_TOOL_DIGEST_SIZE = 8


class Project:
    """The units of a plan with their sources, their output folder and its ledger."""

    def __init__(self, service: Service, sources: DiskFiles, folder: OutputFolder) -> None:
        self.service, self.sources, self.folder, self.ledger = service, sources, folder, folder.ledger
        self.set_units([])

    def set_units(self, units: Iterable[Unit]) -> None:
        self.units = {unit.id: unit for unit in units}
        self.forget_tools()

    def forget_tools(self) -> None:
        self._tools: dict[tuple[tuple[str, ...], ...], bytes] = {}

    def shader(self, member: str) -> Job | Link:
        shader = self.units[member]
        assert not isinstance(shader, Bundle)
        return shader

    def with_members(self, units: Iterable[Unit]) -> list[Unit]:
        """Those units and all that they are made of, each after its members."""
        ordered: dict[str, Unit] = {}
        for unit in units:
            if unit.members:
                members = self.with_members(self.units[member] for member in unit.members if member not in ordered)
                ordered.update((member.id, member) for member in members)
            ordered[unit.id] = unit
        return list(ordered.values())

    # Is it current?

    def _compilers_of(self, unit: Unit) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """The compilers that it needs, and those that decide its bytes if they are installed."""
        if isinstance(unit, Bundle):  # A user's writer gets its members' reflection.
            return (), ("dxc", "fxc", "spirv_cross") if unit.writer else ()
        if isinstance(unit, Link):
            return ("dxc",), ()
        route, reads_spirv = (
            route_of(unit),
            unit.translation or ("reflection" in unit.formats and unit.target == "spirv"),
        )
        return route.compilers, route.optional_compilers + ("spirv_cross",) * bool(reads_spirv)

    def _tools_of(self, unit: Unit) -> bytes:
        if (kind := self._compilers_of(unit)) not in self._tools:
            settings, toolchain = self.service.settings, self.service.toolchain
            compilers = (*map(toolchain.get, kind[0]), *map(toolchain.get_if_installed, kind[1]))
            # A new remote counts, so that what was built without it is offered to it.
            remote = None if settings.remote_read_only else self.service.cache.remote
            parts = (
                [each.digests for each in compilers if each],
                own_code().digests,
                (settings.cache_level, settings.print_after_all, remote and remote.name),
            )
            self._tools[kind] = b"".join(bytes.fromhex(key_of(part))[:_TOOL_DIGEST_SIZE] for part in parts)
        return self._tools[kind]

    def _members_digest(self, unit: Unit) -> bytes:
        if isinstance(unit, Job):
            return b""
        records = self.ledger.records
        # A bundle also holds its members' names and permutations.
        return digest(
            b"".join(records[each].binary + records[each].unit if each in records else b"?" for each in unit.members)
        )

    def why_stale(self, unit: Unit, snapshot: Snapshot) -> str | None:
        if (record := self.ledger.records.get(unit.id)) is None:
            return NOT_BUILT_BEFORE
        if not record.unit:
            return "its last build failed" if record.has_failed else "its last build was cut short"
        if record.unit != msgspec.msgpack.encode(unit):
            try:
                return changed_settings(msgspec.msgpack.decode(record.unit, type=Unit), unit)
            except msgspec.MsgspecError:
                return _TOOL_CHANGES[1]
        if changes := snapshot.changes_since(self.ledger.lookups_of(record)):
            return changed_files(changes)
        if not record.tools:
            return FOUND_BY_VERIFY
        try:
            tools = self._tools_of(unit)
        except BuildError:
            return _TOOL_CHANGES[0]
        if tools != record.tools:
            first = next((i for i, (a, b) in enumerate(zip(tools, record.tools, strict=False)) if a != b), 0)
            return _TOOL_CHANGES[first // _TOOL_DIGEST_SIZE]
        if record.members != self._members_digest(unit):
            return "an input changed"
        if record.is_volatile:
            return (
                record.limit.why
                if record.limit and record.limit in opened_files.LIMITS
                else "it uses __TIME__ or __DATE__"
            )
        for output in self.ledger.files_of(record):
            if not self.folder.is_intact(output):
                fate = "edited" if os.path.exists(self.folder.path(output.path)) else "deleted"
                return f"the output {output.path} was {fate}"
        return _DOUBTED if record.rests_on_slice and self.service.is_held else None

    def doubted_units(self, snapshot: Snapshot) -> list[Unit]:
        """The units that would be current if an audit had not found a difference, and all that is made of them."""
        doubted: dict[str, Unit] = {}
        for unit in self.with_members(self.units.values()):
            reason = self.why_stale(unit, snapshot)
            if reason == _DOUBTED or (reason is None and not doubted.keys().isdisjoint(unit.members)):
                doubted[unit.id] = unit
        return list(doubted.values())

    def is_built_from(self, record: Record, unit: Unit, snapshot: Snapshot) -> bool:
        """Whether its files are intact and came from today's definition and sources, whatever the settings were."""
        return (
            record.unit == msgspec.msgpack.encode(unit)
            and record.members == self._members_digest(unit)
            and not snapshot.changes_since(self.ledger.lookups_of(record))
            and all(map(self.folder.is_intact, record.outputs))
        )

    def stored_member(self, unit: Unit) -> Artifact | None:
        """What a link or a bundle takes from it, if an intact output holds all of that."""
        record = self.ledger.records.get(unit.id)
        binary = self.folder.read(unit.id) if record else None
        return Artifact(binary) if record and binary and digest(binary) == record.binary else None

    def record_of(
        self, unit: Unit, product: Product, snapshot: Snapshot, tally: Tally, outputs: list[Output]
    ) -> Record:
        return Record(
            msgspec.msgpack.encode(unit),
            self._tools_of(unit),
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
        )
