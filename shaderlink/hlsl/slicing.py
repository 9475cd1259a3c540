"""Two kinds of digest over preprocessed HLSL, which together stand in for the whole text.

The *slice* covers everything but the functions that no chain of names reaches. It decides the output's bytes.

A *witness* covers one function and every earlier declaration that it can see by name. It decides whether the
function compiles. DXC rejects a shader for an error in code that it never calls, so a function may be left out of a
key only once some compile has accepted its witness.
"""

from __future__ import annotations

import copy
import functools
import hashlib
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from shaderlink.hlsl import declarations, segments
from shaderlink.hlsl.declarations import Declaration
from shaderlink.hlsl.segments import Placed, Segment, Span, segments_of
from shaderlink.hlsl.source_text import SourceText

WITNESS_SIZE = 16
_TESSELLATION_FACTOR = re.compile(r"sv_(?:inside)?tessfactor", re.IGNORECASE)


class Function(NamedTuple):
    """A plain function or method, which stays out of the key unless the entry point reaches it."""

    name: str
    witness: bytes
    span: Span
    is_reached: bool
    uses_templates: bool


class Slice(NamedTuple):
    """The digest of all that an entry point reaches, and every function, reached or not."""

    digest: bytes
    functions: list[Function]
    outline: dict[str, bytes]  # A short digest of each reached function, to say which one changed.
    layout_files: set[str]  # The files in which a warning can depend on layout.
    has_positions: bool  # Whether line numbers can reach the output.


def _hash(parts: Iterable[bytes]) -> bytes:
    return hashlib.sha256(b"".join(parts)).digest()


class _Scope:
    """All that the declarations so far add up to. Shaders that open with the same headers share these."""

    def __init__(self) -> None:
        # Each declaration's digest, with its name if it is a plain function.
        self.digests: list[tuple[str, bytes]] = []
        # Each function, not yet marked as reached, with a bit for each template that it may use.
        self.functions: list[tuple[Function, int]] = []
        self.roots: set[str] = set()
        self.mentions: dict[str, tuple[str, ...]] = {}  # By a function's name, the names in all its overloads.
        self.templates: list[tuple[str, ...]] = []  # The names in each template.
        self.has_unnamed_type = False
        self.leaking_templates = 0  # A bit for each template whose instances reach the output, whoever names them.
        self._prototypes: set[str] = set()
        self._meanings: dict[str, bytes] = {}
        self._overloads: dict[str, bytes] = {}
        self._template_bits: dict[str, int] = {}
        self._tessellation_types: set[str] = set()
        self._namespaces: list[bytes] = []
        self._ambient = b""
        self._owner = (b"", 0)  # What `_declare` gave for the struct whose methods follow.

    def _see(self, digest: bytes, declaration: Declaration) -> tuple[bytes, int]:
        """A digest of the declaration with the meaning of each name in it, and the templates that it may use."""
        meanings, names, bits = self._meanings, declaration.mentions, 0
        for name in self._template_bits.keys() & names:
            bits |= self._template_bits[name]
        return _hash([self._ambient, *self._namespaces, digest, *[meanings.get(name, b".") for name in names]]), bits

    def _declare(self, digest: bytes, declaration: Declaration) -> tuple[bytes, int]:
        seen, bits = self._see(digest, declaration)
        if declaration.is_template:
            bits |= 1 << len(self.templates)
            if not declaration.function and not {"static", "enum"}.isdisjoint(declaration.mentions):
                self.leaking_templates |= 1 << len(self.templates)
            self.templates.append(declaration.mentions)
        for name in declaration.declares:
            self._meanings[name] = _hash((self._meanings.get(name, b""), seen))
            if bits:
                self._template_bits[name] = self._template_bits.get(name, 0) | bits
        self._overloads.update((name, self._meanings[name]) for name in declaration.overloads)
        if declaration.is_ambient:
            self._ambient = _hash((self._ambient, seen))
        if declaration.nesting < 0 and self._namespaces:
            self._namespaces.pop()
        elif declaration.nesting > 0:
            self._namespaces.append(declaration.digest)
        return seen, bits

    def add(self, placed: Placed) -> None:
        declaration, digest, span, is_method = placed
        name, mentions = declaration.function, declaration.mentions
        self.digests.append((name, digest))
        self.roots.update(declaration.roots)
        self._prototypes.update(declaration.prototypes)
        self.has_unnamed_type |= declaration.has_unnamed_type
        # DXC emits whatever could be a patch-constant function, called or not.
        if not self._tessellation_types.isdisjoint(mentions) or _TESSELLATION_FACTOR.search(" ".join(mentions)):
            (self.roots if name else self._tessellation_types).update([name] if name else declaration.declares)
        if not name:
            self._owner = self._declare(digest, declaration)
            return
        if not span.file:
            self.roots.add(name)
        self.mentions[name] = self.mentions.get(name, ()) + mentions
        owner, owner_bits = self._owner if is_method else (b"", 0)
        seen, bits = self._see(owner + digest, declaration)
        self.functions.append(
            (Function(name, seen[:WITNESS_SIZE], span, False, bool(bits | owner_bits)), bits | owner_bits)
        )
        if declaration.signature:
            self._declare(declaration.signature.digest, declaration.signature)

    def late_bindings(self, bits: int) -> bytes:
        """A call inside a template is resolved when that is used, so later overloads matter to its users too."""
        names = {name for index, mentions in enumerate(self.templates) if bits >> index & 1 for name in mentions}
        return _hash([self._ambient, *(self._overloads[name] for name in sorted(self._overloads.keys() & names))])

    def _not_self_contained(self) -> set[str]:
        """The functions that matter even if nothing calls them.

        An instance of a template with static members is emitted. And whether a call to a prototype draws a warning
        depends on a definition further down, which no witness covers.
        """
        if not (self.leaking_templates or self._prototypes):
            return set()
        templates = self.leaking_templates
        for index, mentions in enumerate(self.templates):
            templates |= (not self._prototypes.isdisjoint(mentions)) << index
        if "operator" in self._prototypes:  # It is called without its name.
            return set(self.mentions)
        callers = {name for name, mentions in self.mentions.items() if not self._prototypes.isdisjoint(mentions)}
        return callers | {function.name for function, bits in self.functions if bits & templates}

    def reached_from(self, entry: str) -> set[str]:
        reached = self.mentions.keys() & {*self.roots, *self._not_self_contained(), entry}
        pending = list(reached)
        while pending:
            new = (self.mentions.keys() & self.mentions[pending.pop()]) - reached
            reached |= new
            pending += new
        return reached


_EMPTY = _Scope()


@functools.lru_cache(maxsize=512)
def _extended(scope: _Scope, segment: Segment) -> _Scope:
    extended = _Scope()
    vars(extended).update({name: copy.copy(value) for name, value in vars(scope).items()})
    for placed in segment.placed:
        extended.add(placed)
    return extended


def slice_text(text: str, entry: str | None, sources: Mapping[str, SourceText], *, is_strict: bool) -> Slice:
    """Slice preprocessed text. With no entry, every function is reached. `is_strict` makes warnings errors."""
    scope, layout_files = _EMPTY, set[str]()
    for segment in segments_of(text, sources, is_strict=is_strict):
        scope = _extended(scope, segment)
        layout_files |= segment.layout_files
    if layout_files and (layout_files - sources.keys() or any(each.has_line_directive for each in sources.values())):
        layout_files = set(sources)
    reached = set(scope.mentions) if entry is None else scope.reached_from(entry)
    kept = [pair for pair in scope.digests if not pair[0] or pair[0] in reached]
    outline: dict[str, bytes] = {}
    for name, digest in kept:
        if name:
            outline[name] = (_hash((outline[name], digest)) if name in outline else digest)[:4]
    late_bindings = functools.cache(scope.late_bindings)
    functions = []
    for function, bits in scope.functions:
        if bits or function.name in reached:
            witness = _hash((function.witness, late_bindings(bits)))[:WITNESS_SIZE] if bits else function.witness
            function = Function(function.name, witness, function.span, function.name in reached, bool(bits))
        functions.append(function)
    has_positions = bool(scope.templates) and scope.has_unnamed_type
    # The first release left out the users of such templates, and may have stored their traces under this digest.
    mark = b"with the users of templates" if scope.leaking_templates and entry else b""
    return Slice(_hash([mark, *(digest for _, digest in kept)]), functions, outline, layout_files, has_positions)


def forget_all() -> None:
    """Free what is remembered of earlier texts."""
    for remembering in (_extended, *segments.CACHES, *declarations.CACHES):
        remembering.cache_clear()
