"""Tells the initializers that DXC certainly folds to a constant.

Any other becomes code that runs before the entry point. That changes the order of the instructions in the output, even
if nothing reads the variable. DXC folds less than one would think: not `sqrt(2)`, `v.x`, `1 / 0` or `-float2(1, 2)`.
"""

from __future__ import annotations

import re

from shaderlink.hlsl.tokens import is_name

_ELEMENT = r"(?:bool|dword|half|double|(?:float|u?int)(?:(?:16|32|64)_t)?|min(?:16|10)float|min(?:16|12)int|min16uint)"
SCALAR = re.compile(_ELEMENT)
NUMERIC = re.compile(rf"{_ELEMENT}(?:[1-4](?:x[1-4])?)?")
_VECTOR = re.compile(rf"{_ELEMENT}[1-4]")
_FLOAT = re.compile(r"(?:\d+\.\d*|\.\d+|\d+(?=[eE]))(?:[eE][-+]?\d+)?[fFhHlL]?")
_INTEGER = re.compile(r"(?:\d+|0[xX][\da-fA-F]+)[uUlL]*")
_OPERATORS = frozenset(
    ["+", "-", "*", "<<", ">>", "&", "|", "^", "~", "!", "<", ">", "<=", ">=", "==", "!=", "&&", "||", "?", ":"]
)
_MAX_NESTING = 8

# Tokens are spelled as letters: f a float, n a small integer that is not zero, c another constant, s a scalar type,
# v a vector type and o an operator.
_INNERMOST = re.compile(r"s?\([fnco/]+\)|\(s\)(?=[fnco(s])")
_WHOLE = re.compile(r"(?:[{},]|(?:v\([fnco/,]+\)|[fnco/]+)(?![^{},]))+")
_DIVISION = re.compile(r"(?P<of_a_float>(?<=f)(?<!\)f)(?<!of))?/(?P<divisor>.?)")


def _letter(token: str) -> str:
    if is_name(token):
        return "s" if SCALAR.fullmatch(token) else "v" if _VECTOR.fullmatch(token) else "c"
    if _INTEGER.fullmatch(token):
        return "n" if re.fullmatch(r"[1-9]\d{0,3}[uU]?", token) else "c"
    return "f" if _FLOAT.fullmatch(token) else "o" if token in _OPERATORS else token if token in "(){},/" else "?"


def as_divisor(name: str) -> str:
    """A name of its own for the fact that a constant is not zero."""
    return f"/{name}"


def is_safe_divisor(initializer: list[str]) -> bool:
    return list(map(_letter, initializer)) == ["n"]


def constants_needed(initializer: list[str], type_name: str) -> set[str] | None:
    """The names that must be scalar constants for the initializer to fold. None if it may not fold even so.

    `type_name` is empty for an array, since a matrix's constructor folds only where it gives the whole variable.
    """
    letters = "".join(map(_letter, initializer))
    if initializer[:2] == [type_name, "("] and letters[0] == "c" and NUMERIC.fullmatch(type_name):
        letters = f"v{letters[1:]}"
    if "c(" in letters:
        return None
    names = {token for token, letter in zip(initializer, letters, strict=True) if letter == "c" and is_name(token)}
    for each in _DIVISION.finditer(letters):  # Only a division of integers by zero does not fold.
        if each["of_a_float"] is None and each["divisor"] not in ("f", "n"):
            if each["divisor"] != "c":
                return None
            names.add(as_divisor(initializer[each.start("divisor")]))
    letters = letters.replace("v(", "v[")
    for _ in range(min(letters.count("("), _MAX_NESTING)):
        letters = _INNERMOST.sub(lambda each: "o" if each[0] == "(s)" else "c", letters)
    return names - {"true", "false"} if _WHOLE.fullmatch(letters.replace("[", "(")) else None
