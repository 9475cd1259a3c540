"""Reaches the server, and starts one if there is none. Every client imports this, so it imports little."""

from __future__ import annotations

import os

from shaderlink.files import remove_if_present
from shaderlink.server.address import place_of, server_environment
from shaderlink.server.channel import SILENCE_SECONDS, Channel, GoneError, SilentError, system


def connect_at(place: str) -> Channel | None:
    """None if no server answers there."""
    try:
        name, greeting = system.read_address(place)
        channel = Channel(system.connect(name, SILENCE_SECONDS))
    except OSError:
        return None
    try:
        if channel.receive() == [greeting.encode()]:
            return channel
    except SilentError:
        remove_if_present(place)  # This spares later clients the wait. If the server wakes, it sees this and ends.
    except GoneError:
        pass
    channel.close()
    return None


def connect() -> tuple[Channel, str] | None:
    """A connection, and the place of its server. None if the client is to do the work itself."""
    if os.environ.get("SHADERLINK_SERVER") == "0":
        return None
    try:
        place = place_of(environment := server_environment())
        if not (channel := connect_at(place)):
            from shaderlink.server.spawn import connect_to_new_server

            channel = connect_to_new_server(place, environment, connect_at)
    except OSError:
        return None
    return (channel, place) if channel else None


def ask(*request: bytes) -> list[bytes] | None:
    """The server's answer. None if the client is to do the work itself."""
    for _ in range(2):  # A server that is ending closes its connections, and the second try starts another.
        if not (connected := connect()):
            return None
        channel, place = connected
        try:
            channel.send(*request)
            return channel.receive()
        except SilentError:
            remove_if_present(place)
            return None
        except GoneError:
            continue
        finally:
            channel.close()
    return None


def print_address() -> None:
    """Tell the stand-in where its server is. It prints nothing if there is none."""
    if connected := connect():
        os.write(1, "\n".join(system.read_address(connected[1])).encode())
