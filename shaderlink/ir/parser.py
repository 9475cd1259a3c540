"""Splits LLVM text, of the 3.7 dialect or a modern one, into its top-level entities."""

from __future__ import annotations

from shaderlink.ir.entities import AttributeGroup, Entity, Function, Metadata, Symbol, TypeDefinition, Variable
from shaderlink.ir.tokens import CLOSERS, CLOSING, IrError, Tokens

_BY_KEYWORD: dict[str, type[Entity]] = {
    "define": Function,
    "declare": Function,
    "attributes": AttributeGroup,
    **dict.fromkeys(("source_filename", "module", "deplibs", "uselistorder", "uselistorder_bb"), Entity),
}
_BY_SIGIL: dict[str, type[Entity]] = {"@": Variable, "!": Metadata, "%": TypeDefinition, "$": Entity, "^": Entity}


def _kind_starting_at(words: list[str], index: int) -> type[Entity] | None:
    word, following = words[index], words[index + 1] if index + 1 < len(words) else ""
    if word == "target":
        return Entity if following in ("triple", "datalayout") else None
    return _BY_KEYWORD.get(word) or (_BY_SIGIL.get(word[0]) if following == "=" else None)


class _Parser:
    """Cuts the words of a module into entities."""

    def __init__(self, text: str, file_name: str) -> None:
        self._tokens = Tokens.of(text)
        self._text, self._file_name = text, file_name

    def _error(self, index: int, cause: object) -> IrError:
        offset = sum(map(len, self._tokens.gaps[: index + 1])) + sum(map(len, self._tokens.words[:index]))
        line, column = self._text.count("\n", 0, offset) + 1, offset - self._text.rfind("\n", 0, offset)
        return IrError(f"{self._file_name}:{line}:{column}: error: {cause}")

    def _starts(self) -> list[tuple[int, type[Entity]]]:
        words = self._tokens.words
        starts: list[tuple[int, type[Entity]]] = []
        open_brackets: list[int] = []
        for index, word in enumerate(words):
            if not open_brackets and (kind := _kind_starting_at(words, index)):
                starts.append((index, kind))
            elif not starts:
                raise self._error(index, f"expected LLVM text, found {word[:20]!r}")
            elif word in CLOSERS:
                open_brackets.append(index)
            elif word in CLOSING:
                if not open_brackets or CLOSERS[words[open_brackets.pop()]] != word:
                    raise self._error(index, f"unexpected '{word}'")
            elif word == '"':
                raise self._error(index, "the string is never closed")
        if open_brackets:
            raise self._error(open_brackets[-1], f"'{words[open_brackets[-1]]}' is never closed")
        return starts

    def parse(self) -> tuple[list[Entity], str]:
        words, gaps = self._tokens.words, [*self._tokens.gaps, self._tokens.tail]
        starts = self._starts()
        stops = [*(start for start, _ in starts), len(words)][1:]
        entities, names = [], set()
        for (start, kind), stop in zip(starts, stops, strict=True):
            # The rest of an entity's last line belongs to it. Comments on later lines belong to the next entity.
            line_end = gaps[stop].find("\n") + 1 if "/*" not in gaps[stop] else 0
            entity = kind(words[start:stop], gaps[start:stop], gaps[stop][:line_end])
            gaps[stop] = gaps[stop][line_end:]
            try:
                entity.check()
            except IrError as error:
                raise self._error(start, error) from None
            if isinstance(entity, Symbol):
                if entity.name in names:
                    raise self._error(start, f"'{entity.name}' is defined twice")
                names.add(entity.name)
            entities.append(entity)
        return entities, gaps[-1]


def parse_entities(text: str, file_name: str = "<module>") -> tuple[list[Entity], str]:
    """The entities, and the text after the last."""
    return _Parser(text, file_name).parse()
