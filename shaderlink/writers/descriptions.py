"""A container as text."""

from __future__ import annotations

import json

from shaderlink.dxil.container import SPIRV_MAGIC
from shaderlink.job import Artifact, Shader
from shaderlink.writers import spirv_reflection
from shaderlink.writers.base import Tools, Writer, Written


class LlvmText(Writer):
    """DXC's disassembly."""

    suffix, fits_spirv, fits_root_signature = ".ll", False, False

    def tool(self, artifact: Artifact) -> str:
        return "dxc"

    def write(self, shader: Shader, artifact: Artifact, tools: Tools) -> Written:
        return Written(tools["dxc"].library.disassemble(artifact.binary).encode(errors="surrogateescape"))


class Reflection(Writer):
    """The entry points, resources and buffer layouts, as JSON."""

    suffix, fits_root_signature = ".json", False

    def tool(self, artifact: Artifact) -> str:
        return "spirv_cross" if artifact.binary.startswith(SPIRV_MAGIC) else "dxc"

    def write(self, shader: Shader, artifact: Artifact, tools: Tools) -> Written:
        from shaderlink.linker.describe import as_json, reflection_of  # Only a worker needs these.

        if "spirv_cross" in tools:
            reflected, buffer_names = tools["spirv_cross"].reflect(artifact.binary)
            return Written(as_json(spirv_reflection.describe(json.loads(reflected), buffer_names)))
        facts = reflection_of(tools["dxc"].library, artifact)
        bare = [each["name"] for each in facts["resources"] if each.get("size") and not each["members"]]
        warning = bare and f"warning: the reflection lists no members of '{bare[0]}': its library was stripped of them"
        return Written(as_json(facts), warning or "")
