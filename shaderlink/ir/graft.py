"""Puts back into a program the reflection that DXC moved out to the container's STAT part.

The alternative, a second compile with -Qkeep_reflect_in_dxil, doubles the cost and needs the source.
"""

from __future__ import annotations

from collections.abc import Iterable

from shaderlink.ir import dx_metadata as dx
from shaderlink.ir.entities import Entity, TypeDefinition
from shaderlink.ir.layouts import has_nameless_field
from shaderlink.ir.module import Module, integer
from shaderlink.ir.tokens import Tokens


def _types(module: Module) -> dict[str, Entity]:
    return {entity.words[0]: entity for entity in module.entities if isinstance(entity, TypeDefinition)}


class _Graft:
    """Copies metadata and types from the module of a STAT part into a program."""

    def __init__(self, program: Module, reflection: Module) -> None:
        self._program, self._reflection = program, reflection
        self._copies: dict[str, str] = {}
        self._reflected_types = _types(reflection)
        self._needed_types: dict[str, None] = {}

    def _need_types_in(self, words: Iterable[str]) -> None:
        for word in words:
            if word in self._reflected_types and word not in self._needed_types:
                self._needed_types[word] = None
                self._need_types_in(self._reflected_types[word].words)

    def copy(self, operand: str) -> str:
        if operand not in self._reflection.metadata:
            self._need_types_in(Tokens.of(operand).words)
            return operand
        if operand not in self._copies:
            copied = [self.copy(each) for each in self._reflection.operands(operand)]
            self._copies[operand] = self._program.new_node(copied)
        return self._copies[operand]

    def resource_names(self) -> None:
        """Put back the resource names that DXC strips from a shader that is no library. They are matched by id."""
        by_class = dx.resources(self._program)
        renamed = False
        for records, reflected in zip(by_class, dx.resources(self._reflection), strict=False):
            by_id = {integer(record[dx.RESOURCE_ID]): record for record in reflected}
            for record in records:
                if record[dx.RESOURCE_NAME] == '!""' and (original := by_id.get(integer(record[dx.RESOURCE_ID]))):
                    for index in (dx.RESOURCE_SYMBOL, dx.RESOURCE_NAME):
                        record[index] = self.copy(original[index])
                    renamed = True
        if renamed:
            dx.set_resources(self._program, by_class)

    def layouts(self) -> None:
        """Put back the layouts of only the types still in use, so that a removed resource leaves no names behind."""
        self._program.remove_unused_metadata()
        for entity in self._program.entities:
            if not isinstance(entity, TypeDefinition):
                self._need_types_in(entity.words)
        present = dict(dx.type_annotations(self._program, dx.STRUCTS))
        reflected = dx.type_annotations(self._reflection, dx.STRUCTS)
        # Copying one annotation can bring in another type: a template's argument.
        while wanted := [
            pair for pair in reflected if pair[0] not in present and Tokens.of(pair[0]).words[0] in self._needed_types
        ]:
            present.update((struct, self.copy(annotation)) for struct, annotation in wanted)
        dx.set_annotations(self._program, dx.STRUCTS, list(present.items()))

    def root_signatures(self) -> None:
        reflected = {entry.name: entry.properties for entry in dx.entries(self._reflection)}
        for entry in dx.entries(self._program):
            if root_signature := reflected.get(entry.name, {}).get(dx.ROOT_SIGNATURE):
                dx.set_property(self._program, entry, dx.ROOT_SIGNATURE, self.copy(root_signature))

    def missing_types(self) -> None:
        defined = _types(self._program)
        missing = [self._reflected_types[name] for name in self._needed_types if name not in defined]
        if missing:
            # The types go at the top, because LLVM 3.7 must have seen a type's body to read a constant of that type.
            header = [entity for entity in self._program.entities if entity.words[0] == "target"]
            self._program.add("\n".join(each.text(0, len(each.words)) for each in missing), after=header[-1])


def graft_reflection(program: Module, reflection: Module) -> None:
    graft = _Graft(program, reflection)
    graft.resource_names()
    graft.root_signatures()
    graft.layouts()
    graft.missing_types()


def restore_bit_fields(linked: Module, libraries: Iterable[Module]) -> bool:
    """Put back the bit-fields that DXC's linker drops under minimum precision. Returns whether it had dropped any."""
    annotations = dict(dx.type_annotations(linked, dx.STRUCTS))
    damaged = {struct for struct, node in annotations.items() if has_nameless_field(linked, node)}
    if not damaged:
        return False
    for library in libraries:
        graft = _Graft(linked, library)
        reflected = dx.type_annotations(library, dx.STRUCTS)
        annotations |= {struct: graft.copy(node) for struct, node in reflected if struct in damaged}
        dx.set_annotations(linked, dx.STRUCTS, list(annotations.items()))
    return True
