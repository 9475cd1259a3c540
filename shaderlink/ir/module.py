"""A module of LLVM text. What no pass touched is printed back byte for byte."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cached_property

from shaderlink.ir.entities import AttributeGroup, Entity, Function, Metadata, Symbol, Variable
from shaderlink.ir.parser import parse_entities
from shaderlink.ir.tokens import IrError, Tokens, symbol_word, unquote


class Module:
    """One LLVM module, as a list of entities that a pass may edit."""

    def __init__(self, text: str, file_name: str = "<module>") -> None:
        self.entities, self._tail = parse_entities(text, file_name)
        self.accepted_losses: set[tuple[str, str]] = set()
        self._new_node_ids = self._unused_ids()

    def __str__(self) -> str:
        return "".join(map(str, self.entities)) + self._tail

    def accept_loss(self, kind: str, name: str = "") -> None:
        """Tell the guard that this pass means to remove, change or add something; see docs/passes.md."""
        self.accepted_losses.add((kind, name))

    # Look-ups

    @cached_property
    def symbols(self) -> dict[str, Symbol]:
        return {entity.name: entity for entity in self.entities if isinstance(entity, Symbol)}

    @cached_property
    def metadata(self) -> dict[str, Metadata]:
        return {entity.id: entity for entity in self.entities if isinstance(entity, Metadata)}

    @cached_property
    def groups(self) -> dict[str, AttributeGroup]:
        return {entity.id: entity for entity in self.entities if isinstance(entity, AttributeGroup)}

    @property
    def functions(self) -> list[Function]:
        return [symbol for symbol in self.symbols.values() if isinstance(symbol, Function)]

    def resolve(self, name: str) -> Symbol | None:
        """The real function or variable behind a symbol, through aliases and constant casts. None on a cycle."""
        seen = set()
        symbol = self.symbols.get(name)
        while isinstance(symbol, Variable) and symbol.is_alias:
            targets = symbol.symbols()[1:]
            if not targets or targets[0] in seen:
                return None
            seen.add(targets[0])
            symbol = self.symbols.get(targets[0])
        return symbol

    def resolve_operand(self, operand: str) -> Symbol | None:
        names = Tokens.of(operand).symbols()
        return self.resolve(names[0]) if names else None

    def operands(self, reference: str) -> list[str]:
        """The operands of `!name`, `!0` or `!{...}`. `null` and an absent name have none."""
        if node := self.metadata.get(reference):
            return node.operands
        tokens = Tokens.of(reference)
        return tokens.items(1) if tokens.words[:2] == ["!", "{"] else []

    # Attributes

    def has_attribute(self, function: Function, name: str) -> bool:
        groups = (self.groups.get(function.words[index]) for index in function.group_indexes)
        return any(holder and holder.find_attribute(name) for holder in (function, *groups))

    def remove_attribute(self, function: Function, name: str) -> None:
        """Remove an attribute from one function.

        Other functions may share its attribute group, so the group stays as it is. This function gets the group's other
        attributes written inline in its place.
        """
        for index in reversed(function.group_indexes):
            group = self.groups.get(function.words[index])
            if group and group.find_attribute(name):
                attributes = group.attribute_range()
                function.replace(index, index + 1, _inline_form(group.text(attributes.start, attributes.stop)))
        function.remove_own_attribute(name)

    # Edits

    def _forget_indexes(self) -> None:
        for index in ("symbols", "metadata", "groups"):
            self.__dict__.pop(index, None)

    def add(self, text: str, after: Entity | None = None) -> list[Entity]:
        """Parse `text` and put its entities after `after`, or at the end."""
        added, _ = parse_entities(f"{text.rstrip()}\n")
        position = self.entities.index(after) + 1 if after else len(self.entities)
        if added and position and not self.entities[position - 1].tail.endswith("\n"):
            added[0].gaps[0] = "\n" + added[0].gaps[0]
        self.entities[position:position] = added
        if all(isinstance(entity, Metadata) for entity in added):
            self.metadata.update((entity.id, entity) for entity in added if isinstance(entity, Metadata))
        else:
            self._forget_indexes()
        return added

    def remove(self, entities: Iterable[Entity]) -> None:
        removed = set(entities)
        self.entities = [entity for entity in self.entities if entity not in removed]
        self._forget_indexes()

    def rename(self, new_names: Mapping[str, str]) -> None:
        """Change symbols wherever they are defined or used."""
        for entity in self.entities:
            for index, word in enumerate(entity.words):
                if word[0] == "@" and (name := new_names.get(unquote(word))) is not None:
                    entity.words[index] = symbol_word(name)
        self._forget_indexes()

    def _unused_ids(self) -> Iterable[str]:
        number = 0
        while True:
            number += 1
            if f"!{number}" not in self.metadata:
                yield f"!{number}"

    def new_node(self, operands: Iterable[str]) -> str:
        """Add a metadata tuple and return its reference.

        To change a tuple for one user, make a new one: LLVM merges equal tuples, so the old one may have other users.
        """
        reference = next(iter(self._new_node_ids))
        self.add(f"{reference} = !{{{', '.join(operands)}}}")
        return reference

    def set_named(self, name: str, operands: list[str]) -> None:
        """Set the operands of named metadata, which is removed if there are none."""
        node = self.metadata.get(name)
        if node and operands:
            node.operands = operands
        elif node:
            self.remove([node])
        elif operands:
            self.add(f"{name} = !{{{', '.join(operands)}}}")

    def remove_unused_metadata(self) -> None:
        roots = [entity for entity in self.entities if not isinstance(entity, Metadata) or entity.is_named]
        used, pending = set(roots), roots
        while pending:
            for word in pending.pop().words:
                if word[0] == "!" and (node := self.metadata.get(word)) and node not in used:
                    used.add(node)
                    pending.append(node)
        self.remove(node for node in self.metadata.values() if node not in used)


def _inline_form(attributes: str) -> str:
    """Respell a group's attributes for a function's header: `alignstack=8` becomes `alignstack(8)`; `align=8` goes."""
    tokens = Tokens.of(attributes)
    for index in reversed(range(len(tokens.words) - 2)):
        word, equals, value = tokens.words[index : index + 3]
        if equals == "=" and word in ("align", "alignstack"):
            tokens.replace(index, index + 3, f"alignstack({value})" if word == "alignstack" else "")
    return str(tokens)


def integer(operand: str) -> int:
    """The value of a metadata operand such as `i32 7` or `i1 true`."""
    value = operand.rpartition(" ")[2]
    try:
        return int({"true": "1", "false": "0"}.get(value, value))
    except ValueError:
        raise IrError(f"expected an integer in metadata, found '{operand}'") from None


def string(operand: str) -> str:
    """The value of a metadata operand such as `!"main"`."""
    return unquote(operand) if operand.startswith('!"') else ""
