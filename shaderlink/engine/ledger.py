"""What we wrote into one output folder, and from what. It lets a build skip a shader, and delete only its own files.

It is one cache entry (cache/entry.py) in `<out>/.shaderlink/`. Every record is checked against the files before it is
believed, so an old or a lost ledger costs look-ups and nothing else.
"""

from __future__ import annotations

import hashlib
import os
import threading
from collections.abc import Iterable

from msgspec import Struct, structs

from shaderlink.cache.entry import seal, unseal
from shaderlink.engine.sources import Lookup
from shaderlink.files import read_bytes, write_atomically

_KEY = "ledger"


class Output(Struct, array_like=True, gc=False):
    path: str
    digest: bytes
    signature: int


class Record(Struct, array_like=True, gc=False):
    unit: bytes  # as MessagePack
    tools: bytes  # short digests of the compilers, our code and the settings
    lookups: tuple[int, ...]  # into the ledger's table
    members: bytes  # a digest of its members' binaries
    binary: bytes  # its digest
    outputs: list[Output]
    messages: str
    seconds: float
    is_signed: bool
    is_volatile: bool


class _Stored(Struct):
    lookups: list[Lookup]
    records: dict[str, Record]


def digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()


class Ledger:
    def __init__(self, path: str) -> None:
        self._path = path
        self._lock = threading.Lock()
        try:
            stored = unseal(_KEY, read_bytes(path), _Stored)
        except OSError:
            stored = None
        self._table = stored.lookups if stored else []
        self._indexes: dict[Lookup, int] = {}
        self.records = stored.records if stored else {}
        self.is_dirty = False

    def lookups_of(self, record: Record) -> tuple[Lookup, ...]:
        return tuple(map(self._table.__getitem__, record.lookups))

    def intern(self, lookups: Iterable[Lookup]) -> tuple[int, ...]:
        with self._lock:
            self._indexes = self._indexes or {lookup: index for index, lookup in enumerate(self._table)}
            indexes = []
            for lookup in lookups:
                indexes.append(self._indexes.setdefault(lookup, len(self._table)))
                if indexes[-1] == len(self._table):
                    self._table.append(lookup)
            return tuple(indexes)

    def set(self, unit_id: str, record: Record | None) -> None:
        with self._lock:
            if record:
                self.records[unit_id] = record
            else:
                self.records.pop(unit_id, None)
            self.is_dirty = True

    def save(self) -> None:
        with self._lock:
            if not self.is_dirty:
                return
            used = sorted({index for record in self.records.values() for index in record.lookups})
            stored = _Stored(self._table, self.records)
            if 2 * len(used) < len(self._table):
                moved = {old: new for new, old in enumerate(used)}
                records = {
                    name: structs.replace(record, lookups=tuple(moved[index] for index in record.lookups))
                    for name, record in self.records.items()
                }
                stored = _Stored([self._table[index] for index in used], records)
            if self.records or os.path.exists(self._path):
                write_atomically(self._path, seal(_KEY, stored))
            self.is_dirty = False
