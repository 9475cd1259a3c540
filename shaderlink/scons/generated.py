"""Files that SCons generates: a shader must wait for those that it may include, and read them where they are built."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Iterable
from typing import Any

from shaderlink.engine.sources import Sources
from shaderlink.hlsl.messages import clean_path
from shaderlink.job import Job


def _key(path: str) -> str:
    return os.path.normcase(os.path.normpath(path))


def variant_dirs(node: Any) -> tuple[str, str] | None:
    """The source folder and the build folder of the VariantDir that a node is in."""
    folder = node.dir
    while folder is not None and folder.dir is not folder:  # the root is its own parent
        if folder.srcdir:
            return folder.srcnode().abspath, folder.abspath
        folder = folder.dir
    return None


def find_built(file_system: Any, path: str, variant: tuple[str, str] | None) -> Any:
    """The node that SCons builds for this path in the source tree, if there is one."""
    places = [os.path.normpath(path)]
    if variant and _key(path).startswith(os.path.join(_key(variant[0]), "")):
        places.insert(0, os.path.join(variant[1], os.path.relpath(path, variant[0])))
    for place in places:
        drive, rest = os.path.splitdrive(place)
        node = file_system.get_root(drive)
        for name in filter(None, rest.split(os.sep)):
            node = getattr(node, "entries", {}).get(os.path.normcase(name))
        if _is_generated(node):
            return node
    return None


def _is_generated(node: Any) -> bool:
    # Our own outputs are not: a shared header may name one in a branch that only C++ takes.
    return (
        node is not None
        and not hasattr(node, "entries")
        and node.has_builder()
        and not hasattr(node.attributes, "shaderlink")
    )


class GeneratedFiles:
    """Made when the build starts, once every SConscript has been read."""

    def __init__(self, file_system: Any, root: str, variant: tuple[str, str] | None) -> None:
        self._file_system, self._root, self._variant = file_system, root, variant
        self._by_name: dict[str, list[Any]] = {}
        pending = list(file_system.Root.values())
        seen = set()
        while pending:
            for name, node in getattr(pending.pop(), "entries", {}).items():
                if name not in (".", "..") and hasattr(node, "entries") and node not in seen:
                    seen.add(node)
                    pending.append(node)
                elif _is_generated(node):
                    self._by_name.setdefault(name.casefold(), []).append(node)
        self.paths = {str(node.abspath): node for nodes in self._by_name.values() for node in nodes}
        self._mentions: dict[tuple[str, tuple[str, ...]], list[str]] = {}

    def node_at(self, path: str) -> Any:
        if not (namesakes := self._by_name.get(posixpath.basename(path).casefold())):
            return None
        location = os.path.join(self._root, path)
        in_a_variant = (node for node in namesakes if _key(node.srcnode().abspath) == _key(location))
        return find_built(self._file_system, location, self._variant) or next(in_a_variant, None)

    def redirect(self, path: str) -> str | None:
        node = self.node_at(path)
        return None if node is None else str(node.abspath)

    def _existing(self, names: Iterable[str], folders: Iterable[str], sources: Sources) -> list[str]:
        paths = (posixpath.normpath(clean_path(posixpath.join(folder, name))) for folder in folders for name in names)
        return [path for path in paths if self.node_at(path) is not None or sources.look(path).text]

    def needed_by(self, job: Job, sources: Sources, looked_up_before: Iterable[str]) -> list[Any]:
        """Errs towards too many: it follows every include, active or not, and every macro that names a file."""
        folders = (posixpath.dirname(job.source), *job.include_dirs)
        defined = [value[1:-1] for _, value in job.defines if value.startswith(('"', "<"))]
        pending = [job.source, *self._existing(defined, folders, sources)]
        seen = set(pending)
        while pending:
            path = pending.pop()
            # SCons scans again once a generated file is built, so what that mentions is not remembered.
            if (path, folders) not in self._mentions or self.node_at(path) is not None:
                text = sources.look(path).text
                self._mentions[path, folders] = self._existing(
                    text.mentioned_files if text else (), {posixpath.dirname(path), *folders}, sources
                )
            new = set(self._mentions[path, folders]) - seen
            seen |= new
            pending += new
        nodes = {
            node for path in seen.union(looked_up_before) - {job.source} if (node := self.node_at(path)) is not None
        }
        return sorted(nodes, key=lambda node: str(node.abspath))
