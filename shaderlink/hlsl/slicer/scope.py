"""What the declarations of a text add up to: who declares each name, and the witness of each declaration.

A *witness* is a digest of one declaration and of all that it can see by name. It decides whether the declaration
compiles. DXC rejects a shader for an error in code that it never uses, so a declaration may be left out of a key only
once some compile has accepted its witness.
"""

from __future__ import annotations

import copy
import functools
import hashlib
from collections.abc import Iterable, Iterator

from shaderlink.hlsl.slicer.declarations import Declaration
from shaderlink.hlsl.slicer.folding import facts_about
from shaderlink.hlsl.slicer.forms import GLOBALS
from shaderlink.hlsl.slicer.kind import Kind
from shaderlink.hlsl.slicer.parts import WITNESS_SIZE
from shaderlink.hlsl.slicer.segments import Placed, Segment

_WITH_SYMBOLS = ("variable", "buffer")


def digest_of(parts: Iterable[bytes]) -> bytes:
    return hashlib.sha256(b"".join(parts)).digest()


def _places_of(bits: int) -> Iterator[int]:
    return (place for place in range(bits.bit_length()) if bits >> place & 1)


class LateBindings:
    """The declarations whose users depend on later code, each known by a bit.

    A call inside a template is resolved when the template is used, so later overloads matter. And whether a call to a
    prototype draws a warning depends on a definition further down.
    """

    def __init__(self) -> None:
        self.watched: list[tuple[str, ...]] = []  # For each bit, the names whose later overloads matter.
        self.bits_by_name: dict[str, int] = {}  # The bits that a mention of each name brings with it.
        self.watchers: dict[str, int] = {}
        self.changed = 0  # The bits that have got a later overload in this segment.
        self._later: dict[int, bytes] = {}

    def add(self, names: tuple[str, ...]) -> int:
        self.watched.append((*names, "operator"))
        self._watch(bit := 1 << len(self.watched) - 1, bit)
        return bit

    def _watch(self, watchers: int, bits: int) -> None:
        for name in (name for place in _places_of(bits) for name in self.watched[place]):
            self.watchers[name] = self.watchers.get(name, 0) | watchers

    def overload(self, name: str, seen: bytes, bits: int) -> None:
        if watchers := self.watchers.get(name):
            self._later.update((each, digest_of((self._later.get(each, b""), seen))) for each in _places_of(watchers))
            self._watch(watchers, bits)
            self.changed |= watchers

    def digest(self, bits: int) -> bytes:
        """A digest of the later overloads that matter to a user of these bits. It is empty if there is none."""
        later = [digest for place, digest in sorted(self._later.items()) if bits >> place & 1]
        return digest_of(later) if later else b""


class Scope:
    """The declarations so far, each known by its place. Shaders that open with the same headers share their scopes."""

    def __init__(self) -> None:
        self.placed: list[Placed] = []
        self.witnesses: list[bytes] = []
        self.declarers: dict[str, tuple[int, ...]] = {}
        self.owners: dict[int, int] = {}  # The struct of each method.
        self.companions: dict[int, tuple[int, ...]] = {}  # What else a text needs for a declaration to stand in it.
        self.roots: list[int] = []  # What leaves a trace in every output, or may.
        self.settings: list[int] = []  # The pragmas and such, which any part of the text needs.
        self.late = LateBindings()
        self.late_users: dict[int, tuple[bytes, int]] = {}  # Each user's witness without later code, and its bits.
        self.bits_with_storage = 0  # The templates that have static members or enumerators.
        self.bits_with_code = 0  # The templates that may have a member which needs initializing.
        self.meanings: dict[str, bytes] = {}
        self.has_template = self.has_unnamed_type = False
        self._holds: dict[str, bool] = {}
        self._tessellation_types: set[str] = set()
        self._odd_types: set[str] = set()
        self._namespaces: list[int] = []
        self._context: tuple[bytes, ...] = (b"",)  # A digest of the ambient declarations, then of each open namespace.

    def _see(self, digest: bytes, mentions: tuple[str, ...]) -> tuple[bytes, int]:
        """A digest of a declaration with the meaning of each name in it, and the late bindings that it may use."""
        meaning_of, bits_by_name, bits = self.meanings.get, self.late.bits_by_name, 0
        for name in bits_by_name.keys() & mentions:
            bits |= bits_by_name[name]
        return digest_of([*self._context, digest, *[meaning_of(name, b".") for name in mentions]]), bits

    def _declare(self, declaration: Declaration, owner: bytes = b"", owner_bits: int = 0) -> tuple[bytes, int]:
        seen, bits = self._see(owner + declaration.visible.digest, declaration.visible.mentions)
        bits |= owner_bits
        watched = declaration.visible.mentions if declaration.is_template else declaration.prototypes
        earlier_watchers = [name for name in declaration.overloads if name in self.late.watchers]
        if watched:
            bits |= (own := self.late.add(watched))
            if declaration.is_template and declaration.form.kind is not Kind.FUNCTION:
                self.bits_with_storage |= own * (not {"static", "enum"}.isdisjoint(watched))
                self.bits_with_code |= bits * (declaration.form.kind is Kind.OTHER and declaration.text[-1] == ";")
        for name in earlier_watchers:
            self.late.overload(name, seen, bits)
        for name in declaration.form.declares:
            self.meanings[name] = digest_of((self.meanings.get(name, b""), seen))
            if bits:
                self.late.bits_by_name[name] = self.late.bits_by_name.get(name, 0) | bits
        if declaration.is_ambient:
            self._context = (digest_of((self._context[0], seen)), *self._context[1:])
        return seen, bits

    def _has_odd_type(self, declaration: Declaration) -> bool:
        """Whether it has, or names, a type without a name or one that hides a built-in type."""
        is_odd = declaration.has_unnamed_type or declaration.form.hides_builtin_type
        if is_odd := is_odd or not self._odd_types.isdisjoint(declaration.mentions):
            self._odd_types.update(declaration.form.declares)
        return is_odd

    def _may_leave_a_trace(self, declaration: Declaration) -> bool:
        """Whether a variable or a buffer may change the output though nothing uses it."""
        form = declaration.form
        is_plain = not self._has_odd_type(declaration) and all(map(self._holds.get, form.needs_facts))
        for fact in facts_about(form.declares):
            self._holds[fact] = is_plain and fact in form.facts and self._holds.get(fact, True)
        if form.noun not in _WITH_SYMBOLS:
            return False
        # LLVM numbers all names that collide from one counter, so unreached ones can rename a reached one. The names
        # of all unnamed types collide too.
        others = (each for name in form.declares if name != GLOBALS for each in self.declarers.get(name, ()))
        return not is_plain or any(self.placed[each].declaration.form.noun in _WITH_SYMBOLS for each in others)

    def _is_root(self, placed: Placed) -> bool:
        declaration, kind = placed.declaration, placed.declaration.form.kind
        # DXC emits whatever could be a patch-constant function, called or not.
        if declaration.has_tessellation_factor or not self._tessellation_types.isdisjoint(declaration.mentions):
            if kind is Kind.FUNCTION:
                return True
            self._tessellation_types.update(declaration.form.declares)
        leaves_a_trace = kind is not Kind.FUNCTION and self._may_leave_a_trace(declaration)
        return leaves_a_trace or kind is Kind.OTHER or not placed.span.file

    def _enter(self, placed: Placed, witness: bytes, bits: int) -> int:
        place, declaration = len(self.placed), placed.declaration
        if self._is_root(placed):
            self.roots.append(place)
        if declaration.text == ";" and place and self.placed[place - 1].declaration.form.kind is Kind.OTHER:
            self.companions[place - 1] = (*self.companions.get(place - 1, ()), place)  # It may end that one.
        if declaration.is_ambient or declaration.is_pragma:
            self.settings.append(place)
        self.placed.append(placed)
        self.witnesses.append(witness[:WITNESS_SIZE])
        if bits:
            self.late_users[place] = witness, bits
        for name in declaration.form.declares:
            self.declarers[name] = (*self.declarers.get(name, ()), place)
        if self._namespaces:
            self.companions[place] = (self._namespaces[-1],)
        self.has_template |= declaration.is_template
        self.has_unnamed_type |= declaration.has_unnamed_type
        return place

    def _add(self, placed: Placed) -> None:
        declaration = placed.declaration
        if declaration.is_plain_function:
            witness, bits = self._see(placed.digest, declaration.mentions)
            self._enter(placed, witness, bits)
            self._declare(declaration)
            return
        seen, bits = self._declare(declaration)
        place = self._enter(placed, digest_of((seen, placed.digest)), bits)
        # A method's body sees the signatures of all the others.
        signatures = [self._declare(each.declaration, seen, bits)[0] for each in placed.methods]
        for method, signature in zip(placed.methods, signatures, strict=True):
            witness, own_bits = self._see(signature + method.digest, method.declaration.mentions)
            self.owners[self._enter(method, witness, bits | own_bits)] = place
        if declaration.nesting > 0:
            self._namespaces.append(place)
            self._context += (declaration.digest,)
        elif declaration.nesting < 0 and self._namespaces:
            opening, self._context = self._namespaces.pop(), self._context[:-1]
            self.companions[opening] = (*self.companions.get(opening, ()), place)
        elif declaration.nesting:
            self.roots.append(place)

    def extend(self, segment: Segment) -> None:
        first_new, self.late.changed = len(self.placed), 0
        for placed in segment.placed:
            self._add(placed)
        later_of = functools.cache(self.late.digest)
        for place, (witness, bits) in self.late_users.items():
            if place >= first_new or bits & self.late.changed:
                self.witnesses[place] = digest_of((witness, later_of(bits)))[:WITNESS_SIZE]

    @property
    def is_inside_a_namespace(self) -> bool:
        return bool(self._namespaces)


def _shallow_copy(original: object) -> object:
    if not isinstance(original, Scope | LateBindings):
        return copy.copy(original)
    duplicate = copy.copy(original)
    vars(duplicate).update({name: _shallow_copy(value) for name, value in vars(original).items()})
    return duplicate


EMPTY = Scope()


@functools.lru_cache(maxsize=512)
def extended(scope: Scope, segment: Segment) -> Scope:
    duplicate = _shallow_copy(scope)
    assert isinstance(duplicate, Scope)
    duplicate.extend(segment)
    return duplicate


CACHES = (extended,)
