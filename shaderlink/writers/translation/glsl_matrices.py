"""Turns the inputs and outputs that Slang has wrapped in a struct back into plain matrices.

Slang's struct looks like `_MatrixStorage_float3x2_ColMajor { vec3 data[2]; }`, and for old versions SPIRV-Cross
flattens it to an array. A vertex shader's input may be neither a struct nor an array, and ESSL cannot pass such a
struct between stages. So the input or output is declared as a matrix. The code goes on using an ordinary variable of
the old type, which is copied from or to that matrix.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from shaderlink.compilers.spirv_cross.compiler import Module
from shaderlink.job import Translation
from shaderlink.writers.spirv.signatures import Varying
from shaderlink.writers.translation.glsl_text import replace_uses


def _unwrapped(text: str, name: str, varying: Varying, translation: Translation, stage: str) -> str:
    declaration = re.search(
        rf"^(?P<layout>layout\(location.*\) )?(?:layout.*\) )?(?P<qualifiers>(?:\w+ )*?(?:in|out|attribute|varying) )"
        rf"(?:\w+p )?\w+ {name}(?P<flattened>_data\[\d\])?;$",
        text,
        re.MULTILINE,
    )
    if not declaration:
        return text
    (count,), length, layout = varying.type.array, varying.type.vector, declaration["layout"] or ""
    is_attribute, is_essl = (stage, varying.section) == ("vertex", "inputs"), translation.language == "essl"
    if is_attribute and is_essl and translation.version == 300:  # Flattening has lost the location.
        layout = f"layout(location = {varying.location}) "
    before, after, precision = text[: declaration.start()], text[declaration.end() :], "highp " if is_essl else ""
    if declaration["flattened"]:
        held, vectors, variable = f"{name}_data", f"{name}_data", f"{precision}vec{length} {name}_data[{count}]"
    else:
        held, vectors, variable = f"{name}_held", f"{name}_held.data", f"{varying.wrapper} {name}_held"
        after = replace_uses(after, name, lambda _: held)

    # DXC passes a matrix between stages by rows. A square column-major matrix from Slang must be transposed to match,
    # or it would link to a stage from HLSL without an error and arrive with wrong values.
    is_transposed = "_ColMajor" in varying.wrapper and length == count and not is_attribute

    def vector(of: str, index: int) -> str:
        column = ", ".join(f"{of}[{each}][{index}]" for each in range(length))
        return f"vec{length}({column})" if is_transposed else f"{of}[{index}]"

    matrix = f"mat{count}" if count == length else f"mat{count}x{length}"
    if varying.section == "inputs":
        copies = "".join(f"    {vectors}[{each}] = {vector(name, each)};\n" for each in range(count))
        after = after.replace("void main()\n{\n", f"void main()\n{{\n{copies}")
    else:
        copy = f"{name} = {matrix}({', '.join(vector(vectors, each) for each in range(count))});"
        after = re.sub(rf"^( +){held}\b.*;\n", rf"\g<0>\1{copy}\n", after, flags=re.MULTILINE)
    return f"{before}{layout}{declaration['qualifiers']}{precision}{matrix} {name};\n{variable};{after}"


def with_plain_matrices(
    text: str, module: Module, translation: Translation, stage: str, varyings: Sequence[Varying]
) -> str:
    for each in varyings:
        if each.wrapper.startswith("_MatrixStorage_float") and len(each.type.array) == 1 and each.vertices is None:
            text = _unwrapped(text, module.text("get_name", each.id), each, translation, stage)
    return text
