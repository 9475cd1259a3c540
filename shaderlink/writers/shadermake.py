"""The blobs and headers that NVIDIA's ShaderMake writes, for engines whose C++ reads those."""

from __future__ import annotations

import re
import struct
from collections.abc import Sequence

from shaderlink.job import Artifact, Shader
from shaderlink.writers.base import Tools, Writer, Written

# ShaderMake begins a new line once the last has more than 128 characters.
_LINE = re.compile(r".{128}[^,]*,|.+")
_DECIMALS = [f"{each}," for each in range(256)]


def _key_of(shader: Shader, is_sorted: bool = True) -> bytes:
    """A permutation's key, such as `A=1 B=2`, spelled as ShaderMake's `FindPermutationInBlob` looks for it."""
    pairs = [(name.encode(), value.encode()) for name, value in shader.permutation]
    return b" ".join(map(b"=".join, sorted(pairs) if is_sorted else pairs))


def blob(members: Sequence[tuple[Shader, bytes]], sorts_keys: bool = True) -> bytes:
    """A blob is `NVSP`, and then for each permutation the sizes of its key and its bytes, the key, and the bytes.

    A shader without permutations is written as its bare bytes, as ShaderMake does.
    """
    if len(members) == 1 and not members[0][0].permutation:
        return members[0][1]
    pieces = [b"NVSP"]
    for shader, binary in members:
        pieces += [struct.pack("<II", len(key := _key_of(shader, sorts_keys)), len(binary)), key, binary]
    return b"".join(pieces)


def header(variable: str, data: bytes, key: bytes = b"") -> bytes:
    lines = _LINE.findall("".join([_DECIMALS[each] for each in data]))
    array = "\n    ".join([f"const uint8_t {variable}[] = {{", *lines])
    return b"// {%s}\n%s\n};\n" % (key, array.encode())


class Header(Writer):
    """One permutation as an array."""

    suffix, is_header = "{extension}.h", True

    def write(self, shader: Shader, artifact: Artifact, tools: Tools) -> Written:
        return Written(header(shader.header_variable or shader.shadermake_array, artifact.binary, _key_of(shader)))
