"""A plan and its output folder: whether an output is current, and writing and removing outputs."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Callable, Iterable

import msgspec

from shaderlink.cache.entry import key_of
from shaderlink.diagnostics import BuildError
from shaderlink.dxil.digest import is_signed
from shaderlink.engine.attempt import Attempt
from shaderlink.engine.engine import Engine
from shaderlink.engine.ledger import Ledger, Output, Record, digest
from shaderlink.engine.produce import Product
from shaderlink.engine.reasons import changed_files, changed_settings
from shaderlink.engine.sources import Snapshot, Sources
from shaderlink.engine.toolchain import own_code
from shaderlink.files import (
    CLOCK_TICK_NS,
    MISSING,
    is_unchanged,
    read_bytes,
    remove_if_present,
    signature,
    write_atomically,
)
from shaderlink.job import Job, Unit

NOT_BUILT_BEFORE = "not built before"
_TOOL_CHANGES = ("the compiler changed", "shaderlink changed", "the build's settings changed")
_TOOL_DIGEST_SIZE = 8


class Project:
    def __init__(
        self, engine: Engine, root: str, out: str, state: str, redirect: Callable[[str], str | None] | None = None
    ) -> None:
        """`state` is the path, without extension, of this project's files in the output folder."""
        self.engine, self.out = engine, out
        self.sources = Sources(root, redirect)
        self.units: dict[str, Unit] = {}
        self.ledger = Ledger(f"{state}.ledger")
        self._tools: dict[str, bytes] = {}
        self._last_write = 0
        self._is_swept = False

    def set_units(self, units: Iterable[Unit]) -> None:
        self.units = {unit.id: unit for unit in units}
        self._tools.clear()
        self._is_swept = False

    def path(self, relative: str) -> str:
        return os.path.join(self.out, relative)

    def with_members(self, units: Iterable[Unit]) -> list[Unit]:
        """Those units and all that they are made of, each after its members."""
        ordered: dict[str, Unit] = {}
        for unit in units:
            if not isinstance(unit, Job):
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

    def _is_intact(self, output: Output) -> bool:
        path = self.path(output.path)
        if is_unchanged(path, output.signature):
            return True
        seen = signature(path)
        with contextlib.suppress(OSError):
            if seen != MISSING and digest(read_bytes(path)) == output.digest:
                output.signature, self.ledger.is_dirty = seen, True
                return True
        return False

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
            if not self._is_intact(output):
                return (
                    f"the output {output.path} was {'edited' if os.path.exists(self.path(output.path)) else 'deleted'}"
                )
        return None

    def stored_binary(self, unit: Unit) -> bytes | None:
        """Its binary, if an intact output holds that."""
        record = self.ledger.records.get(unit.id)
        with contextlib.suppress(OSError):
            if record and digest(binary := read_bytes(self.path(unit.id))) == record.binary:
                return binary
        return None

    # Writing and removing.

    def holds(self, relative: str, data: bytes) -> bool:
        try:
            return os.path.getsize(path := self.path(relative)) == len(data) and read_bytes(path) == data
        except OSError:
            return False

    def commit(self, unit: Unit, product: Product, attempt: Attempt) -> list[str]:
        """Returns the files whose bytes changed. The others are not touched, so nothing downstream rebuilds."""
        outputs, written = [], []
        for relative, data in product.files.items():
            path = self.path(relative)
            seen = signature(path)
            if seen == MISSING or not self.holds(relative, data):
                try:
                    write_atomically(path, data)
                except OSError as error:
                    raise BuildError(f"cannot write {path}: {error.strerror}") from None
                seen, self._last_write = signature(path, just_written=True), time.monotonic_ns()
                written.append(relative)
            outputs.append(Output(relative, digest(data), seen))
        record = Record(
            msgspec.msgpack.encode(unit),
            self._tools_of(unit),
            self.ledger.intern(attempt.snapshot.record(attempt.paths)),
            self._members_digest(unit),
            digest(product.binary),
            outputs,
            "\n".join(filter(None, attempt.messages)),
            attempt.seconds,
            product.binary.startswith(b"DXBC") and is_signed(product.binary),
            attempt.is_volatile,
        )
        self.ledger.set(unit.id, record)
        return written

    def _remove(self, output: Output) -> bool:
        path, out = os.path.abspath(self.path(output.path)), os.path.abspath(self.out)
        if not (path.startswith(os.path.join(out, "")) and self._is_intact(output) and remove_if_present(path)):
            return False
        with contextlib.suppress(OSError):
            while (path := os.path.dirname(path)) != out:
                os.rmdir(path)
        return True

    def discard(self, unit: Unit) -> None:
        """Remove the outputs of a shader that no longer builds, so that they cannot ship."""
        if record := self.ledger.records.get(unit.id):
            for output in record.outputs:
                if self._is_intact(output):
                    remove_if_present(self.path(output.path))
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
            removed += [each.path for each in unplanned if self._remove(each)]
            if name not in self.units:
                self.ledger.set(name, None)
        return removed

    def save(self) -> None:
        try:
            self.ledger.save()
        except OSError as error:
            self.engine.warn(f"cannot record this build in {self.out}: {error.strerror}")
        # An output's signature was taken as it was written, so no edit may follow within the same tick of the clock.
        time.sleep(max(0, self._last_write + CLOCK_TICK_NS - time.monotonic_ns()) / 1e9)

    def output_evidence(self) -> dict[str, int]:
        return {
            self.path(each.path): each.signature for record in self.ledger.records.values() for each in record.outputs
        }
