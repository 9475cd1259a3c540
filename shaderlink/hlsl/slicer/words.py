"""The names that HLSL itself gives a meaning."""

from __future__ import annotations

import functools
import re

_ELEMENT = r"(?:bool|dword|half|double|(?:float|u?int)(?:(?:16|32|64)_t)?|min(?:16|10)float|min(?:16|12)int|min16uint)"
SCALAR = re.compile(_ELEMENT)
VECTOR = re.compile(rf"{_ELEMENT}[1-4]")
NUMERIC = re.compile(rf"{_ELEMENT}(?:[1-4](?:x[1-4])?)?|vector|matrix|unsigned")
RESOURCE = re.compile(
    r"(?:RW|RasterizerOrdered)?Texture(?:[123]D|Cube)(?:MS)?(?:Array)?|Sampler(?:Comparison)?State"
    r"|(?:RW|RasterizerOrdered|Append|Consume|Constant|Texture)?(?:Structured|ByteAddress)?Buffer"
    r"|RaytracingAccelerationStructure"
)


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Each of these words opens the declaration of a type, or of a scope.
DECLARES_A_TYPE = _words("struct class union enum interface typedef using namespace cbuffer tbuffer")
# With these words, a function's body can declare a name outside the function, or make DXC emit something.
ACTS_OUTSIDE = _words(
    "extern friend asm __asm __asm__ _asm __attribute __attribute__ __declspec _declspec cbuffer tbuffer namespace"
)
QUALIFIERS = _words(
    """static const inline export extern uniform volatile shared groupshared row_major column_major snorm unorm
    in out inout linear centroid nointerpolation noperspective typename"""
)
# These are qualifiers before a type, and may be names anywhere else, as in `float3 center;`.
SOFT_QUALIFIERS = _words(
    "precise globallycoherent sample center point line lineadj triangle triangleadj indices vertices primitives payload"
)
STATEMENTS = _words("return if else for while do switch case default break continue discard goto sizeof")
_OTHER_KEYWORDS = _words(
    """template operator this true false auto register packoffset virtual explicit mutable public private protected
    new delete throw try catch technique Technique technique10 technique11 sampler_state"""
)
KEYWORDS = DECLARES_A_TYPE | ACTS_OUTSIDE | QUALIFIERS | STATEMENTS | _OTHER_KEYWORDS
# DXC reads these attributes only when it emits the function that has them. It ignores their letter case.
HARMLESS_ATTRIBUTES = _words(
    """numthreads earlydepthstencil rootsignature domain partitioning outputtopology outputcontrolpoints instance
    patchconstantfunc maxtessfactor maxvertexcount wavesize waveopsincludehelperlanes noinline shader raypayload"""
)


@functools.lru_cache(maxsize=1 << 15)
def is_builtin_type(name: str) -> bool:
    return bool(NUMERIC.fullmatch(name) or RESOURCE.fullmatch(name))
