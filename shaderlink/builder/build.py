"""One build of a project: finds the units that need work, has them made, and notes what came of each.

The *members* of a link or a bundle are the units that it is made of. A *turn* is one attempt at a unit; `schedule.py`
says when there is a second.
"""

from __future__ import annotations

import functools
import threading
import time
from collections.abc import Iterable, Sequence
from typing import Protocol

from shaderlink.builder.folder.keeper import Keeper
from shaderlink.builder.folder.output_folder import CannotWriteError
from shaderlink.builder.other_variants import sharing_the_header
from shaderlink.builder.project import FOUND_BY_VERIFY, NOT_BUILT_BEFORE, Project
from shaderlink.builder.report import Outcome, Report, Status, unused_axes
from shaderlink.builder.schedule import Threads, stages
from shaderlink.compilers.limit import Limit
from shaderlink.diagnostics import BuildError, as_error
from shaderlink.job import Artifact, Bundle, Job, Unit, members_of
from shaderlink.run.pool import CancelledError
from shaderlink.service.context import Context, Tally, Turn, WouldRunError
from shaderlink.service.produce import Product
from shaderlink.sources.snapshot import Snapshot

UP_TO_DATE = "up to date"


class Listener(Protocol):
    """Receives a build's progress: how many units need work, and what came of each."""

    def expect(self, count: int) -> None: ...
    def finished(self, outcome: Outcome) -> None: ...


class _Work:
    """A unit that is not current."""

    __slots__ = ("reason", "unit", "was_compiled")

    def __init__(self, unit: Unit, reason: str) -> None:
        self.unit, self.reason = unit, reason
        # A first turn may compile the unit and then be put off. The second finds the result in the cache, but the unit
        # must still be reported as compiled.
        self.was_compiled = False


class Build:
    """One build of some of a project's units, over one snapshot of the sources."""

    def __init__(
        self,
        project: Project,
        keeper: Keeper | None,
        *,
        keep_going: bool = False,
        listener: Listener | None = None,
    ) -> None:
        """Without a `keeper` the build is a dry run, which changes no file. Use `dry_run` for that."""
        self._project, self._service, self._keeper = project, project.service, keeper
        self._keep_going, self._is_dry_run = keep_going, keeper is None
        self._listener = listener
        self.snapshot = Snapshot(project.sources)
        self._units: Sequence[Unit] = ()
        self._outcomes: dict[str, Outcome] = {}
        self.unwritten_units: set[str] = set()  # The units that failed because a file could not be written.
        self._members: set[str] = set()
        self._has_several_variants = False
        self._built_members: dict[str, Artifact] = {}
        self._threads = Threads(self._service)
        self._stop = self._threads.stop
        self._lock = threading.Lock()
        self._compiles = self._preprocesses = self._audits = 0
        self._seconds_avoidable = 0.0
        self._started = time.perf_counter()

    @classmethod
    def dry_run(cls, project: Project, units: Iterable[Unit]) -> Report:
        """Say what a build would do. Nothing is compiled, and nothing changes."""
        (build := cls(project, keeper=None, keep_going=True)).run(units)
        return build.report()

    def run(self, units: Iterable[Unit], *, remove_stale_bundles: bool = False) -> None:
        """With `remove_stale_bundles`, no stale link or bundle stays in the folder, even one that is not in `units`."""
        was_held = self._service.is_held
        self._run(units, remove_stale_bundles)
        if self._service.is_held and not was_held and not self._is_dry_run:
            # An audit has just found a fault in slicing, so the units that were finished before it may be wrong.
            self._run(self._units, remove_stale_bundles)

    def _run(self, units: Iterable[Unit], remove_stale_bundles: bool) -> None:
        self._units = self._project.with_members(units)
        self._members = members_of(self._units)
        self._has_several_variants = len({unit.variant for unit in self._units}) > 1
        records = self._project.ledger.records
        for depth, stage in enumerate(stages(self._units)):
            pending = [] if self._stop.is_set() else [work for unit in stage if (work := self._work_for(unit))]
            if depth == 0 and remove_stale_bundles and self._keeper:
                self._keeper.withdraw_stale(functools.partial(self._is_stale, {work.unit.id for work in pending}))
            # The units that took longest last time start first, so that none is left running alone at the end.
            pending.sort(key=lambda work: -records[work.unit.id].seconds if work.unit.id in records else 0)
            if self._listener and pending:
                self._listener.expect(len(pending))
            slots = self._service.runner.pool.analysis_slots(len(pending))
            self._threads.run_in_turns(functools.partial(self._attempt, slots=slots), pending)

    def _is_stale(self, known_stale: set[str], unit: Unit) -> bool:
        return unit.id in known_stale or (
            unit.id not in self._outcomes and bool(self._project.why_stale(unit, self.snapshot))
        )

    def _work_for(self, unit: Unit) -> _Work | None:
        """The work that the unit needs. None if it is current or has failed, in which case its outcome is noted."""
        if (earlier := self._outcomes.get(unit.id)) and earlier.status == "failed":
            return None
        members = [self._outcomes.get(member) for member in unit.members]
        if failed := [each.label for each in members if each and each.status == "failed"]:
            self._fail(unit, f"{failed[0]} failed", f"error: its input {failed[0]} failed")
        elif self._is_dry_run and (changed := [each.label for each in members if each and each.status != "unchanged"]):
            self._finish(
                unit, "cached" if isinstance(unit, Bundle) else "compiled", f"its input {changed[0]} may change"
            )
        elif reason := self._project.why_stale(unit, self.snapshot):
            return _Work(unit, reason)
        else:
            if self._keeper:
                self._keeper.confirm(unit)
            if not earlier:
                self._finish(unit, "unchanged", UP_TO_DATE, tells_listener=False)
        return None

    def _produce(self, unit: Unit, context: Context, tally: Tally) -> Product:
        members = [(shader, self._as_member(shader)) for shader in map(self._project.shader, unit.members)]
        members += ((job, self._as_member(job)) for job in sharing_the_header(unit, self._project, self.snapshot))
        try:
            return self._service.produce(unit, members, context, tally)
        finally:
            with self._lock:
                self._compiles += tally.compiles
                self._preprocesses += tally.preprocesses
                self._audits += tally.audits
                self._seconds_avoidable += tally.seconds_avoidable

    def _as_member(self, unit: Unit) -> Artifact:
        """A member's artifact: from this build, or else from its output file, or else from the cache."""
        known = self._built_members.get(unit.id) or self._project.stored_member(unit)
        context = Context(unit.label, self.snapshot, self._stop, self._is_dry_run)
        return known or self._produce(unit, context, Tally()).as_member

    def _attempt(self, work: _Work, turn: Turn, slots: threading.Semaphore) -> None:
        unit, tally = work.unit, Tally(was_compiled=work.was_compiled)
        # `verify` replaced the bad entry in the local cache. But that cache may have been deleted since, and a shared
        # cache may still have the bad entry, so whatever the cache gives for this unit is audited.
        is_suspect = work.reason == FOUND_BY_VERIFY and not self._is_dry_run
        context = Context(unit.label, self.snapshot, self._stop, self._is_dry_run, is_suspect, turn, slots)

        def reason() -> str:
            cause = tally.miss.files if tally.miss.files and work.reason == NOT_BUILT_BEFORE else work.reason
            return f"{cause} ({tally.miss.detail})" if tally.miss.detail else cause

        try:
            product = self._produce(unit, context, tally)
            if self._keeper is None:
                written = self._project.folder.differing(product.files)
                is_new = bool(written)
            else:
                before = self._project.ledger.records.get(unit.id)
                written = self._keeper.commit(unit, product, context, tally)
                has_same_binary = before is not None and before.binary == product.member_digest
                # A shader that only goes into a bundle has no files, so its binary tells whether it has changed.
                is_new = bool(written) or not (product.files or has_same_binary)
        except CancelledError:
            self._stop.set()
        except WouldRunError:
            self._finish(unit, "compiled" if tally.was_compiled else "cached", reason(), limit=tally.limit)
        except BuildError as error:
            if isinstance(error, CannotWriteError):
                self.unwritten_units.add(unit.id)
            self._fail(unit, reason(), tally.printed(as_error(error)))
        else:
            if unit.id in self._members:
                self._built_members[unit.id] = product.as_member
            status: Status = "compiled" if tally.was_compiled else "cached" if is_new else "unchanged"
            self._finish(unit, status, reason(), written, limit=tally.limit)
        finally:
            work.was_compiled = tally.was_compiled

    def _fail(self, unit: Unit, reason: str, messages: str) -> None:
        if not self._keep_going:
            self._stop.set()
        # Ctrl-C kills the workers, which fails their shaders. Those shaders are not at fault, and keep their outputs.
        if self._keeper and not self._threads.is_interrupted:
            left = self._keeper.discard(unit)
            if left and not isinstance(unit, Job):
                messages += f"\nnote: {', '.join(left)} stays as it was"
        self._finish(unit, "failed", reason, messages=messages)

    def _finish(
        self,
        unit: Unit,
        status: Status,
        reason: str,
        written: Sequence[str] = (),
        messages: str = "",
        *,
        limit: Limit | None = None,
        tells_listener: bool = True,
    ) -> None:
        name, defines = (unit.label, {}) if isinstance(unit, Bundle) else (unit.name, dict(unit.permutation))
        outputs = unit.outputs
        if earlier := self._outcomes.get(unit.id):  # The unit was built a second time, after an audit.
            written = list(dict.fromkeys([*earlier.written, *written]))
        main_output = outputs.get("binary") or next(iter(outputs.values()), None)
        outcome = Outcome(name, defines, main_output, status, reason, (*outputs.values(),), (*written,), messages)
        outcome.variant = unit.variant if self._has_several_variants else ""
        if status != "failed" and (record := self._project.ledger.records.get(unit.id)):
            outcome.messages, outcome.signed, outcome.seconds = record.messages, record.is_signed, record.seconds
            outcome.equivalent, limit = record.is_equivalent, limit or record.limit
            # In a dry run, the record of a shader that would change has the hash of its old bytes.
            outcome.hash = None if self._is_dry_run and status != "unchanged" else record.shader_hash
        if limit and limit.is_felt_at(self._service.settings.cache_level):
            outcome.limit = limit
        self._outcomes[unit.id] = outcome
        if tells_listener and self._listener and not self._threads.is_interrupted:
            with self._lock:
                self._listener.finished(outcome)

    def failed_units(self) -> set[str]:
        return {name for name, outcome in self._outcomes.items() if outcome.status == "failed"}

    def report(self) -> Report:
        """Report what is done so far. This works even after `run` has raised."""
        done = [(unit, self._outcomes[unit.id]) for unit in self._units if unit.id in self._outcomes]
        records, shaders = self._project.ledger.records, [pair for pair in done if not isinstance(pair[0], Bundle)]
        built = [
            (unit, records[unit.id].binary)
            for unit, outcome in shaders
            if not isinstance(unit, Bundle) and outcome.status != "failed" and unit.id in records
        ]
        return Report(
            compiles=self._compiles,
            preprocesses=self._preprocesses,
            audits=self._audits,
            shaders=[outcome for _, outcome in shaders],
            bundles=[outcome for unit, outcome in done if isinstance(unit, Bundle)],
            not_attempted=sum(not isinstance(unit, Bundle) for unit in self._units) - len(shaders),
            unused_axes={} if self._is_dry_run else unused_axes(built, self._project.units.values()),
            removed=list(self._keeper.removed) if self._keeper else [],
            warnings=list(self._service.warnings),
            seconds=time.perf_counter() - self._started,
            seconds_saved=sum(outcome.seconds for _, outcome in shaders if outcome.status != "compiled"),
            seconds_avoidable=self._seconds_avoidable,
        )
