"""The writers that describe a compiled shader in text: its disassembly and its reflection."""

from __future__ import annotations

from shaderlink.diagnostics import BuildError
from shaderlink.dxil.container import target_of
from shaderlink.job import Artifact, Shader
from shaderlink.writers.base import Tools, Writer, Written

_READERS = {"dxil": "dxc", "dxbc": "fxc", "spirv": "spirv_cross"}


class LlvmText(Writer):
    """DXC's disassembly."""

    suffix, targets, fits_root_signature = ".ll", ("dxil",), False

    def tool(self, artifact: Artifact) -> str:
        return "fxc" if target_of(artifact.binary) == "dxbc" else "dxc"  # `inspect` lists DXBC through this too.

    def write(self, shader: Shader, artifact: Artifact, tools: Tools) -> Written:
        return Written(tools[self.tool(artifact)].library.disassemble(artifact.binary).encode(errors="surrogateescape"))


class Reflection(Writer):
    """The entry points, resources and buffer layouts, as JSON."""

    suffix, fits_root_signature = ".json", False

    def tool(self, artifact: Artifact) -> str | None:
        """Translated text needs no tool, since it comes with its reflection."""
        return _READERS.get(target_of(artifact.binary))

    def write(self, shader: Shader, artifact: Artifact, tools: Tools) -> Written:
        if not (tools or artifact.reflection):
            raise BuildError("LLVM text has no reflection")
        if not tools:
            return Written(artifact.reflection)
        # These are imported late, because only a worker process gets this far.
        from shaderlink.compilers.fxc import reflection as dxbc_reflection
        from shaderlink.linker.describe import as_json, reflection_of
        from shaderlink.writers.spirv.reflection import reflection_of_spirv

        if "spirv_cross" in tools:
            return Written(as_json(reflection_of_spirv(tools["spirv_cross"], artifact.binary, artifact.reflection)))
        if "fxc" in tools:
            return Written(
                as_json(dxbc_reflection.describe(tools["fxc"].library, artifact.reflection or artifact.binary))
            )
        facts = reflection_of(tools["dxc"].library, artifact)
        bare = [each["name"] for each in facts["resources"] if each.get("size") and not each["members"]]
        if not bare:
            return Written(as_json(facts))
        warning = f"warning: the reflection lists no members of '{bare[0]}': its library was stripped of them"
        return Written(as_json(facts), warning)
