"""`shaderlink server`."""

from __future__ import annotations

import contextlib
import os
from argparse import Namespace

from shaderlink.cli.status import DONE
from shaderlink.diagnostics import counted
from shaderlink.files import remove_if_present
from shaderlink.server.address import cache_folder, places_of_this_cache
from shaderlink.server.channel import Channel, GoneError
from shaderlink.server.client import connect_at, print_address


def _report(channel: Channel, *, stops: bool) -> str:
    channel.send(b"status")
    process, seconds, answered, under_way = map(int, channel.receive()[1:])
    if not stops:
        work = f"{counted(answered, 'request')} answered, {under_way} under way"
        return f"running  process {process}, for {seconds} s: {work}"
    channel.send(b"stop")
    with contextlib.suppress(GoneError):
        channel.receive()  # This waits until the server has answered its open requests and exited.
    return f"stopped  process {process}"


def server(arguments: Namespace) -> int:
    if arguments.action == "address":
        print_address()
        return DONE
    lines = []
    for place in places_of_this_cache():
        if channel := connect_at(place):
            with contextlib.suppress(GoneError), contextlib.closing(channel):
                lines.append(_report(channel, stops=arguments.action == "stop"))
        elif not os.path.exists(place):  # `connect_at` removes the address of a server that stays silent.
            lines.append("stuck    a server did not answer. It gets no more requests, and ends if it wakes")
        else:
            remove_if_present(place)  # A server that was killed has left its address behind.
    print("\n".join(lines) or f"no server is running for the cache {cache_folder()}")
    return DONE
