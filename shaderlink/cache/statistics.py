"""Counts what came of the look-ups in a local cache, for `shaderlink cache stats`.

    <folder>/v1/statistics-1    JSON objects of names and numbers, one a line. The counts are their sums.

Each process appends its own lines, so none needs a lock.
"""

from __future__ import annotations

import collections
import contextlib
import os
import threading

import msgspec

from shaderlink.cache.location import entries_folder
from shaderlink.files import read_bytes, remove_if_present

COMPILES, COMPILE_SECONDS, SECONDS_SAVED = "compiles", "seconds of compiles", "seconds saved"
AUDITS, AUDIT_SECONDS = "audits", "seconds of audits"
# These are prefixes of names. A level or a cause follows each.
HITS, HELD, NOT_SERVED = "hits at level ", "held to level ", "not served: "

_LARGEST_FILE = 2**18
_MOST_CAUSES = 100

Counts = dict[str, float]


def _path_in(folder: str) -> str:
    return os.path.join(entries_folder(folder), "statistics-1")


def _sum_of(path: str) -> Counts:
    total: Counts = collections.defaultdict(float)
    with contextlib.suppress(OSError):
        for line in read_bytes(path).splitlines():
            with contextlib.suppress(msgspec.MsgspecError):  # A process may have been killed as it wrote.
                for name, amount in msgspec.json.decode(line, type=Counts).items():
                    total[name] += amount
    return total


def read_statistics(folder: str) -> Counts:
    """The counts, with the greatest first. A name that was never counted gives 0."""
    return collections.defaultdict(float, sorted(_sum_of(_path_in(folder)).items(), key=lambda pair: -pair[1]))


def clear_statistics(folder: str) -> None:
    remove_if_present(_path_in(folder))


def _append(path: str, counts: Counts) -> int:
    with open(path, "ab", buffering=0) as file:
        file.write(b"\n" + msgspec.json.encode(counts))
        return file.tell()


class Statistics:
    """The counts of this process that are not saved yet. Any number of threads may add to them."""

    def __init__(self, folder: str | None) -> None:
        self._path, self._lock = folder and _path_in(folder), threading.Lock()
        self._unsaved: Counts = {}

    def count(self, name: str, amount: float = 1) -> None:
        with self._lock:
            self._unsaved[name] = self._unsaved.get(name, 0) + amount

    def save(self) -> None:
        with self._lock:
            counts, self._unsaved = self._unsaved, {}
        with contextlib.suppress(OSError, UnicodeError):
            if self._path and counts and _append(self._path, counts) > _LARGEST_FILE:
                # The file has grown large, so its lines are summed into one, without the rarest causes.
                os.replace(self._path, aside := f"{self._path}.{os.getpid()}")
                total = _sum_of(aside)
                causes = sorted((each for each in total if each.startswith((HELD, NOT_SERVED))), key=total.__getitem__)
                _append(self._path, {name: total[name] for name in total.keys() - causes[:-_MOST_CAUSES]})
                os.unlink(aside)
