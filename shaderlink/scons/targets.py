"""The SCons nodes that shaders are built as.

A C object file has a dependency node for each header. A shader has none, and asks the ledger whether it is current. The
ledger records the content of each file that a compile read, and each path that it failed to find. That is exact for
`#include MACRO` and for a new header that shadows an old one, holds under any Decider, and costs SCons nothing per
header.
"""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Iterable
from typing import Any, Protocol

import SCons.Action
import SCons.Builder
import SCons.Errors
import SCons.Node.FS

from shaderlink.builder import driver
from shaderlink.builder.stamp import Stamp
from shaderlink.diagnostics import ShaderlinkError, UsageError, for_log
from shaderlink.files import write_atomically
from shaderlink.job import Bundle, Unit
from shaderlink.scons.packs import files_of
from shaderlink.scons.workspace import Workspace, is_building


class Target(Protocol):
    """What a node asks in order to be checked and built."""

    @property
    def label(self) -> str: ...
    def generated_inputs(self) -> list[Any]: ...
    def why_stale(self, has_built_inputs: bool) -> str | None: ...
    def build(self) -> bool: ...


class UnitTarget:
    """One shader, link or bundle as a node."""

    __slots__ = ("_env", "_workspace", "unit")

    def __init__(self, workspace: Workspace, env: Any, unit: Unit) -> None:
        self._workspace, self._env, self.unit = workspace, env, unit

    @property
    def label(self) -> str:
        return self.unit.label

    def generated_inputs(self) -> list[Any]:
        return self._workspace.generated_inputs(self.unit)

    def why_stale(self, has_built_inputs: bool) -> str | None:
        return self._workspace.why_stale(
            [self.unit], self._workspace.snapshot(has_built_inputs=has_built_inputs), self._env
        )

    def build(self) -> bool:
        return self._workspace.build([self.unit], self._env)


class ProgramTarget(UnitTarget):
    """The check of a program. It has no output, and a node needs a file, so an empty one is kept beside the ledger."""

    __slots__ = ()

    @property
    def marker(self) -> str:
        return f"{self._workspace.state}.{hashlib.sha256(self.unit.id.encode()).hexdigest()[:16]}.checked"

    def build(self) -> bool:
        if is_sound := super().build():
            write_atomically(self.marker, b"")
        return is_sound


class PackTarget:
    """A whole config as one node. If its stamp shows that no file has changed, the config is not even read."""

    def __init__(
        self, workspace: Workspace, all_workspaces: Iterable[Workspace], env: Any, label: str, *arguments: object
    ) -> None:
        self._all_workspaces = all_workspaces
        self._workspace, self._env, self.label, self._arguments = workspace, env, label, arguments
        self._is_known_current = False

    @property
    def _stamp(self) -> Stamp:
        workspace, generated = self._workspace, self._workspace.generated
        return Stamp(
            workspace.state, self._arguments, workspace.options(self._env), sorted(generated.paths), generated.trees
        )

    @property
    def _pack(self) -> Unit:
        return self._workspace.plan.units[-1]

    @property
    def _bundles(self) -> list[Unit]:
        """The pack, and the programs that are checked with it."""
        return [each for each in self._workspace.plan.units if isinstance(each, Bundle)]

    @property
    def pdbs(self) -> list[str]:
        return files_of(self._workspace.plan.units[:-1])

    def _refuse_shared_pdbs(self) -> None:
        """A PDB is no node, so SCons would not notice that two builders write it in turn."""
        ours, own = {path.casefold() for path in self.pdbs}, self._workspace
        if not ours:
            return
        for other in (each for each in self._all_workspaces if each is not own and each.out == own.out):
            for path in files_of([*other.plan.units, *other.added.values()]):
                if path.casefold() in ours:
                    raise UsageError(
                        f"{self._pack.label} and another builder have the same output, {os.path.join(own.out, path)}; "
                        "give the pack a folder of its own, or put {variant} into 'output'"
                    )

    def generated_inputs(self) -> list[Any]:
        if (notes := self._stamp.notes_if_current()) is None:
            self._refuse_shared_pdbs()
            return self._workspace.generated_inputs(self._pack)
        paths = json.loads(notes[0])
        # With no generated inputs, `why_stale` need not test the stamp again. With some, SCons may yet rebuild one.
        self._is_known_current = not paths
        return [self._workspace.generated.paths[path] for path in paths]

    def why_stale(self, has_built_inputs: bool) -> str | None:
        is_known_current, self._is_known_current = self._is_known_current, False
        if is_known_current or self._stamp.notes_if_current() is not None:
            return None
        workspace = self._workspace
        snapshot = workspace.snapshot(has_built_inputs=has_built_inputs)
        reason = workspace.why_stale(self._bundles, snapshot, self._env)
        if reason is None and is_building():
            project = workspace.project(self._env)
            fingerprints = driver.stamp_fingerprints(workspace.plan, project, snapshot)
            self._stamp.save(
                fingerprints, json.dumps([node.abspath for node in workspace.generated_inputs(self._pack)])
            )
        return reason

    def build(self) -> bool:
        is_built = self._workspace.build(self._bundles, self._env)
        if is_built:
            self.why_stale(has_built_inputs=True)  # This saves the stamp.
        return is_built


def _ask(node: Any, question: str, *arguments: object) -> Any:
    """Call the method `question` of the node's Target, and turn our errors into those of SCons."""
    try:
        return getattr(node.attributes.shaderlink, question)(*arguments)
    except ShaderlinkError as error:
        raise SCons.Errors.UserError(f"shaderlink: {error}") from None


class _ShaderFile(SCons.Node.FS.File):  # type: ignore[misc]
    """A file node that asks its Target whether it is current."""

    __slots__ = ()

    def scan(self) -> None:
        """Depend on generated headers. This also keeps SCons' own scanners off the sources."""
        if self.implicit is None:
            generated = _ask(self, "generated_inputs")
            for target in self.get_executor().get_all_targets():
                target.add_to_implicit(generated)

    def _why_stale(self) -> Any:
        built_inputs = (
            self.implicit or self.depends or self.prerequisites or any(each.has_builder() for each in self.sources)
        )
        return _ask(self, "why_stale", bool(built_inputs))

    def is_up_to_date(self) -> bool:
        return super().is_up_to_date() and not self._why_stale()

    def explain(self) -> Any:
        reason = self.exists() and self._why_stale()
        return f"rebuilding `{self}' because {reason}\n" if reason else super().explain()


class _BuildAction(SCons.Action.FunctionAction):  # type: ignore[misc]
    """The action of every shader node."""

    def get_presig(self, target: Any, source: Any, env: Any) -> bytes:
        """Give a fixed signature, since the ledger knows when the command has changed.

        SCons' default holds bytecode and absolute paths, so another Python or a moved folder would rebuild everything.
        """
        return b"shaderlink"


def _build(target: list[Any], source: list[Any], env: Any) -> int:
    return 0 if _ask(target[0], "build") else 1


def _announce(target: list[Any], source: list[Any], env: Any) -> str:
    made = target[0].attributes.shaderlink
    line = f"Checking {made.label}" if isinstance(made, ProgramTarget) else f"Building shader {made.label}: {target[0]}"
    return str(env.subst("$HLSLCOMSTR", target=target, source=source)) or for_log(line)


_BUILDER = SCons.Builder.Builder(action=_BuildAction(_build, {"strfunction": _announce}), name="Shader")


def declare(env: Any, files: list[Any], sources: list[Any], target: Target) -> list[Any]:
    for file in files:
        if file.has_builder():
            raise SCons.Errors.UserError(f"shaderlink: {target.label} and something else have the same output, {file}")
        file.__class__ = _ShaderFile  # SCons itself turns an Entry into a File this way.
        file.attributes.shaderlink = target
        # SCons would delete the file before each build, and so give unchanged bytes a new time stamp.
        file.set_precious()
        file.set_nocache()  # CacheDir does not know a shader's headers, so it would restore stale files.
    _BUILDER(env, files, sources)
    return files
