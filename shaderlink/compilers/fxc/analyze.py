"""Runs FXC's preprocessor for a compile's key. The key is all of that text, since FXC's reach has not been studied."""

from __future__ import annotations

import hashlib
import re

from msgspec import structs

from shaderlink.compilers.base import Read
from shaderlink.compilers.call import Analysis, Call
from shaderlink.compilers.fxc.invocation import has_pragma_once, run_fxc
from shaderlink.compilers.fxc.library import Fxc
from shaderlink.compilers.includes import Includes
from shaderlink.compilers.limit import Limit
from shaderlink.hlsl.slicer.parts import Slice
from shaderlink.hlsl.source.text import SourceText

_PRAGMA = re.compile(rb"^[ \t]*#[ \t]*pragma\b([^\r\n]*)", re.MULTILINE)
_LINE_DIRECTIVE = re.compile(rb"^#line\b.*", re.MULTILINE)
_STRING_OR_SPACE = re.compile(rb"""("(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*')|\s+""")


def _with_pragmas_as_code(text: bytes) -> bytes:
    """The preprocessor drops some pragmas, and expands macros in some. As code, each shows both ways and in place."""

    def as_code(match: re.Match[bytes]) -> bytes:
        written = hashlib.sha256(match[1].partition(b"//")[0].strip()).hexdigest()
        return b"pragma_%s %s" % (written.encode(), match[1])

    return _PRAGMA.sub(as_code, text)


def _hides_a_pragma(text: SourceText) -> bool:
    if not text.has_plain_directives:
        return True
    return b"pragma" in text.utf8 and SourceText(_with_pragmas_as_code(text.utf8)).has_pragma


def analyze(fxc: Fxc, call: Call, read: Read) -> Analysis:
    runs = [run_fxc(call, includes := Includes(read, call), fxc.preprocess, rewrite=_with_pragmas_as_code)]
    if has_pragma_once(includes):  # The compile may then run both ways.
        again = Includes(read, call)
        runs.append(run_fxc(call, again, fxc.preprocess, honours_pragma_once=True, rewrite=_with_pragmas_as_code))
        includes.paths |= again.paths
        includes.texts |= again.texts
    # With `uses_line_numbers` no file is matched by its shape, which rests on how DXC reads comments.
    analysis = Analysis(list(includes.paths), uses_line_numbers=True, messages=runs[-1].messages)
    if not all(each.ok for each in runs):
        return structs.replace(analysis, limit=Limit(1, "FXC's preprocessor finds an error in it"))
    if hiding := next((path for path, text in includes.texts.items() if _hides_a_pragma(text)), None):
        return structs.replace(analysis, limit=Limit(1, f"the directives of {hiding} cannot be told from its text"))
    texts = (_STRING_OR_SPACE.sub(lambda each: each[1] or b" ", _LINE_DIRECTIVE.sub(b"", run.output)) for run in runs)
    digest = hashlib.sha256(repr([each.strip() for each in texts]).encode()).digest()
    return structs.replace(analysis, slice=Slice(digest))
