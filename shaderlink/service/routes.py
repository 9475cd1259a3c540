"""For each kind of job, the steps that lead from a job to its artifact."""

from __future__ import annotations

from msgspec import structs

from shaderlink.compilers.arguments import parse
from shaderlink.compilers.call import Call, CompileError
from shaderlink.compilers.dxc.program import as_the_program
from shaderlink.compilers.glslang.discovery import NoGlslangError
from shaderlink.compilers.slang import arguments as slang_arguments
from shaderlink.diagnostics import BuildError
from shaderlink.dxil.interpolation import interpolation_modes
from shaderlink.job import Artifact, Defines, Job, Link, Profile
from shaderlink.linker.requests import Transform, TransformText
from shaderlink.service.steps import Steps
from shaderlink.writers.base import Translate

_ONLY_FOR_SPIRV = ("spirv", "fvk-", "fspv-", "Oconfig=")  # The prefixes of DXC's SPIR-V options.
# From this version of GLSL on, a stage's inputs need not repeat the `flat` of the outputs of the stage before.
_FIRST_GLSL_WITH_FREE_INTERPOLATION = 440


def run_pipeline(
    shader: Job | Link, artifact: Artifact, authored_exports: tuple[str, ...] | None, steps: Steps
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
        steps.settings.print_after_all,
    )
    return steps.derive(request)


def _with_pdb(job: Job, words: tuple[str, ...]) -> tuple[str, ...]:
    """Add the arguments that make a PDB, if the job wants one. We name it, since outputs are planned in advance."""
    if "pdb" not in job.formats:
        return words
    if not parse(job.profile, words).has("Zi", "Zs"):
        words = (*words, "-Zi")
    return (*words, "-Fd", job.outputs["pdb"])


def _is_checked_by_glslang(job: Job) -> bool:
    return job.target in ("glsl", "essl") and not parse(job.profile, job.args).has("Vd")


def compiled_as_dxil(job: Job, steps: Steps, added: Defines = (("__spirv__", "1"),)) -> Artifact:
    """Compile the code of a job for SPIR-V to DXIL instead, to learn what DXC leaves out of SPIR-V."""
    kept = (each for each in parse(job.profile, job.args).items if not each.name.startswith(_ONLY_FOR_SPIRV))
    words = (*(word for each in kept for word in each.words), "-Vd", "-no-warnings")
    profile, words, _ = as_the_program(job.profile, words)
    return steps.compile(Call("dxc", job.source, profile, job.entry, job.defines + added, job.include_dirs, words))


def _interpolation(job: Job, steps: Steps) -> dict[str, dict[str, int]]:
    """The interpolation modifiers of a hull, domain or geometry shader, which older GLSL needs in order to link.

    DXC leaves modifiers such as `nointerpolation` out of the SPIR-V of these stages, but keeps them in DXIL. So the
    shader is compiled a second time, as DXIL.
    """
    if not (job.translation and job.language == "hlsl" and job.profile.startswith(("hs_", "ds_", "gs_"))):
        return {}
    if job.target == "msl" or job.translation.version >= _FIRST_GLSL_WITH_FREE_INTERPOLATION:
        return {}
    try:
        return interpolation_modes(compiled_as_dxil(job, steps).binary)
    except CompileError:
        steps.warn(
            "warning: this stage does not compile as DXIL, which alone tells its interpolation modifiers; if it has "
            "any, it links only from GLSL 440 on"
        )
        return {}


def _translated(job: Job, artifact: Artifact, steps: Steps) -> Artifact:
    if not job.translation:
        return artifact
    translated = steps.derive(
        Translate(artifact.binary, job.translation, artifact.reflection, _interpolation(job, steps))
    )
    if _is_checked_by_glslang(job):
        try:
            # The call does not name the shader, so that permutations with the same text are checked once.
            steps.compile(Call("glslang", "", Profile(job.profile).stage, "main", (), (), (), translated.binary))
        except NoGlslangError as error:
            steps.warn(f"warning: GLSL and ESSL are unchecked: {error}")
    return structs.replace(translated, extras=(("spirv", artifact.binary),))  # Its figures are counted in the SPIR-V.


def _dxc_call(job: Job, words: tuple[str, ...], steps: Steps) -> Call:
    profile, words, warning = as_the_program(job.profile, _with_pdb(job, words))
    steps.warn(warning)
    return Call("dxc", job.source, profile, job.entry, job.defines, job.include_dirs, words)


def _authored_exports(call: Call, steps: Steps) -> tuple[str, ...]:
    """The functions that the source itself exports, in a library in which every function is external by default.

    They are found by compiling again with internal linkage as the default.
    """
    args = (*call.args, "-default-linkage", "internal")
    try:
        return steps.compile(structs.replace(call, args=(*args, "-fcgl"))).exports
    except BuildError:  # `-fcgl` stops after DXC's front end, and crashes on a function that takes a resource.
        return steps.compile(structs.replace(call, args=args)).exports


def _from_hlsl(job: Job, steps: Steps) -> Artifact:
    artifact, authored_exports = steps.compile(call := _dxc_call(job, job.args, steps)), None
    if job.pipeline and parse(job.profile, job.args).exports_everything:
        authored_exports = _authored_exports(structs.replace(call, purpose="exports", args=job.args), steps)
    artifact = _translated(job, run_pipeline(job, artifact, authored_exports, steps), steps)
    if "preprocessed" in job.formats:
        text = steps.compile(structs.replace(call, purpose="preprocess")).binary
        return structs.replace(artifact, extras=(*artifact.extras, ("preprocessed", text)))
    return artifact


def _through_fxc(job: Job, steps: Steps) -> Artifact:
    words = _with_pdb(job, job.args)
    return steps.compile(Call("fxc", job.source, job.profile, job.entry, job.defines, job.include_dirs, words))


def _from_slang(job: Job, steps: Steps) -> Artifact:
    arguments = parse(job.profile, job.args)
    words, defines = slang_arguments.for_slang(arguments, job.slang_args), job.defines + arguments.defines
    translated = steps.compile(Call("slang", job.source, job.profile, job.entry, defines, job.include_dirs, words))
    if arguments.is_spirv:
        return _translated(job, translated, steps)
    call = _dxc_call(job, slang_arguments.for_dxc(job.profile, job.args, job.slang_args, translated.extras), steps)
    needed = slang_arguments.defines_for_dxc(arguments, dict(defines))
    for macro in set(arguments.macros_read) - {name.partition("(")[0] for name, _ in needed}:
        steps.warn(
            f"warning: DXC gets no root signature or binding table from '{macro}', because a macro in a Slang "
            "source does not reach it; put it under 'defines'"
        )
    call = structs.replace(call, source=f"{job.source}.hlsl", defines=needed, text=translated.binary)
    return run_pipeline(job, steps.compile(call), translated.exports, steps)


def _from_llvm_text(job: Job, steps: Steps) -> Artifact:
    text, print_after_all = steps.read(job.source).utf8, steps.settings.print_after_all
    request = TransformText(text, job.source, job.pipeline, job.convention, print_after_all)
    return steps.derive(request, gives_the_shader=True)


_BY_LANGUAGE = {"hlsl": _from_hlsl, "slang": _from_slang, "llvm": _from_llvm_text}


def make_job(job: Job, steps: Steps) -> Artifact:
    return (_through_fxc if job.target == "dxbc" else _BY_LANGUAGE[job.language])(job, steps)
