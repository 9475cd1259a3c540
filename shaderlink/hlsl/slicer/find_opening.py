"""Finds the opening header in a preprocessed text, and describes it as `opening.py` needs."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence

import msgspec

from shaderlink.hlsl.slicer.kind import Kind
from shaderlink.hlsl.slicer.opening import Entry, Opening, Outline
from shaderlink.hlsl.slicer.reach import roots_of
from shaderlink.hlsl.slicer.scope import Scope, digest_of
from shaderlink.hlsl.slicer.segments import Stretch
from shaderlink.hlsl.source.text import SourceText

_MEANING_SIZE = 12
_SMALLEST_SHARE = 1 / 3  # A header's first include stands in for it if it holds this much of its text.


class _Inclusion:
    """One reading of one file. `start` and `stop` count stretches."""

    def __init__(self, file: str, start: int) -> None:
        self.file, self.start, self.stop = file, start, start
        self.size = 0
        self.next_line = 0  # The line of its includer at which reading went on. It is 0 if a declaration runs on too.
        self.leading: list[_Inclusion] = []  # What it includes before it has code of its own.
        self.has_code = False


def _include_tree(stretches: Sequence[Stretch]) -> _Inclusion | None:
    stack: list[_Inclusion] = []
    for index, (segment, moves) in enumerate(stretches):
        for step, (file, line) in enumerate(moves):
            if line == 1:
                inner = _Inclusion(file, index)
                if stack and not stack[-1].has_code:
                    stack[-1].leading.append(inner)
                stack.append(inner)
            elif len(stack) > 1 and stack[-2].file == file:
                inner = stack.pop()
                inner.stop, inner.next_line = index, 0 if step else line
                stack[-1].size += inner.size
            else:
                return None
            if segment.has_code:
                stack[-1].has_code, stack[-1].size = True, stack[-1].size + segment.size
    return stack[0] if stack else None


def _chain(source: _Inclusion) -> Iterator[_Inclusion]:
    """The source, and the includes that lead to the header which most other shaders are likely to share."""
    yield source
    inner = max(source.leading, key=lambda each: each.size, default=None)
    while inner and inner.size and inner.next_line:
        yield (outer := inner)
        inner = next((each for each in outer.leading if each.size), None)
        if inner and inner.size < outer.size * _SMALLEST_SHARE:
            return


def _entered(stretches: Iterable[Stretch]) -> Iterator[str]:
    return (file for each in stretches for file, line in each.moves if line == 1)


def find_opening(
    stretches: Sequence[Stretch], texts: Mapping[str, SourceText], reached: set[str]
) -> tuple[Opening, int] | None:
    """The opening, and the number of stretches that it takes."""
    source = _include_tree(stretches)
    chain = list(_chain(source)) if source else []
    if len(chain) < 2 or any(each.has_line_directive for each in texts.values()):
        return None
    stop, includers = chain[-1].stop, [each.file for each in chain[:-1]]
    before, after = stretches[:stop], stretches[stop:]
    starts = {each.start for each in chain[:-1]}
    files = tuple(dict.fromkeys(_entered(each for index, each in enumerate(before) if index not in starts)))
    if not texts.keys() >= {*files, *includers} or not all(texts[each].has_plain_directives for each in includers):
        return None
    read_again = {*includers, *_entered(after)}
    trace = [
        f"{file}\0".encode() if file in files else b"".join(each.digest for each in segment.placed)
        for segment, moves in before
        for file, _ in moves
    ]
    opening = Opening(
        files,
        tuple(b"" if each in read_again else texts[each].directives_digest for each in files),
        tuple(
            directive
            for outer, inner in zip(includers, chain[1:], strict=True)
            for directive in texts[outer].directives_before(inner.next_line)[:-1]  # The last is the include itself.
        ),
        digest_of(trace),
        len(trace),
        tuple(reached),
        tuple(frozenset().union(*(each.segment.mentions for each in after))),
        tuple(frozenset().union(*(each.segment.overloads for each in after))),
    )
    return opening, stop


@functools.lru_cache(maxsize=64)
def encoded_outline(scope: Scope, traceless: frozenset[Kind], layout_files: tuple[str, ...]) -> bytes:
    roots, late, later_of = set(roots_of(scope, traceless)), scope.late, functools.cache(scope.late.digest)
    entries = (
        Entry(witness, each.span.file, each.declaration.form.declares, place in roots, place in scope.late_users)
        for place, (each, witness) in enumerate(zip(scope.placed, scope.witnesses, strict=True))
    )
    meanings = {name: meaning[:_MEANING_SIZE] for name, meaning in scope.meanings.items()}
    for name, bits in late.bits_by_name.items():
        meanings[name] += later_of(bits)[:_MEANING_SIZE]
    outline = Outline(tuple(entries), meanings, tuple(late.watchers), layout_files, scope.has_template)
    return msgspec.msgpack.encode(outline)


CACHES = (encoded_outline,)
