"""Tells which initializers DXC is certain to fold to a constant.

Any other initializer becomes code that runs before the entry point. That changes the order of the instructions in the
output, even if nothing reads the variable. DXC folds less than one would think: not `sqrt(2)`, `v.x`, `1 / 0` or
`-float2(1, 2)`.
"""

from __future__ import annotations

import re

from shaderlink.hlsl.slicer.tokens import is_name
from shaderlink.hlsl.slicer.words import NUMERIC, SCALAR, VECTOR

_FLOAT = re.compile(r"(?:\d+\.\d*|\.\d+|\d+(?=[eE]))(?:[eE][-+]?\d+)?[fFhHlL]?")
_INTEGER = re.compile(r"(?:\d+|0[xX][\da-fA-F]+)[uUlL]*")
_OPERATORS = frozenset(
    ["+", "-", "*", "<<", ">>", "&", "|", "^", "~", "!", "<", ">", "<=", ">=", "==", "!=", "&&", "||", "?", ":"]
)
_INTEGERS = ("int", "uint")
_MAX_NESTING = 8

# The *facts* that may be known of a named constant, as bits. A divisor is an integer that is not zero.
IS_SCALAR, IS_INTEGER, IS_DIVISOR = 1, 2, 4

# These patterns read an initializer with one letter for each token: f is a float, n a small integer that is not zero, c
# another constant, s a scalar type, v a vector type and o an operator. So `float2(1.0, -N)` is `v(f,oc)`.
_INNERMOST = re.compile(r"s?\([fnco/]+\)|\(s\)(?=[fnco(s])")
_WHOLE = re.compile(r"(?:[{},]|(?:v\([fnco/,]+\)|[fnco/]+)(?![^{},]))+")
_DIVISION = re.compile(r"(?P<of_a_float>(?<=f)(?<!\)f)(?<!of))?/(?P<divisor>.?)")


def _letter(token: str) -> str:
    if is_name(token):
        return "s" if SCALAR.fullmatch(token) else "v" if VECTOR.fullmatch(token) else "c"
    if _INTEGER.fullmatch(token):
        return "n" if re.fullmatch(r"[1-9]\d{0,3}[uU]?", token) else "c"
    if _FLOAT.fullmatch(token):
        return "f"
    if token in _OPERATORS:
        return "o"
    return token if token in "(){},/" else "?"


def facts_of_constant(type_name: str, initializer: list[str]) -> int:
    """The facts about a `static const` variable, provided that its own initializer folds."""
    if not SCALAR.fullmatch(type_name):
        return 0
    facts = IS_SCALAR
    if type_name in _INTEGERS:
        facts |= IS_INTEGER
    if list(map(_letter, initializer)) == ["n"]:
        facts |= IS_DIVISOR
    return facts


def facts_needed(initializer: list[str], type_name: str) -> list[tuple[str, int]] | None:
    """The facts that the names in an initializer must have for it to fold. None if it may not fold even so.

    `type_name` is the variable's type, and is empty for an array. Outside braces, a constructor folds only if it is of
    that very type.
    """
    letters = "".join(map(_letter, initializer))
    if initializer[:2] == [type_name, "("] and letters[0] != "s" and NUMERIC.fullmatch(type_name):
        letters = f"v{letters[1:]}"
    elif letters.startswith("v"):
        return None
    if "c(" in letters:
        return None
    fact = IS_INTEGER if type_name in _INTEGERS and not {"f", "s"} & set(letters) else IS_SCALAR
    names = {token for token, letter in zip(initializer, letters, strict=True) if letter == "c" and is_name(token)}
    facts = [(name, fact) for name in names - {"true", "false"}]
    for each in _DIVISION.finditer(letters):  # Only a division of integers by zero does not fold.
        if each["of_a_float"] is None and each["divisor"] not in ("f", "n"):
            if each["divisor"] != "c":
                return None
            facts.append((initializer[each.start("divisor")], IS_DIVISOR))
    letters = letters.replace("v(", "v[")
    for _ in range(min(letters.count("("), _MAX_NESTING)):
        letters = _INNERMOST.sub("c", letters)
    return facts if _WHOLE.fullmatch(letters.replace("[", "(")) else None
