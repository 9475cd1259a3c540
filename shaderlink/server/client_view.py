"""A client as the server sees it."""

from __future__ import annotations

import contextlib
import threading

from shaderlink.server.channel import SIGN_OF_LIFE, Channel, GoneError

_SECONDS_BETWEEN_SIGNS = 0.5


class Client:
    """One connection. While a request is under way, a thread of its own tells the client that the server lives."""

    def __init__(self, channel: Channel) -> None:
        self._channel, self._sending = channel, threading.Lock()
        self.is_gone = threading.Event()  # This cancels its compile.
        self.is_waiting = False
        threading.Thread(target=self._show_signs_of_life, daemon=True).start()

    def _show_signs_of_life(self) -> None:
        while not self.is_gone.wait(_SECONDS_BETWEEN_SIGNS):
            with contextlib.suppress(GoneError):
                if self.is_waiting:
                    self.send(SIGN_OF_LIFE)

    def send(self, *fields: bytes) -> None:
        with self._sending:
            try:
                if self.is_gone.is_set():
                    raise GoneError
                self._channel.send(*fields)
            except GoneError:
                self.is_gone.set()
                raise

    def ask(self, *fields: bytes) -> list[bytes]:
        """Raises GoneError if the client is slow to answer, because a worker that others need may be waiting too."""
        self.send(*fields)
        return self._channel.receive()

    def next_request(self) -> list[bytes]:
        return self._channel.receive(patience=None)

    def close(self) -> None:
        with self._sending:
            self.is_gone.set()
            self._channel.close()
