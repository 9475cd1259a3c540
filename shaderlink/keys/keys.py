"""The way into this package: a result by its keys, made only if no key holds."""

from __future__ import annotations

from collections.abc import Callable

from shaderlink.cache.tiers import Cache
from shaderlink.keys import scheme
from shaderlink.keys.cached_compile import CachedCompile, Deferred, Found, Query
from shaderlink.keys.checked import CheckedFunctions
from shaderlink.keys.in_flight import InFlight
from shaderlink.linker.requests import Derived


class Keys:
    """Finds results in a cache, and stores new ones. Of threads that want the same result, one makes it."""

    def __init__(self, cache: Cache, highest_level: int) -> None:
        self._cache, self._highest_level = cache, highest_level
        self._checked, self._in_flight = CheckedFunctions(cache), InFlight()

    def get(self, query: Query) -> Found | Deferred:
        """The result of a compile. Raises BuildError if the source does not compile."""
        return CachedCompile(self._cache, self._checked, self._in_flight, self._highest_level, query).run()

    def derive(self, request: object, tools: scheme.Digests, run: Callable[[], Derived]) -> Derived:
        """The answer to a request that holds all its own input. `tools` are the digests of the code that answers."""
        key = scheme.derived_key(tools, request)
        with self._in_flight.hold(key):
            if (derived := self._cache.get(key, Derived)) is None:
                derived = run()
                self._cache.put(key, derived)
        return derived

    def save(self) -> None:
        self._checked.save()
