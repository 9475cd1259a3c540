"""The `Compiler` that `keys/` is given for one call. It sends each request to a worker, and counts the requests."""

from __future__ import annotations

import functools

from msgspec import structs

from shaderlink import lookup_lock
from shaderlink.cache import statistics
from shaderlink.compilers.call import Analysis, Call, Compiled, Traits
from shaderlink.compilers.limit import HIGHEST_LEVEL, NO_LIMIT, Limit
from shaderlink.hlsl.slicer.parts import FindUnchecked
from shaderlink.keys.lookup import Keys
from shaderlink.keys.query import Audit
from shaderlink.keys.reasons import Miss
from shaderlink.run.pool import CancelledError
from shaderlink.run.protocol import Analyze, Compile, TrySlices
from shaderlink.run.runner import RunInputs, Runner
from shaderlink.service.context import Context, Tally, WouldRunError

_SEES_UNREACHED_CODE = Limit(
    2, "in a trial, unreached code changed this compiler's output", "use another version of it"
)


class CallCompiler:
    """Analyzes and compiles for one call of one shader."""

    def __init__(self, call: Call, traits: Traits, keys: Keys, runner: Runner, context: Context, tally: Tally) -> None:
        self._call, self._traits, self._keys, self._runner = call, traits, keys, runner
        self._context, self._tally = context, tally
        self._inputs = RunInputs(runner.compiler_for(Compile(call)), context.files, context.stop, context.label)
        self.digests = self._inputs.compiler.digests if self._inputs.compiler else ()

    def _limit_from_trial(self) -> Limit:
        """A compiler that our tests have not run must first show, on sample shaders, that slicing keeps its bytes."""
        if self._inputs.compiler is None or self._inputs.compiler.is_tested:
            return NO_LIMIT
        try_it = functools.partial(self._runner.run, TrySlices(self._call.tool), bool, self._inputs)
        return NO_LIMIT if self._keys.slices_soundly(self.digests, try_it) else _SEES_UNREACHED_CODE

    def analyze(self, level: int, find_unchecked: FindUnchecked) -> Analysis:
        limit = self._limit_from_trial() if level == HIGHEST_LEVEL else NO_LIMIT
        self._tally.preprocesses += 1
        request = Analyze(self._call, min(level, limit.level))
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
            tally.was_compiled, tally.limit, tally.miss = True, min(traits.limit, analysis.limit), purpose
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
