"""Runs the preprocessor to find a compile's keys."""

from __future__ import annotations

import re
import time

from msgspec import structs

from shaderlink.compilers.arguments import Arguments, parse
from shaderlink.compilers.base import Read
from shaderlink.compilers.call import Analysis, Call, Depth
from shaderlink.compilers.dxc.equivalence import limit_at_level_four, rules_at_level_four
from shaderlink.compilers.dxc.include_cycles import CycleGuard
from shaderlink.compilers.dxc.invocation import run_dxc, text_of
from shaderlink.compilers.dxc.library import Dxc
from shaderlink.compilers.dxc.slice_calls import APPENDIX, check_call, shorter_call
from shaderlink.compilers.includes import Includes
from shaderlink.compilers.limit import HIGHEST_LEVEL, NO_LIMIT, SLICE_LEVEL, Limit
from shaderlink.compilers.options import OUTPUT_NAMES
from shaderlink.compilers.result import Result
from shaderlink.hlsl.slicer.parts import FindUnchecked, Rules
from shaderlink.hlsl.slicer.pieces import UnreadableError
from shaderlink.hlsl.slicer.slicing import Slicer
from shaderlink.hlsl.slicer.spelling import Spelling
from shaderlink.hlsl.slicer.tokens import digest_of
from shaderlink.hlsl.source.text import is_builtin_macro, is_utf8

# To learn whether a source uses a macro such as `__LINE__`, we define the macro as this text. Searching the source
# would miss a name that is formed with `##`. Any use of this text is noticed: with `##` or in an `#if` it is an error,
# and anywhere else it shows in the output.
_TRIPWIRE = "@shaderlink_tripwire@"
_DEFINED = "@shaderlink_defined@"  # This marks the lines that we append to see whether a macro is defined.
_CLOCK_MACROS = ("__TIME__", "__DATE__", "__TIMESTAMP__")
_PRAGMA = re.compile(r"\n#pragma\b *([^\n]*)")
# The pragmas that allow level 3. DXC ignores `warning`, `ruledisable` and `def`. `pack_matrix` is safe only with a
# literal order, because the compile expands a macro there and the preprocessed text does not show its value.
_SAFE_PRAGMA = re.compile(
    r"""pack_matrix\ *\(\ *(?:row|column)_major\ *\)\s* | message\(".*"\)\s* | \w+\ diagnostic\ (?:push|pop|ignored)\b.*
    | warning\b.* | ruledisable\b.* | def\b.*""",
    re.VERBOSE,
)
_ENABLES_A_WARNING = re.compile(r"#pragma \w+ diagnostic (?:remark|warning|error|fatal)")
_MATRIX_ORDERS = ("row_major", "column_major")
_ABOUT_RICH_DEBUG_INFORMATION = (
    "warning: Member functions will not be linked to their class in the debug information. "
    "See https://github.com/KhronosGroup/SPIRV-Registry/issues/203"
)


def _is_tripped(result: Result) -> bool:
    return _TRIPWIRE.encode() in result.output or _TRIPWIRE in result.messages


def _preprocess_without(dxc: Dxc, call: Call, read: Read, *macros: str) -> tuple[Result, Includes]:
    """Run the preprocessor. The result is `ok` only if the source uses none of `macros`.

    For each macro that an argument such as `-rootsig-define` names, lines are appended that show its value and whether
    it is defined.
    """
    tripwires = [f"-D{macro}={_TRIPWIRE}" for macro in macros]
    arguments = parse(call.profile, call.args)
    read_by_dxc = arguments.macros_read
    call = structs.replace(call, args=arguments.words_without(*OUTPUT_NAMES))  # DXC would warn that it ignores these.
    appendix = "".join(f"\n\n{APPENDIX} {macro}\n" for macro in read_by_dxc)
    appendix += "".join(f'{_DEFINED}\n#ifdef {macro}\n"{macro}"\n#endif\n' for macro in read_by_dxc)
    words = ["-Wno-builtin-macro-redefined", *tripwires, *dxc.preprocess_only]
    result, includes = run_dxc(dxc, call, read, *words, appendix=appendix, guard=(guard := CycleGuard()))
    if result.ok and guard.has_changed_a_file:  # The includes do come to an end.
        result, includes = run_dxc(dxc, call, read, *words, appendix=appendix)
    return result._replace(ok=result.ok and not _is_tripped(result)), includes


def _expected_messages(arguments: Arguments, of_preprocessor: str) -> str:
    """The messages that no declaration is to blame for. A compile that gives others is judged by its own."""
    is_rich = any(each.startswith(("rich", "vulkan")) for each in arguments.values("fspv-debug="))
    return "\n".join(filter(None, [of_preprocessor, _ABOUT_RICH_DEBUG_INFORMATION if is_rich else ""]))


def _limit_of(call: Call, text: str, macro_values: str, defined: str, includes: Includes) -> Limit:
    """Find what keeps a source from level 3, where the preprocessed text must show all that the compile sees."""
    arguments = parse(call.profile, call.args)
    if not is_utf8(text.encode("latin-1")):
        return Limit(1, "its code is not UTF-8", "save its files as UTF-8")
    if includes.has_two_texts_for_a_path:
        return Limit(1, "the include handler gives two texts for one path")
    # The compiler takes a no-break space for white space, and warns of it. Its preprocessor alone does neither.
    for path, source in includes.texts.items():
        if line := source.first_line_beyond_ascii:
            return Limit(1, f"{path}:{line} has a character that is not ASCII outside a comment", "replace it")
    if not all((name + value).isascii() for name, value in (*call.defines, *arguments.defines)):
        return Limit(1, "a macro on its command line has a character that is not ASCII", "replace it")
    pragmas = _PRAGMA.findall(text)
    if pragmas and (enabling := _ENABLES_A_WARNING.search(text)):
        return Limit(1, f"'{enabling[0]}' turns a warning on, which may be about a comment", "remove the pragma")
    # DXC warns of `#undef __LINE__`, but we preprocess with that warning turned off, and so would miss it.
    is_on_command_line = any(is_builtin_macro(name) for name, _ in (*call.defines, *arguments.defines))
    if is_on_command_line or any(each.may_change_builtin_macro for each in includes.texts.values()):
        return Limit(2, "it defines or undefines a built-in macro", "leave that out")
    if any(each.may_be_system_header for each in includes.texts.values()):
        return Limit(2, "the pragma 'system_header' hides warnings, and the preprocessor drops it", "leave it out")
    if arguments.profile.is_root_signature:
        return Limit(2, "a root signature is a macro, which the preprocessed text lacks")
    for pragma in (each for each in pragmas if not _SAFE_PRAGMA.fullmatch(each)):
        if pragma.startswith("pack_matrix"):
            return Limit(
                2, f"DXC expands the macro in '#pragma {pragma.strip()}' after preprocessing", "choose it with #if"
            )
        return Limit(2, f"'#pragma {pragma.strip()}' is unknown to shaderlink", "hide it from DXC with #if")
    if any(each.startswith("pack_matrix") for each in pragmas) and (
        any(name.partition("(")[0] in _MATRIX_ORDERS for name, _ in (*call.defines, *arguments.defines))
        or any(each.defines_any(*_MATRIX_ORDERS) for each in includes.texts.values())
    ):
        return Limit(2, "the word in '#pragma pack_matrix' may be a macro", "do not #define row_major or column_major")
    for macro in set(arguments.macros_read).intersection(macro_values.split()):
        # The macro is defined, yet its name came out unexpanded, as with `#define RS() "..."`. The compile does expand
        # it, so the preprocessed text lacks a value that decides the output.
        if f'"{macro}"' in defined:
            return Limit(2, f"the preprocessor does not show the value of {macro}", "define it without parentheses")
    return NO_LIMIT


def _with_slice(analysis: Analysis, call: Call, slicer: Slicer, level: int, seconds_per_byte: float) -> Analysis:
    analysis = structs.replace(analysis, slice=slicer.slice())
    if slicer.has_positions:
        limit = Limit(1, "a template may be named after the line of an unnamed struct", "name the struct")
        return structs.replace(analysis, limit=limit)
    if min(level, analysis.limit.level) < SLICE_LEVEL:
        return analysis
    # A slice is already preprocessed, so compiling it would lose the preprocessor's messages.
    shorter = None if analysis.messages else shorter_call(call, slicer, analysis.macro_values)
    bytes_cut = slicer.size - len(shorter.text or b"") if shorter else 0
    return structs.replace(
        analysis, slice_call=shorter, check=check_call(call, slicer), seconds_cut=bytes_cut * seconds_per_byte
    )


def analyze(dxc: Dxc, call: Call, read: Read, depth: Depth, find_unchecked: FindUnchecked) -> Analysis:
    arguments, started = parse(call.profile, call.args), time.perf_counter()
    result, includes = _preprocess_without(dxc, call, read, "__LINE__", *_CLOCK_MACROS)
    seconds = time.perf_counter() - started
    if uses_line_numbers := not result.ok:
        result, includes = _preprocess_without(dxc, call, read, *_CLOCK_MACROS)
    if not result.ok:
        reads_the_clock = Limit(0, "it uses __TIME__, __DATE__ or __TIMESTAMP__", "pass the time as a define")
        has_an_error = Limit(0, "the preprocessor finds an error in it")
        return Analysis(list(includes.paths), reads_the_clock if _is_tripped(result) else has_an_error)
    text, _, appended = text_of(result).decode("latin-1").partition(APPENDIX)
    macro_values, _, defined = appended.partition(_DEFINED)
    limit = _limit_of(call, text, macro_values, defined, includes)
    messages = _expected_messages(arguments, result.messages)
    analysis = Analysis(list(includes.paths), limit, uses_line_numbers, None, macro_values, messages)
    wants_digest = depth.wants_level_four_digest and limit.level >= SLICE_LEVEL
    if min(depth.level, limit.level) == 1 and not wants_digest:
        return analysis
    spelling = Spelling(includes.texts, (*call.defines, *arguments.defines), call.profile)
    rules = rules_at_level_four(arguments) if depth.level == HIGHEST_LEVEL else Rules(arguments.traceless)
    try:
        slicer = Slicer(text, spelling, call.entry, rules, find_unchecked)
    except UnreadableError:
        return structs.replace(analysis, limit=Limit(1, "its braces cannot be matched"))
    if wants_digest and not slicer.has_positions:
        limit_then = limit_at_level_four(arguments) or NO_LIMIT
        digest = slicer.digest_under(rules_at_level_four(arguments) if limit_then == NO_LIMIT else rules)
        analysis = structs.replace(analysis, level_four_digest=digest_of([digest, macro_values.encode("latin-1")]))
    if depth.level == 1:
        return analysis
    return _with_slice(analysis, call, slicer, depth.level, seconds / max(len(text), 1))
