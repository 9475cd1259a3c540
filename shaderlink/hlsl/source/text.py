"""One source file, before preprocessing."""

from __future__ import annotations

import hashlib
import re
from functools import cached_property
from typing import NamedTuple

from shaderlink.files import to_utf8

# An unclosed quote runs to the end of its line, as it does in Clang's lexer.
_COMMENT_OR_LITERAL = re.compile(
    rb"""//(?:[^\n\\]++|\\.?)*+|/\*.*?(?:\*/|\Z)|"(?:[^"\\\n]++|\\.)*+"?|'(?:[^'\\\n]++|\\.)*+'?""", re.DOTALL
)
# These patterns find text in which we would not see comments as DXC does, or about which DXC warns. Each opens with a
# literal, which makes the search fast.
_HAZARDS = [
    re.compile(pattern)
    for pattern in (
        rb"\r",  # alone, since CRLF is gone by now
        rb"\0",
        rb"\?\?[=/'()!<>-]",  # a trigraph
        rb"\\[ \t\f\v]+\n",  # a continued line, with a warning
        rb"\\\n(?<=[\w/*#%:\\]\\\n)[\w/*:\\]",  # a continued line that may split a comment mark or a directive
        rb"\\\n(?<=\\\\\n)",
        rb"include(?:_next)?[\s(\\]*<[^>\n]*(?:/[/*]|['\"]|\s\s|\t)",  # a header name is not made of tokens
        rb"%:",  # another spelling of #
    )
]
_MESSAGE_DIRECTIVE = re.compile(rb"#(?:[ \t]|\\\n|/\*[^\n]*?\*/)*(?:error|warning)\b(?:[^\n\\]|\\.)*", re.DOTALL)
_DIRECTIVE = re.compile(rb"\n[ \t\f\v]*(#[^\n]*)")
_INCLUDE = re.compile(rb"""(?:include(?:_next)?[\s(]*|define\s+\w+\s+)["<]([^">\n]+)[">]""")
_SLANG_IMPORT = re.compile(rb"""\b(?:import|__import|__include|implementing)\s+("[^"\n]+"|[\w.]+)\s*;""")
_NOT_UTF8 = re.compile("[\udc80-\udcff]")
_BEYOND_ASCII = re.compile(rb"[\x80-\xff]|\\[uU]")
_HAS_INCLUDE = re.compile(rb"""__has_include\w*\s*\(\s*(?:["<]([^">\n]+))?""")
_CONDITIONAL_OR_ONCE = re.compile(rb"#\s*(if|endif|pragma\s+once\b)")
_INCLUDE_GUARD = re.compile(rb"#\s*ifndef\s+(\w+)\s+#\s*define\s+\1\b")
_BUILTIN_MACRO = re.compile(
    rb"_(?:_(?:LINE|FILE|BASE_FILE|COUNTER|INCLUDE_LEVEL|DATE|TIME|TIMESTAMP)__\b|Pragma\b|_has_)"
)
# Many sources define `__has_include` and its like for the compilers that lack them.
_BUILTIN_MACRO_CHANGE = re.compile(rb"#\s*(?:define\s+(?!__has_)|undef\s+)" + _BUILTIN_MACRO.pattern)
_WORD = re.compile(r"[\w$\x80-\xff]+", re.ASCII)
_GAP = r"(?:[ \t\f\v]|\\\n)"
_DEFINE = re.compile(rf"^{_GAP}*#{_GAP}*define{_GAP}+(({_WORD.pattern})(?:[^\n\\]++|\\\n?)*+)", re.MULTILINE | re.ASCII)


class Definition(NamedTuple):
    """One `#define`, whether or not it is active."""

    name: str
    text: str  # The definition from its name to its end, with single spaces.
    first_line: int
    last_line: int


def _blank_comment(match: re.Match[bytes]) -> bytes:
    text = match[0]
    # Each line break in a comment becomes a continued line. That keeps the line numbers, and a directive with a block
    # comment in it still reads as one line.
    return b" " + b"\\\n" * text.count(b"\n") if text.startswith(b"/") else text


def is_builtin_macro(name: str) -> bool:
    return bool(_BUILTIN_MACRO.fullmatch(name.encode(errors="replace")))


def is_utf8(data: bytes) -> bool:
    return data.isascii() or not _NOT_UTF8.search(data.decode(errors="surrogateescape"))


class SourceText:
    """A file's own bytes, and what can be told from them without a preprocessor."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.digest = hashlib.sha256(data).digest()

    @cached_property
    def utf8(self) -> bytes:
        return to_utf8(self.data)

    @cached_property
    def _text(self) -> bytes:
        return self.utf8.replace(b"\r\n", b"\n")

    @cached_property
    def lines_that_are_not_utf8(self) -> list[int]:
        """The numbers of the lines that have bytes outside comments which are not UTF-8."""
        if is_utf8(self.utf8):
            return []
        lines = self._code.split(b"\n")
        return [number for number, line in enumerate(lines, start=1) if not is_utf8(line)]

    @cached_property
    def first_line_beyond_ascii(self) -> int | None:
        """The first line with a non-ASCII character, or an escape such as `\\u00e9`, outside comments and literals."""
        if self.utf8.isascii() and b"\\u" not in self.utf8 and b"\\U" not in self.utf8:
            return None
        code = _COMMENT_OR_LITERAL.sub(lambda each: b"\n" * each[0].count(b"\n"), self._text)
        found = _BEYOND_ASCII.search(code)
        return code.count(b"\n", 0, found.start()) + 1 if found else None

    @cached_property
    def doubtful_continuations(self) -> list[int]:
        """The lines of `//` comments that go on only because a character, as in Shift-JIS, ends in a backslash."""
        if is_utf8(self.utf8):
            return []
        return [
            self._text.count(b"\n", 0, each.start()) + 1
            for each in _COMMENT_OR_LITERAL.finditer(self._text)
            if each[0].startswith(b"//")
            and re.search(rb"[\x80-\xff]\\\Z", each[0].partition(b"\n")[0].rstrip())
            and not is_utf8(each[0])
        ]

    @cached_property
    def _code(self) -> bytes:
        """The text without comments, line for line."""
        return _COMMENT_OR_LITERAL.sub(_blank_comment, self._text)

    @cached_property
    def _directives(self) -> list[bytes]:
        return _DIRECTIVE.findall(b"\n" + self._code.replace(b"\\\n", b""))

    @cached_property
    def _messages(self) -> list[bytes]:
        """The `#error` and `#warning` lines. DXC prints them as they are written, so their comments count."""
        return _MESSAGE_DIRECTIVE.findall(self._text)

    @cached_property
    def has_plain_comments(self) -> bool:
        """Whether we find its comments and directives as DXC does."""
        has_open_comment = any(b"/*" in each for each in self._messages)
        return not (has_open_comment or any(hazard.search(self._text) for hazard in _HAZARDS))

    @cached_property
    def has_plain_directives(self) -> bool:
        """Whether we find its directives as DXC does, and nothing but `#define` and `#undef` changes a macro."""
        return self.has_plain_comments and not self._has_in_code(b"push_macro", b"pop_macro", b"poison")

    def _has_in_code(self, *texts: bytes) -> bool:
        """Whether any of these texts stands outside the file's comments."""
        return any(each in self.utf8 and each in self._code for each in texts)

    @cached_property
    def may_be_system_header(self) -> bool:
        return self._has_in_code(b"system_header")

    @cached_property
    def words_in_code(self) -> frozenset[str]:
        """Every run of letters, digits and underscores outside its comments and directives."""
        code = _DIRECTIVE.sub(b"\n", b"\n" + self._code.replace(b"\\\n", b""))
        return frozenset(_WORD.findall(code.decode("latin-1")))

    @cached_property
    def shape(self) -> bytes:
        """A digest that is the same for files that differ only in comments and in the amount of white space.

        Whether there is white space between two tokens stays in: `#x` can see it, and so can `#define F (x)`.
        """
        if not self.has_plain_comments:
            return self.digest
        kept: list[bytes] = []

        def set_aside(match: re.Match[bytes]) -> bytes:
            text = match[0]
            is_comment = text.startswith(b"/")
            if text.startswith(b"//"):
                draws_warning = b"\n" in text
            else:
                draws_warning = b"/*" in text[2:-1] or len(text) < 4 or not text.endswith(b"*/")
            if is_comment and not draws_warning:
                return b" "
            kept.append(text)
            return b" " if is_comment else b"\0"

        code = _COMMENT_OR_LITERAL.sub(set_aside, self._text).replace(b"\\\n", b"")
        pieces = [b" ".join(piece.split()) for piece in _DIRECTIVE.split(b"\n" + code)]
        return hashlib.sha256(repr((pieces, kept, self._messages)).encode()).digest()

    @cached_property
    def definitions(self) -> list[Definition]:
        code, found, line, counted_to = self._code.decode("latin-1"), [], 1, 0
        for each in _DEFINE.finditer(code):
            line, counted_to = line + code.count("\n", counted_to, each.start()), each.start()
            text = " ".join(each[1].replace("\\\n", "").split())
            found.append(Definition(each[2], text, line, line + each[0].count("\n")))
        return found

    @cached_property
    def macros(self) -> dict[str, tuple[str, ...]]:
        """By a macro's name, the text of each of its definitions."""
        texts: dict[str, list[str]] = {}
        for each in self.definitions:
            texts.setdefault(each.name, []).append(each.text)
        return {name: tuple(each) for name, each in texts.items()}

    def defines_any(self, *macros: str) -> bool:
        """Whether it has a `#define` of one of them, active or not."""
        return not self.macros.keys().isdisjoint(macros)

    @cached_property
    def may_change_builtin_macro(self) -> bool:
        return bool(_BUILTIN_MACRO.search(self.utf8)) and any(map(_BUILTIN_MACRO_CHANGE.match, self._directives))

    @cached_property
    def has_line_directive(self) -> bool:
        return any(re.match(rb"#\s*(?:line\b|\d)", each) for each in self._directives)

    @property
    def has_pragma(self) -> bool:
        return any(re.match(rb"#\s*pragma\b", each) for each in self._directives)

    @cached_property
    def is_included_once(self) -> bool:
        """Whether it has a `#pragma once` that no condition guards."""
        depth = 0
        for match in filter(None, map(_CONDITIONAL_OR_ONCE.match, self._directives)):
            depth += {b"if": 1, b"endif": -1}.get(match[1], 0)
            if depth == 0 and match[1].startswith(b"pragma"):
                return True
        return False

    @cached_property
    def has_include_guard(self) -> bool:
        """Whether it has `#pragma once`, or its first directives are `#ifndef X` and `#define X`."""
        return bool(_INCLUDE_GUARD.match(b"\n".join(self._directives[:2]))) or self.is_included_once

    @cached_property
    def mentioned_files(self) -> frozenset[str]:
        """The names in its includes, in macros that could be included and in Slang's imports, active or not."""
        names = _INCLUDE.findall(self._code)
        for module in _SLANG_IMPORT.findall(self._code):
            path = module[1:-1].removesuffix(b".slang") if module.startswith(b'"') else module.replace(b".", b"/")
            names += [
                each + kind for each in (path, path.replace(b"_", b"-")) for kind in (b".slang", b".slang-module")
            ]
        return frozenset(name.decode(errors="replace").replace("\\", "/") for name in names)

    def may_probe_for(self, file_name: str) -> bool:
        """Whether a `__has_include` in this file may ask for a file of this name."""
        probes = _HAS_INCLUDE.findall(self._code) if b"__has_include" in self.utf8 else []
        return any(not probe or probe.lower().endswith(file_name.encode().lower()) for probe in probes)

    @cached_property
    def lines(self) -> list[bytes]:
        return self._text.split(b"\n")

    @cached_property
    def code_lines(self) -> list[str]:
        """Its lines without their comments, as Latin-1."""
        return [line.removesuffix("\\") for line in self._code.decode("latin-1").split("\n")]

    @cached_property
    def _landmarks(self) -> list[bytes]:
        landmarks, before = [], 0
        for line, code in zip(self.lines, self.code_lines, strict=True):
            landmarks.append(b"%d\n%s\n%s" % (before, code.encode("latin-1"), line))
            before += len("".join(code.split()))
        return landmarks

    def landmark(self, line: int) -> bytes | None:
        """What identifies a line in every file of the same `shape`: its text, and how much code stands before it.

        None if there is no such line, or if another line has the same landmark.
        """
        found = self._landmarks[line - 1] if 0 < line <= len(self.lines) else None
        return found if found and self.line_of(found) else None

    def line_of(self, landmark: bytes) -> int | None:
        return self._landmarks.index(landmark) + 1 if self._landmarks.count(landmark) == 1 else None
