"""The grammar of the declarations that may be left out of a slice, and what is known of each from its form.

A declaration is recognized only if all of it fits, apart from a function's body and the inside of an expression.
Anything else stays in every slice, and is taken to declare every name in it.
"""

from __future__ import annotations

import itertools

from msgspec import Struct, structs

from shaderlink.hlsl.slicer import bodies, folding, words
from shaderlink.hlsl.slicer.parts import Kind
from shaderlink.hlsl.slicer.reader import Reader, Type, UnrecognizedError
from shaderlink.hlsl.slicer.tokens import names_in

# Uniforms outside any `cbuffer` share this buffer. Each counts as declaring and mentioning its name, so that reaching
# one of them reaches them all.
GLOBALS = "$Globals"
UNKNOWN_TYPE = ("?",)
OPERATOR = "operator"

_RECORDS = ("struct", "class")
_MAX_NESTING = 16
_AFTER_A_NEW_NAME = frozenset(";,{:=[)")
_PLAIN_DATA_QUALIFIERS = frozenset(
    ["static", "const", "uniform", "groupshared", "row_major", "column_major", "snorm", "unorm", "globallycoherent"]
)
_PLAIN_FUNCTION_QUALIFIERS = frozenset(
    ["static", "const", "inline", "precise", "row_major", "column_major", "snorm", "unorm", "typename"]
)


class Form(Struct, frozen=True):
    """What is known of a declaration from its tokens alone."""

    kind: Kind
    noun: str = ""  # Such as `function`. The noun is empty for a declaration that is not recognized or has no name.
    declares: tuple[str, ...] = ()  # The names that it declares. The first is its own.
    holds: tuple[tuple[str, ...], ...] = ()  # For each variable, field or base in it, the names in that one's type.
    resource: tuple[str, ...] = ()  # The tokens of its type, if it is a resource.
    needs_facts: tuple[tuple[str, int], ...] = ()  # What its initializers need in order to fold. See `folding.py`.
    facts: tuple[tuple[str, int], ...] = ()  # What `folding.py` may assume of the constants that it declares.
    prototypes: tuple[str, ...] = ()  # The functions and structs that it declares and does not define.
    # The declaration can decide whether later code compiles without being named there, as `using namespace x;` can.
    is_ambient: bool = False
    is_recognized: bool = True
    attributes: tuple[str, ...] = ()
    has_register: bool = False  # Each resource or buffer that it declares has a `register`.


def _kept_unless(is_harmless: bool, form: Form) -> Form:
    """The form as it is if `is_harmless`, and otherwise marked to stay in every slice."""
    return form if is_harmless else structs.replace(form, kind=Kind.OTHER)


def _template_parameters(reader: Reader) -> tuple[str, ...] | None:
    """The names of the parameters, or None if no `template <...>` stands here."""
    if not reader.accept("template"):
        return None
    header = reader.angles()
    return tuple(name for name, after in itertools.pairwise(header) if after in (",", ">", "="))


def _function_name(reader: Reader) -> str:
    """Step over a function's name and return it. If no function is here, return "" and stay in place."""
    start, scoped = reader.position, [] if reader.peek() == OPERATOR else reader.scoped_name()
    reader.accept("::")
    if reader.accept(OPERATOR):
        if reader.peek() == "(":  # These brackets are part of the name `operator()`.
            reader.plain_brackets("(")
        while reader.peek() not in ("(", ";", "{", ""):
            reader.position += 1
        return OPERATOR
    if reader.peek() != "(":
        reader.position = start
        return ""
    last_part, name = Reader(scoped), ""
    while not last_part.is_at_end:  # In `Box<T>::get<U>` the name is `get`.
        while last_part.accept("::", "template"):
            pass
        name = last_part.name()
        if last_part.peek() == "<":
            last_part.angles()
    return name


def _has_parameters(inside: list[str]) -> bool:
    """Whether the tokens in brackets are surely parameters. In `float x(y);` they may be an initializer."""
    if not inside or inside == ["void"]:
        return True
    (reader := Reader(inside)).attributes()
    first = reader.type()
    return bool(first.qualifiers) or reader.has_name() or (words.is_builtin_type(inside[0]) and reader.peek() != "(")


def _function_head(reader: Reader) -> list[str]:
    """Step from a function's name to its body or its semicolon, and return its parameters."""
    parameters = reader.plain_brackets("(")
    reader.array_sizes()
    reader.accept("const")
    reader.annotations()
    return parameters


def _function(reader: Reader, name: str, *, is_member: bool) -> Form:
    parameters = _function_head(reader)
    if reader.accept(";"):
        if not (is_member or _has_parameters(parameters)):
            raise UnrecognizedError
        return Form(Kind.TYPE, "function", (name,), prototypes=(name,))
    body = reader.brackets("{")
    if bodies.may_declare_outside(body):
        raise UnrecognizedError
    return _kept_unless(bodies.has_only_harmless_types(body), Form(Kind.FUNCTION, "function", (name,)))


def _variables(reader: Reader, written: Type) -> Form:
    names, needed, facts, folds = [], list[tuple[str, int]](), [], True
    has_own_storage = not written.qualifiers.isdisjoint({"static", "groupshared"})
    is_resource = bool(words.RESOURCE.fullmatch(written.tokens[0])) and not has_own_storage
    declarators = reader.declarators()
    for name, is_array, initializer, _ in declarators:
        names.append(name)
        if initializer is not None:
            whole_type = "" if is_array or written.tokens[1:] else written.tokens[0]
            found = None if is_resource else folding.facts_needed(initializer, whole_type)
            folds, needed = folds and found is not None, needed + (found or [])
            if {"static", "const"} <= written.qualifiers:
                facts.append((name, folding.facts_of_constant(whole_type, initializer)))
    if not (is_resource or has_own_storage):
        names.append(GLOBALS)
    form = Form(
        Kind.DATA,
        "variable",
        tuple(names),
        holds=(written.names[1:] if is_resource else written.names,),
        resource=tuple(written.tokens) if is_resource else (),
        needs_facts=tuple(needed),
        facts=tuple(facts),
        has_register=is_resource and all(each.has_register for each in declarators),
    )
    return _kept_unless(folds and written.qualifiers <= _PLAIN_DATA_QUALIFIERS, form)


def _function_or_variables(reader: Reader, *, is_member: bool, is_template: bool) -> Form:
    start, qualifiers = reader.position, reader.qualifiers()
    if reader.peek() == OPERATOR:  # A conversion has no type before it.
        written = Type(frozenset(qualifiers), [])
    else:
        reader.position = start
        written = reader.type()
    if name := _function_name(reader):
        form = _function(reader, name, is_member=is_member)
        # Code uses an operator without naming it, so we cannot tell whether one outside a struct is reached.
        is_found_by_name = name != OPERATOR or is_member
        return _kept_unless(is_found_by_name and written.qualifiers <= _PLAIN_FUNCTION_QUALIFIERS, form)
    if is_template:
        raise UnrecognizedError
    if not is_member:
        return _variables(reader, written)
    names = tuple(each.name for each in reader.declarators())
    if "static" in written.qualifiers:
        return Form(Kind.DATA, "variable", names)
    return Form(Kind.TYPE, "variable", names, holds=(written.names,))


def _members(tokens: list[str], *, is_member: bool, depth: int) -> list[Form]:
    if depth >= _MAX_NESTING:
        raise UnrecognizedError
    reader, found = Reader(tokens), []
    while not reader.is_at_end:
        found.append(_declaration(reader, is_member=is_member, depth=depth + 1))
    return found


def _buffer(reader: Reader, depth: int) -> Form:
    """Read a `cbuffer` or a `tbuffer` from its name on. Its members are global names, so it declares those too."""
    name = reader.name()
    has_register = reader.annotations()
    members = [each for each in _members(reader.brackets("{"), is_member=False, depth=depth) if each.declares]
    if any(each.noun != "variable" for each in members):
        raise UnrecognizedError
    form = Form(
        Kind.DATA,
        "buffer",
        (name, *(each for member in members for each in member.declares if each != GLOBALS)),
        holds=tuple(each for member in members for each in member.holds),
        needs_facts=tuple(each for member in members for each in member.needs_facts),
        has_register=has_register,
    )
    return _kept_unless(all(each.kind is Kind.DATA and not each.resource for each in members), form)


def _record(reader: Reader, parameters: tuple[str, ...] | None, depth: int) -> Form:
    """Read a struct or a class from its name to its closing brace. An unnamed one declares no name."""
    is_harmless = reader.attributes().are_harmless
    names = (reader.name(),) if reader.has_name() else ()
    if parameters is not None and reader.peek() == "<":
        reader.angles()
    if names and reader.peek() == ";":
        return _kept_unless(is_harmless, Form(Kind.TYPE, "struct", names, prototypes=names))
    bases: list[tuple[str, ...]] = []
    while reader.accept("," if bases else ":"):
        bases.append(Type(frozenset(), reader.scoped_name()).names)
    members = _members(reader.brackets("{"), is_member=True, depth=depth)
    inner = {*(parameters or ()), *(name for each in members if each.noun != "function" for name in each.declares)}
    inner -= {name for each in members if each.holds and each.noun == "variable" for name in each.declares}
    held = (*bases, *(each for member in members for each in member.holds))
    form = Form(
        Kind.DATA if any(each.kind is Kind.DATA for each in members) else Kind.TYPE,
        "struct",
        names,
        holds=tuple(tuple(name for name in each if name not in inner) for each in held),
        prototypes=tuple(name for each in members for name in each.prototypes),
    )
    return _kept_unless(is_harmless and all(each.kind is not Kind.OTHER for each in members), form)


def _record_and_variables(reader: Reader, parameters: tuple[str, ...] | None, *, is_member: bool, depth: int) -> Form:
    record = _record(reader, parameters, depth)
    if record.declares and reader.accept(";"):
        return record
    if not is_member:
        raise UnrecognizedError
    if not reader.accept(";"):
        reader.declarators()
    # The names of all unnamed types collide in LLVM, so one that is not used can renumber another.
    return structs.replace(record, holds=(*record.holds, () if record.declares else UNKNOWN_TYPE))


def _enum(reader: Reader) -> Form:
    reader.accept(*_RECORDS)
    names = [reader.name()] if reader.has_name() else []
    if reader.accept(":"):
        reader.type()
    inside, values = Reader(reader.brackets("{")), []
    while not inside.is_at_end:
        values.append(inside.name())
        if inside.accept("="):
            inside.expression()
        if not inside.is_at_end:
            inside.expect(",")
    reader.expect(";")
    # DXC does not fold the conversion of an enumerator to a float.
    return Form(Kind.DATA, "enum", (*names, *values), facts=tuple((each, folding.IS_INTEGER) for each in values))


def _typedef(reader: Reader, depth: int) -> Form:
    if reader.accept(*_RECORDS):
        record = _record(reader, None, depth)
        declarators = reader.declarators()
        # `typedef struct { } Light;` names the struct, and `typedef struct { } Lights[2];` does not.
        unnamed = () if record.declares or not declarators[0].is_array else (UNKNOWN_TYPE,)
        names = (*(each.name for each in declarators), *record.declares)
        return structs.replace(record, declares=names, holds=(*record.holds, *unnamed))
    written = reader.type()
    return Form(Kind.TYPE, "typedef", tuple(each.name for each in reader.declarators()), holds=(written.names,))


def _using(reader: Reader, parameters: tuple[str, ...] | None) -> Form:
    if reader.peek(1) != "=":
        reader.accept("namespace")
        reader.scoped_name()
        reader.expect(";")
        return Form(Kind.OTHER, is_ambient=True)
    name = reader.name()
    reader.expect("=")
    held = tuple(each for each in reader.type().names if each not in (parameters or ()))
    reader.array_sizes()
    reader.expect(";")
    return Form(Kind.TYPE, "typedef", (name,), holds=(held,))


def _declaration(reader: Reader, *, is_member: bool = False, depth: int = 0) -> Form:
    if reader.accept(";"):
        return Form(Kind.TYPE)
    start, parameters = reader.position, _template_parameters(reader)
    has_default = "=" in reader.tokens[start : reader.position]
    _template_parameters(reader)  # A member template that is defined outside its class template has two lists.
    attributes = reader.attributes()
    keywords: tuple[str, ...] = (*_RECORDS, "using")
    if parameters is None:
        keywords += ("cbuffer", "tbuffer", "enum", "typedef")  # None of these can be a template.
    match reader.accept(*keywords):
        case "struct" | "class":
            form = _record_and_variables(reader, parameters, is_member=is_member, depth=depth)
        case "using":
            form = _using(reader, parameters)
        case "cbuffer" | "tbuffer" if not is_member:
            form = _buffer(reader, depth)
        case "enum":
            form = _enum(reader)
        case "typedef":
            form = _typedef(reader, depth)
        case "":
            form = _function_or_variables(reader, is_member=is_member, is_template=parameters is not None)
        case _:
            raise UnrecognizedError
    if has_default and form.noun != "function":  # A parameter's default may be a type of any kind.
        form = structs.replace(form, holds=(*form.holds, UNKNOWN_TYPE))
    if attributes.names:
        form = structs.replace(form, attributes=attributes.names)
    return _kept_unless(attributes.are_harmless, form)


def _namespace(reader: Reader) -> Form:
    names = Type(frozenset(), reader.scoped_name()).names
    reader.expect("{")
    return Form(Kind.TYPE, "namespace", names)


def _recognize(tokens: list[str]) -> Form:
    reader = Reader(tokens)
    if reader.accept("}"):
        form = Form(Kind.TYPE)
    else:
        form = _namespace(reader) if reader.accept("namespace") else _declaration(reader)
    # After `typedef float Texture2D;`, what looks like a resource is none.
    hides_a_builtin_type = form.noun not in ("variable", "buffer", "function") and any(
        map(words.is_builtin_type, form.declares)
    )
    if hides_a_builtin_type or not reader.is_at_end:
        raise UnrecognizedError
    return form


def _unrecognized(tokens: list[str]) -> Form:
    """The form of a declaration that does not fit the grammar, which is taken to declare every name in it.

    The name of a built-in type counts only where a new type's name could stand, as in `typedef float Texture2D;`.
    """
    names = {each for each in names_in(tokens) - words.KEYWORDS if not words.is_builtin_type(each)}
    if not words.DECLARES_A_TYPE.isdisjoint(tokens):
        pairs = itertools.pairwise(tokens)
        names |= {name for name, after in pairs if after in _AFTER_A_NEW_NAME and words.is_builtin_type(name)}
    declares = (*sorted(names), GLOBALS)
    return Form(Kind.OTHER, "", declares, prototypes=declares, is_ambient=True, is_recognized=False)


def form_of(tokens: list[str]) -> Form:
    """The form of one declaration. One with a pragma affects all later code, and stays in every slice."""
    code = [each for each in tokens if each[0] != "#" or each == "#"]
    try:
        form = _recognize(code) if code else Form(Kind.OTHER)
    except UnrecognizedError:
        return _unrecognized(code)
    return form if len(code) == len(tokens) else structs.replace(form, kind=Kind.OTHER, is_ambient=True)


def ends_with_its_braces(head: list[str]) -> bool:
    """Whether these tokens, before a `{`, are the head of a function or a buffer, which needs no `;` after its `}`."""
    try:
        _declaration(Reader([*head, "{", "}"]))
    except UnrecognizedError:
        return False
    return True
