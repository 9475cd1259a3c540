"""Keeps a build from writing over the files that it reads, as could happen with `--out .`.

Two paths are compared by their *place*: the real path of the folder with the file's own name, casefolded on systems
that ignore letter case.
"""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Collection, Iterable

from shaderlink.builder.folder.mentions import Mentions
from shaderlink.builder.folder.output_folder import OutputFolder
from shaderlink.compilers.arguments import parse
from shaderlink.diagnostics import BuildError, UsageError
from shaderlink.files import relative_path
from shaderlink.job import Job, Link, Unit
from shaderlink.sources.disk import DiskFiles
from shaderlink.sources.snapshot import Snapshot


def _folded(path: str) -> str:
    return path if sys.platform == "linux" else path.casefold()


def describe_overlap(location: str) -> str:
    name = relative_path(location, ".")
    return f"{name} is read by this build, so no output may go there; choose another name or folder"


class Overlap:
    """Compares the outputs of a plan with its inputs. It caches real paths, so make a new one for each plan."""

    def __init__(
        self, units: Collection[Unit], folder: OutputFolder, sources: DiskFiles, named_inputs: Iterable[str]
    ) -> None:
        """`named_inputs` are files such as the config. The units' own sources are added."""
        self._units, self._folder, self._sources, self._named = units, folder, sources, named_inputs
        self._real_folder = functools.cache(os.path.realpath)
        self._places = functools.cache(self._find_places)
        self.writer_of = functools.cache(self._find_writer)

    def _place(self, location: str) -> str:
        """The place that a write to `location` would replace. A symbolic link there is not followed."""
        folder, name = os.path.split(location)
        return _folded(os.path.join(self._real_folder(folder or "."), name))

    def _find_places(self, path: str) -> tuple[str, ...]:
        """The places that decide what reading a path gives: its own and, for a symbolic link, its target's."""
        location = os.path.join(self._sources.root, path)
        if os.path.islink(location):
            return self._place(location), _folded(os.path.realpath(location))
        return (self._place(location),)

    @functools.cached_property
    def _writers(self) -> dict[str, Unit]:
        return {self._place(self._folder.path(path)): unit for unit in self._units for path in unit.outputs.values()}

    def _find_writer(self, path: str) -> Unit | None:
        """The unit that has an output at this path, which is relative to the root."""
        return next(filter(None, map(self._writers.get, self._places(path))), None)

    @functools.cached_property
    def _declared(self) -> dict[str, str]:
        """The path of each input that is known without reading a source, by its place."""
        jobs = [each for each in self._units if isinstance(each, Job)]
        by_arguments = (parse(*each).files_read for each in {(job.profile, job.args) for job in jobs})
        paths = {*self._named, *(job.source for job in jobs), *(path for paths in by_arguments for path in paths)}
        return {place: path for path in sorted(paths) for place in self._places(path)}

    @functools.cached_property
    def _mentioned(self) -> set[str]:
        mentions, jobs = Mentions(), (each for each in self._units if isinstance(each, Job))
        paths = {path for job in jobs for path in mentions.reachable_from(job, self._sources)}
        found = {self._sources.look(path).lookup.found for path in paths} - {""}
        return {place for path in found for place in self._places(path)}

    def refuse_declared_inputs(self) -> None:
        if clashes := [path for place, path in self._declared.items() if place in self._writers]:
            raise UsageError(
                "\n".join(f"error: {describe_overlap(os.path.join(self._sources.root, each))}" for each in clashes)
            )

    def refuse_reading_outputs(self, unit: Unit, paths: Iterable[str]) -> None:
        """Fail if a path that the unit looked up, found or not, is an output of the plan."""
        for path in paths:
            # A link may take another unit's output as a prebuilt library, as `env.ShaderLink` does.
            if (writer := self.writer_of(path)) and (writer is unit or not isinstance(unit, Link)):
                raise BuildError(describe_overlap(os.path.join(self._sources.root, path)))

    def is_declared(self, location: str) -> bool:
        return self._place(location) in self._declared

    def is_read(self, location: str, snapshot: Snapshot | None = None, *, or_mentioned: bool = False) -> bool:
        """Whether the plan names this file as an input, or this build or the last one has read it.

        With `or_mentioned` it also counts if any `#include` names it, even an inactive one. That reads every source.
        """
        if self.is_declared(location):
            return True
        place = self._place(location)
        name = os.path.basename(place).casefold()
        paths = self._folder.ledger.paths_looked_up().union(snapshot.files.copy() if snapshot else ())
        for path in paths:
            could_be = os.path.basename(path).casefold() == name or len(self._places(path)) > 1
            if could_be and place in self._places(self._sources.look(path).lookup.found or path):
                return True
        return or_mentioned and place in self._mentioned
