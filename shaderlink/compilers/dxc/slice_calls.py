"""The calls that give DXC only a part of a preprocessed source."""

from __future__ import annotations

import functools

from msgspec import structs

from shaderlink.compilers.arguments import parse
from shaderlink.compilers.call import Call
from shaderlink.compilers.options import NOT_ABOUT_THE_CODE
from shaderlink.hlsl.slicer.slicing import Slicer
from shaderlink.hlsl.slicer.tokens import tokenize
from shaderlink.job import Profile

APPENDIX = "@shaderlink_appendix@"  # This marks each line that we append to a source to see the value of a macro.

# If a slice draws a message, the original must be compiled as well. So a slice is compiled only if it is shorter than
# the original by this many bytes.
SMALLEST_SAVING = 4096
_CHECK_ENTRY = "shaderlink_check"
_NOT_FOR_A_CHECK = ("D", "I", "rootsig-define", "binding-table-define", "exports", "fvk-invert-y")


@functools.lru_cache(maxsize=64)
def _on_one_line(value: str) -> str:
    return " ".join(tokenize(value))


def call_with_text(call: Call, text: str, macro_values: str) -> Call:
    """The same call over preprocessed text.

    A macro stays defined only if an argument such as -rootsig-define names it.
    """
    arguments = parse(call.profile, call.args)
    for macro, value in zip(arguments.macros_read, macro_values.split(APPENDIX), strict=False):
        if (body := _on_one_line(value)) != macro:  # The preprocessor leaves an undefined name alone.
            text += f"#define {macro} {body}\n"
    return structs.replace(call, defines=(), include_dirs=(), args=arguments.code_words, text=text.encode("latin-1"))


def shorter_call(call: Call, slicer: Slicer, macro_values: str) -> Call | None:
    """The call that compiles the slice, or None if the original should be compiled."""
    if parse(call.profile, call.args).has_debug_information:
        return None  # A debugger must show the user's own files.
    text = slicer.text_to_compile() if slicer.size > SMALLEST_SAVING else None
    if text is None or slicer.size - len(text) < SMALLEST_SAVING:
        return None
    return call_with_text(call, text, macro_values)


def check_call(call: Call, slicer: Slicer) -> Call | None:
    """The call that compiles the unchecked declarations alone, or None if the slicer gives no text for that.

    DXC applies the rules of a stage only to code that the entry point calls. So an empty compute shader can stand as
    the entry point, whatever the stage of `call` is.
    """
    if (text := slicer.text_to_check()) is None:
        return None
    arguments, profile = parse(call.profile, call.args), call.profile
    if arguments.profile.is_library and arguments.is_spirv:  # SPIR-V without an entry point is not valid.
        text += f'[shader("compute")] [numthreads(1, 1, 1)] void {_CHECK_ENTRY}() {{}}\n'
    elif not arguments.profile.is_library:
        text += f"[numthreads(1, 1, 1)] void {_CHECK_ENTRY}() {{}}\n"
        profile = f"cs_{Profile(profile).model}"
    words = arguments.words_without(*_NOT_FOR_A_CHECK, *NOT_ABOUT_THE_CODE)
    return Call(call.tool, call.source, profile, _CHECK_ENTRY, (), (), words, text.encode("latin-1"), call.purpose)
