"""The top-level things in a module. Each edits only the words that it must."""

from __future__ import annotations

from shaderlink.ir.tokens import IrError, Tokens, symbol_word, unquote

LOCAL_LINKAGES = frozenset({"internal", "private"})
_LINKAGES = LOCAL_LINKAGES | {
    "external", "extern_weak", "available_externally", "appending", "common",
    "linkonce", "linkonce_odr", "weak", "weak_odr",
}  # fmt: skip
# LLVM rejects a local symbol that has one of these.
_NOT_WHEN_LOCAL = frozenset({"hidden", "protected", "dllexport", "dllimport", "dso_preemptable"})
_VARIABLE_KINDS = frozenset({"global", "constant", "alias", "ifunc"})
# In a function's header, any of these words ends the attributes.
_AFTER_ATTRIBUTES = frozenset({"section", "partition", "comdat", "align", "gc", "prefix", "prologue", "personality"})


class Entity(Tokens):
    """A top-level entity with the comments above it. One that no pass needs to read has no subclass."""

    def check(self) -> None:
        """Raise IrError if the words are too malformed for this class's properties to read."""
        if len(self.words) < 3:
            raise IrError(f"'{self.words[0]}' is incomplete")


class TypeDefinition(Entity):
    """A named type: `%name = type ...`."""


class Symbol(Entity):
    """A function, a global variable or an alias."""

    def _name_index(self) -> int:
        return 0

    def _qualifiers(self) -> range:
        """The indexes of the words among which linkage and visibility may stand."""
        raise NotImplementedError

    @property
    def is_definition(self) -> bool:
        raise NotImplementedError

    @property
    def name(self) -> str:
        """The symbol, mangled as the module has it."""
        return unquote(self.words[self._name_index()])

    @name.setter
    def name(self, name: str) -> None:
        self.words[self._name_index()] = symbol_word(name)

    @property
    def linkage(self) -> str:
        return next((self.words[i] for i in self._qualifiers() if self.words[i] in _LINKAGES), "external")

    @linkage.setter
    def linkage(self, linkage: str) -> None:
        dropped = _LINKAGES | _NOT_WHEN_LOCAL if linkage in LOCAL_LINKAGES else _LINKAGES | {"hidden"}
        qualifiers = self._qualifiers()
        for index in reversed(qualifiers):
            if self.words[index] in dropped:
                self.replace(index, index + 1)
        if linkage != "external":
            self.replace(qualifiers.start, qualifiers.start, f" {linkage}")

    @property
    def is_hidden(self) -> bool:
        return any(self.words[index] == "hidden" for index in self._qualifiers())

    @property
    def is_visible(self) -> bool:
        """Whether other modules can link against this definition."""
        return self.is_definition and self.linkage not in LOCAL_LINKAGES


class Variable(Symbol):
    """A global variable or an alias."""

    def check(self) -> None:
        if self._qualifiers().stop >= len(self.words) - 1:
            raise IrError(f"{self.words[0]} is neither a variable nor an alias")

    def _qualifiers(self) -> range:
        return range(2, next((i for i, word in enumerate(self.words) if word in _VARIABLE_KINDS), len(self.words)))

    @property
    def is_alias(self) -> bool:
        return self.words[self._qualifiers().stop] == "alias"

    @property
    def is_definition(self) -> bool:
        return self.is_alias or not any(self.words[i] in ("external", "extern_weak") for i in self._qualifiers())


class AttributeList(Entity):
    """Something with function attributes written in it."""

    def attribute_range(self) -> range:
        raise NotImplementedError

    def find_attribute(self, name: str) -> range | None:
        """Where the string attribute `"name"` or `"name"="value"` stands."""
        for index in self.attribute_range():
            if self.words[index] == f'"{name}"' and self.words[index - 1] != "=":
                return range(index, index + (3 if self.words[index + 1 : index + 2] == ["="] else 1))
        return None

    def remove_own_attribute(self, name: str) -> None:
        while found := self.find_attribute(name):
            self.replace(found.start, found.stop)


class AttributeGroup(AttributeList):
    """A numbered set of function attributes: `attributes #0 = { ... }`."""

    def check(self) -> None:
        if self.words[2:4] != ["=", "{"] or self.words[-1] != "}" or self.words[1][0] != "#":
            raise IrError("an attribute group reads 'attributes #N = { ... }'")

    @property
    def id(self) -> str:
        return self.words[1]

    def attribute_range(self) -> range:
        return range(4, len(self.words) - 1)


class Function(Symbol, AttributeList):
    """A function's definition or declaration."""

    def check(self) -> None:
        name = self._name_index()
        if self.words[name + 1 : name + 2] != ["("]:
            raise IrError(f"{self.words[name]} has no parameter list")
        if self.words[0] == "define" and (self.words[-1] != "}" or self.body_start == len(self.words)):
            raise IrError(f"the definition of {self.words[name]} does not end with its body")

    def _name_index(self) -> int:
        for index, word in enumerate(self.words):
            if word[0] == "@":
                return index
        raise IrError(f"'{self.words[0]}' names no function")

    def _qualifiers(self) -> range:
        return range(1, self._name_index())

    @property
    def is_definition(self) -> bool:
        return self.words[0] == "define" and self.linkage != "available_externally"

    @property
    def body_start(self) -> int:
        """The index of the body's `{`, or the end of a declaration."""
        groups = [i for i in self.outer(self._name_index() + 1, len(self.words)) if self.words[i] == "{"]
        return groups[-1] if groups and self.words[0] == "define" else len(self.words)

    def attribute_range(self) -> range:
        start = stop = self.closer(self._name_index() + 1) + 1
        while stop < len(self.words):
            word = self.words[stop]
            if word in _AFTER_ATTRIBUTES or word[0] in "{!":
                break
            stop += 1
        return range(start, stop)

    @property
    def group_indexes(self) -> list[int]:
        return [index for index in self.attribute_range() if self.words[index][0] == "#"]

    def add_attribute(self, name: str) -> None:
        end = self.attribute_range().stop
        self.replace(end, end, f' "{name}"')


class Metadata(Entity):
    """`!name = !{...}`, `!0 = !{...}` or `!0 = !DIKind(...)`. Operands are plain text, such as `i32 1` or `!4`."""

    def check(self) -> None:
        if self.words[-1] not in ("}", ")"):
            raise IrError(f"{self.words[0]} is not a metadata node")

    @property
    def id(self) -> str:
        return self.words[0]

    @property
    def is_named(self) -> bool:
        return not self.id[1:].isdigit()

    @property
    def is_tuple(self) -> bool:
        return self.words[-1] == "}"

    def _opener(self) -> int:
        return next(index for index, word in enumerate(self.words) if word in ("{", "("))

    @property
    def operands(self) -> list[str]:
        return self.items(self._opener())

    @operands.setter
    def operands(self, operands: list[str]) -> None:
        if operands != self.operands:
            self.replace(self._opener() + 1, len(self.words) - 1, ", ".join(operands))
