"""A store behind HTTP GET, HEAD and PUT, over kept connections. It follows no redirect, so secrets go to one host."""

from __future__ import annotations

import base64
import functools
import http.client
import os
import ssl
import threading
from collections.abc import Callable
from urllib.parse import SplitResult, unquote

from shaderlink.cache.entry import MAX_ENTRY_BYTES
from shaderlink.diagnostics import UsageError

_FIRST_CONNECTIONS = 4
_PASSING_STATUSES = (408, 429, 500, 502, 503, 504)

# The URL for a method and a key.
Locator = Callable[[str, str], SplitResult]


class BusyError(ConnectionError):
    """The server's answer says that the same request may succeed later."""


@functools.cache
def _tls() -> ssl.SSLContext:
    return ssl.create_default_context()


class HttpStore:
    """Entries on an HTTP server."""

    def __init__(self, locate: Locator, timeout: float, authorization: str = "") -> None:
        self._locate, self._timeout = locate, timeout
        self._headers = {"Authorization": authorization} if authorization else {}
        self._idle: list[http.client.HTTPConnection] = []
        # Each answer allows one more connection attempt at a time; a burst would overflow a small server's backlog.
        self._attempts = threading.Semaphore(_FIRST_CONNECTIONS)

    def _exchange(
        self, connection: http.client.HTTPConnection, method: str, url: SplitResult, body: bytes | None
    ) -> tuple[int, bytes | None]:
        try:
            connection.request(method, url.path + (f"?{url.query}" if url.query else ""), body, self._headers)
            response = connection.getresponse()
            content = None if (response.length or 0) > MAX_ENTRY_BYTES else response.read(MAX_ENTRY_BYTES + 1)
        except BaseException:
            connection.close()
            raise
        if response.isclosed() and not response.will_close:
            self._idle.append(connection)
        else:
            connection.close()
        return response.status, content

    def _send(self, method: str, url: SplitResult, body: bytes | None) -> tuple[int, bytes | None]:
        try:
            return self._exchange(self._idle.pop(), method, url, body)
        except (IndexError, ConnectionError, ssl.SSLEOFError):
            pass  # No connection was idle, or the server had closed it.
        if not self._attempts.acquire(timeout=self._timeout):
            raise TimeoutError
        host = url.netloc.rpartition("@")[2]
        if url.scheme == "https":
            connection: http.client.HTTPConnection = http.client.HTTPSConnection(
                host, timeout=self._timeout, context=_tls()
            )
        else:
            connection = http.client.HTTPConnection(host, timeout=self._timeout)
        try:
            answer = self._exchange(connection, method, url, body)
        finally:
            self._attempts.release()
        self._attempts.release()
        return answer

    def _request(self, method: str, key: str, body: bytes | None = None) -> bytes | None:
        try:
            status, content = self._send(method, self._locate(method, key), body)
        except (http.client.RemoteDisconnected, http.client.IncompleteRead):
            raise BusyError("it closed the connection before it had answered") from None
        except http.client.HTTPException as error:
            raise OSError(f"its answer is not HTTP ({type(error).__name__})") from None
        if status == http.HTTPStatus.NOT_FOUND and method != "PUT":
            return None
        if status // 100 != 2:
            redirect = ", a redirect, which is not followed" if status // 100 == 3 else ""
            failure = BusyError if status in _PASSING_STATUSES else OSError
            raise failure(f"it answered {method} with status {status}{redirect}")
        return content

    def has(self, key: str) -> bool:
        return self._request("HEAD", key) is not None

    def get(self, key: str) -> bytes | None:
        return self._request("GET", key)

    def put(self, key: str, entry: bytes) -> None:
        self._request("PUT", key, entry)


def open_http(url: SplitResult, timeout: float) -> HttpStore:
    authorization = ""
    if token := os.environ.get("SHADERLINK_REMOTE_TOKEN", "").strip():
        if not (token.isascii() and token.isprintable()):
            raise UsageError("SHADERLINK_REMOTE_TOKEN holds a character that an HTTP header cannot")
        authorization = f"Bearer {token}"
    elif url.username is not None:
        credentials = f"{unquote(url.username)}:{unquote(url.password or '')}"
        authorization = f"Basic {base64.b64encode(credentials.encode()).decode()}"
    return HttpStore(lambda _method, key: url._replace(path=f"{url.path.rstrip('/')}/{key}"), timeout, authorization)
