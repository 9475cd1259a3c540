"""What each name means at each declaration, and so the witness of that declaration.

A *witness* is a digest of one declaration and of all that it can see by name. It decides whether the declaration
compiles. DXC rejects a shader for an error in code that it never uses, so a declaration may be left out of a key only
once some compile has accepted its witness.

The work for one segment depends only on what its names meant before it, so shaders share that work even where their
texts begin differently. A *segment* is a run of preprocessed text from one file. A declaration's *spelling* is a digest
of how it used macros; see `spelling.py`.
"""

from __future__ import annotations

import functools
import zlib
from typing import NamedTuple

from msgspec import Struct

from shaderlink.hlsl.slicer import words
from shaderlink.hlsl.slicer.declarations import Declaration
from shaderlink.hlsl.slicer.forms import GLOBALS, Form
from shaderlink.hlsl.slicer.parts import WITNESS_SIZE, Kind
from shaderlink.hlsl.slicer.segments import Placed
from shaderlink.hlsl.slicer.spelling import Spelled
from shaderlink.hlsl.slicer.tokens import digest_of

# A name passes each of these bits on to every declaration that mentions it.
USES_PROTOTYPE = 1
USES_CLASS_TEMPLATE = 2
USES_STATIC_MEMBERS = 4  # A class template that has static members or enumerators, which SPIR-V emits.
USES_UNKNOWN_TEMPLATE = 8  # A template in code that is not recognized, whose instances may emit anything.
USES_TESSELLATION_FACTOR = 16

# Templates are told apart by one bit each. Two that get the same bit are taken for one, which only keeps more code.
_TEMPLATE_BITS = 1021


class Meaning(Struct, frozen=True, cache_hash=True, gc=False):
    """What all the declarations of one name so far add up to."""

    digest: bytes = b"."
    uses: int = 0
    templates: int = 0  # The templates that a use of the name may instantiate.
    facts: int = 0  # What `folding.py` may rely on.
    has_symbol: bool = False  # The name is that of a variable or a buffer.
    is_type: bool = False  # The name may stand in a type: it is a struct, a typedef, an enum or a namespace.
    is_record: bool = False  # The name is a struct, or a typedef of one.
    is_plain: bool = True  # As a type, the name contains only numbers.
    has_fields: bool = False


_UNDECLARED = Meaning()


class Entry(Struct, gc=False, eq=False):
    """A declaration or a method, with all that follows from the code before it."""

    placed: Placed
    digest: bytes  # A digest of its tokens and their spelling.
    witness: bytes  # For a user of a template or a prototype, `late_binding.py` adds what it needs of later code.
    seen: bytes  # A digest of what later code can see of it, with the meaning of each name in that.
    uses: int
    templates: int
    is_root: bool = False  # DXC may emit something for this declaration even if nothing uses it.
    is_record: bool = False

    @property
    def is_late_bound(self) -> bool:
        return bool(self.templates or self.uses & USES_PROTOTYPE)


class Seen(NamedTuple):
    """A digest of some code with the meaning of each name in it, and the bits that those names pass on."""

    digest: bytes
    uses: int
    templates: int


# What affects a declaration without being named in it. The first item is a digest of the pragmas, `using` directives
# and unrecognized code so far. A digest of each open namespace follows.
Context = tuple[bytes, ...]


def template_bit(name: str) -> int:
    return 1 << zlib.crc32(name.encode("latin-1")) % _TEMPLATE_BITS


def own_templates(declaration: Declaration) -> int:
    """The bits of the templates that a declaration declares.

    Whatever has a forward declaration such as `struct Light;` counts as a template, since the struct may turn out to
    contain one.
    """
    if not (declaration.is_template or declaration.has_incomplete_type):
        return 0
    return functools.reduce(int.__or__, map(template_bit, declaration.form.declares), 0)


def _own_uses(declaration: Declaration) -> int:
    form, uses = declaration.form, 0
    if form.prototypes:
        uses |= USES_PROTOTYPE
    if declaration.has_tessellation_factor:
        uses |= USES_TESSELLATION_FACTOR
    if declaration.is_template and form.noun != "function":
        uses |= USES_CLASS_TEMPLATE
        if form.kind is Kind.DATA:
            uses |= USES_STATIC_MEMBERS
    if declaration.is_template and form.kind is Kind.OTHER:
        uses |= USES_UNKNOWN_TEMPLATE
    return uses


class Bound:
    """The entries of one segment with their names resolved, and the meanings and the context after the segment."""

    def __init__(self, spelled: Spelled, context: Context, before: tuple[Meaning | None, ...]) -> None:
        self._meanings = {name: meaning for name, meaning in zip(spelled.names, before, strict=True) if meaning}
        self.context = context
        self.declared: dict[str, Meaning] = {}
        self.entries: list[Entry] = []
        for index, placed in enumerate(spelled.placed):
            if not placed.owner:
                stop = index + 1 + len(placed.declaration.methods)
                self._add(spelled.placed[index:stop], spelled.spellings[index:stop])
        del self._meanings

    def _see(self, digest: bytes, mentions: tuple[str, ...]) -> Seen:
        uses, templates, digests = 0, 0, [*self.context, digest]
        for meaning in map(self._meanings.get, mentions):
            if meaning is None:
                digests.append(b".")
            else:
                digests.append(meaning.digest)
                uses, templates = uses | meaning.uses, templates | meaning.templates
        return Seen(digest_of(digests), uses, templates)

    def _is_plain_type(self, names: tuple[str, ...]) -> bool:
        """Whether a type is known to hold only numbers. A `static RayQuery<0>` emits code even if nothing uses it."""
        for position, name in enumerate(names):
            meaning = self._meanings.get(name, _UNDECLARED)
            if not (meaning.is_plain and (meaning.is_type or meaning.facts or words.NUMERIC.fullmatch(name))):
                return False
            if position == 0 and meaning.is_record and not meaning.has_fields:
                return True  # A template without fields holds none of its arguments.
        return True

    def _is_plain(self, form: Form) -> bool:
        is_hidden = any(not self._meanings.get(name, _UNDECLARED).is_plain for name in form.resource[:1])
        return form.is_recognized and not is_hidden and all(map(self._is_plain_type, form.holds))

    def _emits_nothing(self, form: Form) -> bool:
        """Whether a variable or a buffer is known to leave no trace in DXIL if nothing uses it."""
        folds = all(self._meanings.get(name, _UNDECLARED).facts & fact for name, fact in form.needs_facts)
        # LLVM renames symbols that collide with numbers from one counter. So two unused variables of one name can
        # change the suffix of a variable that is used.
        collides = any(self._meanings.get(name, _UNDECLARED).has_symbol for name in form.declares if name != GLOBALS)
        return folds and not collides and self._is_plain(form)

    def _declare(self, entry: Entry, seen: Seen) -> None:
        declaration = entry.placed.declaration
        form, facts = declaration.form, dict(declaration.form.facts)
        is_type = form.noun in ("struct", "typedef", "enum", "namespace")
        is_plain = self._is_plain(form)
        held = (self._meanings.get(name, _UNDECLARED) for names in form.holds for name in names)
        entry.is_record = form.noun == "struct" or (form.noun == "typedef" and any(each.is_record for each in held))
        for name in form.declares:
            before = self._meanings.get(name, _UNDECLARED)
            self.declared[name] = self._meanings[name] = Meaning(
                digest_of((before.digest, seen.digest)),
                before.uses | seen.uses,
                before.templates | seen.templates,
                # A name that is declared twice has no facts, as we do not know which declaration a use means.
                facts.get(name, 0) if before is _UNDECLARED and not entry.is_root else 0,
                has_symbol=before.has_symbol or form.noun in ("variable", "buffer"),
                is_type=before.is_type or is_type,
                is_record=before.is_record or entry.is_record,
                is_plain=before.is_plain and is_plain,
                has_fields=before.has_fields or bool(form.holds),
            )
        if form.is_ambient:
            self.context = (digest_of((self.context[0], seen.digest)), *self.context[1:])

    def _signature(self, placed: Placed, spelling: bytes, owner: Seen | None = None) -> Seen:
        """What later code sees of a declaration. The users of a template compile its code, so its spelling counts."""
        declaration, (owner_digest, owner_uses, owner_templates) = placed.declaration, owner or (b"", 0, 0)
        own = owner_digest + declaration.visible.digest + (spelling if declaration.is_template else b"")
        digest, uses, templates = self._see(own, declaration.visible.mentions)
        return Seen(
            digest, uses | owner_uses | _own_uses(declaration), templates | owner_templates | own_templates(declaration)
        )

    def _entry(self, placed: Placed, spelling: bytes, signature: Seen) -> Entry:
        declaration, form = placed.declaration, placed.declaration.form
        whole = self._see(signature.digest + declaration.digest + spelling, declaration.mentions)
        uses = whole.uses | signature.uses
        is_root = (
            form.kind is Kind.OTHER
            or not placed.span.file
            or bool(uses & USES_UNKNOWN_TEMPLATE)
            # DXC emits whatever could be a patch-constant function, called or not.
            or bool(form.noun == "function" and signature.uses & USES_TESSELLATION_FACTOR)
            or (form.noun in ("variable", "buffer") and not self._emits_nothing(form))
        )
        # A method's digest also says where in its struct it stands.
        digest = digest_of((declaration.digest, spelling, declaration.visible.digest))
        witness, templates = whole.digest[:WITNESS_SIZE], whole.templates | signature.templates
        return Entry(placed, digest, witness, signature.digest, uses, templates, is_root)

    def _add(self, with_methods: list[Placed], spellings: list[bytes]) -> None:
        placed, *methods = with_methods
        signature = self._signature(placed, spellings[0])
        self.entries.append(entry := self._entry(placed, spellings[0], signature))
        self._declare(entry, signature)
        # A method's body sees the signatures of all the others, so those are declared first.
        signatures = []
        for method in methods:
            # A method's name does not pass on the templates of its struct. Code that calls the method gets those from
            # whatever gave it the object, and `Map.Load(i)` on a texture must not get them from some struct's `Load`.
            seen = self._signature(method, b"", signature._replace(templates=0))
            self._declare(Entry(method, b"", b"", b"", 0, 0), seen)
            signatures.append(seen._replace(templates=seen.templates | signature.templates))
        self.entries += map(self._entry, methods, spellings[1:], signatures)
        if placed.declaration.nesting > 0:
            self.context += (placed.declaration.digest,)
        elif placed.declaration.nesting < 0:
            entry.is_root |= len(self.context) == 1  # A `}` that closes nothing must reach DXC, as an error.
            self.context = self.context[:-1] or self.context


bound = functools.lru_cache(maxsize=8192)(Bound)

CACHES = (bound,)
