"""One source file, before preprocessing."""

from __future__ import annotations

import hashlib
import re
from functools import cached_property

from shaderlink.files import to_utf8

# An unclosed quote runs to the end of its line, as it does in Clang's lexer.
_COMMENT_OR_LITERAL = re.compile(
    rb"""//(?:[^\n\\]++|\\.?)*+|/\*.*?(?:\*/|\Z)|"(?:[^"\\\n]++|\\.)*+"?|'(?:[^'\\\n]++|\\.)*+'?""", re.DOTALL
)
# Text in which we would not find comments as DXC does, or about which DXC warns. Each pattern opens with a literal,
# which makes the search fast.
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
_HAS_INCLUDE = re.compile(rb"""__has_include\w*\s*\(\s*(?:["<]([^">\n]+))?""")
_CONDITIONAL_OR_ONCE = re.compile(rb"#\s*(if|endif|pragma\s+once\b)")
_BUILTIN_MACRO = re.compile(
    rb"_(?:_(?:LINE|FILE|BASE_FILE|COUNTER|INCLUDE_LEVEL|DATE|TIME|TIMESTAMP)__\b|Pragma\b|_has_)"
)
# Many sources define `__has_include` and its like for the compilers that lack them.
_BUILTIN_MACRO_CHANGE = re.compile(rb"#\s*(?:define\s+(?!__has_)|undef\s+)" + _BUILTIN_MACRO.pattern)
_CONTEXT_LENGTH = 64

WORD = re.compile(r"[\w$\x80-\xff]+", re.ASCII)


def _blank_comment(match: re.Match[bytes]) -> bytes:
    text = match[0]
    # A block comment's lines stay countable, as continued lines, which is also how a directive sees them.
    return b" " + b"\\\n" * text.count(b"\n") if text.startswith(b"/") else text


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
    def has_code_that_is_not_utf8(self) -> bool:
        return not (is_utf8(self.utf8) or is_utf8(self._code))

    @cached_property
    def doubtful_continuations(self) -> list[int]:
        """The lines of `//` comments that go on only because a character, as in Shift-JIS, ends in a backslash."""
        found = () if is_utf8(self.utf8) else _COMMENT_OR_LITERAL.finditer(self._text)
        return [
            self._text.count(b"\n", 0, each.start()) + 1
            for each in found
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
        """Its `#error` and `#warning` lines, which are printed raw, comments and all."""
        return _MESSAGE_DIRECTIVE.findall(self._text)

    @cached_property
    def _has_hazard(self) -> bool:
        return any(b"/*" in each for each in self._messages) or any(hazard.search(self._text) for hazard in _HAZARDS)

    @cached_property
    def has_plain_directives(self) -> bool:
        """Whether we find its directives as DXC does, and nothing but `#define` and `#undef` changes a macro."""
        return not (self._has_hazard or any(each in self._code for each in (b"push_macro", b"pop_macro", b"poison")))

    @cached_property
    def directives_digest(self) -> bytes:
        """It also says whether there is code before the first or after the last, which breaks an include guard."""
        pieces = _DIRECTIVE.split(b"\n" + self._code.replace(b"\\\n", b""))
        return hashlib.sha256(repr((pieces[1::2], not pieces[0].strip(), not pieces[-1].strip())).encode()).digest()

    def directives_before(self, line: int) -> list[str]:
        code = b"\n".join([b"", *self._code.split(b"\n", line - 1)[: line - 1]]).replace(b"\\\n", b"")
        return [each.rstrip().decode("latin-1") for each in _DIRECTIVE.findall(code)]

    @cached_property
    def words(self) -> frozenset[str]:
        """Every run of letters, digits and underscores outside its comments."""
        return frozenset(WORD.findall(self._code.decode("latin-1")))

    @cached_property
    def shape(self) -> bytes:
        """A digest that is the same for files that differ only in comments and in the amount of white space.

        Whether there is white space between two tokens stays in: `#x` can see it, and so can `#define F (x)`.
        """
        if self._has_hazard:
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

    def defines_any(self, *macros: str) -> bool:
        """Whether it has a `#define` of one of them, active or not."""
        return not self._defined_macros.isdisjoint(macros)

    @cached_property
    def _defined_macros(self) -> frozenset[str]:
        code = self._code.replace(b"\\\n", b"")
        return frozenset(name.decode() for name in re.findall(rb"define\s+(\w+)", code))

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
        probes = _HAS_INCLUDE.findall(self._code) if b"__has_include" in self.utf8 else []
        return any(not probe or probe.lower().endswith(file_name.encode().lower()) for probe in probes)

    @cached_property
    def lines(self) -> list[bytes]:
        return self._text.split(b"\n")

    @cached_property
    def code_lines(self) -> list[bytes]:
        return [line.removesuffix(b"\\") for line in self._code.split(b"\n")]

    @cached_property
    def _landmarks(self) -> list[bytes]:
        landmarks, context = [], b""
        for line, code in zip(self.lines, self.code_lines, strict=True):
            landmarks.append(context + b"\n" + line)
            context = (context + b"".join(code.split()))[-_CONTEXT_LENGTH:]
        return landmarks

    def landmark(self, line: int) -> bytes | None:
        """What identifies a line after others come and go: its text and the code just before it."""
        found = self._landmarks[line - 1] if 0 < line <= len(self.lines) else None
        return found if found and self.line_of(found) else None

    def line_of(self, landmark: bytes) -> int | None:
        return self._landmarks.index(landmark) + 1 if self._landmarks.count(landmark) == 1 else None
