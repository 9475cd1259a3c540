"""The cache, the workers and the compilers, which every front end reaches through one object."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from typing import Self

from shaderlink.cache.folder import FolderStore
from shaderlink.cache.location import default_folder
from shaderlink.cache.tiers import Cache
from shaderlink.compilers.call import Identity
from shaderlink.compilers.discovery import Installation
from shaderlink.diagnostics import UsageError, say
from shaderlink.files import absolute_path
from shaderlink.job import Settings, Unit
from shaderlink.keys.lookup import Keys
from shaderlink.keys.scheme import identity_key
from shaderlink.run.protocol import Identify
from shaderlink.run.runner import Runner
from shaderlink.run.toolchain import Toolchain
from shaderlink.service.context import Context, Tally
from shaderlink.service.formats import Members
from shaderlink.service.produce import Product, produce
from shaderlink.service.steps import Steps


def _print_warning(message: str) -> None:
    say(f"shaderlink: warning: {message}\n", sys.stderr)


def _print_note(message: str) -> None:
    say(f"shaderlink: note: {message}\n", sys.stderr)


class Service:
    """Turns units into bytes. It may serve many builds, and any number of threads at once."""

    def __init__(
        self,
        settings: Settings,
        warn: Callable[[str], None] = _print_warning,
        *,
        note: Callable[[str], None] = _print_note,
        dxc: Installation | None = None,
        use_cache: bool = True,
        may_upload: bool = True,
        in_process: bool = False,
        serves_clients: bool = False,
    ) -> None:
        """`dxc` is the compiler to use. Without it, one is searched for.

        With `in_process` no worker is started, and only one thread may use the service. `serves_clients` is for the
        server: setting a context's `stop` kills its compile at once, and a shared cache that has failed is tried again
        in the background, so that no client waits for it.
        """
        self._serves_clients, self._flushing = serves_clients, threading.Lock()
        self.settings = settings
        self.warnings: list[str] = []
        self._on_warning = warn
        self._lock = threading.RLock()
        local = remote = None
        if use_cache:
            local = FolderStore(absolute_path(settings.cache_dir or default_folder()))
        if use_cache and settings.remote:
            from shaderlink.cache.remote import Remote

            remote = Remote(
                settings.remote,
                read_only=settings.remote_read_only or not may_upload,
                timeout=settings.remote_timeout,
                warn=self.warn,
            )
        self.cache = Cache(local, remote, settings.cache_size, self.warn)
        self.toolchain = Toolchain(self.cache, self.warn, note, dxc)
        # Without a cache, as for `verify`, every compile is of the original source.
        self._keys = Keys(self.cache, settings.cache_level if use_cache else 1, self.warn)
        self.runner = Runner(settings, self.toolchain, self.warn, in_process=in_process, kills_on_stop=serves_clients)

    def produce(self, unit: Unit, members: Members, context: Context, tally: Tally) -> Product:
        """The bytes of a unit's files. Raises BuildError if it does not build."""
        return produce(unit, members, self.steps(context, tally))

    def steps(self, context: Context, tally: Tally) -> Steps:
        return Steps(self._keys, self.runner, self.settings, context, tally)

    def warn(self, message: str) -> None:
        """Give a warning that is about the build and not about a shader. Each is given once."""
        with self._lock:
            if message not in self.warnings:
                self.warnings.append(message)
                self._on_warning(message)

    def refresh(self) -> bool:
        """Notice a replaced compiler or an audit's finding, and try a failed shared cache again if that is due.

        Returns whether a compiler changed.
        """
        self._keys.hold.refresh()
        if self.cache.remote:
            self.cache.remote.try_again_if_due(asks_first=self._serves_clients)
        return self.forget_changed_compilers()

    def forget_changed_compilers(self) -> bool:
        # Builds copy their DXC into place again and again. A process that has a library loaded crashes once that file
        # has been written over, even with the same bytes.
        if has_changed := self.toolchain.forget_if_changed():
            self.runner.pool.retire_workers()
        return has_changed

    def begin_build(self) -> bool:
        """Forget the warnings of the last build, and `refresh`."""
        with self._lock:
            self.warnings = []
        return self.refresh()

    @property
    def is_held(self) -> bool:
        """Whether an audit has found a difference. From then on, no result that came from a slice is used."""
        return self._keys.hold.is_on

    def hold_fingerprints(self) -> dict[str, int]:
        """A fingerprint for the stamp, which changes when an audit finds a difference."""
        return self._keys.hold.fingerprints()

    def thread_count(self) -> int:
        """The number of threads that keeps the workers busy, and overlaps the waits for a shared cache."""
        return max(self.runner.thread_count(), self.cache.remote.concurrency if self.cache.remote else 0)

    def identity(self) -> Identity:
        key = identity_key(self.toolchain.get("dxc").digests)
        if (identity := self.cache.get_local(key, Identity)) is None:
            identity = self.runner.call(Identify(), Identity)
            self.cache.put_local(key, identity)
        return identity

    def require_version(self, pinned: str | None) -> None:
        if pinned is None:
            return
        dxc = self.toolchain.get("dxc")
        found = f"sha256:{dxc.digests[0]}" if pinned.startswith("sha256:") else self.identity().version
        if not f"{found}.".startswith(f"{pinned}."):
            raise UsageError(f"the config pins DXC {pinned}, but {dxc.files[0]} (from {dxc.origin}) is {found}")

    def flush(self) -> None:
        """Store what is only in memory, wait for the uploads, and keep the cache to its size."""
        # Another thread's flush may have taken over this thread's uploads. Without the lock, this call could return
        # while that one is still waiting for them.
        with self._flushing:
            self._keys.save()
            self.cache.flush()

    def close(self) -> None:
        self.runner.close()
        if self.cache.remote:
            self.cache.remote.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        try:
            if kind is not KeyboardInterrupt:
                self.flush()
        finally:
            self.close()
