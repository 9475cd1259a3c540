"""Gets the result of one call by the cheapest key that holds, and compiles when none does."""

from __future__ import annotations

from shaderlink.compilers.call import Analysis
from shaderlink.keys import first_release, scheme
from shaderlink.keys.attempt import Attempt
from shaderlink.keys.by_opening import by_opening
from shaderlink.keys.by_slice import by_slice
from shaderlink.keys.compiling import compile_and_store
from shaderlink.keys.manifest import Manifest
from shaderlink.keys.query import Deferred, Found


def _find_at_level_one(attempt: Attempt) -> Found | None:
    """The first release held a call to level 1 for each argument that it did not know, and stored it so."""
    if attempt.level == 1 or not first_release.may_not_have_known(attempt.call):
        return None
    key = scheme.manifest_key(attempt.query.compiler, 1, attempt.call)
    return next(filter(None, map(attempt.find_in, attempt.cache.versions(key, Manifest))), None)


def cached_compile(attempt: Attempt) -> Found | Deferred:
    """Hold the manifest's key from the look-up until the result is stored, so that an equal query waits for it."""
    with attempt.in_flight.hold(attempt.key):
        for stored in attempt.cache.versions(attempt.key, Manifest):
            attempt.manifest += stored
            if found := attempt.find_in(stored):
                return found
        if not attempt.manifest and (found := _find_at_level_one(attempt)):
            return found
        analysis = attempt.query.deferred or by_opening(attempt) or attempt.analyze()
        if not isinstance(analysis, Analysis):
            return analysis
        if found := attempt.find_in(attempt.manifest, known_paths=set(analysis.paths)):
            return found
        if min(attempt.level, analysis.limit.level) < 3 or analysis.slice is None:
            return compile_and_store(attempt, analysis)
        return by_slice(attempt, analysis, analysis.slice)
