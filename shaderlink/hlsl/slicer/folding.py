"""Tells the initializers that DXC certainly folds to a constant.

Any other becomes code that runs before the entry point. That changes the order of the instructions in the output, even
if nothing reads the variable. DXC folds less than one would think: not `sqrt(2)`, `v.x`, `1 / 0` or `-float2(1, 2)`.
"""

from __future__ import annotations

import re
from collections.abc import Iterable

from shaderlink.hlsl.slicer.tokens import is_name

_ELEMENT = r"(?:bool|dword|half|double|(?:float|u?int)(?:(?:16|32|64)_t)?|min(?:16|10)float|min(?:16|12)int|min16uint)"
_SCALAR = re.compile(_ELEMENT)
NUMERIC = re.compile(rf"{_ELEMENT}(?:[1-4](?:x[1-4])?)?")
_VECTOR = re.compile(rf"{_ELEMENT}[1-4]")
_FLOAT = re.compile(r"(?:\d+\.\d*|\.\d+|\d+(?=[eE]))(?:[eE][-+]?\d+)?[fFhHlL]?")
_INTEGER = re.compile(r"(?:\d+|0[xX][\da-fA-F]+)[uUlL]*")
_OPERATORS = frozenset(
    ["+", "-", "*", "<<", ">>", "&", "|", "^", "~", "!", "<", ">", "<=", ">=", "==", "!=", "&&", "||", "?", ":"]
)
_INTEGERS = ("int", "uint")
_MAX_NESTING = 8

# A fact about a constant is one of these with its name.
_IS_SCALAR, _IS_INTEGER, _IS_DIVISOR = "scalar ", "integer ", "divisor "

# Tokens are spelled as letters: f a float, n a small integer that is not zero, c another constant, s a scalar type,
# v a vector type and o an operator.
_INNERMOST = re.compile(r"s?\([fnco/]+\)|\(s\)(?=[fnco(s])")
_WHOLE = re.compile(r"(?:[{},]|(?:v\([fnco/,]+\)|[fnco/]+)(?![^{},]))+")
_DIVISION = re.compile(r"(?P<of_a_float>(?<=f)(?<!\)f)(?<!of))?/(?P<divisor>.?)")


def _letter(token: str) -> str:
    if is_name(token):
        return "s" if _SCALAR.fullmatch(token) else "v" if _VECTOR.fullmatch(token) else "c"
    if _INTEGER.fullmatch(token):
        return "n" if re.fullmatch(r"[1-9]\d{0,3}[uU]?", token) else "c"
    return "f" if _FLOAT.fullmatch(token) else "o" if token in _OPERATORS else token if token in "(){},/" else "?"


def facts_about(names: Iterable[str]) -> list[str]:
    """All that an initializer may need to know of these names."""
    return [fact + name for name in names for fact in (_IS_SCALAR, _IS_INTEGER, _IS_DIVISOR)]


def facts_of_enumerators(names: Iterable[str]) -> tuple[str, ...]:
    """DXC does not fold the conversion of an enumerator to a float."""
    return tuple(_IS_INTEGER + name for name in names)


def facts_of_constant(name: str, type_name: str, initializer: list[str]) -> list[str]:
    """What holds for a `static const` variable, once its own initializer is folded."""
    if not _SCALAR.fullmatch(type_name):
        return []
    is_divisor = list(map(_letter, initializer)) == ["n"]
    return [
        fact + name for fact in (_IS_SCALAR, *[_IS_INTEGER] * (type_name in _INTEGERS), *[_IS_DIVISOR] * is_divisor)
    ]


def facts_needed(initializer: list[str], type_name: str) -> set[str] | None:
    """What must hold of the names in an initializer for it to fold. None if it may not fold even so.

    `type_name` is empty for an array. Outside braces, a constructor folds only where it is of the variable's own type.
    """
    letters = "".join(map(_letter, initializer))
    if initializer[:2] == [type_name, "("] and letters[0] != "s" and NUMERIC.fullmatch(type_name):
        letters = f"v{letters[1:]}"
    elif letters.startswith("v"):
        return None
    if "c(" in letters:
        return None
    fact = _IS_INTEGER if type_name in _INTEGERS and not {"f", "s"} & set(letters) else _IS_SCALAR
    names = {token for token, letter in zip(initializer, letters, strict=True) if letter == "c" and is_name(token)}
    facts = {fact + name for name in names - {"true", "false"}}
    for each in _DIVISION.finditer(letters):  # Only a division of integers by zero does not fold.
        if each["of_a_float"] is None and each["divisor"] not in ("f", "n"):
            if each["divisor"] != "c":
                return None
            facts.add(_IS_DIVISOR + initializer[each.start("divisor")])
    letters = letters.replace("v(", "v[")
    for _ in range(min(letters.count("("), _MAX_NESTING)):
        letters = _INNERMOST.sub(lambda each: "o" if each[0] == "(s)" else "c", letters)
    return facts if _WHOLE.fullmatch(letters.replace("[", "(")) else None
