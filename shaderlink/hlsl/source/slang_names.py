"""Gives the exports in Slang's generated HLSL the names that the author wrote.

Slang calls `brdf::Shade` `brdf_Shade_0`. This is done on the text, before DXC, so that the mangled symbol and the
struct types in it are exactly what an HLSL shader gets when it declares the same function.
"""

from __future__ import annotations

import re
from collections.abc import Iterable

_MARKERS = r"(?:\s|#line[^\n]*)"
_EXPORT = re.compile(rf"^export\b({_MARKERS}*[^{{(;]*?\b(\w+)\([^{{;]*\{{)", re.MULTILINE)
_WORD = re.compile(r'"[^"\n]*"|\w+')
_SUFFIX = re.compile(r"_\d+$")


def _flattened(path: Iterable[str]) -> str:
    return re.sub("_+", "_", "_".join(path)).rstrip("_")


def restore_names(text: str, exports: Iterable[tuple[tuple[str, ...], bool]]) -> tuple[str, list[str]]:
    """`exports` gives each one's scopes and name, and whether it is a method. Returns the text and the new names."""
    # HLSL cannot export a method, so that keeps Slang's `Struct_method`.
    written = {_flattened(path): (_flattened(path),) if is_method else path for path, is_method in exports}
    taken, structs = set(_WORD.findall(text)), set(re.findall(r"^struct (\w+)", text, re.MULTILINE))
    names: dict[str, tuple[str, ...]] = {}
    for match in _EXPORT.finditer(text):
        if path := written.get(match[2]) or written.get(_SUFFIX.sub("", match[2])):
            names[match[2]] = path
            for struct in sorted(structs.intersection(_WORD.findall(match[1])) - names.keys()):
                if (plain := _SUFFIX.sub("", struct)) not in taken:
                    taken.add(plain)
                    names[struct] = (plain,)

    def renamed(code: str) -> str:
        return _WORD.sub(lambda word: "::".join(names.get(word[0], (word[0],))), code)

    pieces, position = [], 0
    for match in _EXPORT.finditer(text):
        *scopes, name = names.get(match[2], ("",))
        if scopes:
            end = text.index("\n}", match.end()) + 2  # Slang indents all but a function's own braces.
            head, rest = renamed(text[match.start() : match.start(2)]), renamed(text[match.end(2) : end])
            opening = "".join(f"namespace {scope} {{ " for scope in scopes)
            pieces += [renamed(text[position : match.start()]), opening, head, name, rest, "}" * len(scopes)]
            position = end
    functions = sorted({"::".join(path) for name, path in names.items() if name not in structs})
    return "".join(pieces) + renamed(text[position:]), functions
