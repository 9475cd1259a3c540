"""Adds to each declaration's digest what decides a warning, but is not among its preprocessed tokens.

DXC drops some warnings for code that comes from a macro. It warns about `if ((a == b))`, and not about
`if (SAME(a, b))`, though both give the same tokens. So where a line used a macro, the line as it was written counts
too, with the definitions that decide which of its tokens are arguments. Around an empty body, even the layout counts.

A digest of all that is the declaration's *spelling*. A *segment* is a run of preprocessed text from one file.
"""

from __future__ import annotations

import collections
import copy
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
_UNSURE = b"?"
_ONLY_NAMES = re.compile(r"[\w\s(),#]*")


class _Macro(NamedTuple):
    """One `#define`, whether or not it is active."""

    has_parameters: bool
    names: frozenset[str]  # The names in its body, apart from its parameters.
    has_only_names: bool
    own_tokens: frozenset[str]  # The tokens of its body, apart from its parameters.
    arguments_used: int  # How often its body names a parameter.


@functools.lru_cache(maxsize=1 << 15)
def _macro(definition: str) -> _Macro:
    match = _DEFINITION.match(definition)
    _, listed, body = match.groups("") if match else ("", "", "")
    parameters, tokens = {*NAME.findall(listed), "__VA_ARGS__"}, tokenize(f" {body}")
    names = frozenset(NAME.findall(body)) - parameters
    used = sum(each in parameters for each in tokens)
    return _Macro(bool(listed), names, bool(_ONLY_NAMES.fullmatch(body)), frozenset(tokens) - parameters, used)


Definitions = Mapping[str, tuple[str, ...]]  # By a macro's name, the text of each of its definitions.


def _macros_used(names: Iterable[str], definitions: Definitions) -> set[str]:
    """Those of the names that may be macros, and the macros that those may use."""
    used, new = set[str](), definitions.keys() & names
    while new:
        used |= new
        new = definitions.keys() & {name for each in new for text in definitions[each] for name in _macro(text).names}
        new -= used
    return used


def _may_expand_to_itself(name: str, definitions: Definitions) -> bool:
    """Whether a use of the macro may leave the text as it was, as after `#define min(a, b) min(a, b)`.

    Comparing a line with its expansion then does not show whether the line used the macro.
    """
    seen, pending = set[str](), [name]
    while pending:
        for macro in map(_macro, definitions[pending.pop()]):
            if macro.has_only_names and macro.names <= definitions.keys():
                if name in macro.names:
                    return True
                pending += macro.names - seen
                seen |= macro.names
    return False


class _MacroName:
    """All the definitions of one macro's name. We do not know which is active, so a line may have used any of them."""

    def __init__(self, name: str, definitions: Definitions) -> None:
        texts = definitions[name]
        macros = list(map(_macro, texts))
        self.digest = digest_of_tokens(text for text in texts if _macro(text).has_parameters)
        self.macros_named = definitions.keys() & {each for macro in macros for each in macro.names}
        self.has_semicolon = any(";" in each.own_tokens for each in macros)
        # With `#define ABS abs` beside `#define ABS(x) abs(x)`, nothing shows whether `(x)` was an argument.
        has_both_forms = len({each.has_parameters for each in macros}) > 1
        self.may_be_unseen = has_both_forms or _may_expand_to_itself(name, definitions)
        # With `#define DO(s) s` beside `#define DO(s) a + 1`, nothing shows which of them `DO(a + 1)` has used. That
        # can happen only if the call contains every token that is unique to the second definition. `lookalikes` has
        # those tokens for each such definition.
        counts = collections.Counter(token for each in macros for token in each.own_tokens)
        most = max(each.arguments_used for each in macros)
        self.lookalikes = [
            {token for token in each.own_tokens if counts[token] == 1 and token not in definitions}
            for each in macros
            if each.own_tokens and each.arguments_used < most
        ]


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
    """The lines of a segment that used a macro. `tokens` has each one's tokens before preprocessing, by its index."""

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
    """A segment with the spelling of each of its declarations. These compare by identity, so they are cheap keys.

    A spelling is empty if the preprocessed tokens alone decide the declaration's warnings. It is `_UNSURE` if not even
    the declaration's source lines do, and `Spelling.of` then replaces it with a digest of all the sources.
    """

    def __init__(self, segment: Segment, spellings: Iterable[bytes]) -> None:
        self.placed, self.spellings = segment.placed, list(spellings)
        self.is_sure = _UNSURE not in self.spellings
        forms = [each.declaration for each in self.placed]
        self.names = tuple({name for each in forms for name in (*each.mentions, *each.form.declares)})
        # An empty name stands for every file.
        self.layout_files = {
            "" if spelling == _UNSURE else clean_path(each.span.file)
            for each, spelling in zip(self.placed, self.spellings, strict=True)
            if each.declaration.has_empty_body
        }


def _lines_that_used_a_macro(placed: Placed, written: _Written) -> list[str]:
    """The source tokens of the declaration's lines that used a macro.

    Each line opens with a token such as `@12`, which gives the number of characters of code before it.
    """
    if not written.tokens:
        return []
    segment, items, before = written.segment, list[str](), 0
    for start, end in placed.ranges:
        for index in segment.lines_between(start, end):
            line = segment.lines[index]
            code = _squeezed(segment.text[max(start, line.start) : min(end, line.end)])
            # Of a line on which a method starts, its struct may have only the indentation.
            if code and index in written.tokens:
                items += [f"@{before}", *written.tokens[index]]
            before += len(code)
    return items


def _macros_behind(tokens: Iterable[str], macros: Mapping[str, _MacroName]) -> list[str]:
    used, new = set[str](), macros.keys() & tokens
    while new:
        used |= new
        new = {each for name in new for each in macros[name].macros_named} - used
    return sorted(used)


def _is_unsure(placed: Placed, items: list[str], used: list[str], macros: Mapping[str, _MacroName]) -> bool:
    if any(macros[name].may_be_unseen for name in macros.keys() & {*used, *placed.declaration.mentions}):
        return True
    # DXC warns about `if (x) NOP` if the `;` that the macro brings stands on a line of the same number as the `if`.
    if placed.declaration.has_empty_body and any(macros[name].has_semicolon for name in used):
        return True
    # An argument may itself use a macro, and then hold any of the tokens of the declaration.
    may_hold = placed.declaration.text.__contains__ if used[1:] else set(items).__contains__
    return any(all(map(may_hold, tokens)) for name in used for tokens in macros[name].lookalikes)


def _spelling_of(placed: Placed, written: _Written, macros: Mapping[str, _MacroName]) -> bytes:
    items = _lines_that_used_a_macro(placed, written)
    if _is_unsure(placed, items, used := _macros_behind(items, macros), macros):
        return _UNSURE
    digests = [digest_of_tokens(items), *(macros[name].digest for name in used)] if items else []
    sources = [written.sources[placed.span.file]] if placed.span.file else list(written.sources.values())
    if not all(each.has_plain_comments for each in sources):
        digests += [each.digest for each in sources]
    elif placed.declaration.has_empty_body:
        lines = slice(placed.span.first - 1, placed.span.last) if placed.span.file else slice(None)
        digests += [b"\n".join(each.lines[lines]) for each in sources]
    return digest_of(digests) if digests else b""


_written = functools.lru_cache(maxsize=4096)(_Written)


@functools.lru_cache(maxsize=4096)
def _spelled(written: _Written, definitions: frozenset[tuple[str, tuple[str, ...]]]) -> Spelled:
    by_name = dict(definitions)
    macros = {name: _MacroName(name, by_name) for name in by_name}
    return Spelled(written.segment, (_spelling_of(each, written, macros) for each in written.segment.placed))


@functools.lru_cache(maxsize=4096)
def _spelled_without_lines(segment: Segment, may_use_a_macro: bool) -> Spelled:
    is_unsure = (may_use_a_macro or each.declaration.has_empty_body for each in segment.placed)
    return Spelled(segment, (_UNSURE if each else b"" for each in is_unsure))


@functools.lru_cache(maxsize=4096)
def _with_unsure_replaced(spelled: Spelled, all_sources: bytes) -> Spelled:
    sure = copy.copy(spelled)
    sure.spellings = [all_sources if each == _UNSURE else each for each in spelled.spellings]
    return sure


class Spelling:
    """Finds the spellings of one shader's segments, from its sources and the macros of its command line."""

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
        if self._has_true_lines and len(sources) == len(segment.files):
            used = _macros_used((written := _written(segment, sources)).names, self._definitions)
            spelled = _spelled(written, frozenset((name, self._definitions[name]) for name in used))
        else:
            spelled = _spelled_without_lines(segment, self._may_use_a_macro)
        return spelled if spelled.is_sure else _with_unsure_replaced(spelled, self._everything)


CACHES = (_macro, _written, _spelled, _spelled_without_lines, _with_unsure_replaced)
