"""The `Compiler` that `keys/` is given for one call. It sends each request to a worker, and counts the requests."""

from __future__ import annotations

import functools

from msgspec import structs

from shaderlink import lookup_lock
from shaderlink.cache import statistics
from shaderlink.compilers.call import Analysis, Call, Compiled, Depth, Traits
from shaderlink.compilers.limit import NO_LIMIT, SLICE_LEVEL, Limit
from shaderlink.hlsl.slicer.parts import FindUnchecked
from shaderlink.job import Artifact
from shaderlink.keys.lookup import Keys
from shaderlink.keys.query import Audit
from shaderlink.keys.reasons import Miss
from shaderlink.linker.requests import Derived
from shaderlink.run.pool import CancelledError
from shaderlink.run.protocol import Analyze, Compile, TrySlices
from shaderlink.run.runner import RunInputs, Runner
from shaderlink.service.context import Context, Tally, WouldRunError
from shaderlink.writers.table import request_for

_SEES_UNREACHED_CODE = Limit(
    2, "in a trial, unreached code changed this compiler's output", "use another version of it"
)
_SEES_THE_SOURCE = Limit(
    1, "in a trial with debug information, this compiler's container depended on the source", "use a newer version"
)


class CallCompiler:
    """Analyzes and compiles for one call of one shader."""

    def __init__(
        self, call: Call, traits: Traits, limit: Limit, keys: Keys, runner: Runner, context: Context, tally: Tally
    ) -> None:
        self._call, self._traits, self._keys, self._runner = call, traits, keys, runner
        self._limit, self._context, self._tally = limit, context, tally
        self._inputs = RunInputs(runner.compiler_for(Compile(call)), context.files, context.stop, context.label)
        self.digests = self._inputs.compiler.digests if self._inputs.compiler else ()

    def _limit_from_trial(self, level: int) -> Limit:
        """A compiler that our tests have not run must first show, on sample shaders, that slicing keeps its bytes."""
        if self._inputs.compiler is None or self._inputs.compiler.is_tested:
            return NO_LIMIT
        if level > 1 and self._traits.limit.level == 1 and not self._passes_trial(with_debug_information=True):
            return _SEES_THE_SOURCE
        if level >= SLICE_LEVEL and not self._passes_trial(with_debug_information=False):
            return _SEES_UNREACHED_CODE
        return NO_LIMIT

    def _passes_trial(self, *, with_debug_information: bool) -> bool:
        request = TrySlices(self._call.tool, with_debug_information)
        try_it = functools.partial(self._runner.run, request, bool, self._inputs)
        return self._keys.slices_soundly(self.digests, with_debug_information, try_it)

    def disassemble(self, container: bytes) -> str:
        listing = self._runner.run(request_for("llvm", Artifact(container)), Derived, self._inputs).artifact.binary
        return listing.decode(errors="surrogateescape")

    def analyze(self, depth: Depth, find_unchecked: FindUnchecked) -> Analysis:
        limit = self._limit_from_trial(depth.level)
        self._tally.preprocesses += 1
        request = Analyze(self._call, depth._replace(level=min(depth.level, limit.level)))
        lookup_lock.release()
        with self._context.analysis_slots:
            analysis = self._runner.run(request, Analysis, self._inputs, find_unchecked)
        return structs.replace(analysis, limit=min(analysis.limit, limit))

    def compile(self, call: Call, analysis: Analysis, purpose: Miss | Audit) -> Compiled:
        tally, traits = self._tally, self._traits
        if isinstance(purpose, Audit):
            if not purpose.in_new_process:  # The repeats in new processes belong to an audit that is counted already.
                tally.audits += 1
            return self._runner.run(Compile(call), Compiled, self._inputs, in_new_process=purpose.in_new_process)
        if traits.gives_the_shader:
            tally.was_compiled, tally.limit, tally.miss = True, min(self._limit, analysis.limit), purpose
        if self._context.is_dry_run:
            raise WouldRunError
        if traits.is_full_compile:
            tally.compiles += 1
        try:
            compiled = self._runner.compile(call, analysis.paths if call.text is None else [], self._inputs)
        except CancelledError:
            if traits.is_full_compile:
                tally.compiles -= 1
            raise
        if traits.is_full_compile:
            self._keys.statistics.count(statistics.COMPILES)
            self._keys.statistics.count(statistics.COMPILE_SECONDS, compiled.seconds)
        return compiled
