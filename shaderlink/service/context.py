"""One try at one shader: what it may do, and what it turned out to need."""

from __future__ import annotations

import threading
from dataclasses import dataclass, field

from shaderlink.compilers.call import Analysis
from shaderlink.sources.snapshot import Snapshot


class WouldRunError(Exception):
    """A dry run came to work that is not in the cache."""


class DeferredError(Exception):
    """Only unreached code changed, which a shader that must compile anyway may be about to check."""


@dataclass
class Attempt:
    label: str
    snapshot: Snapshot
    stop: threading.Event = field(default_factory=threading.Event)
    is_dry_run: bool = False
    may_defer: bool = False

    paths: dict[str, None] = field(default_factory=dict)  # that it looked up
    messages: list[str] = field(default_factory=list)
    compiles: int = 0
    preprocesses: int = 0
    did_main_work: bool = False  # the compile, the link, or for LLVM text the passes
    is_volatile: bool = False  # it read the clock
    seconds: float = 0  # that its compiles take, now or when they were cached
    files_changed: str = ""  # since the newest result in the cache
    detail: str = ""  # what the keys say about why it compiled
    deferred: Analysis | None = None
