"""What a call's arguments tell the cache about a run of Slang."""

from __future__ import annotations

from shaderlink.compilers.call import Call, Traits
from shaderlink.compilers.limit import Limit
from shaderlink.compilers.slang.arguments import writes_spirv

_LIMIT = Limit(1, "Slang writes its SPIR-V")


def traits(call: Call) -> Traits:
    is_last_step = writes_spirv(call.args)  # Otherwise it writes HLSL, which DXC compiles with every cache level.
    return Traits(_LIMIT, is_full_compile=is_last_step, gives_the_shader=is_last_step)
