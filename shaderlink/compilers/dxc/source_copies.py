"""Copies of a compile's sources, in a scratch folder that is the current folder while the compile runs.

For SPIR-V with debug information, DXC opens each source again by its relative name, without asking the include handler,
and embeds what it finds. In the scratch folder it finds the bytes that were compiled, wherever the build was started.
"""

from __future__ import annotations

import contextlib
import os
import tempfile
from collections.abc import Iterator

from shaderlink.diagnostics import BuildError
from shaderlink.files import read_bytes, to_utf8

_DEPTH = 16  # The current folder lies this deep in the scratch folder, so that `../../a.hlsli` stays inside.


class SourceCopies:
    """The files that one compile was served, as DXC names them."""

    def __init__(self, scratch: str) -> None:
        self._scratch = scratch
        self._served: dict[str, bytes] = {}

    def add(self, name: str, data: bytes) -> None:
        self._served.setdefault(name, data)
        if not os.path.isabs(name) and os.path.abspath(name).startswith(self._scratch) and not os.path.exists(name):
            os.makedirs(os.path.dirname(name) or ".", exist_ok=True)
            with open(name, "wb") as file:
                file.write(data)

    def check(self) -> None:
        """Fail if DXC may have embedded other text than it compiled. For an absolute name it reads the real file."""
        for name, data in self._served.items():
            if data and os.path.isfile(name) and to_utf8(read_bytes(name)) != data:
                raise BuildError(
                    f"DXC embedded other text for '{name}' than it compiled; if that was edited, build again"
                )


@contextlib.contextmanager
def source_copies() -> Iterator[SourceCopies]:
    with tempfile.TemporaryDirectory(prefix="shaderlink-") as scratch:
        root = os.path.join(os.path.realpath(scratch), *["_"] * _DEPTH)
        os.makedirs(root)
        with contextlib.chdir(root):
            copies = SourceCopies(os.path.join(os.path.realpath(scratch), ""))
            yield copies
            copies.check()
