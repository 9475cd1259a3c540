"""Builds both sides, and lists the shaders that differ."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from msgspec import Struct, structs

from shaderlink.builder.schedule import Threads
from shaderlink.config.model import Layer
from shaderlink.diagnostics import BuildError, ConfigError, ShaderlinkError, as_error, first_few
from shaderlink.diff.bindings import changed_bindings, resources_of
from shaderlink.diff.causes import reason_for
from shaderlink.diff.debug import are_alike, without_debug
from shaderlink.diff.old_plan import OldPlanner
from shaderlink.diff.revision import Revision, RevisionFiles
from shaderlink.diff.side import Built, OldSide, Side
from shaderlink.files import relative_as_text
from shaderlink.job import Bundle, Job, Link, Plan, Unit
from shaderlink.service import opened_files
from shaderlink.service.bundles import files_of_bundle
from shaderlink.service.figures import figures_of, overruns
from shaderlink.service.service import Service
from shaderlink.sources.disk import DiskFiles
from shaderlink.sources.snapshot import Snapshot
from shaderlink.writers.figures import Figures

Identity = tuple[str, str, frozenset[tuple[str, str]]]
Pair = tuple[Job | Link, Job | Link]


class Difference(Struct):
    """One permutation that differs. The fields are public: docs/diff.md describes them."""

    name: str
    defines: dict[str, str]
    variant: str
    change: Literal["added", "removed", "changed"]
    reason: str
    before: Figures | None
    after: Figures | None
    bindings: list[str] = []


@dataclass
class Comparison:
    """What came of a diff. Each error comes with the label of its shader."""

    differences: list[Difference] = field(default_factory=list)
    unchanged: int = 0
    errors: list[tuple[str, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def _identity(shader: Job | Link) -> Identity:
    return shader.variant, shader.name, frozenset(shader.permutation)


def _with_binary_only(shader: Job | Link) -> Job | Link:
    """Drop the outputs that would take work. A PDB stays, because asking for one changes the binary."""
    kept = {form: suffix for form, suffix in zip(shader.formats, shader.suffixes, strict=True) if form == "pdb"}
    return structs.replace(shader, formats=tuple(kept), suffixes=tuple(kept.values()))


class Comparer:
    """Compares the plan of the working tree with that of the same config at a revision, which is called `name`."""

    def __init__(self, service: Service, plan: Plan, config: str, revision: Revision, name: str) -> None:
        self._service, self._root, self._revision, self._name = service, plan.root, revision, name
        self._planner = OldPlanner(revision, config, plan)
        shaders = (_with_binary_only(each) for each in plan.units if not isinstance(each, Bundle))
        self._after = Side(service, shaders, Snapshot(DiskFiles(plan.root)))
        self._before = self._old_side([])
        self._checks = [each for each in plan.units if isinstance(each, Bundle) and each.kind in ("program", "structs")]
        self._found = Comparison()

    def _old_side(self, shaders: Sequence[Job | Link]) -> Side:
        files = Snapshot(RevisionFiles(self._revision, self._root))
        return OldSide(self._service, map(_with_binary_only, shaders), files, self._root)

    def _if_same_as_today(self, old: Job | Link) -> Built | None:
        """Today's result, if it was made from the same definition and files."""
        before, after = self._before, self._after
        if (built := after.built.get(old.id)) is None or built.error:
            return None
        # This comes first, because it also brings the files that a user's pass is likely to open.
        has_other_files = before.files.changes_since(built.lookups)
        is_same = structs.replace(old, budget=()) == structs.replace(after.shaders[old.id], budget=())
        if has_other_files or not is_same or built.limit in opened_files.LIMITS:
            return None
        return built if all(before.built[each].artifact == after.built[each].artifact for each in old.members) else None

    def _may_have_missed_a_file(self, shader: Job | Link) -> bool:
        """Whether a user's pass may have looked for a file that had not been brought."""
        built = self._before.built[shader.id]
        is_doubtful = built.limit in opened_files.LIMITS or (built.error and not built.has_failed_in_compiler)
        return bool(is_doubtful) and any(each.code_digest for each in shader.pipeline)

    def _build_the_revision(self, variants: Sequence[str], added: Layer) -> None:
        """Build until no failure is left that more files could mend. Each further round comes from the cache."""
        revision = self._revision
        while True:
            progress = revision.progress
            try:
                self._before = before = self._old_side(self._planner.shaders(variants, added))
            except ConfigError as error:
                is_about_code = self._planner.has_users_code and "cannot load" in str(error)
                if revision.admit_those_in(str(error)) or (is_about_code and revision.bring_everything()):
                    continue
                raise
            before.build(before.shaders.values(), self._if_same_as_today)
            if revision.admit_those_in("\n".join(each.error for each in before.built.values())):
                continue
            if not any(map(self._may_have_missed_a_file, before.shaders.values())):
                return
            # What a pass missed has been brought by now. But nobody knows what a program that it starts will read.
            if revision.progress == progress and not revision.bring_everything():
                return

    def _without_debug_only(self, pairs: list[Pair]) -> list[Pair]:
        """Leave out the pairs that are the same when compiled without debug information."""
        real = (self._before, self._after)
        plain = [Side(self._service, map(without_debug, side.shaders.values()), side.files) for side in real]

        def has_debug(index: int, shader: Job | Link) -> bool:
            return any(plain[index].shaders[each.id] != each for each in real[index].with_members([shader]))

        doubtful = [(old, new) for old, new in pairs if has_debug(0, old) or has_debug(1, new)]
        for index, side in enumerate(plain):
            side.build(side.shaders[pair[index].id] for pair in doubtful)
        binaries = ((new, plain[0].built[old.id].artifact, plain[1].built[new.id].artifact) for old, new in doubtful)
        same = {new.id for new, then, now in binaries if now.binary and are_alike(then.binary, now.binary)}
        return [pair for pair in pairs if pair[1].id not in same]

    def _figures(self, side: Side, shader: Job | Link | None) -> Figures | None:
        if shader is None or side.built[shader.id].error:
            return None
        return figures_of(shader, side.built[shader.id].artifact, side.steps(shader))

    def _bindings(self, old: Job | Link, new: Job | Link) -> list[str]:
        try:
            return changed_bindings(resources_of(self._before, old), resources_of(self._after, new))
        except ShaderlinkError as error:
            return [f"unknown: {error}"]

    def _describe(self, pair: tuple[Job | Link | None, Job | Link | None]) -> None:
        old, new = pair
        before, after = self._figures(self._before, old), self._figures(self._after, new)
        shader = new or old
        assert shader
        found = Difference(shader.name, dict(shader.permutation), shader.variant, "changed", "", before, after)
        if not old:
            found.change, found.reason = "added", f"it is not in {self._name}"
        elif not new:
            found.change, found.reason = "removed", "it is no longer in the config"
        elif not (before and after):
            found.reason = "it does not build" if before else f"it does not build at {self._name}"
        else:
            found.reason, found.bindings = reason_for(self._before, old, self._after, new), self._bindings(old, new)
        self._found.differences.append(found)

    def _label(self, unit: Unit) -> str:
        return unit.label + (f" ({unit.variant})" if unit.variant else "")

    def _check_budget(self, shader: Job | Link) -> None:
        if (figures := self._figures(self._after, shader)) and (errors := overruns(shader, figures)):
            self._found.errors.append((self._label(shader), errors))

    def _check_together(self, bundle: Bundle) -> None:
        """A program whose stages do not fit fails a build, and so does a struct with two layouts."""
        after = self._after
        if any(after.built[each].error for each in bundle.members):
            return
        members = [(after.shaders[each], after.built[each].artifact) for each in bundle.members]
        try:
            files_of_bundle(bundle, members, after.steps(bundle))
        except BuildError as error:
            self._found.errors.append((self._label(bundle), as_error(error)))

    def _list_errors(self) -> None:
        for side, place in ((self._before, f" at {self._name}"), (self._after, "")):
            for shader in side.shaders.values():
                if error := side.built[shader.id].error:
                    self._found.errors.append((self._label(shader) + place, error))
        Threads(self._service).run(self._check_budget, [each for each in self._after.shaders.values() if each.budget])
        Threads(self._service).run(self._check_together, self._checks)

    def _list_notes(self) -> None:
        revision, notes = self._revision, self._found.notes
        untracked = sorted({*self._planner.todays_configs, *revision.admitted})
        if files := [relative_as_text(each, os.getcwd()) for each in untracked]:
            notes.append(f"{self._name} is built with today's {first_few(files)}, which git does not track")
        if folders := revision.missing_submodules:
            notes.append(f"{self._name} is built without {first_few(folders)}: no such submodule is checked out")

    def compare(self, variants: Sequence[str], added: Layer) -> Comparison:
        """Raises ConfigError if the config is wrong at the revision."""
        was_held = self._service.is_held
        self._after.build(self._after.shaders.values())
        self._build_the_revision(variants, added)
        if self._service.is_held and not was_held:
            # An audit has just found a fault in slicing, so the results from before it may be wrong.
            return self.compare(variants, added)
        before, after = self._before, self._after
        old_shaders = {_identity(each): each for each in before.shaders.values()}
        in_both: list[Pair] = []
        others: list[tuple[Job | Link | None, Job | Link | None]] = []
        for new in after.shaders.values():
            old = old_shaders.pop(_identity(new), None)
            if old is None or bool(before.built[old.id].error) != bool(after.built[new.id].error):
                others.append((old, new))
            elif not are_alike(before.built[old.id].artifact.binary, after.built[new.id].artifact.binary):
                in_both.append((old, new))
            elif not after.built[new.id].error:
                self._found.unchanged += 1
        others += [(old, None) for old in old_shaders.values()]
        changed = self._without_debug_only(in_both)
        self._found.unchanged += len(in_both) - len(changed)
        Threads(self._service).run(self._describe, [*changed, *others])
        self._list_errors()
        self._list_notes()
        return self._found
