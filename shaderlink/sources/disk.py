"""Source files on disk. Paths match in any letter case, as on Windows, and each file is read once and remembered."""

from __future__ import annotations

import errno
import os
import posixpath
import stat
import sys
from collections.abc import Callable, Sequence

from shaderlink.files import MAX_SOURCE_BYTES, MISSING, UNTRUSTED, all_unchanged, fingerprint, is_unchanged, read_bytes
from shaderlink.hlsl.source.text import SourceText
from shaderlink.sources.listing import is_about_a_folder, look_at_folder
from shaderlink.sources.view import File, Fingerprints, Lookup

_CASE_SENSITIVE = sys.platform not in ("win32", "darwin")
_ABSENT = (errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG, errno.EINVAL)


# Gives the other locations at which a build system such as SCons may have a file: those to try before the path itself,
# and those to try after it.
Elsewhere = Callable[[str], tuple[Sequence[str], Sequence[str]]]


def _status_of(location: str) -> os.stat_result | None:
    """Stat a path. None if nothing is there; raises OSError if that cannot be told."""
    try:
        return os.stat(location)
    except ValueError:
        return None
    except OSError as error:
        if error.errno in _ABSENT:
            return None
        raise


class DiskFiles:
    """The files on disk. One instance may serve many builds, and reads a file again only if it has changed."""

    def __init__(self, root: str, elsewhere: Elsewhere | None = None) -> None:
        self.root = root
        self._elsewhere = elsewhere
        self.bytes_read = 0  # An estimate of the memory in use. A failed look-up counts as a short file.
        self._files: dict[str, File] = {}
        self._listings: dict[str, tuple[int, dict[str, list[str]]]] = {}

    def look(self, path: str) -> File:
        known = self._files.get(path)
        if known is None or not all_unchanged(known.fingerprints, known.fingerprints.values()):
            previous, known = known, self._read(path)
            if previous and previous.text and previous.lookup == known.lookup:
                known = known._replace(text=previous.text)
            self._files[path] = known
            self.bytes_read += len(path) + (len(known.text.data) if known.text else 0)
        return known

    def _spellings(self, folder: str, name: str, fingerprints: Fingerprints) -> list[str]:
        """The exact name if the folder has it, and otherwise the folder's names that differ only in letter case."""
        listing = self._listings.get(folder)
        if listing is None or not is_unchanged(folder, listing[0]):
            listing = (fingerprint(folder), {})
            try:
                for entry in os.listdir(folder):
                    listing[1].setdefault(entry.casefold(), []).append(entry)
            except (OSError, ValueError):
                pass
            self._listings[folder] = listing
        spellings = listing[1].get(name.casefold(), [])
        # The system may know a name that is not listed: `..`, or a short name on Windows.
        if name in spellings or (not spellings and os.path.lexists(os.path.join(folder, name))):
            return [name]
        fingerprints[folder] = listing[0]
        return sorted(spellings)

    def _find(self, path: str, fingerprints: Fingerprints) -> list[str]:
        """Every spelling of the path that exists."""
        if _status_of(os.path.join(self.root, path)) and _CASE_SENSITIVE:
            return [path]
        drive, rest = os.path.splitdrive(posixpath.normpath(path) if sys.platform == "win32" else path)
        found = [drive + ("/" if rest.startswith("/") else "")]
        for name in filter(None, rest.split("/")):
            found = [
                posixpath.join(parent, spelling)
                for parent in found
                for spelling in self._spellings(os.path.join(self.root, parent), name, fingerprints)
            ]
        return found

    def _read(self, path: str) -> File:
        if is_about_a_folder(path):
            return look_at_folder(self.root, path)
        fingerprints: Fingerprints = {}
        found = path
        try:
            first, last = self._elsewhere(path) if self._elsewhere else ((), ())
            spellings = self._find(path, fingerprints)
            if len(spellings) > 1:
                problem = (
                    f"'{path}' matches both '{spellings[0]}' and '{spellings[1]}', which differ only in letter case"
                )
                return File(Lookup(path, problem=problem), fingerprints)
            found = spellings[0] if spellings else path
            for location in (*first, *(os.path.join(self.root, each) for each in spellings), *last):
                fingerprints[location] = fingerprint(location)
                if (status := _status_of(location)) and stat.S_ISREG(status.st_mode):
                    if fingerprints[location] == MISSING:  # It has only just appeared, and may go again.
                        fingerprints[location] = UNTRUSTED
                    text = SourceText(read_bytes(location, MAX_SOURCE_BYTES))
                    inode = f"{status.st_dev}:{status.st_ino}" if status.st_ino else os.path.realpath(location)
                    return File(
                        Lookup(path, found, text.digest), fingerprints, text, f"{inode}:{text.digest[:8].hex()}"
                    )
        except OSError as error:
            fingerprints[os.path.join(self.root, found)] = UNTRUSTED
            return File(Lookup(path, found, problem=f"cannot read '{found}': {error.strerror}"), fingerprints)
        return File(Lookup(path), fingerprints)
