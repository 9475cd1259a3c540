"""Opens a container as one whole module, and puts an edited module back into a container that has lost no part."""

from __future__ import annotations

import re
from functools import cached_property

from shaderlink.compilers.dxc.library import Dxc
from shaderlink.diagnostics import BuildError
from shaderlink.dxil.container import Parts, debug_name, debug_name_part, read_parts, write_parts
from shaderlink.dxil.digest import sign
from shaderlink.dxil.pdb import read_pdb, update_pdb
from shaderlink.dxil.subobjects import read_subobjects
from shaderlink.ir import Module, dx_metadata
from shaderlink.ir.graft import graft_reflection
from shaderlink.job import Artifact

# These parts are copied from the old container, because DXC's assembler drops them or writes them with less detail.
_CARRIED = ("RTS0", "VERS", "PRIV", "ILDN")
_ONLY_IF_PRESENT_BEFORE = ("ILDB", "ILDN", "STAT")
_HASH_INCLUDES_SOURCE = b"\1"  # The HASH part starts with this flag under -Zss.
_WRONG_FLAGS = re.compile(r"Flags declared=(\d+), actual=(\d+)")


def assemble(dxc: Dxc, text: str) -> Parts:
    result = dxc.assemble(text)
    if not result.ok:
        raise BuildError(f"DXC cannot assemble it: {result.messages}")
    return read_parts(result.output)


def repair_shader_flags(module: Module, validator_messages: str) -> bool:
    """If the validator's messages say that the shader flags are wrong, correct them and return True.

    The rules for the flags differ between DXC versions, so we take the right value from the message.
    """
    if wrong := _WRONG_FLAGS.search(validator_messages):
        dx_metadata.toggle_shader_flags(module, int(wrong[1]) ^ int(wrong[2]))
    return bool(wrong)


class Program:
    """An opened DXIL container."""

    def __init__(self, dxc: Dxc, artifact: Artifact) -> None:
        self._dxc, self._artifact = dxc, artifact
        self.parts = read_parts(artifact.binary)
        if "DXIL" not in self.parts:
            raise BuildError("this container holds no DXIL program")
        self.subobjects = read_subobjects(self.parts)

    @cached_property
    def text(self) -> str:
        """The program that ships."""
        return self._dxc.disassemble(self.parts["DXIL"])

    @cached_property
    def debug_text(self) -> str | None:
        """The debugger's copy of the code, with the names and layouts that DXC strips from the program that ships."""
        part = self.parts.get("ILDB") or (self._artifact.pdb and read_pdb(self._artifact.pdb).get("ILDB"))
        return self._dxc.disassemble(part) if part else None

    def _with_subobjects(self, text: str) -> Module:
        module = Module(text)
        dx_metadata.set_subobjects(module, self.subobjects)
        return module

    def module(self) -> Module:
        """A fresh copy of the code that ships, with its subobjects."""
        return self._with_subobjects(self.text)

    def debug_module(self) -> Module | None:
        return self._with_subobjects(self.debug_text) if self.debug_text else None

    @cached_property
    def reflection(self) -> Module:
        """The module that has the names and layouts."""
        return Module(self._dxc.disassemble(self._artifact.reflection or self.parts.get("STAT") or self.parts["DXIL"]))

    def _assemble_with_reflection(self, text: str) -> Parts:
        module = Module(text)
        graft_reflection(module, self.reflection)
        return assemble(self._dxc, str(module))

    def for_linking(self) -> bytes:
        """Make a container for the linker, which reads only the program part and so needs the reflection there."""
        parts = self._assemble_with_reflection(self.debug_text or self.text)
        return write_parts(parts | {name: self.parts[name] for name in ("VERS",) if name in self.parts})

    def _container_for(self, text: str, debug_text: str | None) -> Artifact:
        # The text is assembled twice. The program comes from the text alone, so that stripped names stay out of it.
        # STAT comes from the text with its reflection put back, so that it still has every name.
        fresh = assemble(self._dxc, text) | {"STAT": self._assemble_with_reflection(text)["STAT"]}
        if debug_text:
            debug = assemble(self._dxc, debug_text)
            if "ILDB" in debug:
                fresh["ILDB"] = debug["ILDB"]
            if "HASH" in debug and self.parts.get("HASH", b"").startswith(_HASH_INCLUDES_SOURCE):
                fresh["HASH"] = debug["HASH"]
        fresh |= {name: self.parts[name] for name in _CARRIED if name in self.parts}
        # By default DXC names the PDB after the hash, so such a name must follow the new hash.
        if "HASH" in self.parts and debug_name(self.parts) == self.parts["HASH"][4:].hex() + ".pdb":
            fresh["ILDN"] = debug_name_part(fresh["HASH"][4:].hex() + ".pdb")
        pdb = self._artifact.pdb and update_pdb(self._artifact.pdb, fresh)
        if pdb and fresh.get("PRIV") == self._artifact.pdb:  # Under -Qpdb_in_private, PRIV is a copy of the PDB.
            fresh["PRIV"] = pdb
        parts = {name: fresh.get(name, part) for name, part in self.parts.items()}
        parts |= {name: part for name, part in fresh.items() if name not in _ONLY_IF_PRESENT_BEFORE}
        return Artifact(write_parts(parts), pdb, b"" if "STAT" in parts else fresh["STAT"])

    def rebuild(self, text: str, debug_text: str | None, *, validate: bool) -> Artifact:
        """Make a container of edited text. It is signed if it was validated, and only then."""
        artifact = self._container_for(text, debug_text)
        if not validate:
            return artifact
        verdict = self._dxc.validate(artifact.binary)
        if not verdict.ok and repair_shader_flags(module := Module(text), verdict.messages):
            if debug_module := Module(debug_text) if debug_text else None:
                repair_shader_flags(debug_module, verdict.messages)
            artifact = self._container_for(str(module), str(debug_module) if debug_module else None)
            verdict = self._dxc.validate(artifact.binary)
        if not verdict.ok:
            raise BuildError(f"DXC's validator rejects it:\n{verdict.messages}")
        return Artifact(sign(verdict.output), artifact.pdb, artifact.reflection)
