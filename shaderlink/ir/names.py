"""Reads and replaces the qualified name in a mangled symbol: Microsoft's scheme for DXC, Itanium's for Clang.

DXC's mangling has type codes of its own, which demangling libraries reject. Only names are read here; every
other code is stepped over.
"""

from __future__ import annotations

import re

from shaderlink.ir.tokens import IrError

_MICROSOFT_PREFIX = re.compile(r"\x01?\?")
_FRAGMENT = re.compile(r"([^@?\d][^@]*)@")
_NAMED_TYPE = re.compile(r"[UVT]|W4")
_OTHER_CODE = re.compile(r"\$0\??(?:\d|[A-P]+@)|\$[a-z]\w*@|_.|.")
_ITANIUM_PREFIX = re.compile(r"_Z(?:(N)[rVK]*)?")
_ITANIUM_LENGTH = re.compile(r"L?([1-9]\d{0,5})")
_MAX_BACK_REFERENCES = 10
_MAX_NESTING = 50


class _UnreadableError(Exception):
    """The symbol uses a part of the mangling that we do not read."""


class _MicrosoftReader:
    """Steps through a symbol in Microsoft's mangling."""

    def __init__(self, symbol: str, position: int, depth: int = 0) -> None:
        if depth > _MAX_NESTING:
            raise _UnreadableError
        self.symbol, self.position, self._depth = symbol, position, depth
        self._seen: list[str] = []

    def _take(self, pattern: re.Pattern[str]) -> str:
        if not (match := pattern.match(self.symbol, self.position)):
            raise _UnreadableError
        self.position = match.end()
        return match[0]

    def _fragment(self) -> str:
        start = self.position
        if (digit := self.symbol[start : start + 1]) and digit in "0123456789":
            self.position += 1
            if int(digit) >= len(self._seen):
                raise _UnreadableError
            return self._seen[int(digit)]
        if self.symbol.startswith("?$", start):
            # A template's arguments count their back references afresh.
            template = _MicrosoftReader(self.symbol, start + 2, self._depth + 1)
            template._fragment()
            while not self.symbol.startswith("@", template.position):
                template.code()
            self.position = template.position + 1
        else:
            self._take(_FRAGMENT)
        self._seen.append(self.symbol[start : self.position])
        return self._seen[-1]

    def name(self) -> list[str]:
        """The fragments of a qualified name, innermost first, with back references spelled out."""
        fragments = []
        while not self.symbol.startswith("@", self.position):
            fragments.append(self._fragment())
        self.position += 1
        return fragments

    def code(self) -> tuple[str, list[str]]:
        """The next type code, and the name that follows it if it has one."""
        if _NAMED_TYPE.match(self.symbol, self.position):
            return self._take(_NAMED_TYPE), self.name()
        return self._take(_OTHER_CODE), []


def _read_itanium(symbol: str) -> tuple[list[str], str]:
    """The name's parts, outermost first, and what follows them."""
    prefix = _ITANIUM_PREFIX.match(symbol)
    assert prefix
    parts: list[str] = []
    position = prefix.end()
    while (prefix[1] or not parts) and (length := _ITANIUM_LENGTH.match(symbol, position)):
        position = length.end() + int(length[1])
        parts.append(symbol[length.end() : position])
    if not parts or position > len(symbol) or (prefix[1] and not symbol.startswith("E", position)):
        raise _UnreadableError
    if prefix[1]:  # A nested name, `N...E`, ends with that `E`.
        position += 1
    return parts, symbol[position:]


def written_name(symbol: str) -> str | None:
    """The name as HLSL spells it, such as `brdf::Shade`. None if the mangling cannot be read."""
    try:
        if prefix := _MICROSOFT_PREFIX.match(symbol):
            fragments = _MicrosoftReader(symbol, prefix.end()).name()
            return "::".join(each.removeprefix("?$").partition("@")[0] for each in reversed(fragments)) or None
        if symbol.startswith("_Z"):
            return "::".join(_read_itanium(symbol)[0])
    except _UnreadableError:
        return None
    return symbol


def display_name(symbol: str) -> str:
    return written_name(symbol) or symbol.lstrip("\x01")


def _remangle_microsoft(symbol: str, prefix: str, parts: list[str]) -> str:
    reader = _MicrosoftReader(symbol, len(prefix))
    reader.name()
    # The signature refers back to names by number, and the new name may take more or fewer numbers.
    codes = [(prefix, [f"{part}@" for part in reversed(parts)]), (symbol[reader.position : reader.position + 1], [])]
    reader.position += 1
    while reader.position < len(symbol):
        codes.append(reader.code())
    seen: list[str] = []
    pieces = []
    for code, fragments in codes:
        pieces.append(code)
        for fragment in fragments:
            pieces.append(str(seen.index(fragment)) if fragment in seen else fragment)
            if fragment not in seen and len(seen) < _MAX_BACK_REFERENCES:
                seen.append(fragment)
        pieces.append("@" if fragments else "")
    return "".join(pieces)


def _remangle_itanium(symbol: str, parts: list[str]) -> str:
    old_parts, signature = _read_itanium(symbol)
    # `S_` and `S0_` refer back to earlier names by number, and a change of namespace would shift those numbers.
    if old_parts[:-1] != parts[:-1] and re.search(r"S[0-9A-Z]*_", signature):
        raise _UnreadableError
    name = "".join(f"{len(part)}{part}" for part in parts)
    return f"_ZN{name}E{signature}" if len(parts) > 1 else f"_Z{name}{signature}"


def with_name(symbol: str, name: str) -> str:
    """The symbol that a function of the same signature has when it is called `name`."""
    if written_name(symbol) == name:
        return symbol
    try:
        if prefix := _MICROSOFT_PREFIX.match(symbol):
            return _remangle_microsoft(symbol, prefix[0], name.split("::"))
        if symbol.startswith("_Z"):
            return _remangle_itanium(symbol, name.split("::"))
    except _UnreadableError:
        raise IrError(f"cannot work out how {symbol!r} is mangled under the name '{name}'") from None
    return name
