"""Reads one top-level declaration of preprocessed HLSL, as far as keys need to know it."""

from __future__ import annotations

import functools
import re
from typing import NamedTuple

from msgspec import Struct

from shaderlink.hlsl.slicer.forms import GLOBALS, Form, form_of
from shaderlink.hlsl.slicer.parts import Kind
from shaderlink.hlsl.slicer.pieces import UnreadableError, end_of_body, next_brace_or_semicolon, split
from shaderlink.hlsl.slicer.tokens import digest_of_tokens, names_in, tokenize

_DIGRAPHS = frozenset({"<%", "%>", "<:", ":>"})  # These are other spellings of braces and square brackets.
# The next four patterns read tokens that are joined by line breaks.
_CONDITION = re.compile(r"\n(?:if|for|while|switch)\n(?=\()")
_PARENTHESIS = re.compile(r"\n[()](?=\n)")
_INCOMPLETE_TYPE = re.compile(r"\n(?:struct|class|interface)\n(?!(?:\w+\n)?[{:]\n)")
_UNNAMED_TYPE = re.compile(
    r"(?<!^;\ntypedef)\n(?:struct|class)\n[{:]|^;\ntypedef\n(?:struct|class)\n\{(?!(?s:.*)\n\}\n\w+\n;\n$)"
)
# The next two patterns read names that are joined by spaces.
_TESSELLATION_FACTOR = re.compile(r" sv_(?:inside)?tessfactor", re.IGNORECASE)
_MAYBE_A_MACRO = re.compile(r" (?:__(?:[A-Z]|has_|is_|\w+__\b)|_Pragma)")


class Visible(NamedTuple):
    """All that later code can see of a declaration. For a function that is no template, this is its signature."""

    digest: bytes
    mentions: tuple[str, ...]


class Declaration(Struct, gc=False, eq=False):
    """One top-level declaration, or one method. A struct's digest, mentions and flags leave out its `methods`."""

    text: str
    digest: bytes  # A digest of its tokens.
    mentions: tuple[str, ...]  # Every name in it, sorted.
    form: Form
    visible: Visible
    nesting: int  # This is 1 where a namespace opens, -1 where one closes, and otherwise 0.
    is_template: bool  # It is a template, or has one among its members.
    has_empty_body: bool  # `if (x);` draws a warning or not, depending on its layout.
    has_unnamed_type: bool  # DXC names such a type after its line.
    has_incomplete_type: bool  # It names a struct without defining it, as `typedef struct Light Sun;` does.
    has_tessellation_factor: bool
    reads_differently_twice: bool  # Preprocessing this text again, as compiling a slice does, might change it.
    methods: tuple[Method, ...] = ()


class Method(NamedTuple):
    """A method that can be left out of a slice as a function can, with its offsets in the text of its struct."""

    declaration: Declaration
    start: int
    end: int


def _has_empty_body(joined: str) -> bool:
    empty = position = 0
    while keyword := _CONDITION.search(joined, position):
        depth, position = 0, len(joined)
        for each in _PARENTHESIS.finditer(joined, keyword.end() - 1):
            depth += 1 if each[0] == "\n(" else -1
            if depth == 0:
                position = each.end()
                if joined.startswith("\n;", position):
                    empty += 1
                break
    return empty > joined.count("\ndo\n")  # The `while (x);` that ends a `do` is no empty body.


def _declaration(text: str, tokens: list[str], form: Form) -> Declaration:
    if not _DIGRAPHS.isdisjoint(tokens):
        raise UnreadableError
    names, joined = names_in(tokens), "\n".join([";", *tokens, ""])
    mentions = tuple(sorted(names | {GLOBALS} if GLOBALS in form.declares else names))
    visible, spaced = Visible(digest_of_tokens(tokens), mentions), " ".join(["", *mentions])
    digest = visible.digest
    is_template = "\ntemplate\n<\n" in joined or ("template" in names and not form.is_recognized)
    if form.kind is Kind.FUNCTION and not is_template:  # A template's body is compiled anew for each of its users.
        head = tokens[: tokens.index("{")]
        visible = Visible(digest_of_tokens(head), tuple(sorted(names_in(head))))
    return Declaration(
        text,
        digest,
        mentions,
        form,
        visible,
        nesting=1 if tokens[-1:] == ["{"] else -1 if tokens == ["}"] else 0,
        is_template=is_template,
        has_empty_body=_has_empty_body(joined),
        has_unnamed_type=bool(("struct" in names or "class" in names) and _UNNAMED_TYPE.search(joined)),
        has_incomplete_type=bool(_INCOMPLETE_TYPE.search(joined)),
        has_tessellation_factor=bool(_TESSELLATION_FACTOR.search(spaced)),
        reads_differently_twice="\n#\n" in joined or bool(_MAYBE_A_MACRO.search(spaced)),
    )


def _plain_methods(text: str) -> list[Method]:
    """The methods of a struct that code can use only by naming them. Operators and templates are not among them."""
    brace = next_brace_or_semicolon(text, 0, len(text))
    found = []
    for start, end, _ in split(text, brace + 1, end_of_body(text, brace, len(text)) - 1):
        if text[end - 1] == "}":
            method = _declaration(text[start:end], tokens := tokenize(text[start:end]), form_of(tokens))
            if method.form.kind is Kind.FUNCTION and not method.is_template:
                found.append(Method(method, start, end))
    return found


def _without(text: str, methods: list[Method]) -> tuple[list[str], list[int]]:
    """The tokens of a struct without these methods, and how many of them stand before each method."""
    tokens, counts, kept_from = list[str](), [], 0
    for _, start, end in methods:
        tokens += tokenize(text[kept_from:start])
        counts.append(len(tokens))
        kept_from = end
    return tokens + tokenize(text[kept_from:]), counts


def _struct(text: str, form: Form) -> Declaration:
    """Read a struct, and take its plain methods out, so that each can be left out of a slice by itself."""
    methods = _plain_methods(text)
    # A method whose name the rest of the struct uses may hide a type there, as in `float Light() {} Light sun;`.
    used = names_in(_without(text, methods)[0])
    methods = [each for each in methods if each.declaration.form.declares[0] not in used]
    tokens, counts = _without(text, methods)
    for (method, _, _), count in zip(methods, counts, strict=True):
        # A signature can name only the members before it, so its position in the struct is part of its digest.
        method.visible = method.visible._replace(digest=b"%s%d" % (method.visible.digest, count))
    struct = _declaration(text, tokens, form)
    struct.methods = tuple(methods)
    return struct


@functools.lru_cache(maxsize=1 << 15)
def read(text: str) -> Declaration:
    """Read one piece that `split` found. Shaders share headers, so most pieces have been read before."""
    form = form_of(tokens := tokenize(text))
    # A struct with a base keeps all its methods, because an interface may require one that nothing calls.
    is_plain_struct = tokens[:1] in (["struct"], ["class"]) and tokens[2:3] == ["{"] and form.kind is not Kind.OTHER
    return _struct(text, form) if is_plain_struct and "(" in tokens else _declaration(text, tokens, form)


CACHES = (read,)
