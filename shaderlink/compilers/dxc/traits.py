"""What a call's arguments tell the cache about a run of DXC."""

from __future__ import annotations

from shaderlink.compilers.arguments import parse
from shaderlink.compilers.call import Call, Traits
from shaderlink.compilers.dxc.equivalence import exact_limit, limit_at_level_four
from shaderlink.compilers.limit import Limit
from shaderlink.compilers.options import NOT_ABOUT_THE_CODE
from shaderlink.job import Profile

_ONLY_THE_SAME_BYTES = Limit(1, "preprocessed text has line numbers")
# `-Fd` names the PDB inside the container, and the others ask for more outputs.
_CHANGE_THE_OUTPUT = ("Fd", "Fre", "Frs", "Fsh")


def traits(call: Call) -> Traits:
    arguments, is_compile = parse(call.profile, call.args), call.purpose in ("shader", "engine")
    # DXC applies the rules of a stage only to code that the entry point calls. So the scope has the shader model
    # without the stage, and all stages share their checks.
    model = call.profile if arguments.profile.is_library else Profile(call.profile).model
    return Traits(
        _ONLY_THE_SAME_BYTES if call.purpose == "preprocess" else exact_limit(arguments),
        limit_at_level_four=limit_at_level_four(arguments) if is_compile else None,
        check_scope=(model, arguments.words_without("D", "I", *NOT_ABOUT_THE_CODE)),
        output_words=tuple(each.words for each in arguments.items if each.name in _CHANGE_THE_OUTPUT),
        defines=(("__SHADER_TARGET_STAGE", call.profile), *call.defines, *arguments.defines),
        has_analysis=True,
        is_full_compile=not arguments.has("fcgl") and call.purpose != "preprocess",
        gives_the_shader=is_compile,
        replays_messages=is_compile,  # Any other run would only repeat the compile's warnings.
        # If DXC opens a source itself by an absolute name, a cluster's worker does not have that file.
        may_run_on_a_cluster=is_compile and not arguments.rereads_sources,
    )
