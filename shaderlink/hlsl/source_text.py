"""One source file, before preprocessing."""

from __future__ import annotations

import hashlib
import re
from functools import cached_property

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
_HAS_INCLUDE = re.compile(rb"""__has_include\w*\s*\(\s*(?:["<]([^">\n]+))?""")
_CONDITIONAL_OR_ONCE = re.compile(rb"#\s*(if|endif|pragma\s+once\b)")
_CONTEXT_LENGTH = 64


def _blank_comment(match: re.Match[bytes]) -> bytes:
    text = match[0]
    # A block comment's lines stay countable, as continued lines, which is also how a directive sees them.
    return b" " + b"\\\n" * text.count(b"\n") if text.startswith(b"/") else text


class SourceText:
    def __init__(self, data: bytes) -> None:
        self.data = data
        self.digest = hashlib.sha256(data).digest()

    @cached_property
    def _text(self) -> bytes:
        return self.data.replace(b"\r\n", b"\n")

    @cached_property
    def _code(self) -> bytes:
        """The text without comments, line for line."""
        return _COMMENT_OR_LITERAL.sub(_blank_comment, self._text)

    @cached_property
    def _directives(self) -> list[bytes]:
        return _DIRECTIVE.findall(b"\n" + self._code.replace(b"\\\n", b""))

    @cached_property
    def shape(self) -> bytes:
        """A digest that is the same for files that differ only in comments and in the amount of white space.

        Whether there is white space between two tokens stays in: `#x` can see it, and so can `#define F (x)`.
        """
        messages = _MESSAGE_DIRECTIVE.findall(self._text)  # these are printed raw, comments and all
        if any(b"/*" in each for each in messages) or any(hazard.search(self._text) for hazard in _HAZARDS):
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
        return hashlib.sha256(repr((pieces, kept, messages)).encode()).digest()

    @cached_property
    def has_line_directive(self) -> bool:
        return any(re.match(rb"#\s*(?:line\b|\d)", each) for each in self._directives)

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
        """The names in its includes and in macros that could be included, active or not."""
        return frozenset(name.decode(errors="replace").replace("\\", "/") for name in _INCLUDE.findall(self._code))

    def may_probe_for(self, file_name: str) -> bool:
        probes = _HAS_INCLUDE.findall(self._code) if b"__has_include" in self.data else []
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
