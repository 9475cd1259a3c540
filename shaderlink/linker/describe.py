"""A container as text: its LLVM, its reflection, or all that `inspect` shows."""

from __future__ import annotations

import json

from shaderlink.compilers.dxc.library import Dxc
from shaderlink.dxil.container import debug_name
from shaderlink.dxil.digest import digest_state
from shaderlink.ir import Function, entry_points, exports, imports, reflection
from shaderlink.ir.dx_metadata import patch_constant_functions
from shaderlink.ir.layouts import Json
from shaderlink.ir.names import display_name
from shaderlink.job import Artifact
from shaderlink.linker.program import Program
from shaderlink.linker.requests import Derived, Describe


def _inspection(program: Program, container: bytes) -> Json:
    module = program.module()
    roles: dict[object, str] = {function: "internal" for function in module.functions if function.is_definition}
    roles |= dict.fromkeys(exports(module), "export") | dict.fromkeys(imports(module), "import")
    roles |= dict.fromkeys(patch_constant_functions(module), "patch-constant") | dict.fromkeys(
        entry_points(module), "entry"
    )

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
    }


def describe(dxc: Dxc, request: Describe) -> Derived:
    container, warning = request.artifact.binary, ""
    if request.form == "llvm":
        text = dxc.disassemble(container)
    else:
        program = Program(dxc, request.artifact)
        facts = (
            _inspection(program, container) if request.form == "inspection" else reflection.describe(program.reflection)
        )
        text = json.dumps(facts, indent=2) + "\n"
        if bare := [each["name"] for each in facts["resources"] if each.get("size") and not each["members"]]:
            warning = f"warning: the reflection lists no members of '{bare[0]}': its library was stripped of them"
    return Derived(Artifact(text.encode(errors="surrogateescape")), warning)
