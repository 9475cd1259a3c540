"""Runs the writer of one output format."""

from __future__ import annotations

from collections.abc import Sequence

from shaderlink.job import Artifact, Shader
from shaderlink.service.steps import Steps
from shaderlink.writers.table import WRITERS, request_for

Members = Sequence[tuple[Shader, Artifact]]


def write_format(shader: Shader, form: str, artifact: Artifact, steps: Steps) -> bytes:
    if (writer := WRITERS[form]).tool(artifact):
        return steps.derive(request_for(form, Artifact(artifact.binary, reflection=artifact.reflection))).binary
    data, warning = writer.write(shader, artifact, {})
    steps.warn(warning)
    return data
