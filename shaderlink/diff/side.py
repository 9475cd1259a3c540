"""Builds one side of a diff, the revision or the working tree, in memory."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from typing import NamedTuple

from msgspec import structs

from shaderlink.builder.schedule import Threads, stages
from shaderlink.compilers.arguments import parse
from shaderlink.compilers.call import CompileError
from shaderlink.compilers.limit import NO_LIMIT, Limit
from shaderlink.diagnostics import BuildError, as_error
from shaderlink.files import relative_path
from shaderlink.job import Artifact, Bundle, Job, Link, Unit
from shaderlink.service.context import Context, Tally, Turn
from shaderlink.service.produce import make
from shaderlink.service.service import Service
from shaderlink.service.steps import Steps
from shaderlink.sources.snapshot import Snapshot
from shaderlink.sources.view import Lookup


class Built(NamedTuple):
    """What came of one shader. If it failed, it has an `error` and an empty artifact."""

    artifact: Artifact
    lookups: tuple[Lookup, ...] = ()
    limit: Limit = NO_LIMIT
    error: str = ""
    has_failed_in_compiler: bool = False


class Side:
    """Some shaders, and the files that they are made from. `built` is by the shader's id."""

    def __init__(self, service: Service, shaders: Iterable[Job | Link], files: Snapshot) -> None:
        self.service, self.files = service, files
        self.shaders = {each.id: each for each in shaders}
        self.built: dict[str, Built] = {}

    def steps(self, unit: Unit) -> Steps:
        return self.service.steps(Context(unit.label, self.files), Tally())

    def with_members(self, shaders: Iterable[Job | Link]) -> list[Job | Link]:
        """These shaders, each after the ones that it is linked from."""
        ordered: dict[str, Job | Link] = {}
        for shader in shaders:
            ordered |= {each.id: each for each in self.with_members(map(self.shaders.__getitem__, shader.members))}
            ordered[shader.id] = shader
        return list(ordered.values())

    def _as_compiled(self, shader: Job | Link) -> Job | Link:
        return shader

    def _make(self, shader: Job | Link, context: Context) -> Built:
        members = [(self.shaders[each], self.built[each]) for each in shader.members]
        if failed := [member.label for member, built in members if built.error]:
            return Built(Artifact(), error=f"error: its input {failed[0]} failed", has_failed_in_compiler=True)
        steps = self.service.steps(context, tally := Tally())
        try:
            artifact = make(self._as_compiled(shader), [(member, built.artifact) for member, built in members], steps)
        except BuildError as error:
            return Built(Artifact(), error=as_error(error), has_failed_in_compiler=isinstance(error, CompileError))
        lookups = self.files.record(tally.paths_looked_up)
        # The PDB is dropped, as in a build, where a link does not get it either.
        return Built(Artifact(artifact.binary, b"", artifact.reflection, extras=artifact.extras), lookups, tally.limit)

    def build(self, shaders: Iterable[Job | Link], known: Callable[[Job | Link], Built | None] | None = None) -> None:
        """Build these and their members. `known` may give a result, which saves asking the cache for it."""
        threads = Threads(self.service)

        def attempt(shader: Unit, turn: Turn) -> None:
            assert not isinstance(shader, Bundle)
            context = Context(shader.label, self.files, threads.stop, turn=turn)
            self.built[shader.id] = (known and known(shader)) or self._make(shader, context)

        for stage in stages(self.with_members(shaders)):
            threads.run_in_turns(attempt, stage)


class OldSide(Side):
    """The side of the revision. `root` is the config's folder in the checkout."""

    def __init__(self, service: Service, shaders: Iterable[Job | Link], files: Snapshot, root: str) -> None:
        super().__init__(service, shaders, files)
        self._root = root

    def _as_compiled(self, shader: Job | Link) -> Job | Link:
        """For SPIR-V's debug information DXC opens a header with an absolute path itself, and would get today's."""
        if isinstance(shader, Link) or not parse(shader.profile, shader.args).rereads_sources:
            return shader
        folders = (relative_path(each, self._root) if os.path.isabs(each) else each for each in shader.include_dirs)
        return structs.replace(shader, include_dirs=tuple(folders))
