"""What `Keys.get` takes and gives."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from shaderlink.compilers.call import Analysis, Call, Compiled, Question, Traits
from shaderlink.compilers.limit import Limit
from shaderlink.hlsl.slicer.parts import FindUnchecked
from shaderlink.job import Artifact
from shaderlink.keys.reasons import Miss
from shaderlink.keys.scheme import Digests
from shaderlink.sources.snapshot import Snapshot


class Query(NamedTuple):
    """A call whose result is wanted, and the means to make it."""

    call: Call
    traits: Traits
    compiler: Digests
    files: Snapshot
    analyze: Callable[[Question, FindUnchecked], Analysis]
    compile: Callable[[Call, Analysis, Miss], Compiled]  # It takes this call, or one that the analysis gave.
    is_dry_run: bool = False  # No result is stored, and `compile` raises.
    may_defer: bool = False
    deferred: Analysis | None = None  # What an earlier try left in its Deferred.


class Found(NamedTuple):
    """The result of a call, from the cache or from a compile."""

    artifact: Artifact
    paths: list[str]
    messages: str
    seconds: float
    limit: Limit  # The limit that its source sets.


class Deferred(NamedTuple):
    """Only unreached declarations have changed. Ask again later, since another shader's compile may check them."""

    analysis: Analysis | None  # It holds only the parts in question, because thousands of shaders may wait.
