"""A container as text."""

from __future__ import annotations

from shaderlink.job import Artifact
from shaderlink.writers.base import Tools, Writer, Written


class LlvmText(Writer):
    """DXC's disassembly."""

    suffix, tools, needs_dxil = ".ll", ("dxc",), True

    def write(self, name: str, artifact: Artifact, tools: Tools) -> Written:
        return Written(tools["dxc"].library.disassemble(artifact.binary).encode(errors="surrogateescape"))


class Reflection(Writer):
    """The entry points, resources and buffer layouts, as JSON."""

    suffix, tools, needs_dxil = ".json", ("dxc",), True

    def write(self, name: str, artifact: Artifact, tools: Tools) -> Written:
        from shaderlink.linker.describe import as_json, reflection_of  # Only a worker needs these.

        facts = reflection_of(tools["dxc"].library, artifact)
        bare = [each["name"] for each in facts["resources"] if each.get("size") and not each["members"]]
        warning = bare and f"warning: the reflection lists no members of '{bare[0]}': its library was stripped of them"
        return Written(as_json(facts), warning or "")
