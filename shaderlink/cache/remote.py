"""Wraps a shared store so that every wait has a limit, and a store that has failed is left alone for a time."""

from __future__ import annotations

import contextlib
import random
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar
from urllib.parse import SplitResult, urlsplit

from shaderlink import lookup_lock
from shaderlink.cache.address import is_url
from shaderlink.cache.bounded import BoundedCalls
from shaderlink.cache.entry import MAX_ENTRY_BYTES
from shaderlink.cache.folder import FolderStore
from shaderlink.cache.store import RefusedEntryError, Store
from shaderlink.diagnostics import UsageError
from shaderlink.files import absolute_path

_UPLOADERS = 16
_NO_SUCH_KEY = "0" * 64
_SLOW_ANSWERS_ALLOWED = 3
# These are seconds. Each is shortened at random, so that threads do not retry together.
_RETRY_DELAYS = (0.1, 0.3, 0.9)
_FIRST_REST, _LONGEST_REST = 4.0, 300.0  # Seconds for which a long-lived process leaves a failed store alone.

T = TypeVar("T")


@dataclass
class Uploads:
    """What came of some uploads."""

    has_any_arrived: bool = False
    unsent: dict[str, bool] = field(default_factory=dict)  # The keys that did not arrive, with `only_if_missing`.
    failed: set[str] = field(default_factory=set)  # The unsent keys that were tried. The others were never tried.
    refused: set[str] = field(default_factory=set)  # The unsent keys that the store will never take.

    def note_unsent(self, key: str, only_if_missing: bool) -> None:
        self.unsent[key] = only_if_missing and self.unsent.get(key, True)

    def add(self, later: Uploads) -> None:
        self.has_any_arrived |= later.has_any_arrived
        for key, only_if_missing in later.unsent.items():
            self.note_unsent(key, only_if_missing)
        self.failed |= later.failed
        self.refused |= later.refused


class _Arrived:
    """The store has taken an entry."""


class _Refused(NamedTuple):
    """The store will never take an entry."""

    why: str


def _folder_of(url: SplitResult) -> str:
    from urllib.request import url2pathname

    is_elsewhere = url.netloc.lower() not in ("", "localhost")
    if url.query or (is_elsewhere and sys.platform != "win32"):
        raise UsageError("the remote cache's file:// URL takes only a whole path, as in file:///mnt/shaders")
    return url2pathname(f"//{url.hostname}{url.path}" if is_elsewhere else url.path)


def _open(location: str, timeout: float) -> tuple[Store, str]:
    """The store, and a name for it that holds no secret."""
    if not is_url(location):
        return FolderStore(absolute_path(location)), location
    try:
        url = urlsplit(location)
        name = f"{url.scheme}://{url.hostname or ''}{f':{url.port}' if url.port else ''}{url.path}"
        if "@" in url.path + url.query or "#" in location or not (url.hostname or url.scheme == "file"):
            raise ValueError
    except ValueError:
        raise UsageError(
            "the remote cache's URL is malformed; percent-encode # and @, and / and ? in a password"
        ) from None
    if url.scheme == "file":
        return FolderStore(_folder_of(url)), name
    from shaderlink.cache.http import open_http
    from shaderlink.cache.s3 import open_s3

    if opener := {"http": open_http, "https": open_http, "s3": open_s3}.get(url.scheme):
        return opener(url, timeout), name
    raise UsageError(f"the remote cache {name} is not an http://, https://, s3:// or file:// URL, or a folder")


def _cause_of(error: Exception) -> str:
    if isinstance(error, OSError):
        return error.strerror or str(error)
    # A library's own message could quote a signed URL.
    return str(error) if isinstance(error, UsageError) else type(error).__name__


class Remote:
    """The shared cache. A failure in it gives one warning, and counts as a miss."""

    concurrency = 64  # This many requests are worth having under way at once.

    def __init__(self, location: str, *, read_only: bool, timeout: float, warn: Callable[[str], None]) -> None:
        self._store, self.name = _open(location, timeout)
        self._timeout, self._warn = timeout, warn
        self._can_read, self._can_write = True, not read_only
        self._has_failed = self._has_answered = False
        self._slow_answers = 0
        self._rest, self._due = _FIRST_REST, 0.0
        self._lock = threading.Lock()
        self._calls = BoundedCalls(timeout)
        self._uploader = ThreadPoolExecutor(_UPLOADERS)
        self._uploads: dict[str, Future[None]] = {}
        self._outcome = Uploads()
        self._is_read_only = read_only

    def _call_with_retries(self, function: Callable[[], T]) -> T:
        """Try again after a lost connection, but not after a time-out: the build has waited as long as it may."""
        for delay in _RETRY_DELAYS:
            try:
                return self._call_once(function)
            except ConnectionError:
                if not self._can_read:
                    raise
                time.sleep(min(delay, self._timeout) * random.uniform(0.5, 1))
        return self._call_once(function)

    def _call_once(self, function: Callable[[], T]) -> T:
        started = time.monotonic()
        result = self._calls.call(function)
        # Only slow answers in a row count, since a server may use one store for hours.
        self._slow_answers = self._slow_answers + 1 if time.monotonic() - started > self._timeout / 2 else 0
        return result

    def _call(self, function: Callable[[], T], *, is_write: bool) -> T | None:
        """The function's result. None if the store is out of use, or fails now and is thereby put out of use."""
        if not (self._can_write if is_write else self._can_read):
            return None
        try:
            result = self._call_with_retries(function)
        except TimeoutError:
            self._give_up(f"no answer within {self._timeout:g} s", writes_only=False)
        except Exception as error:
            self._give_up(_cause_of(error), writes_only=is_write)
        else:
            self._has_answered = True
            if self._slow_answers >= _SLOW_ANSWERS_ALLOWED:
                self._give_up("it answers too slowly", writes_only=False)
            return result
        return None

    def _give_up(self, cause: str, *, writes_only: bool) -> None:
        with self._lock:
            is_first, self._has_failed = not self._has_failed, True
            self._can_write, self._can_read = False, self._can_read and writes_only
        if is_first:
            self._due, self._rest = time.monotonic() + self._rest, min(2 * self._rest, _LONGEST_REST)
            self._warn(f"remote cache {self.name}: {cause}; going on without {'uploads' if writes_only else 'it'}")

    def _take_into_use(self) -> None:
        self._can_read, self._can_write = True, not self._is_read_only
        self._has_failed = self._has_answered = False
        self._slow_answers = 0

    def _take_into_use_if_it_answers(self) -> None:
        started = time.monotonic()
        with contextlib.suppress(Exception):
            self._calls.call(lambda: self._store.get(_NO_SUCH_KEY))
            if time.monotonic() - started < self._timeout / 2:
                self._take_into_use()

    def try_again_if_due(self, *, asks_first: bool = False) -> None:
        """Put a store that has failed back into use, if it has been left alone for long enough.

        With `asks_first` the store must first answer a request in the background, so no caller waits for a store that
        is still dead.
        """
        with self._lock:
            if not self._has_failed and self._has_answered:
                self._rest = _FIRST_REST
            if time.monotonic() < self._due:
                return
            if asks_first and self._has_failed:
                self._due = time.monotonic() + self._timeout + self._rest
                self._rest = min(2 * self._rest, _LONGEST_REST)
                self._uploader.submit(self._take_into_use_if_it_answers)
            elif not asks_first:
                self._take_into_use()

    def get(self, key: str) -> bytes | None:
        with lookup_lock.paused():
            return self._call(lambda: self._store.get(key), is_write=False)

    @property
    def is_taking_uploads(self) -> bool:
        """Whether the store has answered and takes writes. Asking this sends no request, so it never waits."""
        return self._has_answered and self._can_write

    def _put(self, key: str, entry: bytes) -> _Arrived | _Refused:
        if len(entry) > MAX_ENTRY_BYTES:
            return _Refused(f"no build would read more than {MAX_ENTRY_BYTES // 2**20} MiB")
        try:
            self._store.put(key, entry)
        except RefusedEntryError as error:
            return _Refused(str(error))
        return _Arrived()

    def _send(self, key: str, entry: bytes, only_if_missing: bool, earlier: Future[None] | None) -> None:
        if earlier:
            earlier.exception()  # Two versions of one key must arrive in order.
        if only_if_missing and self._call(lambda: self._store.has(key), is_write=True):
            return
        is_tried = self._can_write
        answer = self._call(lambda: self._put(key, entry), is_write=True)
        with self._lock:
            if isinstance(answer, _Arrived):
                self._outcome.has_any_arrived = True
                return
            self._outcome.note_unsent(key, only_if_missing)
            if is_tried:
                (self._outcome.refused if isinstance(answer, _Refused) else self._outcome.failed).add(key)
        if isinstance(answer, _Refused):
            self._warn(f"remote cache {self.name}: an entry is not shared, because {answer.why}")

    def upload(self, key: str, entry: bytes, *, only_if_missing: bool = False) -> None:
        """Send an entry in the background."""
        with self._lock:
            if self._can_write:
                if not (only_if_missing and key in self._uploads):
                    earlier = self._uploads.get(key)
                    self._uploads[key] = self._uploader.submit(self._send, key, entry, only_if_missing, earlier)
            elif not self._is_read_only:
                self._outcome.note_unsent(key, only_if_missing)

    def flush(self) -> Uploads:
        """Wait for the uploads since the last flush, and say what came of them."""
        with self._lock:
            uploads, self._uploads = self._uploads, {}
        for upload in uploads.values():
            upload.exception()
        with self._lock:
            outcome, self._outcome = self._outcome, Uploads()
        return outcome

    def close(self) -> None:
        self._can_read = self._can_write = False
        self._uploader.shutdown(wait=False)
        self._calls.close()
