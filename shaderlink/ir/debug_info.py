"""Takes debug information, or all metadata, out of a function."""

from __future__ import annotations

from shaderlink.ir.entities import Symbol


def strip_debug_info(symbol: Symbol, *, all_metadata: bool = False) -> None:
    words = symbol.words
    keep = [True] * len(words)

    def drop(start: int, stop: int) -> None:
        keep[start:stop] = [False] * (stop - start)

    for index, word in enumerate(words[:-1]):
        if word.startswith("#dbg_"):
            drop(index, symbol.closer(index + 1) + 1)
        elif word.startswith("@llvm.dbg.") and words[index - 2] == "call":
            # The whole instruction goes: `[tail] call void @llvm.dbg.value(...) [#1]`.
            start = index - 3 if words[index - 3] == "tail" else index - 2
            end = symbol.closer(index + 1) + 1
            drop(start, end + 1 if words[end].startswith("#") else end)
        elif word == "!dbg" or (all_metadata and word[0] == "!" and words[index + 1][0] == "!"):
            drop(index - 1 if words[index - 1] == "," else index, index + 2)  # Such as `, !dbg !12`.
    symbol.words = [word for word, kept in zip(words, keep, strict=True) if kept]
    symbol.gaps = [gap for gap, kept in zip(symbol.gaps, keep, strict=True) if kept]
