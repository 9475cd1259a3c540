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
            end = symbol.closer(index + 1) + 1
            drop(index - 2 - (words[index - 3] == "tail"), end + words[end].startswith("#"))
        elif word == "!dbg" or (all_metadata and word[0] == "!" and words[index + 1][0] == "!"):
            drop(index - (words[index - 1] == ","), index + 2)
    symbol.words = [word for word, kept in zip(words, keep, strict=True) if kept]
    symbol.gaps = [gap for gap, kept in zip(symbol.gaps, keep, strict=True) if kept]
