"""Gets a shader's figures, and holds them against its budget."""

from __future__ import annotations

import json

from shaderlink.diagnostics import BuildError
from shaderlink.dxil.container import SPIRV_MAGIC, read_parts
from shaderlink.job import Artifact, Shader
from shaderlink.service.steps import Steps
from shaderlink.writers.figures import IN_BYTES, IN_CODE, Figures, Measure, has_only_size


def figures_of(shader: Shader, artifact: Artifact, steps: Steps) -> Figures:
    """The counts are cached by the code, so shaders with the same code share them."""
    size = {"size": len(artifact.binary)}
    if has_only_size(shader):
        return size
    code = dict(artifact.extras).get("spirv", artifact.binary)
    if code.startswith(SPIRV_MAGIC):
        request = Measure(code, "")
    elif program := read_parts(code).get("DXIL"):
        request = Measure(program, "dxc")
    else:  # A root signature has no code.
        return size | dict.fromkeys(IN_CODE, 0)
    counts: Figures = json.loads(steps.derive(request).binary)
    return size | counts


def overruns(shader: Shader, figures: Figures) -> str:
    """An error for each limit that the shader passes."""
    return "\n".join(
        f"error: {shader.label} is over its budget: {name} is {figures[name]}{' bytes' if name in IN_BYTES else ''}, "
        f"and the limit is {limit}"
        for name, limit in shader.budget
        if figures[name] > limit
    )


def check_budget(shader: Shader, artifact: Artifact, steps: Steps) -> None:
    needs_counts = any(name != "size" for name, _ in shader.budget)
    figures = figures_of(shader, artifact, steps) if needs_counts else {"size": len(artifact.binary)}
    if errors := overruns(shader, figures):
        raise BuildError(errors)
