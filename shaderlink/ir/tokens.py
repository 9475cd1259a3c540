"""The words of LLVM text. Each keeps the white space and comments before it, so printing loses nothing."""

from __future__ import annotations

import re
from collections.abc import Iterator

from shaderlink.diagnostics import BuildError

_TOKEN = re.compile(
    r"""((?:\s+|;[^\r\n]*|/\*.*?\*/|\ufeff)*+)
        ( [@%$!c]?"[^"]*" | [@%$!\#^]?[-+\w.$\\]+ | . | \Z )""",
    re.VERBOSE | re.DOTALL,
)
_PLAIN_NAME = re.compile(r"[-a-zA-Z$._][-a-zA-Z$._0-9]*|[0-9]+")
_ESCAPE = re.compile(rb"\\(\\|[0-9a-fA-F]{2})")
_NEEDS_ESCAPE = re.compile(rb'[^ -~]|["\\]')

# The closing bracket for each opening one.
CLOSERS = {"(": ")", "[": "]", "{": "}", "<": ">"}
CLOSING = frozenset(CLOSERS.values())


class IrError(BuildError):
    """The text is not a module that we can read."""


def unescape(quoted: str) -> bytes:
    raw = quoted[quoted.index('"') + 1 : -1].encode(errors="surrogateescape")
    return _ESCAPE.sub(lambda match: b"\\" if match[1] == b"\\" else bytes.fromhex(match[1].decode()), raw)


def unquote(word: str) -> str:
    """The name or string that a word such as `@f`, `@"\\01?f"` or `!"text"` spells."""
    return unescape(word).decode(errors="surrogateescape") if word.endswith('"') else word[1:]


def quote(content: str | bytes) -> str:
    raw = content if isinstance(content, bytes) else content.encode(errors="surrogateescape")
    return '"' + _NEEDS_ESCAPE.sub(lambda match: b"\\%02X" % match[0][0], raw).decode() + '"'


def symbol_word(name: str) -> str:
    return "@" + (name if _PLAIN_NAME.fullmatch(name) else quote(name))


class Tokens:
    """A run of LLVM text as words. `words[i]` follows `gaps[i]`, and `tail` follows the last word."""

    def __init__(self, words: list[str], gaps: list[str], tail: str = "") -> None:
        self.words, self.gaps, self.tail = words, gaps, tail

    @staticmethod
    def of(text: str) -> Tokens:
        pairs = _TOKEN.findall(text)
        tail = ""
        while pairs and not pairs[-1][1]:
            tail = pairs.pop()[0] + tail
        return Tokens([word for _, word in pairs], [gap for gap, _ in pairs], tail)

    def __str__(self) -> str:
        return "".join(map(str.__add__, self.gaps, self.words)) + self.tail

    def text(self, start: int, stop: int) -> str:
        """The words from `start` to `stop` on one line, without comments."""
        pairs = zip(self.gaps[start:stop], self.words[start:stop], strict=True)
        return "".join(f" {word}" if gap else word for gap, word in pairs).lstrip(" ")

    def replace(self, start: int, stop: int, text: str = "") -> None:
        """Put the words of `text`, spaced as they are there, in place of the words from `start` to `stop`."""
        new = Tokens.of(text)
        if new.words and start < stop:
            new.gaps[0] = self.gaps[start]
        elif not new.words and stop < len(self.words) and "\n" in self.gaps[start] and "\n" not in self.gaps[stop]:
            self.gaps[stop] = self.gaps[start]
        self.words[start:stop], self.gaps[start:stop] = new.words, new.gaps

    def closer(self, opener: int) -> int:
        """The index of the bracket that closes the one at `opener`."""
        depth = 0
        for index in range(opener, len(self.words)):
            word = self.words[index]
            if word in CLOSERS:
                depth += 1
            elif word in CLOSING:
                depth -= 1
            if depth == 0:
                return index
        raise IrError(f"'{self.words[opener]}' is never closed in: {self.text(0, 8)}")

    def outer(self, start: int, stop: int) -> Iterator[int]:
        """The indexes from `start` to `stop` that lie outside all brackets. A bracketed group counts as its opener."""
        while start < stop:
            yield start
            start = (self.closer(start) if self.words[start] in CLOSERS else start) + 1

    def items(self, opener: int) -> list[str]:
        """The comma-separated items in the brackets that open at `opener`."""
        closer = self.closer(opener)
        commas = [index for index in self.outer(opener + 1, closer) if self.words[index] == ","]
        bounds = zip([opener, *commas], [*commas, closer], strict=True)
        return [self.text(start + 1, stop) for start, stop in bounds if stop > start + 1]

    def symbols(self) -> list[str]:
        """The names of the functions, variables and aliases mentioned, in order."""
        return [unquote(word) for word in self.words if word[0] == "@"]
