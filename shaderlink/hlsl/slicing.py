"""Two kinds of digest over preprocessed HLSL, which together stand in for the whole text.

The *slice* covers everything but the functions that no chain of names reaches. It decides the output's bytes.

A *witness* covers one function and every earlier declaration that it can see by name. It decides whether the
function compiles. DXC rejects a shader for an error in code that it never calls, so a function may be left out of a
key only once some compile has accepted its witness.
"""

from __future__ import annotations

import bisect
import functools
import hashlib
import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from shaderlink.hlsl import declarations
from shaderlink.hlsl.declarations import Declaration
from shaderlink.hlsl.messages import clean_path

WITNESS_SIZE = 16
_TESSELLATION_FACTOR = re.compile(r"sv_(?:inside)?tessfactor", re.IGNORECASE)


class Span(NamedTuple):
    file: str  # empty if it runs through more than one
    first: int
    last: int


class Function(NamedTuple):
    name: str
    witness: bytes
    span: Span
    is_reached: bool
    uses_templates: bool


class Slice(NamedTuple):
    digest: bytes
    functions: list[Function]
    outline: dict[str, bytes]  # a short digest of each reached function, to say which one changed
    layout_files: set[str]  # where a warning can depend on layout
    has_positions: bool  # line numbers can reach the output


# The source behind a span: exact when layout matters, else only its tokens.
SourceOf = Callable[[Span, bool], bytes]


class _Placed(NamedTuple):
    declaration: Declaration
    digest: bytes
    span: Span
    is_method: bool


@functools.lru_cache(maxsize=4096)
def _file_of(marker_name: str) -> str:
    """A marker spells its file as a C string of UTF-8."""
    spelled = re.sub(r"\\([0-3][0-7]{2}|.)", lambda each: chr(int(each[1], 8)) if each[1][1:] else each[1], marker_name)
    return clean_path(spelled.encode("latin-1").decode(errors="replace"))


class _Positions:
    """Maps rising offsets to files and lines."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._markers = [
            (0, 1, ""),
            *((at, line, _file_of(name)) for at, line, name in declarations.line_markers(text)),
        ]
        self._starts = [start for start, _, _ in self._markers]
        self._offset, self._line = 0, 1

    def _locate(self, offset: int) -> tuple[int, int]:
        index = bisect.bisect_right(self._starts, offset) - 1
        if not self._starts[index] < self._offset <= offset:
            self._offset, self._line, _ = self._markers[index]
        self._line += self._text.count("\n", self._offset, offset)
        self._offset = offset
        return index, self._line

    def span(self, start: int, end: int) -> Span:
        (first_marker, first), (last_marker, last) = self._locate(start), self._locate(end - 1)
        file = self._markers[first_marker][2]
        is_one_file = all(marker[2] == file for marker in self._markers[first_marker + 1 : last_marker + 1])
        return Span(file if is_one_file else "", first, last)


def _hash(parts: Iterable[bytes]) -> bytes:
    return hashlib.sha256(b"".join(parts)).digest()


def _place(text: str, source_of: SourceOf, is_strict: bool) -> list[_Placed]:
    positions = _Positions(text)
    placed = []

    def add(declaration: Declaration, start: int, end: int, is_method: bool) -> None:
        span, digest = positions.span(start, end), declaration.digest
        # Some warnings are dropped for code that comes from a macro, which the preprocessed text does not show.
        if is_strict or declaration.has_empty_body:
            digest = _hash((digest, source_of(span, declaration.has_empty_body)))
        placed.append(_Placed(declaration, digest, span, is_method))

    for start, brace, end, name in declarations.split(text):
        declaration = declarations.read(text[start:end], brace - start, name)
        add(declaration, start, end, False)
        for method, method_start, method_end in declaration.methods:
            add(method, start + method_start, start + method_end, True)
    return placed


def _reached_names(placed: list[_Placed], entry: str, has_tessellation: bool) -> set[str]:
    mentions_by_function: dict[str, list[tuple[str, ...]]] = {}
    reached = {entry, entry.rpartition("::")[2]}
    factors: set[str] = set()
    for declaration, _, span, _ in placed:
        reached.update(declaration.roots)
        if declaration.function:
            mentions_by_function.setdefault(declaration.function, []).append(declaration.mentions)
            if not span.file:
                reached.add(declaration.function)
        # DXC emits whatever could be a patch-constant function, called or not.
        if has_tessellation and any(
            each in factors or _TESSELLATION_FACTOR.match(each) for each in declaration.mentions
        ):
            (reached if declaration.function else factors).update(declaration.declares)
    pending = list(reached & mentions_by_function.keys())
    while pending:
        for mentions in mentions_by_function[pending.pop()]:
            new = [name for name in mentions if name not in reached]
            reached.update(new)
            pending += [name for name in new if name in mentions_by_function]
    return reached


class _Scope:
    """What the declarations so far have made of each name."""

    def __init__(self) -> None:
        self._digests: dict[str, bytes] = {}
        self._ambient = b""
        self._namespaces: list[bytes] = []
        # Names inside a template are bound when it is used, so later declarations matter to its users too.
        self._templates: list[tuple[str, ...]] = []
        self._template_bits: dict[str, int] = {}
        self._late: dict[int, bytes] = {}

    def see(self, digest: bytes, declaration: Declaration) -> tuple[bytes, int]:
        """A digest of the declaration with what it names, and a bit for each template that it may use."""
        known, names = self._digests, declaration.mentions
        bits = 0
        for name in self._template_bits.keys() & names:
            bits |= self._template_bits[name]
        return _hash([self._ambient, *self._namespaces, digest, *[known.get(name, b".") for name in names]]), bits

    def declare(self, digest: bytes, declaration: Declaration) -> tuple[bytes, int]:
        seen, bits = self.see(digest, declaration)
        if declaration.is_template:
            bits |= 1 << len(self._templates)
            self._templates.append(declaration.mentions)
        for name in declaration.declares:
            self._digests[name] = _hash((self._digests.get(name, b""), seen))
            if bits:
                self._template_bits[name] = self._template_bits.get(name, 0) | bits
        if declaration.is_ambient:
            self._ambient = _hash((self._ambient, seen))
        if declaration.nesting < 0 and self._namespaces:
            self._namespaces.pop()
        elif declaration.nesting > 0:
            self._namespaces.append(declaration.digest)
        return seen, bits

    def late_bindings(self, bits: int) -> bytes:
        if bits not in self._late:
            names = {name for index, mentions in enumerate(self._templates) if bits >> index & 1 for name in mentions}
            self._late[bits] = _hash([self._ambient, *(self._digests.get(name, b".") for name in sorted(names))])
        return self._late[bits]


def slice_text(text: str, entry: str | None, source_of: SourceOf, *, is_strict: bool) -> Slice:
    """With no entry, every function is reached. `is_strict` says that a warning fails the compile."""
    placed = _place(text, source_of, is_strict)
    reached = None if entry is None else _reached_names(placed, entry, "tessfactor" in text.lower())
    scope = _Scope()
    kept: list[bytes] = []
    outline: dict[str, bytes] = {}
    functions: list[tuple[str, bytes, Span, bool, int]] = []
    owner, owner_bits = b"", 0
    for declaration, digest, span, is_method in placed:
        name = declaration.function
        is_reached = not name or reached is None or name in reached
        if is_reached:
            kept.append(digest)
        if not name:
            owner, owner_bits = scope.declare(digest, declaration)
            continue
        if is_reached:
            outline[name] = _hash((outline.get(name, b""), digest))[:4]
        seen, bits = scope.see(owner + digest if is_method else digest, declaration)
        functions.append((name, seen, span, is_reached, bits | owner_bits if is_method else bits))
        if declaration.signature:
            scope.declare(declaration.signature.digest, declaration.signature)
    has_templates = any(each.declaration.is_template for each in placed)
    return Slice(
        _hash(kept),
        [
            Function(
                name,
                (_hash((seen, scope.late_bindings(bits))) if bits else seen)[:WITNESS_SIZE],
                span,
                used,
                bool(bits),
            )
            for name, seen, span, used, bits in functions
        ],
        outline,
        {each.span.file for each in placed if each.declaration.has_empty_body},
        has_templates and any(each.declaration.has_unnamed_type for each in placed),
    )
