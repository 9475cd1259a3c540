"""Runs FXC's preprocessor to find a compile's key.

The key is a digest of the whole preprocessed text. Nothing is sliced away, because it is not known which unreached
declarations leave a trace in FXC's output.
"""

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
    """Rewrite each `#pragma X` as `pragma_<digest of X> X`, so that it survives preprocessing in its place.

    The preprocessor drops some pragmas, and expands macros in others. The rewritten line shows the pragma both as it
    was written and with its macros expanded.
    """

    def as_code(match: re.Match[bytes]) -> bytes:
        written = hashlib.sha256(match[1].partition(b"//")[0].strip()).hexdigest()
        return b"pragma_%s %s" % (written.encode(), match[1])

    return _PRAGMA.sub(as_code, text)


def _hides_a_pragma(text: SourceText) -> bool:
    """Whether the file may have a pragma that `_with_pragmas_as_code` misses."""
    if not text.has_plain_directives:
        return True
    return b"pragma" in text.utf8 and SourceText(_with_pragmas_as_code(text.utf8)).has_pragma


def analyze(fxc: Fxc, call: Call, read: Read) -> Analysis:
    includes = Includes(read, call)
    runs = [run_fxc(call, includes, fxc.preprocess, rewrite=_with_pragmas_as_code)]
    if has_pragma_once(includes):  # A failed compile is repeated with the pragma honoured, so both texts count.
        again = Includes(read, call)
        runs.append(run_fxc(call, again, fxc.preprocess, honours_pragma_once=True, rewrite=_with_pragmas_as_code))
        includes.paths |= again.paths
        includes.texts |= again.texts
    # `uses_line_numbers` makes every edit of a comment run this analysis again. Otherwise the cache would compare files
    # by splitting them into tokens as DXC does, and FXC splits them differently.
    analysis = Analysis(list(includes.paths), uses_line_numbers=True, messages=runs[-1].messages)
    if not all(each.ok for each in runs):
        return structs.replace(analysis, limit=Limit(1, "FXC's preprocessor finds an error in it"))
    if hiding := next((path for path, text in includes.texts.items() if _hides_a_pragma(text)), None):
        return structs.replace(analysis, limit=Limit(1, f"the directives of {hiding} cannot be told from its text"))
    texts = (_STRING_OR_SPACE.sub(lambda each: each[1] or b" ", _LINE_DIRECTIVE.sub(b"", run.output)) for run in runs)
    digest = hashlib.sha256(repr([each.strip() for each in texts]).encode()).digest()
    return structs.replace(analysis, slice=Slice(digest))
