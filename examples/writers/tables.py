"""A writer that gives C++17 a table of a shader's permutations, each with its bytes and its bindings."""

import json
import re
from dataclasses import dataclass
from typing import ClassVar

from shaderlink.writers import Permutation

TYPES = """#pragma once
#include <cstddef>
#ifndef SHADER_TABLE_TYPES
#define SHADER_TABLE_TYPES
struct ShaderBinding { const char* name; const char* kind; int space, slot; };
struct ShaderPermutation {
    const char* key;
    const unsigned char* code;
    std::size_t size;
    const ShaderBinding* bindings;  // The last has no name.
};
#endif
"""


@dataclass(frozen=True)
class Tables:
    namespace: str = "shaders"
    suffixes: ClassVar[tuple[str, ...]] = (".table.hpp",)

    def write(self, name: str, permutations: list[Permutation]) -> dict[str, str]:
        table, lines, rows = "k_" + re.sub(r"\W", "_", name, flags=re.ASCII), [], []
        for index, each in enumerate(permutations):
            bindings = [
                f"{{{json.dumps(one['name'])}, {json.dumps(one['kind'])}, {one['space'] or 0}, {one['register']}}}"
                for one in each.reflection["resources"]
                if one["register"] is not None
            ]
            code, bound = f"{table}_code{index}", f"{table}_bindings{index}"
            lines.append(f"alignas(4) inline constexpr unsigned char {code}[] = {{{','.join(map(str, each.binary))}}};")
            lines.append(f"inline constexpr ShaderBinding {bound}[] = {{{', '.join([*bindings, '{}'])}}};")
            key = " ".join(f"{axis}={value}" for axis, value in each.defines.items())
            rows.append(f"    {{{json.dumps(key)}, {code}, sizeof {code}, {bound}}},")
        lines += [f"inline constexpr ShaderPermutation {table}[] = {{", *rows, "};"]
        return {".table.hpp": "\n".join([f"{TYPES}namespace {self.namespace} {{", *lines, "}\n"])}
