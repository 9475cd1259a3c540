"""Handles the users of templates and prototypes, for which a later declaration can decide whether they compile.

A call inside a template is resolved where the template is used, so an overload after the template can matter. And
whether a call to a prototype draws a warning depends on the definition after it. Such an overload or definition is a
*late* declaration. All late declarations go into one digest, which becomes part of the witness of every user. A
separate digest for each user would take quadratic time, and would save few checks.

An *entry* is a declaration or a method, and its *place* is its index in the list of entries.
"""

from __future__ import annotations

from collections.abc import Iterator

from shaderlink.hlsl.slicer.meanings import USES_CLASS_TEMPLATE, Entry, own_templates
from shaderlink.hlsl.slicer.parts import WITNESS_SIZE
from shaderlink.hlsl.slicer.tokens import digest_of

# A template sees a declaration of these kinds only if that comes before the template.
_NEVER_LATE = frozenset({"variable", "buffer", "enum", "namespace", "typedef"})


class LateBinding:
    """Finds the late declarations among the entries of one text."""

    def __init__(self, entries: list[Entry]) -> None:
        self._entries = entries
        self.users: dict[int, bytes] = {}  # By the place of each user, the digest of the late declarations before it.
        self.links: set[int] = set()  # Sets of templates, as bit masks. Within a set, one template may use another.
        # A class template is instantiated where it is first used. If that use comes before a partial specialization,
        # the specialization does not apply to that instance, even in later code. `pinned` has the places of such uses,
        # which stay in every slice and every check.
        self.pinned: list[int] = []
        self._digest = b""
        self._watchers: dict[str, int] = {}  # By each name that may be declared late, the templates that mention it.
        self._watched_by_a_class: set[str] = set()
        self._users_of_classes: list[int] = []
        for place, entry in enumerate(entries):
            form = entry.placed.declaration.form
            if self._watchers and form.noun not in _NEVER_LATE:
                names = form.declares if form.is_recognized and "operator" not in form.declares else self._watchers
                if not self._watchers.keys().isdisjoint(names):
                    self._note_late(entry, [each for each in names if each in self._watchers])
            if entry.is_late_bound:
                self._note_user(place, entry)

    def _note_late(self, entry: Entry, names: list[str]) -> None:
        self._digest = digest_of((self._digest, entry.seen))
        if entry.templates:
            self.links.update(entry.templates | self._watchers[each] for each in names)
        if not entry.placed.owner and not self._watched_by_a_class.isdisjoint(names):
            self._digest = digest_of([self._digest, *(self._entries[each].witness for each in self._users_of_classes)])
            self.pinned += self._users_of_classes
            self._users_of_classes = []

    def _note_user(self, place: int, entry: Entry) -> None:
        declaration = entry.placed.declaration
        self.users[place] = self._digest
        if entry.uses & USES_CLASS_TEMPLATE:
            self._users_of_classes.append(place)
        if watched := declaration.mentions if declaration.is_template else declaration.form.prototypes:
            own = own_templates(declaration)
            self._watchers.update({name: self._watchers.get(name, 0) | own for name in watched})
            if declaration.is_template and declaration.form.noun != "function":
                self._watched_by_a_class.update(watched)

    def witnesses(self) -> Iterator[tuple[int, bytes]]:
        """The whole witness of each user, by its place."""
        if not self._digest:
            return  # There is no late declaration, so the witnesses are whole already.
        for place, before in self.users.items():
            yield place, digest_of((self._entries[place].witness, before, self._digest))[:WITNESS_SIZE]
