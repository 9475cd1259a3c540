"""The steps in which a shader is made. Each step's result is looked for in the cache first, and noted in the tally."""

from __future__ import annotations

from collections.abc import Callable

from shaderlink.compilers.call import Call
from shaderlink.compilers.table import traits_of
from shaderlink.diagnostics import BuildError
from shaderlink.hlsl.source.text import SourceText
from shaderlink.job import Artifact, Settings
from shaderlink.keys.lookup import Keys
from shaderlink.keys.query import Query
from shaderlink.keys.slices import NeedsCheck
from shaderlink.linker.requests import Derived
from shaderlink.run.protocol import AnyRequest
from shaderlink.run.runner import RunInputs, Runner
from shaderlink.run.tool import own_code
from shaderlink.service.compiler import CallCompiler
from shaderlink.service.context import Context, NeedsCheckError, Tally, WouldRunError
from shaderlink.service.opened_files import derive_with_opened_files


class Steps:
    """Runs the steps of one shader: asks `Keys` for each result, and gives it the workers to make a missing one."""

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

    def compile(self, call: Call) -> Artifact:
        context, tally, traits = self._context, self._tally, traits_of(call)
        tally.compilers.add(call.tool)
        query = Query(
            context.label,
            call,
            traits,
            context.files,
            CallCompiler(call, traits, self._keys, self._runner, context, tally),
            is_dry_run=context.is_dry_run,
            is_suspect=context.is_suspect,
            may_check=context.turn.is_last,
        )
        if isinstance(hit := self._keys.get(query, context.turn.waiting.get(call)), NeedsCheck):
            raise NeedsCheckError(call, hit)
        tally.paths_looked_up.update(dict.fromkeys(hit.paths))
        tally.seconds += hit.seconds
        tally.rests_on_slice |= hit.rests_on_slice
        if traits.gives_the_shader:
            tally.limit = min(traits.limit, hit.limit)
        if traits.replays_messages:
            tally.messages.append(hit.messages)
        return hit.artifact

    def derive(self, request: AnyRequest, *, gives_the_shader: bool = False) -> Artifact:
        """Run a pass, a link or a writer in a worker, unless the cache has its result. The request contains its input.

        With `gives_the_shader`, running it counts as compiling the shader in the report.
        """
        self._tally.compilers.update(filter(None, [request.compiler]))
        context, compiler = self._context, self._runner.compiler_for(request)
        inputs = RunInputs(compiler, context.files, context.stop, context.label)
        tools = (*own_code().digests, *(compiler.digests if compiler else ()))

        def run() -> Derived:
            self._tally.was_compiled |= gives_the_shader
            if context.is_dry_run:
                raise WouldRunError
            return self._runner.run(request, Derived, inputs)

        def find_or_run(key: object, run: Callable[[], Derived]) -> Derived:
            return self._keys.derive(key, tools, run, is_suspect=context.is_suspect)

        derived = derive_with_opened_files(request, run, find_or_run, context.files, self._tally)
        self._tally.messages.append(derived.messages)
        return derived.artifact
