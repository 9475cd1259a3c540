"""Recognizes the declarations that leave no trace in a shader that does not reach them, and the names they declare.

Each pattern here matches one plain form. A declaration that matches none is `OTHER`, and stays in every key.
"""

from __future__ import annotations

import itertools
import re
from typing import NamedTuple

from shaderlink.hlsl.slicer.folding import NUMERIC, facts_needed, facts_of_constant, facts_of_enumerators
from shaderlink.hlsl.slicer.kind import Kind
from shaderlink.hlsl.slicer.pieces import BUFFERS, RECORDS
from shaderlink.hlsl.slicer.tokens import (
    after_angles,
    after_template_header,
    is_name,
    names_in,
    outer_places,
    outer_tokens,
)

GLOBALS = "$Globals"  # Loose uniforms share this buffer, so each declares and mentions its name.


class Form(NamedTuple):
    """What is known of a declaration from its form."""

    kind: Kind
    noun: str
    declares: tuple[str, ...]  # Its own name is the first. Of an OTHER there may be too many.
    needs_facts: tuple[str, ...] = ()  # Its initializers fold only if these hold. See `folding.py`.
    facts: tuple[str, ...] = ()  # What holds of the constants that it declares.
    hides_builtin_type: bool = False


_RESOURCE = re.compile(
    r"(?:RW|RasterizerOrdered|Feedback)?Texture(?:[123]D|Cube)(?:MS)?(?:Array)?|Sampler(?:Comparison)?State"
    r"|(?:RW|RasterizerOrdered|Append|Consume|Constant|Texture)?(?:Structured|ByteAddress)?Buffer"
    r"|RaytracingAccelerationStructure"
)
_KEYWORDS = frozenset({"bool", "double", "float", "int", "void"})  # `(float)` is a cast; `(float4)` could be a name
_LETTERS = {
    **dict.fromkeys(("struct", "class"), "S"),
    **dict.fromkeys(BUFFERS, "B"),
    **dict.fromkeys(("export", "extern", "operator", "union", "interface", "friend", "__attribute__"), "?"),
    **{"enum": "E", "typedef": "D", "template": "T", "using": "U", "namespace": "N", "::": "@"},
    **{each: each for each in "()[]{}=,;:"},
}

# A declaration's outline has a letter for each token outside brackets: `w` for a word, and the rest as above. Template
# lists and initializers are left out.
_ATTRIBUTES, _NAME, _SUFFIXES = r"(?:\[\])*", r"@?w(?:@w)*", r"(?::w(?:\(\))?)*"
_DECLARATORS = rf"(?P<names>w(?:\[\])*{_SUFFIXES}=?(?:,w(?:\[\])*{_SUFFIXES}=?)*);"
_FORMS = {
    noun: re.compile(pattern)
    for noun, pattern in {
        "variable": rf"{_ATTRIBUTES}w*{_NAME}{_DECLARATORS}",
        "struct": rf"T?S{_ATTRIBUTES}(?P<names>w)(?:(?::w*{_NAME}(?:,w*{_NAME})*)?\{{\}})?;",
        "buffer": rf"{_ATTRIBUTES}B(?P<names>w){_SUFFIXES}\{{\}}",
        "enum": r"ES?(?P<names>w?)(?::w+)?\{\};",
        "typedef": rf"D(?:w*{_NAME}|Sw?\{{\}}){_DECLARATORS}",
        "alias": r"T?U(?P<names>w)=;",
        "function": rf"T?{_ATTRIBUTES}w*{_NAME}(?:w@)*(?P<names>w)\(\)w?{_SUFFIXES}(?:\{{\}}|;)",
        "namespace": r"N(?P<names>w?)\{",
    }.items()
}


def _outline(tokens: list[str]) -> tuple[str, list[int]]:
    """The letters, and the place of each in `tokens`."""
    places = outer_places(tokens)
    outer, kept, index = [tokens[place] for place in places], [], 0
    while index < len(outer):
        if outer[index] == "<":
            if (end := after_angles(outer, index)) == index:
                return "?", []
            index = end
            continue
        kept.append(places[index])
        index += 1
        if outer[index - 1] == "=":
            index = next((each for each in range(index, len(outer)) if outer[each] in (",", ";")), len(outer))
    return "".join([_LETTERS.get(word := tokens[place]) or ("w" if is_name(word) else "?") for place in kept]), kept


def _declarators(match: re.Match[str]) -> list[range]:
    """The letters of each declarator."""
    start = match.start("names")
    return [range(start + each.start(), start + each.end()) for each in re.finditer("[^,]+", match["names"])]


def _variables(tokens: list[str], match: re.Match[str], places: list[int]) -> Form:
    letters, declarators = match.string, _declarators(match)
    *qualifiers, type_name = (tokens[place] for place in places[: match.start("names")])
    names, needed, facts, folds = [], set[str](), [], True
    for each in declarators:
        names.append(name := tokens[places[each.start]])
        if letters[each[-1]] == "=":
            whole_type = "" if letters[each.start + 1] == "[" else type_name
            initializer = tokens[places[each[-1]] + 1 : places[each.stop]]
            found = facts_needed(initializer, whole_type)
            folds, needed = folds and found is not None, needed | (found or set())
            if {"static", "const"} <= set(qualifiers):
                facts += facts_of_constant(name, whole_type, initializer)
    if {"static", "groupshared"}.isdisjoint(qualifiers) and ("::" in qualifiers or not _RESOURCE.fullmatch(type_name)):
        names.append(GLOBALS)
    if not folds:
        return Form(Kind.OTHER, "variable", tuple(names))
    return Form(Kind.DATA, "variable", tuple(names), tuple(needed), tuple(facts))


def _buffer(name: str, body: list[str]) -> Form | None:
    """A buffer's members are global."""
    ends = [place + 1 for place in outer_places(body) if body[place] == ";"]
    members = [_recognize(body[start:end]) for start, end in itertools.pairwise([0, *ends])]
    known = [each for each in members if each and each.kind in (Kind.DATA, Kind.TYPE)]
    if len(known) < len(members) or len(body) != (ends[-1] if ends else 0):
        return None
    names = [each for member in known for each in member.declares if each != GLOBALS]
    needed = {each for member in known for each in member.needs_facts}
    return Form(Kind.DATA, "buffer", (name, *names), tuple(needed))


def _has_parameters(inside: list[str]) -> bool:
    """Whether these are a prototype's parameters. In `float x(y);` they may be an initializer."""
    if not inside or inside == ["void"]:
        return True
    is_typed = NUMERIC.fullmatch(inside[0]) and inside[1:2] != ["("]
    return bool(is_typed or _RESOURCE.fullmatch(inside[0]) or (len(inside) > 1 and all(map(is_name, inside[:2]))))


def _recognize(tokens: list[str]) -> Form | None:
    letters, places = _outline(tokens)
    if letters in (";", "}"):
        return Form(Kind.TYPE, "", ())
    for noun, pattern in _FORMS.items():
        if not (match := pattern.fullmatch(letters)):
            continue
        if noun == "variable":
            return _variables(tokens, match, places)
        names = tuple(tokens[places[each.start]] for each in _declarators(match))
        body = tokens[places[letters.find("{")] + 1 : places[letters.find("}")]]
        if noun == "buffer":
            return _buffer(names[0], body)
        if noun == "enum":
            outer = [",", *outer_tokens(body)]
            values = tuple(name for before, name in itertools.pairwise(outer) if before == "," and is_name(name))
            return Form(Kind.DATA, noun, names + values, facts=facts_of_enumerators(values))
        if noun == "function":
            opener = letters.index("(")
            if letters.endswith("}"):
                return Form(Kind.FUNCTION, noun, names)
            is_prototype = _has_parameters(tokens[places[opener] + 1 : places[opener + 1]])
            return Form(Kind.TYPE, noun, names) if is_prototype else None
        has_storage = "static" in tokens or "enum" in tokens
        return Form(Kind.DATA if has_storage else Kind.TYPE, noun, (*names, *_record_names(tokens)))
    return None


def _record_names(tokens: list[str]) -> list[str]:
    """The names after `struct` and its like. A template's `class T` declares nothing outside it."""
    triples = zip(["", *tokens], tokens, tokens[1:], strict=False)
    return [
        name
        for before, keyword, name in triples
        if (keyword in RECORDS or keyword in BUFFERS) and before not in ("<", ",") and is_name(name)
    ]


def _maybe_declared(tokens: list[str]) -> set[str]:
    if "enum" in tokens:
        return names_in(tokens)
    declared = set(_record_names(tokens))
    if not BUFFERS.isdisjoint(tokens):  # A buffer's members are global, and it may even hold functions.
        tokens = [";" if token in ("{", "}") else token for token in tokens]
    outer = after_template_header(outer_tokens(tokens))
    in_initializer = False
    for previous, token, following in zip([";", *outer], outer, [*outer[1:], ";"], strict=False):
        in_initializer = token == "=" or (in_initializer and token not in (",", ";"))
        # A name that another name follows is a type or a qualifier, and one after `<` is a template's argument.
        if not in_initializer and previous != "<" and is_name(token) and not is_name(following):
            declared.add(token)
    # A declarator may stand in parentheses, as in `float (x);`
    head = list(itertools.takewhile(lambda token: token != "{", tokens))
    triples = zip(head, head[1:], head[2:], strict=False)
    return declared | {name for left, name, right in triples if left == "(" and right in (")", "[", "(")} - _KEYWORDS


def form_of(tokens: list[str]) -> Form:
    if (form := _recognize(tokens)) is None:
        may_be_a_uniform = [GLOBALS] if tokens[-1] in (";", "}") and _outline(tokens)[0][-4:] != "(){}" else []
        form = Form(Kind.OTHER, "", (*sorted(_maybe_declared(tokens)), *may_be_a_uniform))
    may_be_a_type = form.noun not in ("variable", "buffer", "function")
    if may_be_a_type and any(_RESOURCE.fullmatch(each) or NUMERIC.fullmatch(each) for each in form.declares):
        # What looks like a resource after this may be a loose uniform.
        return Form(Kind.OTHER, form.noun, (*form.declares, GLOBALS), hides_builtin_type=True)
    return form
