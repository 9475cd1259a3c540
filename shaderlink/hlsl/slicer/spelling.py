"""Adds to each declaration's digest what decides a warning, but is not among its preprocessed tokens.

DXC drops some warnings for code that comes from a macro. It warns about `if ((a == b))`, and not about
`if (SAME(a, b))`, though both give the same tokens. So where a line used a macro, the line as it was written counts
too, with the definitions that decide which of its tokens are arguments. Around an empty body, even the layout counts.
"""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from shaderlink.hlsl.slicer.segments import Placed, Segment
from shaderlink.hlsl.slicer.tokens import NAME, digest_of, digest_of_tokens, names_in, tokenize
from shaderlink.hlsl.source.messages import clean_path
from shaderlink.hlsl.source.text import SourceText

_DEFINITION = re.compile(rf"({NAME.pattern})(\([^)]*\))?(.*)", re.DOTALL)
_ONLY_NAMES = re.compile(r"[\w\s(),#]*")


class _Macro(NamedTuple):
    """One `#define`, whether or not it is active."""

    has_parameters: bool
    names: frozenset[str]  # The names in its body, apart from its parameters.
    has_only_names: bool


@functools.lru_cache(maxsize=1 << 15)
def _macro(definition: str) -> _Macro:
    match = _DEFINITION.match(definition)
    _, parameters, body = match.groups("") if match else ("", "", "")
    names = frozenset(NAME.findall(body)).difference(NAME.findall(parameters), ["__VA_ARGS__"])
    return _Macro(bool(parameters), names, bool(_ONLY_NAMES.fullmatch(body)))


Definitions = Mapping[str, tuple[str, ...]]  # By a macro's name, the text of each of its definitions.
_FrozenDefinitions = frozenset[tuple[str, tuple[str, ...]]]


def _macros_used(names: Iterable[str], definitions: Definitions) -> set[str]:
    """Those of the names that may be macros, and the macros that those may use."""
    used, new = set[str](), definitions.keys() & names
    while new:
        used |= new
        new = definitions.keys() & {name for each in new for text in definitions[each] for name in _macro(text).names}
        new -= used
    return used


def _may_expand_to_itself(name: str, definitions: Definitions) -> bool:
    """After `#define min(a, b) min(a, b)`, nothing in a line shows whether it used the macro."""
    seen, pending = set[str](), [name]
    while pending:
        for macro in map(_macro, definitions[pending.pop()]):
            if macro.has_only_names and macro.names <= definitions.keys():
                if name in macro.names:
                    return True
                pending += macro.names - seen
                seen |= macro.names
    return False


def _has_both_forms(texts: tuple[str, ...]) -> bool:
    """With `#define ABS abs` beside `#define ABS(x) abs(x)`, nothing shows whether `(x)` was an argument."""
    return len({_macro(each).has_parameters for each in texts}) > 1


def _squeezed(text: str) -> str:
    return "".join(text.split())


def _as_written(source: SourceText, first: int, stop: int) -> str:
    """The code that gave one line of output. A macro call that spans lines is all on the first once it is expanded."""
    code, lines = list[str](), source.code_lines[first - 1 : stop - 1]
    if len(lines) == 1:
        return lines[0]
    for line in lines:
        if not line.lstrip().startswith("#"):
            code.append(line)
        elif (so_far := "".join(code)).count("(") <= so_far.count(")"):
            break  # What follows a directive is inactive, or it would be on a line of its own in the output.
    return "\n".join(code)


class _Written:
    """By the index of each line of a segment that used a macro, its tokens as they were written."""

    def __init__(self, segment: Segment, sources: tuple[SourceText, ...]) -> None:
        self.segment, self.sources = segment, dict(zip(segment.files, sources, strict=True))
        self.tokens: dict[int, list[str]] = {}
        for index, (line, following) in enumerate(itertools.zip_longest(segment.lines, segment.lines[1:])):
            source, expanded = self.sources[line.file], segment.text[line.start : line.end]
            goes_on = following and following.file == line.file and following.number > line.number
            written = _as_written(source, line.number, following.number if goes_on else len(source.code_lines) + 1)
            # Most lines differ only in their indentation, and comparing them so is much quicker.
            is_as_written = written.strip() == expanded.strip() or _squeezed(written) == _squeezed(expanded)
            if not (is_as_written or expanded.startswith("#")):
                self.tokens[index] = tokenize(written)
        self.names = frozenset(names_in(itertools.chain(*self.tokens.values()))).union(
            *(each.declaration.mentions for each in segment.placed)
        )


class Spelled:
    """A segment with the digest of each of its declarations. It is compared by identity, so it is a cheap key."""

    def __init__(self, segment: Segment, spellings: Iterable[bytes]) -> None:
        self.placed = segment.placed
        self.spellings = list(spellings)  # Each is empty if the declaration's tokens say it all.
        forms = [each.declaration for each in self.placed]
        self.names = tuple({name for each in forms for name in (*each.mentions, *each.form.declares)})
        self.layout_files = {clean_path(each.span.file) for each in self.placed if each.declaration.has_empty_body}


def _spelling_of(placed: Placed, written: _Written, definitions: Definitions, unsure: Mapping[str, bytes]) -> bytes:
    segment, items, before = written.segment, list[str](), 0
    for start, end in placed.ranges if written.tokens else ():
        for index in segment.lines_between(start, end):
            if index in written.tokens:
                items += [f"@{before}", *written.tokens[index]]
            before += len(
                _squeezed(segment.text[max(start, segment.lines[index].start) : min(end, segment.lines[index].end)])
            )
    used = sorted(_macros_used(items, definitions)) if items else []
    items += [text for name in used for text in definitions[name] if _macro(text).has_parameters]
    digests = [digest_of_tokens(items)] if items else []
    digests += [unsure[name] for name in unsure.keys() & {*used, *placed.declaration.mentions}][:1] if unsure else []
    sources = [written.sources[placed.span.file]] if placed.span.file else list(written.sources.values())
    if not all(each.has_plain_comments for each in sources):
        digests += [each.digest for each in sources]
    elif placed.declaration.has_empty_body:
        lines = slice(placed.span.first - 1, placed.span.last) if placed.span.file else slice(None)
        digests += [b"\n".join(each.lines[lines]) for each in sources]
    return digest_of(digests) if digests else b""


_written = functools.lru_cache(maxsize=4096)(_Written)


@functools.lru_cache(maxsize=4096)
def _unsure_among(definitions: _FrozenDefinitions) -> list[str]:
    """The macros of which a line does not show whether, or how, it used them."""
    by_name = dict(definitions)
    return [name for name, texts in definitions if _has_both_forms(texts) or _may_expand_to_itself(name, by_name)]


@functools.lru_cache(maxsize=4096)
def _spelled(written: _Written, definitions: _FrozenDefinitions, for_unsure: bytes) -> Spelled:
    """`for_unsure` stands for the spelling of any declaration that may use a macro unseen."""
    by_name, unsure = dict(definitions), dict.fromkeys(_unsure_among(definitions), for_unsure)
    return Spelled(written.segment, (_spelling_of(each, written, by_name, unsure) for each in written.segment.placed))


@functools.lru_cache(maxsize=4096)
def _spelled_by_all_sources(segment: Segment, for_any: bytes, for_empty_bodies: bytes) -> Spelled:
    return Spelled(
        segment, (for_empty_bodies if each.declaration.has_empty_body else for_any for each in segment.placed)
    )


class Spelling:
    """The sources of one shader, and the macros of its command line."""

    def __init__(self, sources: Mapping[str, SourceText], defines: Iterable[tuple[str, str]], profile: str) -> None:
        self._sources = sources
        self._definitions: dict[str, tuple[str, ...]] = {}
        command_line = [(name.partition("(")[0], (f"{name} {value}",)) for name, value in defines]
        groups: list[Definitions] = [{name: texts} for name, texts in command_line]
        for more in groups + [each.macros for each in sources.values()]:
            repeated = {name: self._definitions[name] + more[name] for name in self._definitions.keys() & more.keys()}
            self._definitions |= more
            self._definitions |= repeated
        # Which of a macro's definitions is active follows from all of these.
        self._everything = digest_of([repr((command_line, profile)).encode(), *(e.digest for e in sources.values())])
        self._has_true_lines = not any(each.has_line_directive for each in sources.values())

    @functools.cached_property
    def _may_use_a_macro(self) -> bool:
        names = frozenset[str]().union(*(each.words_in_code for each in self._sources.values()))
        return not names.isdisjoint(self._definitions) or any(each.startswith("__") for each in names)

    def files_among(self, named: set[str]) -> set[str]:
        """The sources that these names in line markers stand for. After a `#line`, a name may stand for any."""
        is_known = self._has_true_lines and named <= self._sources.keys()
        return named if is_known or not named else set(self._sources)

    def of(self, segment: Segment) -> Spelled:
        sources = tuple(filter(None, (self._sources.get(clean_path(each)) for each in segment.files)))
        if not self._has_true_lines or len(sources) < len(segment.files):  # We cannot find the lines as written.
            return _spelled_by_all_sources(
                segment, self._everything if self._may_use_a_macro else b"", self._everything
            )
        written = _written(segment, sources)
        used = _macros_used(written.names, self._definitions)
        definitions = frozenset((name, self._definitions[name]) for name in used)
        return _spelled(written, definitions, self._everything if _unsure_among(definitions) else b"")


CACHES = (_macro, _written, _unsure_among, _spelled, _spelled_by_all_sources)
