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


class FolderClient(Protocol):
    """A Workspace, as far as this file needs it. Several may build into one folder."""

    def open(self) -> None: ...
    def claim(self) -> None: ...
    def close(self) -> None: ...


class _Folder:
    """One output folder, with its lock and all that builds into it."""

    def __init__(self, location: str) -> None:
        self.lock = FolderLock(location)
        self.opening = threading.Lock()
        self.clients: list[FolderClient] = []
        self.is_open = False
        self.active_targets = 0  # How many targets are using the folder at this moment.


class Run:
    """The state of a run of SCons. Under `scons --interactive` it serves many runs, and `close` ends each."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._services: dict[Settings, Service] = {}
        self._folders: dict[str, _Folder] = {}
        self._waiting = 0
        self._is_under_way = False
        self.number = 0  # Counts the runs, so that what is remembered for one is not used in the next.
        self.printed: set[str] = set()
        atexit.register(self._exit)

    def begin(self) -> None:
        with self._lock:
            if not self._is_under_way:
                self._is_under_way, self.number = True, self.number + 1
                self.printed.clear()
                for service in self._services.values():
                    service.begin_build()
                # SCons has no hook for the end of a run, but at that time it calls `close` on everything in this list.
                # `atexit` would be too late, because by then Python refuses to start the threads for uploads.
                if self not in SCons.SConsign.DB_sync_list:
                    SCons.SConsign.DB_sync_list.append(self)

    def service(self, settings: Settings) -> Service:
        with self._lock:
            if settings not in self._services:
                self._services[settings] = Service(settings)
            return self._services[settings]

    def add(self, location: str, client: FolderClient) -> None:
        with self._lock:
            self._folders.setdefault(location, _Folder(location)).clients.append(client)

    @contextlib.contextmanager
    def holding(self, location: str) -> Iterator[None]:
        """Hold the folder's lock, and open the folder if it is not open yet."""
        folder = self._folders[location]
        with self._lock:
            folder.active_targets += 1
        try:
            with folder.opening:
                if not folder.is_open:
                    self._open(folder)
            yield
        finally:
            with self._lock:
                folder.active_targets -= 1
                if self._waiting:
                    self._close_idle_folders()

    def _open(self, folder: _Folder) -> None:
        if not folder.lock.try_acquire():
            # Another process has the lock, and may itself be waiting for a folder that we hold. To avoid a deadlock, we
            # release every folder that no target is using.
            with self._lock:
                self._waiting += 1
                self._close_idle_folders()
            try:
                folder.lock.acquire()
            finally:
                with self._lock:
                    self._waiting -= 1
        try:
            # A shader may have moved from one config to another. So every client gives up its old outputs, in `open`,
            # before any claims its new ones.
            for client in folder.clients:
                client.open()
            for client in folder.clients:
                client.claim()
        except BaseException:
            folder.lock.release()
            raise
        folder.is_open = True

    def _close_idle_folders(self) -> None:
        for folder in self._folders.values():
            if folder.is_open and not folder.active_targets:
                folder.is_open = False
                try:
                    for client in folder.clients:
                        client.close()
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
