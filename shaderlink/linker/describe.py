"""What a container holds: its reflection, or all that `shaderlink inspect` shows."""

from __future__ import annotations

import collections
import json
import re
from collections.abc import Iterable

from shaderlink.compilers.dxc.library import Dxc
from shaderlink.dxil.container import debug_name
from shaderlink.dxil.digest import digest_state
from shaderlink.ir import Function, entry_points, exports, imports, reflection
from shaderlink.ir.dx_metadata import patch_constant_functions
from shaderlink.ir.layouts import Json
from shaderlink.ir.names import display_name
from shaderlink.job import Artifact
from shaderlink.linker.program import Program

_INSTRUCTION = re.compile(
    r"^  (?:%\S+ = |%\"[^\"]*\" = )?(?:tail )?(?P<opcode>[a-z]+)(?:[^@\n]*@dx\.op\.(?P<operation>\w+))?", re.MULTILINE
)


def as_json(facts: Json) -> bytes:
    return (json.dumps(facts, indent=2) + "\n").encode()


def reflection_of(dxc: Dxc, artifact: Artifact) -> Json:
    return reflection.describe(Program(dxc, artifact).reflection)


def _instruction_counts(functions: Iterable[Function]) -> dict[str, int]:
    """The total, and the count of each opcode. A DXIL operation counts under its class, such as `sample`."""
    matches = (match for each in functions for match in _INSTRUCTION.finditer(str(each)))
    counts = collections.Counter(match["operation"] or match["opcode"] for match in matches)
    return {"total": counts.total(), **dict(counts.most_common())}


def inspection_of(dxc: Dxc, container: bytes) -> Json:
    program = Program(dxc, Artifact(container))
    module = program.module()
    roles: dict[object, str] = {function: "internal" for function in module.functions if function.is_definition}
    roles |= dict.fromkeys(exports(module), "export") | dict.fromkeys(imports(module), "import")
    roles |= dict.fromkeys(patch_constant_functions(module), "patch-constant")
    roles |= dict.fromkeys(entry_points(module), "entry")

    def callees(function: Function) -> list[str]:
        targets = dict.fromkeys(map(module.resolve, function.symbols()[1:]))
        return [target.name.lstrip("\x01") for target in targets if target in roles and target]

    functions = [
        {
            "name": display_name(each.name),
            "symbol": each.name.lstrip("\x01"),
            "linkage": roles[each],
            "calls": callees(each),
        }
        for each in module.functions
        if each in roles
    ]
    return reflection.describe(program.reflection) | {
        "digest": digest_state(container),
        "parts": [{"name": name, "size": len(part)} for name, part in program.parts.items()],
        "pdb": debug_name(program.parts),
        "exports": [each["name"] for each in functions if each["linkage"] == "export"],
        "imports": [each["name"] for each in functions if each["linkage"] == "import"],
        "subobjects": [subobject[0] for subobject in program.subobjects],
        "functions": functions,
        "instructions": _instruction_counts(each for each in module.functions if each.is_definition),
    }
