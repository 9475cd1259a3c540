"""The question that is put to `Keys.get`, and its answer."""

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
    """Marks a compile that only tests an existing result."""

    in_new_process: bool = False


class Compiler(Protocol):
    """Makes a result that the cache lacks. `service/compiler.py` implements this with worker processes."""

    @property
    def digests(self) -> Digests: ...

    def analyze(self, level: int, find_unchecked: FindUnchecked) -> Analysis: ...

    def compile(self, call: Call, analysis: Analysis, purpose: Miss | Audit) -> Compiled:
        """`call` is the query's own, or one that the analysis gave. Raises BuildError if the compiler crashes."""


class Query(NamedTuple):
    """A call whose result is wanted."""

    label: str
    call: Call
    traits: Traits
    files: Snapshot
    compiler: Compiler
    is_dry_run: bool = False  # No result is stored, and `compile` raises.
    is_suspect: bool = False  # Whatever the cache gives is audited.
    may_check: bool = True  # Without this, a result that only lacks a check comes back as NeedsCheck.


class Saving(NamedTuple):
    """The seconds that using a slice has just saved, and about how many a compile of the original would take."""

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
    level: int = 0  # The level at which the result was found, or 0 if it has just been compiled.
