"""Reads one top-level declaration of preprocessed HLSL, as far as keys need to know it."""

from __future__ import annotations

import functools
import hashlib
import itertools
import re
from typing import NamedTuple

from msgspec import Struct

from shaderlink.hlsl.slicer.forms import GLOBALS, Form, form_of
from shaderlink.hlsl.slicer.kind import Kind
from shaderlink.hlsl.slicer.pieces import end_of_body, split
from shaderlink.hlsl.slicer.tokens import names_in, outer_tokens, tokenize

# These read tokens that are joined by line breaks.
_PROTOTYPE = re.compile(
    r"[;{}\]]\n(?!return\n|else\n|do\n)"
    r"((?:(?:\w++|[<>,]|>>|::)\n)*(?:\w++|>>?)\n(?:\w++|operator\n[^;{}(]+)\n\(\n[^;{}]*+)(?=;)"
)
_BEFORE_PARAMETERS = re.compile(r"(operator|\w+(?=\n\())")
_CONDITION = re.compile(r"\n(?:if|for|while|switch)\n(?=\()")
_PARENTHESIS = re.compile(r"\n[()](?=\n)")
_UNNAMED_TYPE = re.compile(
    r"(?<!^;\ntypedef)\n(?:struct|class)\n[{:]|^;\ntypedef\n(?:struct|class)\n\{(?!(?s:.*)\n\}\n\w+\n;\n$)"
)
# These read names that are joined by spaces.
_TESSELLATION_FACTOR = re.compile(r" sv_(?:inside)?tessfactor", re.IGNORECASE)
_MAYBE_A_MACRO = re.compile(r" (?:__(?:[A-Z]|has_|is_|\w+__\b)|_Pragma)")


class Visible(NamedTuple):
    """All that later code can see of a declaration. For a plain function that is its signature."""

    digest: bytes
    mentions: tuple[str, ...]


class Declaration(Struct, gc=False, eq=False):
    """One top-level declaration, or one method. A struct's fields here leave out its plain methods."""

    text: str
    digest: bytes  # A digest of its tokens.
    mentions: tuple[str, ...]  # Every name in it, sorted.
    form: Form
    visible: Visible
    overloads: tuple[str, ...] = ()  # The declared names that may be functions, templates or structs.
    prototypes: tuple[str, ...] = ()  # The functions and structs that it declares and does not define.
    nesting: int = 0  # 1 where a namespace opens, -1 where it closes
    is_plain_function: bool = False
    is_template: bool = False
    is_pragma: bool = False
    is_ambient: bool = False  # It can decide whether later code compiles, without being named there.
    has_empty_body: bool = False  # `if (x);` draws a warning or not, depending on its layout
    has_unnamed_type: bool = False  # Such types are numbered in the output, and their lines can end up there.
    has_tessellation_factor: bool = False
    reads_differently_twice: bool = False  # A second run of the preprocessor might change it.
    methods: tuple[Method, ...] = ()
    digest_with_signatures: bytes = b""  # A digest of a struct whose plain methods have empty bodies.


class Method(NamedTuple):
    """A plain method, and where it stands in the text of its struct."""

    declaration: Declaration
    start: int
    end: int


def _digest(tokens: list[str]) -> bytes:
    return hashlib.sha256("\n".join(tokens).encode("latin-1")).digest()


def _has_empty_body(joined: str) -> bool:
    empty = position = 0
    while keyword := _CONDITION.search(joined, position):
        depth, position = 0, len(joined)
        for each in _PARENTHESIS.finditer(joined, keyword.end() - 1):
            if not (depth := depth + (1 if each[0] == "\n(" else -1)):
                empty += joined.startswith("\n;", position := each.end())
                break
    return empty > joined.count("\ndo\n")


def _declaration(text: str, tokens: list[str], form: Form) -> Declaration:
    names, joined = names_in(tokens), "\n".join([";", *tokens, ""])
    mentions = tuple(sorted(names | {GLOBALS} if GLOBALS in form.declares else names))
    digest, spaced = _digest(tokens), " ".join(["", *mentions])
    has_pragma = "\n#" in joined or "\n<%" in joined or "\n%>" in joined
    declaration = Declaration(text, digest, mentions, form, Visible(digest, mentions))
    declaration.prototypes = tuple(
        name for each in _PROTOTYPE.findall(joined) for name in _BEFORE_PARAMETERS.findall(each)
    )
    declaration.is_template = "template" in names
    declaration.is_pragma = len(tokens) == 1 and has_pragma
    # On its own, this pragma changes where matrices go but not whether code compiles.
    declaration.is_ambient = has_pragma and not (declaration.is_pragma and text.startswith("#pragma pack_matrix"))
    declaration.has_empty_body = _has_empty_body(joined)
    declaration.has_unnamed_type = bool(("struct" in names or "class" in names) and _UNNAMED_TYPE.search(joined))
    declaration.has_tessellation_factor = bool(_TESSELLATION_FACTOR.search(spaced))
    declaration.reads_differently_twice = "\n#\n" in joined or bool(_MAYBE_A_MACRO.search(spaced))
    return declaration


def _anything(text: str, tokens: list[str]) -> Declaration:
    declaration = _declaration(text, tokens, form := form_of(tokens))
    if form.kind is Kind.OTHER and not {"using", "operator"}.isdisjoint(outer_tokens(tokens)):
        declaration.is_ambient, declaration.overloads = True, ("operator",)  # Templates find these without a name.
    has_inner_prototype = form.kind is Kind.FUNCTION and declaration.prototypes
    if declaration.is_ambient or has_inner_prototype:
        form = form._replace(kind=Kind.OTHER, facts=())
    declaration.form = form._replace(declares=tuple(dict.fromkeys([*form.declares, *declaration.prototypes])))
    if declaration.is_template or "(" in tokens:
        called = {name for name, following in itertools.pairwise(tokens) if following == "("}
        names = declaration.form.declares
        declaration.overloads += names if declaration.is_template else tuple(filter(called.__contains__, names))
    if form.noun == "struct":  # A template may be used with a struct that is defined only later.
        declaration.overloads += form.declares[:1]
        declaration.prototypes += () if "{" in tokens else form.declares[:1]
    declaration.nesting = 1 if tokens[-1] == "{" else -1 if tokens == ["}"] else 0
    return declaration


def _function(text: str, tokens: list[str], name: str) -> Declaration:
    function = _declaration(text, tokens, Form(Kind.FUNCTION, "function", (name,)))
    if function.is_ambient or function.prototypes:  # Later code must agree with a prototype in its body.
        return _anything(text, tokens)
    function.is_plain_function, function.overloads, function.is_template = True, (name,), tokens[0] == "template"
    if not function.is_template:  # A template's body is compiled anew for each of its users.
        head = tokens[: tokens.index("{")]
        function.visible = Visible(_digest(head), tuple(sorted(names_in(head))))
    return function


def _record(text: str, brace: int) -> Declaration:
    """A struct, with its plain methods taken out to be judged like functions."""
    methods, bare, with_signatures, kept_from = [], list[str](), list[str](), 0
    for start, _, end, name in split(text, brace + 1, end_of_body(text, brace, len(text)) - 1):
        if not name or text.startswith("template", start):
            continue
        if (method := _function(text[start:end], tokens := tokenize(text[start:end]), name)).is_plain_function:
            between = tokenize(text[kept_from:start])
            bare += between
            with_signatures += [*between, *tokens[: tokens.index("{")], "{", "}"]
            # A signature can name only the members before it.
            method.visible = method.visible._replace(digest=b"%s%d" % (method.visible.digest, len(bare)))
            methods.append(Method(method, start, end))
            kept_from = end
    rest = tokenize(text[kept_from:])
    record = _anything(text, bare + rest)
    record.methods, record.digest_with_signatures = tuple(methods), _digest(with_signatures + rest)
    # An interface asks for methods, and a method hides a type of its name from the members after it.
    if ":" in text[:brace] or any(each.declaration.form.declares[0] in record.mentions for each in methods):
        record.visible = Visible(record.digest_with_signatures, record.mentions)
    return record


@functools.lru_cache(maxsize=1 << 15)
def read(text: str, brace: int, name: str) -> Declaration:
    """Read one piece that `split` found. Shaders share headers, so most pieces have been read before."""
    if name:
        return _function(text, tokenize(text), name)
    if brace < len(text) and re.match(r"(?:struct|class)\s", text):
        return _record(text, brace)
    return _anything(text, tokenize(text))


CACHES = (read,)
