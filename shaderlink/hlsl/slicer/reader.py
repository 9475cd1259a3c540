"""Reads the small things that declarations are made of: types, attributes, brackets and declarators.

Every method takes exactly the form that it names, and raises `UnrecognizedError` on anything else.
"""

from __future__ import annotations

import itertools
import re
from typing import NamedTuple

from shaderlink.hlsl.slicer import words
from shaderlink.hlsl.slicer.tokens import is_name

_CLOSER_OF = {"(": ")", "[": "]", "{": "}"}
_CLOSERS = frozenset(_CLOSER_OF.values())
_BRACKETS = _CLOSERS.union(_CLOSER_OF)
_ANGLES = {"<": 1, ">": -1, ">>": -2}
_NEVER_IN_AN_EXPRESSION = words.DECLARES_A_TYPE | words.ACTS_OUTSIDE | {";"}
_END = ""
_REGISTER = re.compile(r"[btsuBTSU]\d+")


class UnrecognizedError(Exception):
    """The tokens do not fit the grammar. They may well be valid HLSL."""


class Type(NamedTuple):
    """A type as it is written, such as `static const Box<float4>`."""

    qualifiers: frozenset[str]
    tokens: list[str]  # The type's tokens, without the qualifiers around them.

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(each for each in self.tokens if is_name(each) and each not in words.KEYWORDS)


class Attributes(NamedTuple):
    """The attributes before a declaration, such as `numthreads` and `vk::binding`."""

    names: tuple[str, ...]
    are_harmless: bool  # None of them makes DXC emit the declaration if nothing uses it.


class Declarator(NamedTuple):
    """One name of a declaration such as `float a[2] : A, b = 1;`."""

    name: str
    is_array: bool
    initializer: list[str] | None
    has_register: bool


class Reader:
    """A position in a list of tokens."""

    def __init__(self, tokens: list[str], position: int = 0) -> None:
        self.tokens, self.position = tokens, position

    def peek(self, ahead: int = 0) -> str:
        """The next token, or an empty text at the end."""
        return self.tokens[place] if (place := self.position + ahead) < len(self.tokens) else _END

    @property
    def is_at_end(self) -> bool:
        return self.position >= len(self.tokens)

    def accept(self, *choices: str) -> str:
        if (token := self.peek()) not in choices:
            return ""
        self.position += 1
        return token

    def expect(self, *choices: str) -> None:
        if not self.accept(*choices):
            raise UnrecognizedError

    def has_name(self, ahead: int = 0) -> bool:
        token = self.peek(ahead)
        return is_name(token) and token not in words.KEYWORDS and not token.startswith("__")

    def name(self) -> str:
        if not self.has_name():
            raise UnrecognizedError
        self.position += 1
        return self.tokens[self.position - 1]

    def brackets(self, opener: str) -> list[str]:
        """Step over one pair of brackets, and return what is between them."""
        self.expect(opener)
        start, expected = self.position, [_CLOSER_OF[opener]]
        tokens = self.tokens
        for place in range(start, len(tokens)):
            if (token := tokens[place]) not in _BRACKETS:
                continue
            if token in _CLOSER_OF:
                expected.append(_CLOSER_OF[token])
            elif token != expected.pop():
                break
            elif not expected:
                self.position = place + 1
                return tokens[start:place]
        raise UnrecognizedError

    def plain_brackets(self, opener: str) -> list[str]:
        """Like `brackets`, but refuse any that declare a type, as `void f(struct Ray r)` declares `Ray`."""
        return _plain(self.brackets(opener))

    def _step(self) -> None:
        """Step over one token, or over a pair of brackets."""
        if (token := self.peek()) in _CLOSER_OF:
            self.brackets(token)
        elif token in _CLOSERS or token in (_END, ";"):
            raise UnrecognizedError
        else:
            self.position += 1

    def angles(self) -> list[str]:
        """Step over a template's list, and return it with its angle brackets."""
        start = self.position
        self.expect("<")
        depth = 1
        while depth > 0:
            depth += _ANGLES.get(self.peek(), 0)
            self._step()
        if depth < 0:
            raise UnrecognizedError
        return self.tokens[start : self.position]

    def expression(self) -> list[str]:
        """Step up to the next comma or semicolon outside brackets, or to the end."""
        start = self.position
        while self.peek() not in (",", ";", _END):
            self._step()
        return _plain(self.tokens[start : self.position])

    def attributes(self) -> Attributes:
        """Step over any attributes."""
        names, are_harmless = list[str](), True
        while self.peek() == "[":
            inside = self.plain_brackets("[")
            if inside[:3] == ["[", "vk", "::"] and "ext_" not in "".join(inside):
                # One pair of brackets may hold several, as in `[[vk::binding(0), vk::counter_binding(1)]]`.
                names += [f"vk::{name}" for before, name in itertools.pairwise(inside) if before == "::"]
            else:
                names.append("".join(inside[:1]).lower())
                are_harmless &= names[-1] in words.HARMLESS_ATTRIBUTES
        return Attributes(tuple(names), are_harmless)

    def qualifiers(self) -> set[str]:
        found = set()
        while (token := self.peek()) in words.QUALIFIERS or token in words.SOFT_QUALIFIERS:
            found.add(token)
            self.position += 1
        return found

    def scoped_name(self) -> list[str]:
        """Step over a name such as `::geometry::Box<float>::Corner`, and return its tokens."""
        start = self.position
        self.accept("::")
        while True:
            self.name()
            if self.peek() == "<":
                _plain(self.angles())
            if self.peek() != "::" or self.peek(1) == "operator":
                return self.tokens[start : self.position]
            self.expect("::")
            self.accept("template")

    def type(self) -> Type:
        qualifiers = self.qualifiers()
        if self.peek() == "unsigned" and words.NUMERIC.fullmatch(self.peek(1)):
            self.position += 1
        tokens = self.scoped_name()
        while self.peek() in words.QUALIFIERS:
            qualifiers.add(self.accept(self.peek()))
        return Type(frozenset(qualifiers), tokens)

    def annotations(self) -> bool:
        """Step over semantics, registers and the width of a bit-field, each of which follows a colon.

        Returns whether they give a resource its register. `register(t0)` does, and `register(space1)` does not. Of
        several, DXC may take any.
        """
        are_numbered = []
        while self.accept(":"):
            if not (is_name(word := self.peek()) or word[:1].isdigit()):
                raise UnrecognizedError
            self.position += 1
            if self.peek() == "(":
                inside = self.plain_brackets("(")
                if word == "register":
                    are_numbered.append(bool(inside and _REGISTER.fullmatch(inside[0])))
        return bool(are_numbered) and all(are_numbered)

    def array_sizes(self) -> bool:
        """Step over any `[n]`, and return whether there was one."""
        start = self.position
        while self.peek() == "[":
            self.plain_brackets("[")
        return self.position > start

    def declarators(self) -> list[Declarator]:
        """The names that follow a type, up to and including the semicolon."""
        found = []
        while True:
            name, is_array = self.name(), self.array_sizes()
            has_register = self.annotations()
            initializer = self.expression() if self.accept("=") else None
            found.append(Declarator(name, is_array, initializer, has_register))
            if not self.accept(","):
                self.expect(";")
                return found


def _plain(tokens: list[str]) -> list[str]:
    if not _NEVER_IN_AN_EXPRESSION.isdisjoint(tokens):
        raise UnrecognizedError
    return tokens
