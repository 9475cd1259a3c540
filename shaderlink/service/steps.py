"""The steps that a shader is made in. Each is looked for in the cache first, and noted in the tally."""

from __future__ import annotations

import functools
from collections.abc import Callable

from msgspec import structs

from shaderlink import lookup_lock
from shaderlink.compilers.call import Analysis, Call, Compiled, Question, Traits
from shaderlink.compilers.limit import HIGHEST_LEVEL, NO_LIMIT, Limit
from shaderlink.compilers.table import traits_of
from shaderlink.diagnostics import BuildError
from shaderlink.hlsl.slicer.parts import FindUnchecked
from shaderlink.hlsl.source.text import SourceText
from shaderlink.job import Artifact, Settings
from shaderlink.keys.keys import Keys
from shaderlink.keys.query import Deferred, Query
from shaderlink.keys.reasons import Miss
from shaderlink.keys.scheme import Digests
from shaderlink.linker.requests import Derived
from shaderlink.run.pool import CancelledError
from shaderlink.run.protocol import Analyze, AnyRequest, Compile, TrySlices
from shaderlink.run.runner import RunInputs, Runner
from shaderlink.run.toolchain import own_code
from shaderlink.service.context import Context, DeferredError, Tally, WouldRunError
from shaderlink.service.opened_files import derive_with_opened_files

_SEES_UNREACHED_CODE = Limit(
    2, "in a trial, unreached code changed this compiler's output", "use another version of it"
)


class Steps:
    """Joins the keys to the workers, for one shader."""

    def __init__(self, keys: Keys, runner: Runner, settings: Settings, context: Context, tally: Tally) -> None:
        self._keys, self._runner, self._context, self._tally = keys, runner, context, tally
        self.settings = settings

    def warn(self, message: str) -> None:
        self._tally.messages.append(message)

    def read(self, path: str) -> SourceText:
        """Read a file that the shader depends on and that no compiler asks for."""
        self._tally.paths_looked_up[path] = None
        file = self._context.files.look(path)
        if file.text is None:
            raise BuildError(file.lookup.problem or f"'{path}' does not exist")
        return file.text

    def _inputs_for(self, request: AnyRequest) -> tuple[RunInputs, Digests]:
        context, compiler = self._context, self._runner.compiler_for(request)
        return RunInputs(compiler, context.files, context.stop, context.label), compiler.digests if compiler else ()

    def compile(self, call: Call) -> Artifact:
        context, tally, traits = self._context, self._tally, traits_of(call)
        inputs, digests = self._inputs_for(Compile(call))
        query = Query(
            call,
            traits,
            digests,
            context.files,
            analyze=lambda question, find_unchecked: self._analyze(call, question, find_unchecked, inputs),
            compile=lambda chosen, analysis, miss: self._run_compiler(chosen, traits, analysis, miss, inputs),
            is_dry_run=context.is_dry_run,
            may_defer=context.may_defer,
            deferred=context.analyses.get(call),
        )
        if isinstance(found := self._keys.get(query), Deferred):
            raise DeferredError({call: found.analysis} if found.analysis else {})
        tally.paths_looked_up.update(dict.fromkeys(found.paths))
        tally.seconds += found.seconds
        if traits.gives_the_shader:
            tally.limit = min(traits.limit, found.limit)
        if traits.replays_messages:
            tally.messages.append(found.messages)
        return found.artifact

    def _analyze(self, call: Call, question: Question, find_unchecked: FindUnchecked, inputs: RunInputs) -> Analysis:
        compiler, limit = inputs.compiler, NO_LIMIT
        if question.level == HIGHEST_LEVEL and compiler and not compiler.is_tested:
            try_it = functools.partial(self._runner.run, TrySlices(call.tool), bool, inputs)
            limit = NO_LIMIT if self._keys.slices_soundly(compiler.digests, try_it) else _SEES_UNREACHED_CODE
        self._tally.preprocesses += 1
        request = Analyze(call, structs.replace(question, level=min(question.level, limit.level)))
        lookup_lock.release()
        with self._context.analysis_slots:
            analysis = self._runner.run(request, Analysis, inputs, find_unchecked)
        analysis.limit = min(analysis.limit, limit)
        return analysis

    def _run_compiler(self, call: Call, traits: Traits, analysis: Analysis, miss: Miss, inputs: RunInputs) -> Compiled:
        context, tally = self._context, self._tally
        if traits.gives_the_shader:
            tally.was_compiled, tally.limit, tally.miss = True, min(traits.limit, analysis.limit), miss
        if context.is_dry_run:
            raise WouldRunError
        tally.compiles += traits.is_full_compile
        try:
            return self._runner.compile(call, analysis.paths if call.text is None else [], inputs)
        except CancelledError:
            tally.compiles -= traits.is_full_compile
            raise

    def derive(self, request: AnyRequest, *, gives_the_shader: bool = False) -> Artifact:
        """Answer a request that holds all its own input."""
        inputs, digests = self._inputs_for(request)

        def run() -> Derived:
            self._tally.was_compiled |= gives_the_shader
            if self._context.is_dry_run:
                raise WouldRunError
            return self._runner.run(request, Derived, inputs)

        def find_or_run(key: object, run: Callable[[], Derived]) -> Derived:
            return self._keys.derive(key, (*own_code().digests, *digests), run)

        derived = derive_with_opened_files(request, run, find_or_run, self._context.files, self._tally)
        self._tally.messages.append(derived.messages)
        return derived.artifact
