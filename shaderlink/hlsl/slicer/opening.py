"""The big header that a shader opens with, kept so that an edit to it can be judged without preprocessing the shader.

An edit that changes no directive leaves every macro as it was, so the text after the header stays the same. And shaders
that include the same files, under macros that those files cannot tell apart, see the same declarations. So one shader
is preprocessed, and its outline of the header tells the others which names have changed.
"""

from __future__ import annotations

import difflib
import functools
import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import msgspec
from msgspec import Struct

from shaderlink.hlsl.source.text import WORD, SourceText

_DEFINITION = re.compile(rf"#\s*(?:define|undef)\s+({WORD.pattern})", re.ASCII)
_CONDITION = re.compile(r"#\s*(if|el|endif)")


class Opening(Struct, frozen=True):
    """How one shader comes to its opening header, and what the rest of the shader has to do with that."""

    files: tuple[str, ...]  # All that were read to their end by the time that the header was.
    directives: tuple[bytes, ...]  # A digest of each file's directives. It is empty if any edit may reach later text.
    preamble: tuple[str, ...]  # The directives before the header, in the files that include it.
    trace: bytes  # A digest of the order of those files, and of any pragmas between them.
    moves: int  # How often the preprocessor has gone to another file by then.
    reached: tuple[str, ...]  # The names that the slice mentions.
    mentioned_later: tuple[str, ...]
    overloaded_later: tuple[str, ...]


class Entry(NamedTuple):
    """One declaration of an opening header."""

    witness: bytes
    file: str
    declares: tuple[str, ...]
    is_root: bool
    binds_late: bool


class Outline(Struct, frozen=True):
    """The declarations of an opening header, as every shader with the same identity sees them."""

    entries: tuple[Entry, ...]
    meanings: dict[str, bytes]
    bound_late: tuple[str, ...]  # The names whose later overloads matter to some entry.
    layout_files: tuple[str, ...]
    has_template: bool


class Edit(NamedTuple):
    """What differs between two outlines."""

    entries: list[Entry]  # Those of either one that the other lacks.
    declared: frozenset[str]  # The names that those declare.
    changed_meanings: frozenset[str]
    bound_late: frozenset[str]
    layout_files: tuple[str, ...]

    def may_matter_to(self, opening: Opening) -> bool:
        return not (
            self.declared.isdisjoint(opening.reached)
            and self.changed_meanings.isdisjoint(opening.mentioned_later)
            and self.bound_late.isdisjoint(opening.overloaded_later)
        )


@functools.lru_cache(maxsize=32)
def edit_between(encoded_old: bytes, encoded_new: bytes) -> Edit | None:
    """Compare two outlines, which are given as MessagePack. None if the edit may matter to any shader."""
    old, new = (msgspec.msgpack.decode(each, type=Outline) for each in (encoded_old, encoded_new))
    blocks = difflib.SequenceMatcher(None, old.entries, new.entries).get_opcodes()
    entries = [each for tag, a, b, c, d in blocks if tag != "equal" for each in old.entries[a:b] + new.entries[c:d]]
    if any(each.is_root for each in entries) or old.has_template != new.has_template:
        return None
    return Edit(
        entries,
        frozenset(name for each in entries for name in each.declares),
        frozenset(name for name, _ in old.meanings.items() ^ new.meanings.items()),
        frozenset(old.bound_late + new.bound_late if any(each.binds_late for each in entries) else ()),
        new.layout_files,
    )


def _can_spell(name: str, words: frozenset[str]) -> bool:
    """Whether the name is one of the words, or could be pasted together from them and from numbers."""
    ends = [0]
    for end in range(1, len(name) + 1):
        if any(name[start:end] in words or name[start:end].isdigit() for start in ends):
            ends.append(end)
    return ends[-1] == len(name)


class _Vocabulary:
    """The words of some text, which are the only way that it can name a macro."""

    def __init__(self, words: frozenset[str], pastes: bool) -> None:
        self.words, self.pastes = words, pastes
        self.can_name = functools.cache(lambda name: _can_spell(name, words) if pastes else name in words)

    @functools.lru_cache(maxsize=64)  # noqa: B019 (the cache is small, and is what shares the work)
    def extended(self, texts: tuple[str, ...]) -> _Vocabulary:
        joined = "\n".join(texts)
        return _Vocabulary(self.words.union(WORD.findall(joined)), self.pastes or "##" in joined)


@functools.lru_cache(maxsize=64)
def _vocabulary(texts: tuple[SourceText, ...]) -> _Vocabulary:
    return _Vocabulary(frozenset().union(*(each.words for each in texts)), any(b"##" in each.data for each in texts))


def _without_idle_conditions(directives: Iterable[str]) -> list[str]:
    """Leave out each `#if` group that holds nothing but conditions."""
    kept: list[str] = []
    starts: list[int] = []
    for directive in directives:
        word = condition[1] if (condition := _CONDITION.match(directive)) else ""
        starts += [len(kept)] if word == "if" else []
        kept.append(directive)
        if word == "endif" and starts and all(map(_CONDITION.match, kept[(start := starts.pop()) :])):
            del kept[start:]
    return kept


def _visible_macros(vocabulary: _Vocabulary, preamble: Sequence[str], command_line: Sequence[str]) -> list[str]:
    """Those of the directives that can change how the files read."""
    visible: list[str] = []
    while True:
        can_name = (vocabulary.extended(tuple(visible)) if visible else vocabulary).can_name
        given, written = (
            [each for each in directives if not (macro := _DEFINITION.match(each)) or can_name(macro[1])]
            for directives in (command_line, preamble)
        )
        # The conditions and the includes decide whether, and where, a definition of the preamble takes effect.
        found = given + (_without_idle_conditions(written) if any(map(_DEFINITION.match, written)) else [])
        if found == visible:
            return visible
        visible = found


def identity_of(
    opening: Opening, texts: Mapping[str, SourceText], defines: Iterable[tuple[str, str]]
) -> tuple[object, ...] | None:
    """All that decides the header's declarations, in one scope. None if that is not known."""
    files = tuple(texts[path] for path in opening.files)
    if not all(each.has_plain_directives for each in files):
        return None
    command_line = [f"#define {name} {value}" for name, value in defines]
    return (
        opening.trace,
        [each.digest for each in files],
        _visible_macros(_vocabulary(files), opening.preamble, command_line),
    )


def has_same_directives(opening: Opening, texts: Mapping[str, SourceText], paths: Iterable[str]) -> bool:
    """Whether these files are all in the opening, and their edits cannot change the text after it."""
    known = dict(itertools.compress(zip(opening.files, opening.directives, strict=True), opening.directives))
    return all(path in texts and known.get(path) == texts[path].directives_digest for path in paths)


CACHES = (edit_between, _vocabulary, _Vocabulary.extended)
