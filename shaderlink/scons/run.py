"""What one run of SCons holds: its services, and the locks of the output folders that it builds into.

SCons builds target by target, so a folder is opened for its first target and stays open until the run ends. Saving
the ledger and the cache's records after each target would take quadratic time.
"""

from __future__ import annotations

import atexit
import contextlib
import threading
from collections.abc import Iterator
from typing import Protocol

import SCons.SConsign

from shaderlink.builder.folder.folder_lock import FolderLock
from shaderlink.job import Settings
from shaderlink.service.service import Service


class Tenant(Protocol):
    """Something that builds into a folder."""

    def open(self) -> None: ...
    def claim(self) -> None: ...
    def close(self) -> None: ...


class _Folder:
    """One output folder, with its lock and all that builds into it."""

    def __init__(self, location: str) -> None:
        self.lock = FolderLock(location)
        self.opening = threading.Lock()
        self.tenants: list[Tenant] = []
        self.is_open = False
        self.users = 0


class Run:
    """The state of a run of SCons. Under `scons --interactive` it serves many runs, and `close` ends each."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._services: dict[Settings, Service] = {}
        self._folders: dict[str, _Folder] = {}
        self._waiting = 0
        self._is_under_way = False
        self.number = 0  # Of the run, so that what is remembered for one is not used in the next.
        self.printed: set[str] = set()
        atexit.register(self._exit)

    def begin(self) -> None:
        with self._lock:
            if not self._is_under_way:
                self._is_under_way, self.number = True, self.number + 1
                self.printed.clear()
                for service in self._services.values():
                    service.begin_build()
                # SCons has no hook for the end of a run, but it closes everything in this list then. `atexit` is too
                # late, because Python starts no more threads for uploads.
                if self not in SCons.SConsign.DB_sync_list:
                    SCons.SConsign.DB_sync_list.append(self)

    def service(self, settings: Settings) -> Service:
        with self._lock:
            if settings not in self._services:
                self._services[settings] = Service(settings)
            return self._services[settings]

    def add(self, location: str, tenant: Tenant) -> None:
        with self._lock:
            self._folders.setdefault(location, _Folder(location)).tenants.append(tenant)

    @contextlib.contextmanager
    def holding(self, location: str) -> Iterator[None]:
        folder = self._folders[location]
        with self._lock:
            folder.users += 1
        try:
            with folder.opening:
                if not folder.is_open:
                    self._open(folder)
            yield
        finally:
            with self._lock:
                folder.users -= 1
                if self._waiting:
                    self._close_idle_folders()

    def _open(self, folder: _Folder) -> None:
        if not folder.lock.try_acquire():
            # The other build may be waiting for a folder of ours, so we hold none that we can do without.
            with self._lock:
                self._waiting += 1
                self._close_idle_folders()
            try:
                folder.lock.acquire()
            finally:
                with self._lock:
                    self._waiting -= 1
        try:
            # A shader may have moved from one to another, so all let go before any claims.
            for tenant in folder.tenants:
                tenant.open()
            for tenant in folder.tenants:
                tenant.claim()
        except BaseException:
            folder.lock.release()
            raise
        folder.is_open = True

    def _close_idle_folders(self) -> None:
        for folder in self._folders.values():
            if folder.is_open and not folder.users:
                folder.is_open = False
                try:
                    for tenant in folder.tenants:
                        tenant.close()
                finally:
                    folder.lock.release()

    def close(self) -> None:
        with self._lock:
            self._is_under_way = False
            self._close_idle_folders()
            for service in self._services.values():
                service.flush()

    def _exit(self) -> None:
        with self._lock:
            self._close_idle_folders()
            for service in self._services.values():
                service.close()


RUN = Run()
