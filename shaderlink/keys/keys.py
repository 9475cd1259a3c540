"""The way into this package: a result by its keys, made only if no key holds."""

from __future__ import annotations

from collections.abc import Callable

from shaderlink.cache.tiers import Cache
from shaderlink.keys import scheme
from shaderlink.keys.attempt import Attempt, Shared
from shaderlink.keys.backoff import Backoff
from shaderlink.keys.cached_compile import cached_compile
from shaderlink.keys.checked import Checked
from shaderlink.keys.in_flight import InFlight
from shaderlink.keys.openings import Openings
from shaderlink.keys.query import Deferred, Found, Query
from shaderlink.linker.requests import Derived


class Keys:
    """Finds results in a cache, and stores new ones. Of threads that want the same result, one makes it."""

    def __init__(self, cache: Cache, highest_level: int) -> None:
        self._cache, self._in_flight = cache, InFlight()
        self._shared = Shared(cache, Checked(cache), Openings(cache), self._in_flight, Backoff(), highest_level)
        self._verdicts: dict[scheme.Digests, bool] = {}

    def get(self, query: Query) -> Found | Deferred:
        """The result of a compile. Raises BuildError if the source does not compile."""
        return cached_compile(Attempt(self._shared, query))

    def derive(self, request: object, tools: scheme.Digests, run: Callable[[], Derived]) -> Derived:
        """The answer to a request that holds all its own input. `tools` are the digests of the code that answers."""
        key = scheme.derived_key(tools, request)
        with self._in_flight.hold(key):
            if (derived := self._cache.get(key, Derived)) is None:
                derived = run()
                self._cache.put(key, derived)
        return derived

    def slices_soundly(self, compiler: scheme.Digests, try_it: Callable[[], bool]) -> bool:
        """Whether level 3 holds for a compiler. Each is tried once."""
        if compiler not in self._verdicts:
            with self._in_flight.hold(key := scheme.trial_key(compiler)):
                if (verdict := self._verdicts.get(compiler, self._cache.get_local(key, bool))) is None:
                    self._cache.put_local(key, verdict := try_it())
                self._verdicts[compiler] = verdict
        return self._verdicts[compiler]

    def save(self) -> None:
        self._shared.checked.save()
        self._shared.openings.forget()
