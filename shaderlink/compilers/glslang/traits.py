"""What the cache must know about a run of glslang."""

from __future__ import annotations

from shaderlink.compilers.call import Call, Traits
from shaderlink.compilers.limit import Limit

_TRAITS = Traits(Limit(1, "glslang checks the whole text"), is_full_compile=False, gives_the_shader=False)


def traits(call: Call) -> Traits:
    return _TRAITS
