"""Finds what a function's body can do outside the function, even if nothing calls it."""

from __future__ import annotations

import re

from shaderlink.hlsl.slicer import words
from shaderlink.hlsl.slicer.reader import Reader, UnrecognizedError
from shaderlink.hlsl.slicer.tokens import is_name

_TYPE_KEYWORDS = frozenset(["struct", "class", "union", "enum", "interface"])
_PUNCTUATION = frozenset("()[]{};,")
# `_PROTOTYPE` finds a prototype such as `float g(float);`, `Box<T> g(float);` or `float (g)(float);`. It reads tokens
# that are joined by line breaks.
_NOT_A_STATEMENT = rf"(?!(?:{'|'.join(sorted(words.STATEMENTS))})\n)"
_PROTOTYPE = re.compile(
    rf"\n{_NOT_A_STATEMENT}(?!template\n)[^\W\d]\w*+\n{_NOT_A_STATEMENT}(?:operator\n|[^\W\d]\w*+\n\(\n)"
    rf"|\n[;{{}}:]\n{_NOT_A_STATEMENT}\w++\n(?:(?:\w++|[<,]|::|>>?(?!\n\w++\n\())\n)*+(?:>>?\n\w++\n\(|\(\n\w++\n\)\n\()"
)


def _has_prototype_after_a_comma(body: list[str]) -> bool:
    """Whether the body may hold something like `int a, g(float);`.

    In the arguments of a call and in an initializer's braces, the same tokens are a call.
    """
    tokens = ["{", *body, "}", ""]
    openers: list[
        str
    ] = []  # The brackets around a token. `for` stands for its first clause, and `=` for any expression.
    for place, token in enumerate(tokens[:-2]):
        if token not in _PUNCTUATION:
            continue
        may_declare = not openers or openers[-1] != "="
        if token == "{":
            openers.append("{" if may_declare and tokens[place - 1] != "=" else "=")
        elif token in "([":
            openers.append("for" if tokens[place - 1] == "for" else "=")
        elif token in ")]}":
            openers.pop()
        elif token == ";" and openers[-1] == "for":
            openers[-1] = "="
        elif token == "," and may_declare and _may_start_a_prototype(*tokens[place + 1 : place + 3]):
            return True
    return False


def _may_start_a_prototype(first: str, second: str) -> bool:
    return first in ("(", "operator") or (is_name(first) and second == "(")


def may_declare_outside(body: list[str]) -> bool:
    """Whether the body may declare something that later code must agree with, as a definition must with a prototype."""
    return (
        not words.ACTS_OUTSIDE.isdisjoint(body)
        or bool(_PROTOTYPE.search("\n".join(["", "{", *body, ""])))
        or _has_prototype_after_a_comma(body)
    )


def _is_struct_of_fields(reader: Reader) -> bool:
    """Whether a named struct starts here that has nothing but fields, such as `struct Line { float4 a, b; }`."""
    try:
        reader.expect("struct", "class")
        reader.name()
        fields = Reader(reader.brackets("{"))
        while not fields.is_at_end:
            if "static" in fields.type().qualifiers:
                return False
            fields.declarators()
        reader.qualifiers()
        if not reader.accept(";"):
            reader.declarators()  # These are variables, so `struct Line { } g(float);` does not fit.
    except UnrecognizedError:
        return False
    return True


def has_only_harmless_types(body: list[str]) -> bool:
    """DXC numbers the types that have no name, and may emit methods and enumerators. A struct of fields has none."""
    starts = (position for position, token in enumerate(body) if token in _TYPE_KEYWORDS)
    return all(_is_struct_of_fields(Reader(body, position)) for position in starts)
