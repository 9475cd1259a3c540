"""What we wrote into one output folder, and from what. It lets a build skip a shader, and delete only its own files.

    <state>.ledger    one cache entry (cache/entry.py), written when a build ends
    <state>.journal   "shaderlink journal 1" LF, then a line for each unit whose files are about to be replaced:
                      the JSON of [unit, [[path, base64 of the SHA-256, 1], ...]]

The journal is deleted once the ledger is written, so it is found only after a build was killed, and tells the next one
which files are its own. Every record is checked against the files before it is believed, so an old or a lost ledger
never gives a stale output.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import threading
from collections.abc import Iterable
from typing import BinaryIO

import msgspec
from msgspec import Struct, structs

from shaderlink.cache.entry import seal, unseal
from shaderlink.compilers.limit import Limit
from shaderlink.files import fingerprint, read_bytes, remove_if_present, write_atomically
from shaderlink.sources.view import Lookup

_KEY = "ledger"
_VERSION = 1  # The ledger has its own number, so that a new format of the cache cannot orphan an output folder.
_JOURNAL_HEADER = b"shaderlink journal 1\n"


class Output(Struct, array_like=True, gc=False):
    """One file as we left it."""

    path: str
    digest: bytes  # The SHA-256 of the file. It is empty once another config has taken the file over.
    fingerprint: int


class Record(Struct, array_like=True, gc=False):
    """What one unit was last built from, and what came of it. The fields are stored by position, so add at the end."""

    unit: bytes  # The unit as MessagePack. This is empty while its files are being replaced, and after a failure.
    tools: bytes  # Short digests of the compilers, our code and the settings. `verify` empties this to force a build.
    lookups: tuple[int, ...]  # Indexes into the ledger's table of look-ups.
    members: bytes  # For a link or a bundle, a digest of the units that it is made of.
    binary: bytes  # A digest of the unit's binary, with any reflection that a link or a bundle would take from it.
    outputs: list[Output]
    messages: str
    seconds: float
    is_signed: bool
    is_volatile: bool  # The unit is built every time, as when its source uses `__TIME__`.
    limit: Limit | None = None
    variant: str | None = None  # This is empty for no variant, and None in a record that was stored without it.
    has_failed: bool = False  # A failed unit has no files. Its record only gives the next build its reason.
    rests_on_slice: bool = False
    shared: tuple[str, ...] = ()  # The paths of its files that other units may write too. See `Ledger.shared`.
    compilers: tuple[str, ...] = ()  # The names of the compilers that `tools` has the digests of.
    is_equivalent: bool = False  # The unit, or one that it is made of, is an equivalent result of cache level 4.
    shader_hash: str | None = None


class _Stored(Struct):
    """The content of the ledger's file. Records share their look-ups through one table."""

    lookups: list[Lookup]
    records: dict[str, Record]
    owner: str | None = None
    shared: dict[str, Output] = {}


_NO_RECORD = Record(b"", b"", (), b"", b"", [], "", 0, False, False)


def failure_record(variant: str) -> Record:
    return structs.replace(_NO_RECORD, outputs=[], variant=variant, has_failed=True)


def digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()


class Ledger:
    """The records of one config in one output folder. `state` is the path of its files, without their extension."""

    def __init__(self, state: str) -> None:
        self._path, self._journal_path = f"{state}.ledger", f"{state}.journal"
        self._lock = threading.Lock()
        self._journal: BinaryIO | None = None
        self._load()

    def _fingerprints(self) -> tuple[int, int]:
        return fingerprint(self._path, just_written=True), fingerprint(self._journal_path, just_written=True)

    def _load(self) -> None:
        self._loaded_from, stored = self._fingerprints(), None
        with contextlib.suppress(OSError):
            stored = unseal(_KEY, read_bytes(self._path), _Stored, _VERSION)
        self._table = stored.lookups if stored else []
        self._indexes: dict[Lookup, int] = {}
        self.records = stored.records if stored else {}
        # These are the PDBs that are named after a shader's hash. Shaders with the same hash share one such file, and
        # it is right for all of them, whichever wrote it last. So its digest and fingerprint are kept here, and not in
        # each record.
        self.shared = stored.shared if stored else {}
        # The config's path, relative to the output folder. It is empty if the build has no config, and None if there is
        # no ledger yet or the ledger does not say.
        self.owner = stored.owner if stored else None
        self.is_dirty = self.was_cut_short = False
        with contextlib.suppress(OSError):
            journal = read_bytes(self._journal_path)
            self.is_dirty = self.was_cut_short = True
            if journal.startswith(_JOURNAL_HEADER):
                for line in journal.splitlines()[1:]:
                    with contextlib.suppress(msgspec.MsgspecError):
                        self._note_unfinished(*msgspec.json.decode(line, type=tuple[str, list[Output]]))

    def reload_if_changed(self) -> bool:
        """Read the ledger again if another build has written it since. Returns whether it did."""
        if has_changed := self._fingerprints() != self._loaded_from:
            self._load()
        return has_changed

    def lookups_of(self, record: Record) -> tuple[Lookup, ...]:
        return tuple(map(self._table.__getitem__, record.lookups))

    def files_of(self, record: Record) -> list[Output]:
        """The files that must be intact for the record's unit to be current."""
        return [*record.outputs, *map(self.shared.__getitem__, record.shared)] if record.shared else record.outputs

    def paths_looked_up(self) -> set[str]:
        return {self._table[index].path for record in list(self.records.values()) for index in record.lookups}

    def intern(self, lookups: Iterable[Lookup]) -> tuple[int, ...]:
        """The indexes of these look-ups in the table that all records share. New ones are added to it."""
        with self._lock:
            self._indexes = self._indexes or {lookup: index for index, lookup in enumerate(self._table)}
            indexes = []
            for lookup in lookups:
                indexes.append(self._indexes.setdefault(lookup, len(self._table)))
                if indexes[-1] == len(self._table):
                    self._table.append(lookup)
            return tuple(indexes)

    def _note_unfinished(self, unit_id: str, outputs: list[Output]) -> None:
        record = self.records.get(unit_id, _NO_RECORD)
        self.records[unit_id] = structs.replace(record, unit=b"", has_failed=False, outputs=[*record.outputs, *outputs])
        self.is_dirty = True

    def announce(self, unit_id: str, outputs: list[Output]) -> None:
        """Note in the journal the files that are about to be written.

        Until `set` is called, a file counts as the unit's whether it has the old bytes or the new.
        """
        with self._lock:
            self._note_unfinished(unit_id, outputs)
            # If the journal cannot be written, neither can the outputs, and theirs is the more useful error.
            with contextlib.suppress(OSError):
                if self._journal is None:
                    self._journal = open(self._journal_path, "ab", buffering=0)  # noqa: SIM115
                    self._journal.write(_JOURNAL_HEADER if self._journal.tell() == 0 else b"\n")
                self._journal.write(msgspec.json.encode((unit_id, outputs)) + b"\n")

    def set(self, unit_id: str, record: Record | None) -> None:
        with self._lock:
            if record:
                self.records[unit_id] = record
            else:
                self.records.pop(unit_id, None)
            self.is_dirty = True

    def save(self) -> None:
        with self._lock:
            if self._journal:
                self._journal.close()
                self._journal = None
            if not self.is_dirty:
                return
            used = sorted({index for record in self.records.values() for index in record.lookups})
            shared = {path: self.shared[path] for record in self.records.values() for path in record.shared}
            stored = _Stored(self._table, self.records, self.owner, shared)
            # Look-ups that no record uses any more are dropped once they are over half of the table.
            if 2 * len(used) < len(self._table):
                moved = {old: new for new, old in enumerate(used)}
                records = {
                    name: structs.replace(record, lookups=tuple(moved[index] for index in record.lookups))
                    for name, record in self.records.items()
                }
                stored = _Stored([self._table[index] for index in used], records, self.owner, shared)
            if self.records or os.path.exists(self._path):
                write_atomically(self._path, seal(_KEY, stored, _VERSION))
            remove_if_present(self._journal_path)
            self.is_dirty = self.was_cut_short = False
            self._loaded_from = self._fingerprints()
