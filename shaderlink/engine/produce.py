"""The path of one shader, link or bundle, from its description to the bytes of its files."""

from __future__ import annotations

from typing import NamedTuple

from msgspec import structs

from shaderlink.compilers.arguments import meaning
from shaderlink.diagnostics import BuildError
from shaderlink.engine.attempt import Attempt
from shaderlink.engine.cached_compile import CachedCompile
from shaderlink.engine.engine import Engine
from shaderlink.engine.formats import bundles, headers
from shaderlink.engine.formats.bundles import Members
from shaderlink.engine.protocol import Artifact, Call, Describe, LinkLibraries, Transform, TransformText
from shaderlink.job import Bundle, Format, Job, Link, Shader, Unit


class Product(NamedTuple):
    binary: bytes
    files: dict[str, bytes]


class Producer:
    def __init__(self, engine: Engine, attempt: Attempt) -> None:
        self._engine, self._attempt = engine, attempt

    def produce(self, unit: Unit, members: Members) -> Product:
        if isinstance(unit, Bundle):
            binary = bundles.pack(members) if unit.kind == "pack" else bundles.shadermake_blob(members)
            return Product(binary, {unit.path: binary})
        if isinstance(unit, Link):
            artifact = self._run_pipeline(unit, self._link(unit, members), None)
        elif unit.language == "llvm":
            artifact = self._transform_text(unit)
        else:
            artifact = self._compile(unit)
        return Product(
            artifact.binary, {path: self._render(unit, form, artifact) for form, path in unit.outputs.items()}
        )

    def _run(self, call: Call) -> Artifact:
        return CachedCompile(self._engine, call, self._attempt).run()

    def _compile(self, job: Job) -> Artifact:
        args = job.args
        if "pdb" in job.formats:  # a name of our choosing, since outputs must be known before the compile
            args += (*(() if meaning(job.profile, args).has_debug_info else ("-Zi",)), "-Fd", job.outputs["pdb"])
        call = Call("dxc", job.source, job.profile, job.entry, job.defines, job.include_dirs, args)
        authored_exports = None
        if job.language == "slang":
            layout = "-matrix-layout-row-major" if "-Zpr" in args else "-matrix-layout-column-major"
            translated = self._run(structs.replace(call, tool="slang", args=(layout, *job.slang_args)))
            call = structs.replace(call, source=f"{job.source}.hlsl", defines=(), text=translated.binary)
            authored_exports = translated.exports
        artifact = self._run(call)
        if job.pipeline and authored_exports is None and meaning(job.profile, args).exports_everything:
            authored_exports = self._exports(structs.replace(call, tool="exports", args=job.args))
        return self._run_pipeline(job, artifact, authored_exports)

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
            meaning(shader.profile, shader.args).is_validated,
            convention,
            None if convention else authored_exports,
            self._engine.settings.print_after_all,
        )
        return self._engine.derive(request, self._attempt).artifact

    def _read(self, path: str) -> bytes:
        self._attempt.paths[path] = None
        file = self._attempt.snapshot.look(path)
        if file.text is None:
            raise BuildError(file.lookup.problem or f"'{path}' does not exist")
        return file.text.data

    def _transform_text(self, job: Job) -> Artifact:
        text, print_after_all = self._read(job.source), self._engine.settings.print_after_all
        request = TransformText(text, job.source, job.pipeline, job.convention, print_after_all)
        return self._engine.derive(request, self._attempt, is_main_work=True).artifact

    def _link(self, link: Link, members: Members) -> Artifact:
        built = {shader.id: binary for shader, binary in members}
        libraries = tuple((each.name, built[each.unit] if each.unit else self._read(each.file)) for each in link.inputs)
        request = LinkLibraries(libraries, link.profile, link.entry, link.args, link.allow_unresolved)
        return self._engine.derive(request, self._attempt, is_main_work=True).artifact

    def _render(self, shader: Shader, form: Format, artifact: Artifact) -> bytes:
        match form:
            case "llvm" | "reflection":
                request = Describe(Artifact(artifact.binary, reflection=artifact.reflection), form)
                return self._engine.derive(request, self._attempt).artifact.binary
            case "c-header":
                return headers.c_header(shader.id, artifact.binary)
            case "cpp-header":
                return headers.cpp_header(shader.id, artifact.binary)
            case "pdb":
                return artifact.pdb
        return artifact.binary
