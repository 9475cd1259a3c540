"""Runs the preprocessor to find a compile's keys."""

from __future__ import annotations

import contextlib
import re

from shaderlink.compilers.arguments import meaning
from shaderlink.compilers.dxc import Result
from shaderlink.engine.protocol import Analysis, Analyze, Call
from shaderlink.engine.worker.includes import Includes
from shaderlink.engine.worker.invocation import as_on_disk, run_dxc
from shaderlink.engine.worker.session import Session
from shaderlink.hlsl.declarations import UnreadableError
from shaderlink.hlsl.slicing import slice_text

# A macro defined as this cannot be used unseen, however its name is formed: pasting it or testing it is an error,
# and otherwise it shows in the output.
_TRIPWIRE = "@shaderlink_tripwire@"
_APPENDIX = "@shaderlink_appendix@"  # opens what we add to a source to see the value of a macro
_CLOCK_MACROS = ("__TIME__", "__DATE__", "__TIMESTAMP__")
_ENABLES_A_WARNING = re.compile(r"#pragma \w+ diagnostic (?:warning|error|fatal)")


def _preprocess_without(session: Session, call: Call, *macros: str) -> tuple[Result, Includes]:
    """It is `ok` only if the source uses none of these macros."""
    tripwires = [f"-D{macro}={_TRIPWIRE}" for macro in macros]
    appendix = "".join(f"\n\n{_APPENDIX} {macro}\n" for macro in meaning(call.profile, call.args).macros_read)
    result, includes = run_dxc(session, call, "-Wno-builtin-macro-redefined", *tripwires, "-P", appendix=appendix)
    is_tripped = _TRIPWIRE.encode() in result.output or _TRIPWIRE in result.messages
    return result._replace(ok=result.ok and not is_tripped), includes


def analyze(session: Session, request: Analyze) -> Analysis:
    call = request.call
    result, includes = _preprocess_without(session, call, "__LINE__", *_CLOCK_MACROS)
    uses_line_numbers = not result.ok
    if uses_line_numbers:
        result, includes = _preprocess_without(session, call, *_CLOCK_MACROS)
    analysis = Analysis(list(includes.paths), 1 if result.ok else 0, uses_line_numbers, messages=result.messages)
    output = result.output.rstrip(b"\0")
    if b"~u" in output:
        output = as_on_disk(output.decode(errors="replace")).encode()
    text, _, analysis.macro_values = output.decode("latin-1").partition(_APPENDIX)
    if not result.ok or request.level == 1 or _ENABLES_A_WARNING.search(text):
        return analysis
    arguments = meaning(call.profile, call.args)
    # DXC generates code for every function of a library, and unused ones leave traces in the output.
    entry = None if arguments.is_library else call.entry
    with contextlib.suppress(UnreadableError):
        analysis.slice = slice_text(text, entry, includes.texts, is_strict=arguments.is_strict)
        analysis.level = 1 if analysis.slice.has_positions else request.level
    return analysis
