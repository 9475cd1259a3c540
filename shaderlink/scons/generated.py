"""Files that SCons generates: a shader must wait for those that it may include, and read them where they are built."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Iterable
from typing import Any, NamedTuple

from shaderlink.builder.folder.mentions import Mentions
from shaderlink.job import Job, Unit
from shaderlink.sources.disk import DiskFiles


class VariantDir(NamedTuple):
    """The two folders of a `VariantDir` call, as absolute paths. This has nothing to do with a config's variants."""

    source: str
    build: str


def _normalised(path: str) -> str:
    return os.path.normcase(os.path.normpath(path))


def variant_dir_of(node: Any) -> VariantDir | None:
    """The VariantDir whose build folder has the node, if there is one."""
    folder = node.dir
    while folder is not None and folder.dir is not folder:  # The root is its own parent.
        if folder.srcdir:
            return VariantDir(folder.srcnode().abspath, folder.abspath)
        folder = folder.dir
    return None


def find_built(file_system: Any, path: str, variant_dir: VariantDir | None) -> Any:
    """The node that SCons builds for this path in the source tree, if there is one."""
    places = [os.path.normpath(path)]
    if variant_dir and _normalised(path).startswith(os.path.join(_normalised(variant_dir.source), "")):
        places.insert(0, os.path.join(variant_dir.build, os.path.relpath(path, variant_dir.source)))
    for place in places:
        drive, rest = os.path.splitdrive(place)
        node = file_system.get_root(drive)
        for name in filter(None, rest.split(os.sep)):
            node = getattr(node, "entries", {}).get(os.path.normcase(name))
        if _is_generated(node):
            return node
    return None


def trees_of(file_system: Any) -> list[str]:
    """The top folder and then each Repository, in the order in which SCons searches them."""
    return [str(each.abspath) for each in (file_system.Top, *file_system.Top.getRepositories())]


def in_other_trees(trees: list[str], location: str) -> tuple[list[str], list[str]]:
    """The paths that the same file would have in the trees that SCons searches before its own, and in those after."""
    normalised = _normalised(location)
    inside = [index for index, tree in enumerate(trees) if normalised.startswith(os.path.join(_normalised(tree), ""))]
    if not inside:
        return [], []
    own = max(inside, key=lambda index: len(trees[index]))  # A Repository may lie below the top folder.
    places = [os.path.join(tree, os.path.relpath(location, trees[own])) for tree in trees]
    return places[:own], places[own + 1 :]


def _is_generated(node: Any) -> bool:
    # Our own outputs do not count. A header that C++ and HLSL share may include one in a branch that only C++ takes,
    # and the shader would then depend on itself.
    return (
        node is not None
        and not hasattr(node, "entries")
        and node.has_builder()
        and not hasattr(node.attributes, "shaderlink")
    )


class GeneratedFiles:
    """The files that other builders generate. Create this only after every SConscript has been read."""

    def __init__(self, file_system: Any, root: str, variant_dir: VariantDir | None) -> None:
        self._file_system, self._root, self._variant_dir = file_system, root, variant_dir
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
        self._mentions = Mentions(lambda path: self.node_at(path) is not None)
        self.trees = trees_of(file_system)

    def node_at(self, path: str) -> Any:
        if not (namesakes := self._by_name.get(posixpath.basename(path).casefold())):
            return None
        location = os.path.join(self._root, path)
        in_a_variant_dir = (node for node in namesakes if _normalised(node.srcnode().abspath) == _normalised(location))
        return find_built(self._file_system, location, self._variant_dir) or next(in_a_variant_dir, None)

    def elsewhere(self, path: str) -> tuple[list[str], list[str]]:
        """The paths to try before `path` and those to try after it: its generated file, or else the other trees."""
        if (node := self.node_at(path)) is not None:
            return [str(node.abspath)], []
        return in_other_trees(self.trees, os.path.join(self._root, path)) if self.trees[1:] else ([], [])

    def needed_by(self, unit: Unit, sources: DiskFiles, looked_up_before: Iterable[str]) -> list[Any]:
        """The generated files that the unit may read. `looked_up_before` has the look-ups of its last build."""
        paths = set(looked_up_before)  # For a link or a bundle, these include what its passes or its writer opened.
        if isinstance(unit, Job):
            paths = paths.union(self._mentions.reachable_from(unit, sources)) - {unit.source}
        nodes = {node for path in paths if (node := self.node_at(path)) is not None}
        return sorted(nodes, key=lambda node: str(node.abspath))
