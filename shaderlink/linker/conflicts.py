"""Finds names that mean different things in two libraries. DXC's linker would silently merge the two."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from shaderlink.ir import Module, Symbol
from shaderlink.ir import dx_metadata as dx
from shaderlink.ir.layouts import Json, Layouts, has_16_bit_types, struct_in, type_name
from shaderlink.ir.module import string
from shaderlink.ir.reflection import describe
from shaderlink.ir.tokens import Tokens, unquote

# DXC's own types, and the types that it names itself, such as `struct.anon` or `struct.Light.0`.
_NOT_NAMED_BY_THE_AUTHOR = re.compile(r"dx\.|class\.matrix\.|.*\banon\b|.*\.\d+$")
_SLANG_SUFFIX = re.compile(r"_\d+$")


class _Layout(NamedTuple):
    """A layout as text, without and with member names. A stripped library has only the one without."""

    without_names: str
    with_names: str


class Used(NamedTuple):
    """The part of one library that ends up in a link."""

    code: Module
    reflection: Module
    symbols: set[Symbol]


def _spelled(members: list[Json], *, with_offsets: bool) -> str:
    """Members as text for comparing and for messages, such as `{ float4 colour at 0; }`."""

    def one(member: Json) -> str:
        kind = _spelled(member["members"], with_offsets=with_offsets) if "members" in member else member["type"]
        ending = "".join(f"[{count}]" for count in member.get("array", ()))
        ending += f" : {member['bit_width']}" if "bit_width" in member else ""
        ending += f" at {member['offset']}" if with_offsets else ""
        if member.get("row_major"):
            kind = f"row_major {kind}"
        return f"{kind} {_SLANG_SUFFIX.sub('', member['name'])}{ending};"

    return f"{{ {' '.join(map(one, members))} }}" if members else ""


def _expanded(layouts: Layouts, llvm_type: str) -> str:
    """An LLVM type with each struct replaced by its fields, so that it can be compared without any names."""
    if not (struct := struct_in(llvm_type)):
        return llvm_type
    fields = ", ".join(_expanded(layouts, each) for each in layouts.fields(struct))
    return llvm_type.replace(struct, f"{{ {fields} }}", 1)


def _used_records(used: Used) -> Iterator[list[str]]:
    names = {each.name for each in used.symbols}
    records = (record for of_class in dx.resources(used.code) for record in of_class)
    return (each for each in records if not names.isdisjoint(Tokens.of(each[dx.RESOURCE_SYMBOL]).symbols()))


def _resources(used: Used) -> Iterator[tuple[str, _Layout]]:
    layouts, described = Layouts(used.code), {each["name"]: each for each in describe(used.reflection)["resources"]}
    for record in _used_records(used):
        if resource := described.get(string(record[dx.RESOURCE_NAME])):
            kind = f"RW{resource['kind']}" if resource["class"] == "uav" else resource["kind"]
            if resource["count"] != 1:
                kind += f"[{resource['count'] or ''}]"
            members = _spelled(resource.get("members", []), with_offsets=True)
            content = _expanded(layouts, struct_in(record[dx.RESOURCE_SYMBOL]))
            yield resource["name"], _Layout(f"{kind} {content}", members and f"{kind} {members}")


def _types(used: Used) -> Iterator[tuple[str, _Layout]]:
    layouts, reflected = Layouts(used.code), Layouts(used.reflection)
    pending = [word for symbol in used.symbols for word in symbol.words if word[0] == "%"]
    pending += [struct_in(record[dx.RESOURCE_SYMBOL]) for record in _used_records(used)]
    seen: set[str] = set()
    while pending:
        if (struct := pending.pop()) in layouts.types and struct not in seen:
            seen.add(struct)
            pending += layouts.types[struct].words
    for struct in sorted(seen):
        name = unquote(struct)
        if re.match(r"(?:hostlayout\.)?(?:struct|class)\.", name) and not _NOT_NAMED_BY_THE_AUTHOR.match(name):
            yield struct, _Layout(_expanded(layouts, struct), _spelled(reflected.members(struct), with_offsets=False))


def _differing(by_library: Mapping[str, Iterable[tuple[str, _Layout]]]) -> Iterator[tuple[str, str]]:
    """Yield each name whose layout differs between libraries, with lines that show its layout in each."""
    by_name: dict[str, dict[str, _Layout]] = {}
    for library, layouts in by_library.items():
        for name, layout in layouts:
            by_name.setdefault(name, {})[library] = layout
    for name, places in by_name.items():
        for shown in (
            {where: each.with_names for where, each in places.items() if each.with_names},
            {where: each.without_names for where, each in places.items()},
        ):
            if len(set(shown.values())) > 1:
                yield name, "".join(f"\n  in '{where}': {layout}" for where, layout in shown.items())
                break


def _uses_16_bits(used: Used) -> bool:
    return any(not {"half", "i16"}.isdisjoint(each.words) for each in used.symbols if each.is_definition)


def conflicts(libraries: Mapping[str, Used], leading: str) -> list[str]:
    """Describe each conflict. `leading` names the library whose settings the linker gives to the result."""
    problems = [
        f"the resource '{name}' has different layouts:{both}"
        + ("\n  Loose globals share that buffer; put them into a cbuffer with a name." if name == "$Globals" else "")
        for name, both in _differing({name: _resources(each) for name, each in libraries.items()})
    ]
    problems = problems or [
        f"the type '{type_name(struct)}' has different layouts:{both}"
        for struct, both in _differing({name: _types(each) for name, each in libraries.items()})
    ]
    is_native = has_16_bit_types(libraries[leading].code)
    for name, each in libraries.items():
        if has_16_bit_types(each.code) != is_native and _uses_16_bits(each):
            with_it, without = (leading, name) if is_native else (name, leading)
            problems.append(
                f"'{with_it}' has 16-bit types and '{without}' has minimum precision, and a link has only one of the "
                f"two; compile '{without}' with -enable-16bit-types"
            )
    return problems
