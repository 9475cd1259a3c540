"""What a call's arguments tell the cache about a run of FXC."""

from __future__ import annotations

from shaderlink.compilers.arguments import parse
from shaderlink.compilers.call import Call, Traits
from shaderlink.compilers.limit import NO_LIMIT, Limit
from shaderlink.compilers.options import DEBUG_INFORMATION


def traits(call: Call) -> Traits:
    arguments = parse(call.profile, call.args)
    if arguments.has("Zi", "Zss"):
        return Traits(Limit(1, DEBUG_INFORMATION, "keep it for a debug variant"))
    if arguments.profile.is_root_signature:
        return Traits(Limit(1, "a root signature is a macro, which the preprocessed text lacks"))
    return Traits(NO_LIMIT, check_scope=(arguments.code_words,), has_analysis=True)
