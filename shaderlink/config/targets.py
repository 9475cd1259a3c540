"""What each target takes from a config, and what it cannot have."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

from shaderlink.compilers.arguments import parse
from shaderlink.compilers.fxc.arguments import unknown_to_fxc
from shaderlink.compilers.slang.arguments import untranslatable
from shaderlink.config.model import Slots
from shaderlink.config.options import Options
from shaderlink.job import TRANSLATED, Job, Profile, Translation
from shaderlink.writers.table import WRITERS

MAX_SLOT = 65535
_DEFAULTS: dict[str, dict[str, Any]] = {
    # Metal has few slots, and each stage has its own, so they are numbered from 0.
    "msl": {"version": "2.1", "bindings": "pack"},
    # The stages of an OpenGL program share their slots, so a resource must keep its number in each of them.
    "glsl": {"version": 450, "bindings": "keep"},
    "essl": {"version": 310, "bindings": "keep"},
}
_TITLES = {"spirv": "SPIR-V"}


def translation_for(target: str | None, layers: Sequence[tuple[str, Slots]]) -> Translation | None:
    """Merge the layers' options for `msl`, `glsl` or `essl`. Returns None for any other target."""
    if target not in TRANSLATED:
        return None
    given, slots = dict(_DEFAULTS[target]), dict[str, int]()
    for layer in (layer for language, layer in layers if language == target):
        values = {each.name: getattr(layer, each.name) for each in dataclasses.fields(layer)}
        given |= {name: value for name, value in values.items() if value is not None}
        slots |= {str(name): slot for name, slot in layer.slots.items()}
    major, _, minor = str(given["version"]).partition(".")
    return Translation(
        target,
        int(major) * 10000 + int(minor) * 100 if minor else int(major),
        given["bindings"] == "keep",
        tuple(sorted(slots.items())),
        given.get("platform") == "ios",
        given.get("argument_buffers", False),
        given.get("fix_depth", False),
        given.get("flip_y", False),
        given["bindings"] == "sdl",
        given.get("tier", 1),
    )


def _fxc_problems(job: Job) -> Iterator[str]:
    if job.language == "slang":
        yield "is Slang, which is not compiled to DXBC"
    elif Profile(job.profile).model.startswith("6"):
        yield f"targets DXBC, which has no profile {job.profile}; give it or its variant 'shader_model: 5_0'"
    for argument in unknown_to_fxc(parse(job.profile, job.args)):
        yield f"targets DXBC, and FXC has no argument '{argument}'; move that to 'dxil_args' or 'spirv_args'"


def _root_signature_problems(job: Job, target: str) -> Iterator[str]:
    lacking = [f"'{each}' output" for each in job.formats if not WRITERS[each].fits_root_signature]
    if job.pipeline:
        lacking.append("pipeline; give it 'pipeline: []'")
    if job.target == "spirv" or job.translation:
        lacking.append(f"{target} form")
    if job.language == "slang":
        lacking.append("Slang form")
    return (f"is a root signature, which has no {each}" for each in lacking)


def problems_of(job: Job, options: Options) -> Iterator[str]:
    """Why a job cannot be built for its target. Each reason is appended to the shader's name."""
    target = _TITLES.get(job.target, job.target.upper())
    if "preprocessed" in options.formats and job.language == "slang":
        yield "is Slang, which has no 'preprocessed' output"
    if Profile(job.profile).is_root_signature:
        yield from _root_signature_problems(job, target)
    elif job.language == "llvm":
        if job.target != "dxil":
            yield f"is LLVM text, which cannot become {target}"
        return
    elif job.target != "dxil":
        if job.pipeline:
            yield f"targets {target}, but a pipeline works on DXIL only; give it 'pipeline: []'"
        for output in (each for each in job.formats if job.target not in WRITERS[each].targets):
            yield f"targets {target}, which has no '{output}' output"
    if job.translation and Profile(job.profile).is_library:
        yield f"is a library, and {target} is made of one entry point; leave it out with 'variants'"
    if job.target == "msl" and job.profile.startswith("gs_"):
        yield "is a geometry shader, and Metal has no such stage; leave it out with 'variants'"
    if job.target == "dxbc":
        yield from _fxc_problems(job)
    elif job.language == "slang" and job.target != "dxil":
        for argument in untranslatable(parse(job.profile, job.args)):
            yield (
                f"gets its SPIR-V from Slang, which has no equal of DXC's argument '{argument}'; give that to the "
                "HLSL shaders alone, and Slang's own options in 'slang_args'"
            )
