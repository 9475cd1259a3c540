"""Splits preprocessed HLSL into top-level declarations, and tells plain functions from everything else."""

from __future__ import annotations

import functools
import hashlib
import itertools
import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

MAX_NESTING = 48

_STRING = r""""(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'"""
_DIRECTIVE = r"^\#[^\n]*+"
_TOKEN = re.compile(
    rf"""{_DIRECTIVE} | {_STRING} | \.?\d(?:[eEpP][+-]|[\w.\#])*+ | [\w$\x80-\xff]++
    | <<= | >>= | \.\.\. | -> | :: | \+\+ | -- | << | >> | && | \|\| | [-+*/%&|^<>=!]= | <% | %> | <: | :>
    | =[-+](?=\s)  # draws a warning that `= -` does not
    | \S""",
    re.VERBOSE | re.MULTILINE | re.ASCII,
)
_NAME = re.compile(r"[A-Za-z_$\x80-\xff][\w$\x80-\xff]*", re.ASCII)
_MARKER = re.compile(r'^#line (\d{1,10}) "(.*)"\r?$', re.MULTILINE)
_BLANK = re.compile(rf"(?:\s++|{_MARKER.pattern})*+", re.MULTILINE | re.ASCII)
_OPAQUE = rf"""{_STRING}|{_DIRECTIVE}|["'#]"""
_HEAD = re.compile(rf"""(?:[^{{}};"'#]++|{_OPAQUE})*+""", re.MULTILINE)

# These two read tokens that are joined by spaces.
_PROTOTYPE = re.compile(
    r"(?:^|(?<=[;{}\]] ))(?!return |else |do )"
    r"(?:(?:\w+|[<>,]|>>|::) )*(?:\w+|>>?) (?:\w+|operator [^;{}(]+) \( [^;{}]*;"
)
_BEFORE_PARAMETERS = re.compile(r"(operator|\w+(?= \())")

_RECORDS = frozenset({"struct", "class", "enum", "union", "interface"})
_BUFFERS = frozenset({"cbuffer", "tbuffer"})
_NEVER_PLAIN = _RECORDS | _BUFFERS | {"export", "extern", "template", "operator", "typedef", "namespace", "using"}
_KEYWORDS = frozenset({"bool", "double", "float", "int", "void"})  # `(float)` is a cast; `(float4)` could be a name
_OPENERS, _CLOSERS = frozenset("([{"), frozenset(")]}")


class UnreadableError(Exception):
    """The braces do not balance, or nest too deeply."""


class Declaration(NamedTuple):
    """One top-level declaration, or one method, as far as keys need to know it."""

    digest: bytes  # A digest of its tokens.
    mentions: tuple[str, ...]  # Every name in it, sorted.
    declares: tuple[str, ...]  # The names that it brings into scope, and perhaps more.
    overloads: tuple[str, ...]  # The declared names that may be functions.
    roots: tuple[str, ...] = ()  # The names that count as called because it is there.
    function: str = ""  # The name of a plain function or method. Nothing else may be left out of a key.
    signature: Declaration | None = None  # All that later code can see of a function.
    # Its methods with their offsets. Its own digest covers only their signatures.
    methods: tuple[tuple[Declaration, int, int], ...] = ()
    nesting: int = 0  # 1 where a namespace opens, -1 where it closes
    is_template: bool = False
    is_ambient: bool = False  # It can decide whether later code compiles, without being named there.
    has_empty_body: bool = False  # `if (x);` draws a warning or not, depending on its layout
    prototypes: tuple[str, ...] = ()  # The functions that it declares and does not define.
    has_unnamed_type: bool = False  # Such a type's line can end up in the name of a template's instance.


@functools.cache
def _body() -> re.Pattern[str]:
    """Compile the pattern of a whole body. Its nesting is spelled out, so that one match steps over it."""
    opening = rf"""\{{(?:[^{{}}"'#]++|{_OPAQUE}|"""
    return re.compile(opening * MAX_NESTING + r"(?!)" + r")*+\}" * MAX_NESTING, re.MULTILINE)


def tokenize(text: str) -> list[str]:
    tokens: list[str] = _TOKEN.findall(text)
    return [token for token in tokens if not _MARKER.match(token)] if "#line " in text else tokens


def line_markers(text: str) -> Iterator[re.Match[str]]:
    """Find the `#line` markers. Their groups are the number of the next line, and its file."""
    position = 0
    while (position := text.find("#line ", position)) >= 0:
        if marker := _MARKER.match(text, position):
            yield marker
        position += 1


def _outer(tokens: list[str]) -> list[str]:
    """The tokens outside brackets, with the outermost brackets themselves."""
    outer, depth = [], 0
    for token in tokens:
        depth -= token in _CLOSERS
        if depth <= 0:
            outer.append(token)
        depth += token in _OPENERS
    return outer


def _after_template_header(outer: list[str]) -> list[str]:
    depth = 0
    for index, token in enumerate(outer[1:] if outer[:1] == ["template"] else (), start=2):
        depth += {"<": 1, ">": -1, ">>": -2}.get(token, 0)
        if depth <= 0:
            return outer[index:]
    return outer


@functools.lru_cache(maxsize=1 << 15)
def _kind_of_head(head: str) -> tuple[Literal["namespace", "complete", "continues"], str]:
    """Whether the declaration ends with the braces after this head, and its name if it is a plain function."""
    tokens = tokenize(head)
    outer = _outer(tokens)
    if outer[:1] == ["namespace"]:
        return "namespace", ""
    declarator = _after_template_header(outer)
    if not _BUFFERS.isdisjoint(declarator):
        return "complete", ""
    if ")" not in declarator or "=" in declarator or not _RECORDS.isdisjoint(declarator):
        return "continues", ""
    opener = declarator.index("(") if "(" in declarator else 0
    before, after = declarator[:opener], declarator[opener + 2 :]
    is_plain = (
        len(before) >= 2
        and _NAME.fullmatch(before[-1])
        and before[-2] != "::"
        and all(_NAME.fullmatch(each) or each.isdigit() or each in ("<", ">", ">>", ",", "::") for each in before)
        and _NEVER_PLAIN.isdisjoint(before)
        and (after in ([], ["const"]) or (len(after) == 2 and after[0] == ":"))
    )
    return "complete", before[-1] if is_plain else ""


def split(text: str, start: int = 0, stop: int | None = None) -> Iterator[tuple[int, int, int, str]]:
    """For each declaration: its start, its first brace (or its end), its end, and its name if a plain function.

    A namespace's head and its closing brace are declarations of their own, and so is a pragma.
    """
    stop = len(text) if stop is None else stop
    position = start
    while (blank := _BLANK.match(text, position, stop)) and (first := blank.end()) < stop:
        position, brace, name = first, None, ""
        if text[first] == "#" and text[first - 1 : first] in ("\n", ""):
            position = line_end if (line_end := text.find("\n", first, stop)) >= 0 else stop
        elif text[first] == "}":
            position += 1
        else:
            while True:
                head = _HEAD.match(text, position, stop)
                position = head.end() if head else stop
                if position == stop or text[position] == "}":
                    raise UnreadableError
                kind = "continues"
                if text[position] == "{" and brace is None:
                    brace, (kind, name) = position, _kind_of_head(text[first:position])
                if text[position] == ";" or kind == "namespace":
                    position += 1
                    break
                if not (body := _body().match(text, position, stop)):
                    raise UnreadableError
                position = body.end()
                if kind == "complete":
                    break
        yield first, position if brace is None else brace, position, name


def _names(tokens: list[str]) -> set[str]:
    """Collect the names in tokens. Those inside strings count too, as in `[patchconstantfunc("f")]`."""
    distinct = set(tokens)
    names = {token for token in distinct if _NAME.fullmatch(token)}
    return names.union(*(_NAME.findall(token) for token in distinct if token[0] in '"#'))


def _declared(tokens: list[str]) -> set[str]:
    if "enum" in tokens:
        return _names(tokens)
    declared = {name for keyword, name in itertools.pairwise(tokens) if keyword in _RECORDS | _BUFFERS}
    if not _BUFFERS.isdisjoint(tokens):  # A buffer's members are global, and it may even hold functions.
        tokens = [";" if token in ("{", "}") else token for token in tokens]
    outer = _after_template_header(_outer(tokens))
    in_initializer = False
    for previous, token, following in zip([";", *outer], outer, [*outer[1:], ";"], strict=False):
        in_initializer = token == "=" or (in_initializer and token not in (",", ";"))
        # A name that another name follows is a type or a qualifier, and one after `<` is a template's argument.
        if not in_initializer and previous != "<" and _NAME.fullmatch(token) and not _NAME.fullmatch(following):
            declared.add(token)
    # A declarator may stand in parentheses, as in `float (x);`
    head = list(itertools.takewhile(lambda token: token != "{", tokens))
    triples = zip(head, head[1:], head[2:], strict=False)
    return declared | {name for left, name, right in triples if left == "(" and right in (")", "[", "(")} - _KEYWORDS


def _has_empty_body(tokens: list[str]) -> bool:
    keywords, empty = [], 0
    for index, token in enumerate(tokens):
        if token == "(":
            keywords.append(tokens[index - 1])
        elif token == ")" and keywords:
            empty += keywords.pop() in ("if", "for", "while", "switch") and tokens[index + 1 : index + 2] == [";"]
    return empty > tokens.count("do")


def _declaration(tokens: list[str], unrooted: frozenset[str] = frozenset()) -> Declaration:
    names, following = _names(tokens), set(itertools.pairwise(tokens))
    has_pragma = any(token[0] == "#" or token in ("<%", "%>") for token in tokens)
    # On its own, this pragma changes where matrices go but not whether code compiles.
    is_only_layout = len(tokens) == 1 and tokens[0].startswith("#pragma pack_matrix")
    outer, declares = _outer(tokens), tuple(sorted(_declared(tokens)))
    return Declaration(
        digest=hashlib.sha256("\n".join(tokens).encode("latin-1")).digest(),
        mentions=tuple(sorted(names)),
        declares=declares,
        overloads=tuple(name for name in declares if (name, "(") in following or "template" in names),
        roots=tuple(names - unrooted),
        nesting=tokens.count("{") - tokens.count("}"),
        is_template="template" in names,
        is_ambient=(has_pragma and not is_only_layout) or "using" in outer or "operator" in outer,
        has_empty_body=_has_empty_body(tokens),
        prototypes=tuple(
            name for each in _PROTOTYPE.findall(" ".join(tokens)) for name in _BEFORE_PARAMETERS.findall(each)
        ),
        has_unnamed_type=any(
            (each, "{") in following and ("typedef", each) not in following for each in ("struct", "class")
        ),
    )


def _function(text: str, brace: int, name: str) -> Declaration:
    whole = _declaration(tokenize(text))
    if whole.is_ambient or whole.prototypes:  # Later code must agree with a prototype in its body.
        return whole
    # A template's body is compiled anew for each of its users.
    visible = whole if text.startswith("template") else _declaration(tokenize(text[:brace]))
    signature = visible._replace(declares=(name,), overloads=(name,), function=name)
    return whole._replace(function=name, signature=signature, roots=(), is_template=False)


def _record(text: str, brace: int) -> Declaration:
    """A struct, with the bodies of its plain methods taken out to be judged like functions."""
    body = _body().match(text, brace)
    assert body
    methods, pieces, kept_from = [], [], 0
    for start, inner_brace, end, name in split(text, brace + 1, body.end() - 1):
        is_plain = name and not text.startswith("template", start)
        if is_plain and (method := _function(text[start:end], inner_brace - start, name)).function:
            methods.append((method._replace(signature=None), start, end))
            pieces.append(text[kept_from:inner_brace] + "{}")
            kept_from = end
    tokens = tokenize("".join(pieces) + text[kept_from:])
    # A method's own signature does not reach it; any other mention in the struct does.
    names = [method.function for method, _, _ in methods]
    unrooted = frozenset(name for name in names if tokens.count(name) == names.count(name))
    return _declaration(tokens, unrooted)._replace(methods=tuple(methods))


@functools.lru_cache(maxsize=1 << 15)
def read(text: str, brace: int, name: str) -> Declaration:
    """Read one piece that `split` found. Shaders share headers, so most pieces have been read before."""
    if name:
        return _function(text, brace, name)
    if brace < len(text) and re.match(r"(?:struct|class)\s", text):
        return _record(text, brace)
    return _declaration(tokenize(text))


CACHES = (read, _kind_of_head)
