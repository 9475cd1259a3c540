"""What a call's arguments tell the cache about a run of DXC."""

from __future__ import annotations

from shaderlink.compilers.arguments import parse
from shaderlink.compilers.call import Call, Traits
from shaderlink.compilers.limit import Limit
from shaderlink.job import Profile

_ONLY_THE_SAME_BYTES = Limit(1, "preprocessed text has line numbers")


def traits(call: Call) -> Traits:
    arguments, is_compile = parse(call.profile, call.args), call.purpose in ("shader", "engine")
    # DXC holds only the code that an entry point calls to the rules of its stage, so stages share their checks.
    model = call.profile if arguments.profile.is_library else Profile(call.profile).model
    return Traits(
        _ONLY_THE_SAME_BYTES if call.purpose == "preprocess" else arguments.limit,
        scope=(model, arguments.code_words),
        defines=(("__SHADER_TARGET_STAGE", call.profile), *call.defines, *arguments.defines),
        has_analysis=True,
        is_full_compile=not arguments.has("fcgl") and call.purpose != "preprocess",
        gives_the_shader=is_compile,
        replays_messages=is_compile,  # Any other run repeats the compile's warnings.
        # A cluster's worker could not open a source that has an absolute name.
        may_run_on_a_cluster=is_compile and not arguments.rereads_sources,
    )
