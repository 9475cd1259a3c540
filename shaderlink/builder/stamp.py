"""Shows by fingerprints alone that a whole build would do nothing. No config is parsed, and little is imported.

    stamp = "shaderlink stamp 1" NUL crc32 NUL invocation NUL notes NUL paths NUL NUL i64:fingerprint{paths}
    notes = text, with a form feed between two

A stamp is written after a complete build. It lists every file and folder that the build read, looked for or wrote.
`invocation` is a digest of the command and its environment. The notes are what a build with nothing to do must print.
"""

from __future__ import annotations

import contextlib
import os
import sys
import zlib
from array import array
from collections.abc import Sequence

from shaderlink.compilers import table
from shaderlink.diagnostics import ShaderlinkError
from shaderlink.files import (
    UNTRUSTED,
    absolute_path,
    all_unchanged,
    read_bytes,
    relative_as_text,
    remove_if_present,
    write_atomically,
)

STATE_FOLDER = ".shaderlink"
_MAGIC = b"shaderlink stamp 1"


def state_path(out: str, owner: str) -> str:
    """The path, without an extension, of the files in which the config `owner` keeps its ledger and its stamp.

    The name is a hash of the config's path, so configs that share an output folder have separate files.
    """
    relative = os.path.normcase(relative_as_text(owner, out))
    return os.path.join(absolute_path(out), STATE_FOLDER, f"{zlib.crc32(os.fsencode(relative)):08x}")


def remove_stamps(state: str) -> None:
    folder, name = os.path.split(state)
    for each in os.listdir(folder):
        if each.startswith(name) and each.endswith(".stamp"):
            remove_if_present(os.path.join(folder, each))


class Stamp:
    """The stamp of one config in one output folder, for one way of calling the build."""

    def __init__(self, state: str, *arguments: object, variants: Sequence[str] = ()) -> None:
        """`arguments` are the caller's options. A stamp that was saved under other options is never current."""
        # Each choice of variants has its own stamp, so that building one does not overwrite the stamp of another.
        suffix = f"-{zlib.crc32(ascii(variants).encode()):08x}" if variants else ""
        self._path = f"{state}{suffix}.stamp"
        compilers: list[object] = []
        for name in table.COMPILERS:
            with contextlib.suppress(ShaderlinkError):
                found = table.find(name)
                compilers.append((found.files, found.warnings))
        environment = sorted(each for each in os.environ.items() if each[0].startswith("SHADERLINK_"))
        described = repr((arguments, os.path.abspath(state), os.getcwd(), __file__, sys.path, compilers, environment))
        # Only a digest of `described` is stored, because a URL or a variable in it may hold a secret. `_blake2` loads
        # much faster than `hashlib`.
        from _blake2 import blake2b

        self._invocation = blake2b(described.encode(errors="backslashreplace"), digest_size=16).hexdigest().encode()

    def notes_if_current(self) -> list[str] | None:
        """The notes that were given to `save`. None if there is no valid stamp, or if a file has changed since."""
        try:
            magic, checksum, body = read_bytes(self._path).split(b"\0", 2)
            invocation, notes, rest = body.split(b"\0", 2)
        except (OSError, ValueError):
            return None
        if (magic, checksum, invocation) != (_MAGIC, b"%d" % zlib.crc32(body), self._invocation):
            return None
        paths, _, fingerprints = rest.partition(b"\0\0")
        is_current = all_unchanged(os.fsdecode(paths).split("\0"), array("q", fingerprints))
        return notes.decode().split("\f") if is_current else None

    def save(self, fingerprints: dict[str, int], *notes: str) -> None:
        if UNTRUSTED in fingerprints.values() or any("\0" in path for path in fingerprints):
            remove_if_present(self._path)
            return
        paths, packed = os.fsencode("\0".join(fingerprints)), array("q", fingerprints.values()).tobytes()
        text = "\f".join(note.replace("\0", "").replace("\f", "") for note in notes)
        body = b"\0".join([self._invocation, text.encode(errors="replace"), paths, b"", packed])
        with contextlib.suppress(OSError):
            write_atomically(self._path, b"\0".join([_MAGIC, b"%d" % zlib.crc32(body), body]))
