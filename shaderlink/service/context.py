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
    """Puts a shader off: its cached result can be used once some unreached code is checked.

    The compile of another shader may supply that check, so the shader gets a second turn after the others.
    """

    def __init__(self, call: Call, outcome: NeedsCheck) -> None:
        self.waiting = {call: outcome}


@dataclass(frozen=True)
class Turn:
    """One attempt at a shader. Unless it is the last, it may put off work that other shaders could make needless."""

    is_last: bool = True
    # The results that the turn before could not use for lack of a check.
    waiting: dict[Call, NeedsCheck] = field(default_factory=dict)


@dataclass(frozen=True)
class Context:
    """The conditions under which one shader is made."""

    label: str
    files: Snapshot
    stop: threading.Event = field(default_factory=threading.Event)  # No work starts after this is set.
    is_dry_run: bool = False
    is_suspect: bool = False  # Each cached result is made again, and is replaced if it was wrong.
    turn: Turn = field(default_factory=Turn)
    # A semaphore that limits how many shaders are preprocessed at once. Without it a build would start every worker, at
    # more cost than a few runs of the preprocessor are worth.
    analysis_slots: AbstractContextManager[object] = field(default_factory=nullcontext)


@dataclass
class Tally:
    """What making one shader has read, run and printed so far. It stays valid if an error follows."""

    paths_looked_up: dict[str, None] = field(default_factory=dict)
    compilers: set[str] = field(default_factory=set)  # The compilers that were asked for, installed or not.
    messages: list[str] = field(default_factory=list)
    compiles: int = 0
    preprocesses: int = 0
    audits: int = 0
    rests_on_slice: bool = False
    was_compiled: bool = False  # The shader's compile ran, or its link, or its passes if the source is LLVM text.
    seconds: float = 0  # The time that the shader's compiles took, now or when they were cached.
    limit: Limit = NO_LIMIT
    miss: Miss = field(default_factory=Miss)

    def printed(self, *more: str) -> str:
        """The messages as one text, followed by those in `more`."""
        return "\n".join(filter(None, [*self.messages, *more]))
