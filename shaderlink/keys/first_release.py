"""Which manifest entries of revision 1 are believed.

The first release wrote those, and it could store a wrong result. An entry that may be wrong is passed over. Its job is
then preprocessed, and still finds its result by its slice unless that, too, may be wrong.
"""

from __future__ import annotations

import hashlib
import re

from shaderlink.compilers.call import Call
from shaderlink.compilers.dxc.arguments import parse
from shaderlink.hlsl.source.text import SourceText
from shaderlink.sources.view import File, Lookup

# Without these no source has a pragma, a template or a function that is declared `static` or `inline`.
_WORDS_THAT_MISLED_THE_SLICE = re.compile(rb"pack_matrix|template|static|inline|namespace|##|%:|\?\?|\w\\\r?\n")
_COMMONEST = (
    "D",
    "O0",
    "O1",
    "O2",
    "O3",
    "Od",
    "WX",
    "HV",
    "Zpr",
    "Wno-",
    "spirv",
    "enable-16bit-types",
    "rootsig-define",
)


def is_believed(call: Call, texts: list[SourceText], *, is_from_slice: bool) -> bool:
    arguments = parse(call.profile, call.args)
    if call.tool == "slang":
        return False  # Two headers with one name and text were taken for one file.
    if arguments.files_read:
        return False  # The file was served as text.
    if arguments.rereads_sources:
        return False  # The embedded text came from the folder in which the build was started.
    if any(each.doubtful_continuations for each in texts):
        return False  # It lacks the warning about a swallowed line.
    if not is_from_slice:
        return True
    defines = " ".join(value for _, value in (*call.defines, *arguments.defines)).encode()
    all_text = (defines, call.text or b"", *(each.utf8 for each in texts))
    return not arguments.macros_read and not any(map(_WORDS_THAT_MISLED_THE_SLICE.search, all_text))


def has_digest(file: File, then: Lookup) -> bool:
    """Revision 1 digested a file without its byte-order mark, and as UTF-8."""
    return file.text is not None and hashlib.sha256(file.text.utf8).digest() == then.digest


def may_not_have_known(call: Call) -> bool:
    """Whether it has an argument other than the commonest, which the first release certainly knew."""
    return any(each.name not in _COMMONEST for each in parse(call.profile, call.args).items)
