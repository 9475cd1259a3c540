"""What goes into the work on one shader, and what is noted along the way."""

from __future__ import annotations

import threading
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field

from shaderlink.compilers.call import Call
from shaderlink.compilers.limit import NO_LIMIT, Limit
from shaderlink.keys.reasons import Miss
from shaderlink.keys.slices import NeedsCheck
from shaderlink.sources.snapshot import Snapshot


class WouldRunError(Exception):
    """A dry run came to work that is not in the cache."""


class NeedsCheckError(Exception):
    """A shader's result holds once some unreached code is checked, and this is not its last turn."""

    def __init__(self, call: Call, outcome: NeedsCheck) -> None:
        self.waiting = {call: outcome}


@dataclass(frozen=True)
class Turn:
    """One try at a shader. Before its last, it leaves undone what the work on other shaders may spare it."""

    is_last: bool = True
    waiting: dict[Call, NeedsCheck] = field(default_factory=dict)  # From the NeedsCheckError of the turn before.


@dataclass(frozen=True)
class Context:
    """The conditions under which one shader is made."""

    label: str
    files: Snapshot
    stop: threading.Event = field(default_factory=threading.Event)  # Once it is set, no more work starts.
    is_dry_run: bool = False
    is_suspect: bool = (
        False  # Nothing in the cache is believed without being made again, and what is wrong is replaced.
    )
    turn: Turn = field(default_factory=Turn)
    # Each analysis holds this. It keeps a build from starting workers that would each do only a few.
    analysis_slots: AbstractContextManager[object] = field(default_factory=nullcontext)


@dataclass
class Tally:
    """What making one shader has taken so far. It is filled in even if an error follows."""

    paths_looked_up: dict[str, None] = field(default_factory=dict)
    compilers: set[str] = field(default_factory=set)  # The names of those that it asked for, installed or not.
    messages: list[str] = field(default_factory=list)
    compiles: int = 0
    preprocesses: int = 0
    audits: int = 0
    rests_on_slice: bool = False
    was_compiled: bool = False  # Its compile ran, or its link, or for LLVM text its passes.
    seconds: float = 0  # The time that its compiles took, now or when they were cached.
    limit: Limit = NO_LIMIT
    miss: Miss = field(default_factory=Miss)

    def printed(self, *more: str) -> str:
        """Its messages as one text, followed by any others."""
        return "\n".join(filter(None, [*self.messages, *more]))
