"""What a look-up is given, and what it gives."""

from __future__ import annotations

from typing import NamedTuple, Protocol

from shaderlink.compilers.call import Analysis, Call, Compiled, Traits
from shaderlink.compilers.limit import Limit
from shaderlink.hlsl.slicer.parts import FindUnchecked
from shaderlink.job import Artifact
from shaderlink.keys.reasons import Miss
from shaderlink.keys.scheme import Digests
from shaderlink.sources.snapshot import Snapshot


class Audit(NamedTuple):
    """The purpose of a compile that only tests a result which is there already."""

    in_new_process: bool = False


class Compiler(Protocol):
    """The means to make a result."""

    @property
    def digests(self) -> Digests: ...

    def analyze(self, level: int, find_unchecked: FindUnchecked) -> Analysis: ...

    def compile(self, call: Call, analysis: Analysis, purpose: Miss | Audit) -> Compiled:
        """It takes the query's call, or one that the analysis gave. Raises BuildError if the compiler crashes."""


class Query(NamedTuple):
    """A call whose result is wanted."""

    label: str
    call: Call
    traits: Traits
    files: Snapshot
    compiler: Compiler
    is_dry_run: bool = False  # No result is stored, and `compile` raises.
    is_suspect: bool = False  # Whatever the cache gives is audited.
    may_check: bool = True  # If it is false, a result that only lacks a check comes back as NeedsCheck.


class Saving(NamedTuple):
    """What a slice has just saved, and about how long its original would take. Both are in seconds."""

    saved: float
    original: float


class Hit(NamedTuple):
    """The result of a call, from the cache or from a compile."""

    artifact: Artifact
    paths: list[str]
    messages: str
    seconds: float
    limit: Limit
    rests_on_slice: bool = False  # The compiler has not been seen to give this for the original source.
    saving: Saving | None = None
    level: int = 0  # The level at which it was found. It is 0 if it has just been compiled.
