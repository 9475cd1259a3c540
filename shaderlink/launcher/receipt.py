"""Repeats a command whose sources are as they were, before anything heavy is imported.

    receipt = "SLRC" u8:version checksum[32] payload
    checksum = SHA-256(key payload)
    payload = zlib of marshal of (tools, sources, names, files, output, errors)
    tools = {path: signature}, for the compiler and our own code
    sources = [(path, content)], for each file and folder that the compile looked at; see `_contents`

It lies among the entries of the local cache, and is evicted with them. Sources go by content, so a receipt holds for
another checkout too.
"""

from __future__ import annotations

import contextlib
import hashlib
import marshal
import os
import stat
import sys
import zlib
from collections.abc import Iterable, Iterator

from shaderlink.cache.location import default_folder, entry_path
from shaderlink.compilers import table
from shaderlink.files import MAX_SOURCE_BYTES, UNTRUSTED, all_unchanged, read_bytes
from shaderlink.launcher.effects import Effects

_MAGIC = b"SLRC\x01"
_PAYLOAD = len(_MAGIC) + 32


def _contents(paths: Iterable[str], names: set[str]) -> Iterator[object]:
    """For a file, its digest and the first path to it. For a folder, its entries that an include may mean."""
    first_paths: dict[object, str] = {}
    for path in paths:
        try:
            status = os.stat(path)
        except (FileNotFoundError, NotADirectoryError):
            yield None
            continue
        if stat.S_ISREG(status.st_mode):
            identity = (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(path)
            yield hashlib.sha256(read_bytes(path, MAX_SOURCE_BYTES)).digest(), first_paths.setdefault(identity, path)
        else:
            yield sorted(each for each in os.listdir(path) if each.casefold() in names)


class Receipt:
    """The receipt of one command line, under this environment and this installation."""

    def __init__(self, words: list[str]) -> None:
        environment = sorted(each for each in os.environ.items() if each[0].startswith("SHADERLINK_"))
        dxc = table.find("dxc")
        described = repr((_MAGIC, words, environment, dxc.files, dxc.warnings, __file__, sys.version))
        self.key = hashlib.sha256(described.encode(errors="backslashreplace")).hexdigest()
        folder = os.path.expanduser(os.environ.get("SHADERLINK_CACHE_DIR", "")) or default_folder()
        self._path = entry_path(folder, self.key)

    def _header(self, payload: bytes) -> bytes:
        return _MAGIC + hashlib.sha256(self.key.encode() + payload).digest()

    def effects_if_current(self) -> Effects | None:
        with contextlib.suppress(OSError):
            stored = read_bytes(self._path)
            if stored[:_PAYLOAD] != self._header(stored[_PAYLOAD:]):
                return None
            tools, sources, names, files, output, errors = marshal.loads(zlib.decompress(stored[_PAYLOAD:]))
            now = _contents((path for path, _ in sources), names)
            if all_unchanged(tools, tools.values()) and all(content == next(now) for _, content in sources):
                with contextlib.suppress(OSError):
                    os.utime(self._path)
                return Effects(files, output, errors)
        return None

    def encode(
        self, tools: dict[str, int], digests: dict[str, bytes | None], names: set[str], effects: Effects
    ) -> bytes | None:
        """`digests` has each path that was looked at, with the text that the compile got there.

        The paths are read again now. The caller must see afterwards that its includes still lead to the same files.
        """
        if UNTRUSTED in tools.values():
            return None
        try:
            sources = list(zip(digests, _contents(digests, names), strict=True))
        except OSError:
            return None
        if any(isinstance(content, tuple) and content[0] != digests[path] for path, content in sources):
            return None
        fields = (tools, sources, names, effects.files, effects.output, effects.errors)
        return self._header(payload := zlib.compress(marshal.dumps(fields), 1)) + payload
