"""Source files that a program holds in memory."""

from __future__ import annotations

import os
from collections.abc import Mapping

from msgspec import structs

from shaderlink.hlsl.source.text import SourceText
from shaderlink.sources.view import File, FileView, Lookup


class MemoryFiles:
    """Files in memory, which hide those of the same path in the view `behind`. Their folders need not exist on disk."""

    def __init__(self, files: Mapping[str, bytes], behind: FileView) -> None:
        self.root, self._behind = behind.root, behind
        self._texts = {self._location(name): SourceText(data) for name, data in files.items()}
        self._by_folded_case = {location.casefold(): location for location in self._texts}

    def _location(self, path: str) -> str:
        return os.path.normpath(os.path.join(self.root, path.replace("\\", "/")))

    def _is_only_in_memory(self, folder: str) -> bool:
        prefix = os.path.join(self._location(folder), "")
        return any(each.startswith(prefix) for each in self._texts) and not os.path.isdir(prefix)

    def _look_behind(self, path: str) -> File:
        """Look in the other view. `a/../b` becomes `b` if `a` is only in memory, where the disk cannot follow it."""
        steps: list[str] = []
        for step in path.split("/"):
            if step == ".." and steps and self._is_only_in_memory("/".join(steps)):
                steps.pop()
            else:
                steps.append(step)
        file = self._behind.look(direct := "/".join(steps))
        found = path if file.lookup.found == direct else file.lookup.found
        return file._replace(lookup=structs.replace(file.lookup, path=path, found=found))

    def look(self, path: str) -> File:
        location, found = self._location(path), path
        if location not in self._texts:
            # As on the disk, a name in the wrong letter case resolves unless a file has exactly that name.
            other, near = self._look_behind(path), self._by_folded_case.get(location.casefold())
            if near is None or other.lookup.found == path:
                return other
            location, found = near, near.removeprefix(os.path.join(self.root, "")).replace(os.sep, "/")
        text = self._texts[location]
        return File(Lookup(path, found, text.digest), {}, text, f"memory:{location}")
