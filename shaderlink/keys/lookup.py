"""The entry to this package: finds a result under the cheapest key that matches, and compiles if none does.

The *hold* is the state of a cache after an audit has found a difference. It turns levels 3 and 4 off; see `audit.py`.
"""

from __future__ import annotations

import functools
from collections.abc import Callable

from shaderlink.cache import statistics
from shaderlink.cache.tiers import Cache
from shaderlink.compilers.call import Analysis, Compiled, Depth, Traits
from shaderlink.compilers.limit import HIGHEST_LEVEL, SLICE_LEVEL, Limit
from shaderlink.keys import scheme, slices
from shaderlink.keys.audit import HELD, Allowance, Hold, audit
from shaderlink.keys.checked import Checked
from shaderlink.keys.essence import why_not_equivalent
from shaderlink.keys.in_flight import InFlight
from shaderlink.keys.manifest import Manifest, Origin
from shaderlink.keys.query import Hit, Query
from shaderlink.keys.slices import Backoff, BySlice, NeedsCheck
from shaderlink.linker.requests import Derived


class Keys:
    """Finds results in a cache, and stores new ones. Of threads that want the same result, one makes it."""

    def __init__(self, cache: Cache, highest_level: int, warn: Callable[[str], None]) -> None:
        # Our source is hashed now, because an upgrade may replace the files while this process still runs the old code.
        scheme.deciding_code()
        self._cache, self._highest_level = cache, highest_level
        self._in_flight, self._checked = InFlight(), Checked(cache)
        self._shared = slices.Shared(cache, self._checked, Backoff())
        self._allowance, self.hold = Allowance(cache), Hold(cache, warn)
        self.statistics = cache.statistics
        self._verdicts: dict[str, bool] = {}

    def allows_equivalent(self, traits: Traits) -> bool:
        if self._highest_level < HIGHEST_LEVEL or traits.limit_at_level_four is None:
            return False
        self.hold.fetch_shared()
        return not self.hold.is_on

    def get(self, query: Query, waiting: NeedsCheck | None = None) -> Hit | NeedsCheck:
        """The query's result. Raises BuildError if the source does not compile.

        NeedsCheck is returned only if the query forbids a check. Pass it back as `waiting` on the next attempt, which
        need not preprocess again if the check has been made by then.
        """
        level = min(self._highest_level, query.traits.limit.level, SLICE_LEVEL)
        if level == SLICE_LEVEL:
            self.hold.fetch_shared()
        # The key stays locked until the result is stored, so that an equal query waits and then finds it.
        with self._in_flight.locked(key := scheme.manifest_key(query.compiler.digests, level, query.call)):
            manifest = Manifest(self._cache, key, query, believes_slices=not self.hold.is_on)
            outcome = self._look_up(query, manifest, waiting)
            if (
                isinstance(outcome, Hit)
                and outcome.is_equivalent
                and (why := why_not_equivalent(query, outcome.artifact))
            ):
                query = query._replace(allows_equivalent=False)
                manifest = Manifest(self._cache, key, query, believes_slices=not self.hold.is_on)
                outcome = self._look_up(query, manifest, None)
                if isinstance(outcome, Hit) and query.limit.level < SLICE_LEVEL:
                    outcome = outcome._replace(limit=min(outcome.limit, Limit(query.limit.level, why)))
            if isinstance(outcome, NeedsCheck):
                return outcome
            hit = outcome if query.is_dry_run else self._audited(query, manifest, outcome)
        if self.hold.is_on and level == SLICE_LEVEL:
            hit = hit._replace(limit=min(hit.limit, HELD))
        if query.traits.gives_the_shader and not query.is_dry_run:
            self._count(hit, min(hit.limit, query.limit))
        return hit

    def _count(self, hit: Hit, limit: Limit) -> None:
        if hit.level:
            self.statistics.count(f"{statistics.HITS}{hit.level}")
            self.statistics.count(statistics.SECONDS_SAVED, hit.seconds)
        if hit.was_avoidable:
            self.statistics.count(statistics.SECONDS_AVOIDABLE, hit.seconds)
        if limit.is_felt_at(self._highest_level):
            self.statistics.count(
                f"{statistics.HELD}{limit.level}: {limit.why}" + (f"; {limit.remedy}" if limit.remedy else "")
            )

    def _look_up(self, query: Query, manifest: Manifest, waiting: NeedsCheck | None) -> Hit | NeedsCheck:
        """Try the manifest, then the slice, then a compile."""
        if hit := manifest.find():
            self._adopt_for_level_four(query, manifest, hit)
            return hit
        if waiting and not self.hold.is_on and (hit := slices.reuse(self._checked, _scope(query), manifest, waiting)):
            return hit
        analysis = self._analyze(query)
        if hit := manifest.find_again(analysis.paths):
            self._adopt_for_level_four(query, manifest, hit)
            return hit
        is_avoidable = manifest.has_level_four_digest(analysis.level_four_digest)
        outcome = self._reuse_or_compile(query, manifest, analysis)
        if is_avoidable and isinstance(outcome, Hit) and outcome.level == 0:
            return outcome._replace(was_avoidable=True)
        return outcome

    def _adopt_for_level_four(self, query: Query, manifest: Manifest, hit: Hit) -> None:
        """Store a result of a lower level under level 4's key too. Otherwise the next edit would compile it again."""
        if query.allows_equivalent and manifest.found and not (manifest.found.is_for_level_four or query.is_dry_run):
            compiled = Compiled(hit.paths, hit.artifact, hit.messages, hit.seconds)
            origin = Origin.EXACT_SLICE if hit.rests_on_slice else Origin.ORIGINAL
            self._store_original(query, manifest, compiled, origin)

    def _reuse_or_compile(self, query: Query, manifest: Manifest, analysis: Analysis) -> Hit | NeedsCheck:
        if by_slice := self._by_slice(query, manifest, analysis):
            with self._in_flight.locked(by_slice.key):
                return by_slice.get()
        compiled = query.compiler.compile(query.call, analysis, manifest.miss(analysis.paths))
        return slices.store(self._cache, query, manifest, analysis, compiled)

    def _level(self, query: Query) -> int:
        highest = self._highest_level if query.allows_equivalent else min(self._highest_level, SLICE_LEVEL)
        return min(highest, query.limit.level, HELD.level if self.hold.is_on else HIGHEST_LEVEL)

    def _analyze(self, query: Query) -> Analysis:
        if not query.traits.has_analysis:
            return Analysis([])
        level, find_unchecked = self._level(query), functools.partial(self._checked.find_unchecked, _scope(query))
        then = query.traits.limit_at_level_four
        could_gain = self._highest_level == SLICE_LEVEL and then is not None and then.level >= SLICE_LEVEL
        depth = Depth(level, wants_level_four_digest=could_gain and not self.hold.is_on)
        return query.compiler.analyze(depth, find_unchecked if level >= SLICE_LEVEL else lambda _: [])

    def _by_slice(self, query: Query, manifest: Manifest, analysis: Analysis) -> BySlice | None:
        if min(self._level(query), analysis.limit.level) < SLICE_LEVEL or analysis.slice is None:
            return None
        return BySlice(self._shared, _scope(query), query, manifest, analysis)

    def _audited(self, query: Query, manifest: Manifest, hit: Hit) -> Hit:
        """The hit, unless it is drawn for an audit and the compiler then gives something else."""
        set_aside = self._allowance.draw(hit.saving) if hit.saving and not query.is_suspect else None
        if set_aside is None and not (query.is_suspect and hit.limit.level > 0):
            return hit
        difference, seconds = audit(query, hit)
        self.statistics.count(statistics.AUDITS)
        self.statistics.count(statistics.AUDIT_SECONDS, seconds)
        if set_aside is not None:
            self._allowance.settle(set_aside, seconds)
        if difference is None:
            return hit
        if hit.rests_on_slice or difference.original.artifact is None:
            self.hold.put(f"the compiler gives {difference.what} for the whole source of {query.label} than we had")
        manifest.refute(hit.paths)
        return self._store_original(query, manifest, difference.original, Origin.ORIGINAL)

    def _store_original(self, query: Query, manifest: Manifest, compiled: Compiled, origin: Origin) -> Hit:
        analysis = self._analyze(query)
        if by_slice := self._by_slice(query, manifest, analysis):
            return by_slice.store_original(compiled, origin)
        return slices.store(self._cache, query, manifest, analysis, compiled, origin=origin)

    def derive(
        self, request: object, tools: scheme.Digests, run: Callable[[], Derived], *, is_suspect: bool = False
    ) -> Derived:
        """The cached result of a pass, a link or a writer, or else that of `run`.

        The key is the whole request, which contains its input, and `tools`, the digests of the code that runs it.
        """
        key = scheme.derived_key(tools, request)
        with self._in_flight.locked(key):
            if is_suspect or (derived := self._cache.get(key, Derived)) is None:
                derived = run()
                self._cache.put(key, derived)
        return derived

    def slices_soundly(
        self, compiler: scheme.Digests, with_debug_information: bool, try_it: Callable[[], bool]
    ) -> bool:
        """Whether a compiler gives the same bytes for a slice as for its original. `try_it` runs once for each."""
        if (key := scheme.trial_key(compiler, with_debug_information)) not in self._verdicts:
            with self._in_flight.locked(key):
                if (verdict := self._verdicts.get(key, self._cache.get_local(key, bool))) is None:
                    self._cache.put_local(key, verdict := try_it())
                self._verdicts[key] = verdict
        return self._verdicts[key]

    def save(self) -> None:
        self._checked.save()
        self._allowance.save()


def _scope(query: Query) -> str:
    return scheme.scope_key(query.compiler.digests, query.traits)
