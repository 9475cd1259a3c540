"""Ray-tracing subobjects, which a container holds only in its RDAT part (DxilRuntimeReflection.h in DXC)."""

from __future__ import annotations

import struct

from shaderlink.dxil.container import ContainerError, Parts

_STRINGS, _INDEXES, _BYTES, _SUBOBJECTS = 1, 2, 5, 6
_ROOT_SIGNATURES, _ASSOCIATION, _HIT_GROUP = (1, 2), 8, 11
_INTEGER_COUNTS = {0: 1, 9: 2, 10: 1, 12: 2}  # For each of the four kinds of configuration, how many integers it has.
_NONE = 0xFFFFFFFF

Subobject = tuple[int | str | bytes | tuple[str, ...], ...]


def _words(data: bytes, offset: int, count: int) -> tuple[int, ...]:
    return struct.unpack_from(f"<{count}I", data, offset)


def _subobject(record: bytes, tables: dict[int, bytes]) -> Subobject:
    def text(offset: int) -> str:
        strings = tables[_STRINGS]
        return strings[offset : strings.index(b"\0", offset)].decode(errors="surrogateescape")

    kind, name, *fields = _words(record, 0, 6)
    if kind in _INTEGER_COUNTS:
        return (text(name), kind, *fields[: _INTEGER_COUNTS[kind]])
    if kind in _ROOT_SIGNATURES:
        return (text(name), kind, tables[_BYTES][fields[0] : fields[0] + fields[1]], "")
    if kind == _ASSOCIATION:
        indexes, start = tables.get(_INDEXES, b""), 4 * fields[1]
        exports = () if fields[1] == _NONE else _words(indexes, start + 4, _words(indexes, start, 1)[0])
        return (text(name), kind, text(fields[0]), tuple(map(text, exports)))
    if kind == _HIT_GROUP:
        any_hit, closest_hit, intersection = map(text, fields[1:])
        return (text(name), kind, fields[0], intersection, any_hit, closest_hit)
    raise ContainerError(f"subobject '{text(name)}' is of kind {kind}, which this shaderlink cannot keep")


def read_subobjects(parts: Parts) -> list[Subobject]:
    """List the subobjects, each as the operands of its `!dx.subobjects` node: name, kind, then the kind's fields."""
    if "RDAT" not in parts:
        return []
    data = parts["RDAT"]
    try:
        tables = {}
        for offset in _words(data, 8, _words(data, 4, 1)[0]):
            kind, size = _words(data, offset, 2)
            tables[kind] = data[offset + 8 : offset + 8 + size]
        if _SUBOBJECTS not in tables:
            return []
        table = tables[_SUBOBJECTS]
        count, stride = _words(table, 0, 2)
        return [_subobject(table[8 + index * stride : 8 + (index + 1) * stride], tables) for index in range(count)]
    except (struct.error, KeyError, ValueError):
        raise ContainerError("damaged container: its RDAT part cannot be read") from None
