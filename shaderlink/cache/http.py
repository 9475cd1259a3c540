"""A store behind HTTP GET, HEAD and PUT. It follows no redirect and uses no proxy, so secrets go to one host."""

from __future__ import annotations

import base64
import contextlib
import http.client
import ipaddress
import logging
import os
import ssl
import threading
from collections.abc import Callable
from urllib.parse import SplitResult, unquote

import urllib3
from urllib3.exceptions import HTTPError, NewConnectionError, ProtocolError, SSLError

from shaderlink.cache.bounded import THREAD_NAME
from shaderlink.cache.entry import MAX_ENTRY_BYTES
from shaderlink.cache.store import RefusedEntryError
from shaderlink.diagnostics import UsageError
from shaderlink.once import once

_FIRST_REQUESTS = 4
_KEPT_CONNECTIONS = 128
_CHUNK_BYTES = 2**18
_TEMPORARY_STATUSES = (408, 429, 500, 502, 503, 504)
# These answers to a PUT are about the entry: it is too large, or may not be replaced. S3 uses 400 for "too large".
_REFUSING_STATUSES = (400, 409, 412, 413, 415, 422)

# The URL for a method and a key.
Locator = Callable[[str, str], SplitResult]

# urllib3 logs each request with its query, which for S3 is the signature. These filters keep our requests out of the
# log of a program that uses shaderlink.
for _logger in ("urllib3.connection", "urllib3.connectionpool"):
    logging.getLogger(_logger).addFilter(lambda _: threading.current_thread().name != THREAD_NAME)


@once
def _tls() -> ssl.SSLContext:
    """One context for all connections. Without it, urllib3 would load the system's certificates for each."""
    return ssl.create_default_context()


def _as_os_error(error: HTTPError) -> OSError:
    """Translate urllib3's error. The result is a ConnectionError if the request is worth another try.

    urllib3's own messages are not used, since they may quote a URL with a secret in it.
    """
    cause = error.args[-1] if isinstance(error, ProtocolError | SSLError) else error.__cause__
    if isinstance(cause, TimeoutError):
        return TimeoutError()
    if isinstance(cause, OSError) and isinstance(error, NewConnectionError):
        return cause
    if isinstance(cause, ConnectionError | ssl.SSLEOFError | http.client.IncompleteRead | str):
        return ConnectionError("it closed the connection before it had answered in full")
    if isinstance(cause, OSError):
        return cause
    if isinstance(error, urllib3.exceptions.TimeoutError):
        return TimeoutError()
    return OSError(f"its answer is not HTTP ({type(cause or error).__name__})")


def _content_of(response: urllib3.BaseHTTPResponse) -> bytes | None:
    """The response's body, or None if it is too large for an entry. Raises ProtocolError if it is cut short."""
    if (response.length_remaining or 0) > MAX_ENTRY_BYTES:
        return None
    content = bytearray()
    for chunk in response.stream(_CHUNK_BYTES, decode_content=False):
        content += chunk
        if len(content) > MAX_ENTRY_BYTES:
            return None
    return bytes(content)


class HttpStore:
    """Entries on an HTTP server."""

    def __init__(self, locate: Locator, timeout: float, authorization: str = "") -> None:
        self._locate, self._timeout = locate, timeout
        self._headers = {"Authorization": authorization} if authorization else {}
        self._pools = urllib3.PoolManager(maxsize=_KEPT_CONNECTIONS, timeout=timeout, retries=False)
        # Each answer allows one more request at a time. A burst of connections would overflow a small server's backlog.
        self._slots = threading.Semaphore(_FIRST_REQUESTS)

    def _exchange(self, method: str, url: SplitResult, body: bytes | None) -> tuple[int, bytes | None]:
        # The host is passed apart from the path, so urllib3 cannot read another host out of the URL than the one that
        # `require_privacy` allowed.
        pool = self._pools.connection_from_host(
            url.hostname, url.port, url.scheme, {"ssl_context": _tls()} if url.scheme == "https" else None
        )
        target = f"{url.path}?{url.query}" if url.query else url.path
        response = pool.urlopen(method, target, body, self._headers, redirect=False, preload_content=False)
        try:
            if method == "GET" and response.status // 100 == 2:
                return response.status, _content_of(response)
            with contextlib.suppress(HTTPError):  # The status is the answer. The rest is read to keep the connection.
                _content_of(response)
            return response.status, b""
        finally:
            response.close()  # A connection whose answer was read to its end is back in the pool already.
            response.release_conn()

    def _request(self, method: str, key: str, body: bytes | None = None) -> bytes | None:
        url = self._locate(method, key)
        if not self._slots.acquire(timeout=self._timeout):
            raise TimeoutError
        try:
            status, content = self._exchange(method, url, body)
        except HTTPError as error:
            raise _as_os_error(error) from None
        finally:
            self._slots.release()
        self._slots.release()  # This second release adds a slot, since the server has answered.
        if status // 100 == 2:
            return content
        if status == http.HTTPStatus.NOT_FOUND and method != "PUT":
            return None
        answer = f"it answered {method} with status {status}"
        if status in _TEMPORARY_STATUSES:
            raise ConnectionError(answer)
        if status in _REFUSING_STATUSES and method == "PUT":
            raise RefusedEntryError(answer)
        raise OSError(f"{answer}, a redirect, which is not followed" if status // 100 == 3 else answer)

    def has(self, key: str) -> bool:
        return self._request("HEAD", key) is not None

    def get(self, key: str) -> bytes | None:
        return self._request("GET", key)

    def put(self, key: str, entry: bytes) -> None:
        self._request("PUT", key, entry)


def _is_loopback(host: str) -> bool:
    """A host name is not resolved here, since DNS could give another address when the request is sent."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def require_privacy(url: SplitResult) -> None:
    """Raise UsageError if others on the network could read credentials that are sent to this URL."""
    is_allowed = os.environ.get("SHADERLINK_REMOTE_PLAIN_HTTP", "").strip().lower() in ("1", "true", "yes", "on")
    if url.scheme != "https" and not (is_allowed or _is_loopback(url.hostname or "")):
        raise UsageError(
            f"the remote cache's credentials would go to {url.hostname} over http://, which is not encrypted. Use "
            "https://, or set SHADERLINK_REMOTE_PLAIN_HTTP=1 if you trust the network"
        )


def open_http(url: SplitResult, timeout: float) -> HttpStore:
    authorization = ""
    if token := os.environ.get("SHADERLINK_REMOTE_TOKEN", "").strip():
        if not (token.isascii() and token.isprintable()):
            raise UsageError("SHADERLINK_REMOTE_TOKEN holds a character that an HTTP header cannot")
        authorization = f"Bearer {token}"
    elif url.username is not None:
        credentials = f"{unquote(url.username)}:{unquote(url.password or '')}"
        authorization = f"Basic {base64.b64encode(credentials.encode()).decode()}"
    if authorization or url.query:  # A query is how a server takes a signature, as in `?sig=...`.
        require_privacy(url)
    return HttpStore(lambda _method, key: url._replace(path=f"{url.path.rstrip('/')}/{key}"), timeout, authorization)
