"""DXIL's `!dx.*` metadata, as DxilMetadataHelper.h in DXC lays it out."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from shaderlink.ir.entities import Function
from shaderlink.ir.module import Module, integer, string
from shaderlink.ir.tokens import Tokens, quote

ENTRY_POINTS, RESOURCES, TYPE_ANNOTATIONS, SUBOBJECTS = (
    "!dx.entryPoints", "!dx.resources", "!dx.typeAnnotations", "!dx.subobjects",
)  # fmt: skip
RESOURCE_CLASSES = ("srv", "uav", "cbuffer", "sampler")

# Operands of an entry record and of a resource record.
ENTRY_FUNCTION, ENTRY_NAME, ENTRY_SIGNATURES, ENTRY_RESOURCES, ENTRY_PROPERTIES = range(5)
RESOURCE_ID, RESOURCE_SYMBOL, RESOURCE_NAME, RESOURCE_SPACE, RESOURCE_REGISTER, RESOURCE_COUNT = range(6)
# Tags of an entry's properties, and of the two lists of type annotations.
SHADER_FLAGS, HULL_STATE, THREAD_COUNTS, SHADER_KIND, MESH_STATE, AMPLIFICATION_STATE = 0, 3, 4, 8, 9, 10
ROOT_SIGNATURE = 12
STRUCTS, FUNCTIONS = 0, 1

_ASSOCIATION, _HIT_GROUP = 8, 11

Value = int | str | bytes | tuple["Value", ...]


def is_dxil(module: Module) -> bool:
    return "!dx.shaderModel" in module.metadata


def pairs(operands: list[str]) -> list[tuple[str, str]]:
    return list(zip(operands[::2], operands[1::2], strict=False))


def tagged(module: Module, reference: str) -> dict[int, str]:
    """Read a node of alternating tags and values, such as `!{i32 0, i64 8, i32 4, !5}`, into values by tag."""
    return {integer(tag): value for tag, value in pairs(module.operands(reference))}


def _tagged_node(module: Module, values: dict[int, str]) -> str:
    return (
        module.new_node(item for tag, value in values.items() for item in (f"i32 {tag}", value)) if values else "null"
    )


@dataclass
class Entry:
    """A record of `!dx.entryPoints`. In a library, the first record has no function and describes the module."""

    reference: str
    operands: list[str]
    function: Function | None
    properties: dict[int, str]

    @property
    def name(self) -> str:
        return string(self.operands[ENTRY_NAME])


def entries(module: Module) -> list[Entry]:
    found = []
    for reference in module.operands(ENTRY_POINTS):
        operands = module.operands(reference)
        operands += ["null"] * (ENTRY_PROPERTIES + 1 - len(operands))
        target = module.resolve_operand(operands[ENTRY_FUNCTION])
        function = target if isinstance(target, Function) else None
        found.append(Entry(reference, operands, function, tagged(module, operands[ENTRY_PROPERTIES])))
    return found


def set_entry_operand(module: Module, entry: Entry, index: int, operand: str) -> None:
    entry.operands[index] = operand
    module.metadata[entry.reference].operands = entry.operands


def set_property(module: Module, entry: Entry, tag: int, value: str | None) -> None:
    if value is None:
        entry.properties.pop(tag, None)
    else:
        entry.properties[tag] = value
    set_entry_operand(module, entry, ENTRY_PROPERTIES, _tagged_node(module, entry.properties))


def patch_constant_functions(module: Module) -> set[Function]:
    states = (module.operands(entry.properties.get(HULL_STATE, "null")) for entry in entries(module))
    targets = (module.resolve_operand(state[0]) for state in states if state)
    return {target for target in targets if isinstance(target, Function)}


def toggle_shader_flags(module: Module, bits: int) -> None:
    for entry in entries(module)[:1]:
        flags = integer(entry.properties.get(SHADER_FLAGS, "0")) ^ bits
        set_property(module, entry, SHADER_FLAGS, f"i64 {flags}" if flags else None)


def resources(module: Module) -> list[list[list[str]]]:
    """For each of RESOURCE_CLASSES, the operands of each of its records."""
    lists = [each for table in module.operands(RESOURCES) for each in module.operands(table)]
    return [[module.operands(record) for record in module.operands(each)] for each in lists]


def set_resources(module: Module, by_class: list[list[list[str]]]) -> None:
    lists = [
        module.new_node([module.new_node(each) for each in records]) if records else "null" for records in by_class
    ]
    table = module.new_node(lists) if any(by_class) else "null"
    module.set_named(RESOURCES, [table] if any(by_class) else [])
    for entry in entries(module):
        if entry.operands[ENTRY_RESOURCES] != "null":
            set_entry_operand(module, entry, ENTRY_RESOURCES, table)


def type_annotations(module: Module, tag: int) -> list[tuple[str, str]]:
    """Pairs of a struct or a function and its annotation."""
    lists = (module.operands(each) for each in module.operands(TYPE_ANNOTATIONS))
    return [pair for each in lists if each and integer(each[0]) == tag for pair in pairs(each[1:])]


def set_annotations(module: Module, tag: int, annotated: list[tuple[str, str]]) -> None:
    if annotated == type_annotations(module, tag):
        return
    lists = {integer(module.operands(each)[0]): each for each in module.operands(TYPE_ANNOTATIONS)}
    lists.pop(tag, None)
    if annotated:
        lists[tag] = module.new_node([f"i32 {tag}", *(operand for pair in annotated for operand in pair)])
    module.set_named(TYPE_ANNOTATIONS, [lists[each] for each in sorted(lists)])


def drop_function_annotations(module: Module, symbols: set[str]) -> None:
    kept = [pair for pair in type_annotations(module, FUNCTIONS) if symbols.isdisjoint(Tokens.of(pair[0]).symbols())]
    set_annotations(module, FUNCTIONS, kept)


def _operand(module: Module, value: Value) -> str:
    if isinstance(value, tuple):
        return module.new_node([_operand(module, each) for each in value])
    if isinstance(value, bytes):
        return module.new_node([f"[{len(value)} x i8] c{quote(value)}"])
    return f"i32 {value}" if isinstance(value, int) else f"!{quote(value)}"


def set_subobjects(module: Module, subobjects: Iterable[tuple[Value, ...]]) -> None:
    module.set_named(SUBOBJECTS, [_operand(module, each) for each in subobjects])


def map_subobject_exports(module: Module, function: Callable[[str, str], str]) -> None:
    """Replace each shader name in a hit group or an association with `function(subobject, name)`."""
    for reference in module.operands(SUBOBJECTS):
        operands = module.operands(reference)
        owner, kind = string(operands[0]), integer(operands[1])
        if kind not in (_HIT_GROUP, _ASSOCIATION):
            continue
        names = [string(each) for each in (operands[3:] if kind == _HIT_GROUP else module.operands(operands[3]))]
        mapped = [function(owner, name) if name else name for name in names]
        if mapped != names:
            words = [f"!{quote(name)}" for name in mapped]
            module.metadata[reference].operands = operands[:3] + (
                words if kind == _HIT_GROUP else [module.new_node(words)]
            )
