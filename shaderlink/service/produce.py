"""The path of one shader, link or bundle, from its description to the bytes of its files."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import structs

from shaderlink.compilers.call import Call
from shaderlink.compilers.dxc.arguments import parse
from shaderlink.compilers.dxc.program import as_the_program
from shaderlink.compilers.slang import arguments as slang_arguments
from shaderlink.diagnostics import BuildError
from shaderlink.hlsl.source_text import SourceText
from shaderlink.job import Artifact, Bundle, Format, Job, Link, Shader, Unit
from shaderlink.keys.cached_compile import CachedCompile
from shaderlink.linker.requests import Describe, LinkLibraries, Transform, TransformText
from shaderlink.service.context import Attempt
from shaderlink.service.service import Engine
from shaderlink.writers import bundles, headers

Members = Sequence[tuple[Shader, Artifact]]


class Product(NamedTuple):
    binary: bytes
    files: dict[str, bytes]
    reflection: bytes = b""  # Of a library that was stripped of it. A link needs it.

    @property
    def as_member(self) -> Artifact:
        return Artifact(self.binary, reflection=self.reflection)

    @property
    def member_digest(self) -> bytes:
        return hashlib.sha256(self.binary + self.reflection).digest()


class Producer:
    def __init__(self, engine: Engine, attempt: Attempt) -> None:
        self._engine, self._attempt = engine, attempt

    def produce(self, unit: Unit, members: Members) -> Product:
        if isinstance(unit, Bundle):
            binaries = [(shader, artifact.binary) for shader, artifact in members]
            binary = bundles.pack(binaries) if unit.kind == "pack" else bundles.shadermake_blob(binaries)
            return Product(binary, {unit.path: binary})
        if isinstance(unit, Link):
            artifact = self._run_pipeline(unit, self._link(unit, members), None)
        elif unit.language == "llvm":
            artifact = self._transform_text(unit)
        else:
            artifact = self._compile(unit)
        files = {path: self._render(unit, form, artifact) for form, path in unit.outputs.items()}
        return Product(artifact.binary, files, artifact.reflection if unit.profile.startswith("lib_") else b"")

    def _run(self, call: Call) -> Artifact:
        return CachedCompile(self._engine, call, self._attempt).run()

    def _dxc_call(self, job: Job, words: tuple[str, ...]) -> Call:
        if "pdb" in job.formats:  # a name of our choosing, since outputs must be known before the compile
            words += (*(() if parse(job.profile, words).has("Zi", "Zs") else ("-Zi",)), "-Fd", job.outputs["pdb"])
        profile, words, warning = as_the_program(job.profile, words)
        self._attempt.messages.append(warning)
        return Call("dxc", job.source, profile, job.entry, job.defines, job.include_dirs, words)

    def _compile(self, job: Job) -> Artifact:
        if job.language == "slang":
            return self._compile_slang(job)
        artifact, authored_exports = self._run(call := self._dxc_call(job, job.args)), None
        if job.pipeline and parse(job.profile, job.args).exports_everything:
            authored_exports = self._exports(structs.replace(call, tool="exports", args=job.args))
        return self._run_pipeline(job, artifact, authored_exports)

    def _compile_slang(self, job: Job) -> Artifact:
        arguments = parse(job.profile, job.args)
        words, defines = slang_arguments.for_slang(arguments, job.slang_args), job.defines + arguments.defines
        translated = self._run(Call("slang", job.source, job.profile, job.entry, defines, job.include_dirs, words))
        if arguments.is_spirv:
            return translated
        call = self._dxc_call(job, slang_arguments.for_dxc(job.profile, job.args, job.slang_args))
        needed = slang_arguments.defines_for_dxc(arguments, dict(defines))
        for macro in set(arguments.macros_read) - {name.partition("(")[0] for name, _ in needed}:
            self._attempt.messages.append(
                f"warning: DXC gets no root signature or binding table from '{macro}', because a macro in a Slang "
                "source does not reach it; put it under 'defines'"
            )
        call = structs.replace(call, source=f"{job.source}.hlsl", defines=needed, text=translated.binary)
        return self._run_pipeline(job, self._run(call), translated.exports)

    def _exports(self, call: Call) -> tuple[str, ...]:
        """Plain functions are external too, so ask DXC which would be without that."""
        args = (*call.args, "-default-linkage", "internal")
        try:
            return self._run(structs.replace(call, args=(*args, "-fcgl"))).exports
        except BuildError:  # the front end alone crashes on a function that takes a resource
            return self._run(structs.replace(call, args=args)).exports

    def _run_pipeline(
        self, shader: Job | Link, artifact: Artifact, authored_exports: tuple[str, ...] | None
    ) -> Artifact:
        if not shader.pipeline:
            return artifact
        convention = shader.convention if isinstance(shader, Job) else None
        request = Transform(
            artifact,
            shader.pipeline,
            parse(shader.profile, shader.args).is_validated,
            convention,
            None if convention else authored_exports,
            self._engine.settings.print_after_all,
        )
        return self._engine.derive(request, self._attempt).artifact

    def _read(self, path: str) -> SourceText:
        self._attempt.paths[path] = None
        file = self._attempt.snapshot.look(path)
        if file.text is None:
            raise BuildError(file.lookup.problem or f"'{path}' does not exist")
        return file.text

    def _transform_text(self, job: Job) -> Artifact:
        text, print_after_all = self._read(job.source).utf8, self._engine.settings.print_after_all
        request = TransformText(text, job.source, job.pipeline, job.convention, print_after_all)
        return self._engine.derive(request, self._attempt, is_main_work=True).artifact

    def _link(self, link: Link, members: Members) -> Artifact:
        built = {shader.id: artifact for shader, artifact in members}
        libraries = tuple(
            (each.name, built[each.unit] if each.unit else Artifact(self._read(each.file).data)) for each in link.inputs
        )
        request = LinkLibraries(libraries, link.profile, link.entry, link.args, link.allow_unresolved)
        return self._engine.derive(request, self._attempt, is_main_work=True).artifact

    def _render(self, shader: Shader, form: Format, artifact: Artifact) -> bytes:
        match form:
            case "llvm" | "reflection":
                request = Describe(Artifact(artifact.binary, reflection=artifact.reflection), form)
                return self._engine.derive(request, self._attempt).artifact.binary
            case "c-header":
                return headers.c_header(shader.array_name, artifact.binary)
            case "cpp-header":
                return headers.cpp_header(shader.array_name, artifact.binary)
            case "pdb":
                return artifact.pdb
        return artifact.binary
