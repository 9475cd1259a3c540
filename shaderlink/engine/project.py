"""The units of a plan, held against the ledger of their output folder: which are current, and from what."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable

import msgspec

from shaderlink.cache.entry import key_of
from shaderlink.diagnostics import BuildError
from shaderlink.dxil.digest import is_signed
from shaderlink.engine.attempt import Attempt
from shaderlink.engine.engine import Engine
from shaderlink.engine.ledger import Ledger, Record, digest
from shaderlink.engine.output_folder import OutputFolder
from shaderlink.engine.produce import Product
from shaderlink.engine.reasons import changed_files, changed_settings
from shaderlink.engine.sources import Snapshot, Sources
from shaderlink.engine.toolchain import own_code
from shaderlink.job import Bundle, Job, Link, Unit

NOT_BUILT_BEFORE = "not built before"
_TOOL_CHANGES = ("the compiler changed", "shaderlink changed", "the build's settings changed")
_TOOL_DIGEST_SIZE = 8


class Project:
    def __init__(
        self, engine: Engine, root: str, out: str, state: str, redirect: Callable[[str], str | None] | None = None
    ) -> None:
        """`state` is the path, without extension, of this project's files in the output folder."""
        self.engine = engine
        self.sources = Sources(root, redirect)
        self.units: dict[str, Unit] = {}
        self.ledger = Ledger(f"{state}.ledger")
        self.folder = OutputFolder(out, self.ledger)
        self._tools: dict[str, bytes] = {}
        self._is_swept = False

    def set_units(self, units: Iterable[Unit]) -> None:
        self.units = {unit.id: unit for unit in units}
        self._tools.clear()
        self._is_swept = False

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

    def _tools_of(self, unit: Unit) -> bytes:
        language = unit.language if isinstance(unit, Job) else "hlsl"
        if language not in self._tools:
            settings, toolchain = self.engine.settings, self.engine.toolchain
            names = {"hlsl": ["dxc"], "slang": ["dxc", "slang"], "llvm": []}[language]
            # A new remote counts, so that what was built without it is offered to it.
            remote = None if settings.remote_read_only else self.engine.cache.remote
            parts = (
                [toolchain.get(name).digests for name in names],
                own_code().digests,
                (settings.cache_level, settings.print_after_all, remote and remote.name),
            )
            self._tools[language] = b"".join(bytes.fromhex(key_of(part))[:_TOOL_DIGEST_SIZE] for part in parts)
        return self._tools[language]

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
        if record.unit != msgspec.msgpack.encode(unit):
            try:
                return changed_settings(msgspec.msgpack.decode(record.unit, type=Unit), unit)
            except msgspec.MsgspecError:
                return _TOOL_CHANGES[1]
        then = self.ledger.lookups_of(record)
        if (now := snapshot.record([each.path for each in then])) != then:
            return changed_files(then, now)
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
            return "it uses __TIME__ or __DATE__"
        for output in record.outputs:
            if not self.folder.is_intact(output):
                fate = "edited" if os.path.exists(self.folder.path(output.path)) else "deleted"
                return f"the output {output.path} was {fate}"
        return None

    def stored_binary(self, unit: Unit) -> bytes | None:
        """Its binary, if an intact output holds that."""
        record = self.ledger.records.get(unit.id)
        binary = self.folder.read(unit.id) if record else None
        return binary if record and binary and digest(binary) == record.binary else None

    # Keeping the ledger and the folder in step.

    def commit(self, unit: Unit, product: Product, attempt: Attempt) -> list[str]:
        """Returns the files whose bytes changed."""
        outputs = [self.folder.write(relative, data) for relative, data in product.files.items()]
        record = Record(
            msgspec.msgpack.encode(unit),
            self._tools_of(unit),
            self.ledger.intern(attempt.snapshot.record(attempt.paths)),
            self._members_digest(unit),
            digest(product.binary),
            [output for output, _ in outputs],
            "\n".join(filter(None, attempt.messages)),
            attempt.seconds,
            product.binary.startswith(b"DXBC") and is_signed(product.binary),
            attempt.is_volatile,
        )
        self.ledger.set(unit.id, record)
        return [output.path for output, is_new in outputs if is_new]

    def discard(self, unit: Unit) -> None:
        """Remove the outputs of a shader that no longer builds, so that they cannot ship."""
        if record := self.ledger.records.get(unit.id):
            for output in record.outputs:
                self.folder.remove(output)
            self.ledger.set(unit.id, None)

    def remove_unplanned(self) -> list[str]:
        """Delete what we wrote for shaders and formats that are gone, unless someone has changed it since."""
        if self._is_swept:
            return []
        self._is_swept = True
        suspects = [
            (name, record)
            for name, record in self.ledger.records.items()
            if name not in self.units or [each.path for each in record.outputs] != [*self.units[name].outputs.values()]
        ]
        if not suspects:
            return []
        planned = {os.path.normcase(path) for unit in self.units.values() for path in unit.outputs.values()}
        removed = []
        for name, record in suspects:
            unplanned = [each for each in record.outputs if os.path.normcase(each.path) not in planned]
            removed += [each.path for each in unplanned if self.folder.remove(each)]
            if name not in self.units:
                self.ledger.set(name, None)
        for path in removed:
            self.folder.remove_empty_folders_above(path)
        return removed

    def save(self) -> None:
        try:
            self.ledger.save()
        except OSError as error:
            self.engine.warn(f"cannot record this build in {self.folder.location}: {error.strerror}")
        self.folder.settle()

    def output_evidence(self) -> dict[str, int]:
        outputs = (output for record in self.ledger.records.values() for output in record.outputs)
        return {self.folder.path(output.path): output.signature for output in outputs}
