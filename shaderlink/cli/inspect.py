"""`shaderlink inspect`: a shader, a pack or a blob as a table, as JSON, as a call graph or as a listing."""

from __future__ import annotations

import collections
import json
import shutil
import subprocess
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

from shaderlink.cli.inputs import read_input
from shaderlink.cli.status import DONE
from shaderlink.diagnostics import BuildError, counted, first_few
from shaderlink.dxil.container import SPIRV_MAGIC, read_parts, target_of
from shaderlink.ir.reflection import binding_of
from shaderlink.job import Artifact, Settings
from shaderlink.linker.requests import Derived, Inspect
from shaderlink.service.service import Service
from shaderlink.writers.bundles import read_bundle
from shaderlink.writers.table import request_for

_COLOURS = {
    "entry": "gold",
    "patch-constant": "orange",
    "export": "palegreen",
    "import": "lightblue",
    "internal": "lightgrey",
}
_SPIRV_HEADER_WORDS, _OP_FUNCTION = 5, 54


def _table(facts: dict[str, Any]) -> Iterator[str]:
    counts = collections.Counter(facts["instructions"])
    commonest = first_few(f"{count} {name}" for name, count in counts.most_common() if name != "total")
    is_spirv = facts["profile"] == "spirv"

    def binding(resource: dict[str, Any]) -> str:
        is_bound = is_spirv and resource["register"] is not None
        return f"binding {resource['register']}, set {resource['space']}" if is_bound else binding_of(resource)

    rows: dict[str, Any] = {
        "profile": [facts["profile"]],
        "digest": [facts.get("digest")],
        "pdb": [facts["pdb"]] if facts.get("pdb") else [],
        "parts": [f"{part['name']} {part['size']:>9,} bytes" for part in facts.get("parts", ())],
        "entries": [f"{entry['name'] or 'unnamed'} ({entry['stage']})" for entry in facts["entries"]],
        **{name: facts.get(name) for name in ("exports", "imports", "subobjects")},
        "resources": [f"{each['name']:24} {binding(each):12} {each['kind']}" for each in facts["resources"]],
        "code": [counted(counts["total"], "instruction") + (f": {commonest}" if commonest else "")],
    }
    if "parts" not in facts:  # The other rows are known only for DXIL.
        rows = {heading: rows[heading] for heading in ("profile", "entries", "resources", "code")}
    for heading, values in rows.items():
        for index, value in enumerate(values or ["none"]):
            yield f"{'' if index else heading:12}{value if value.isprintable() else ascii(value)}"


def _graph(facts: dict[str, Any]) -> Iterator[str]:
    yield "digraph calls {\n  node [shape=box, style=filled];"
    for function in facts["functions"]:
        node, linkage = json.dumps(function["symbol"]), function["linkage"]
        yield f'  {node} [label={json.dumps(function["name"])}, fillcolor={_COLOURS[linkage]}, tooltip="{linkage}"];'
        yield from (f"  {node} -> {json.dumps(callee)};" for callee in function["calls"])
    yield "}"


def _spirv_instructions(module: bytes) -> int:
    """Count the instructions from the first function on. The first word of each holds its length and its opcode."""
    words = memoryview(module[: len(module) & ~3]).cast("I")
    position, count = _SPIRV_HEADER_WORDS, 0
    while position < len(words):
        length, opcode = divmod(words[position], 0x10000)
        if count or opcode == _OP_FUNCTION:
            count += 1
        if length == 0:  # The module is damaged, and the loop would never end.
            break
        position += length
    return count


def _spirv_listing(module: bytes) -> str:
    if (program := shutil.which("spirv-dis")) is None:
        raise BuildError(
            "SPIR-V is disassembled by spirv-dis, which is not on PATH; install the Vulkan SDK or spirv-tools"
        )
    done = subprocess.run([program, "-"], input=module, capture_output=True)
    if done.returncode:
        raise BuildError(done.stderr.decode(errors="replace").strip())
    return done.stdout.decode(errors="replace")


def _facts(service: Service, binary: bytes) -> dict[str, Any]:
    target = target_of(binary)
    request = request_for("reflection", Artifact(binary)) if target in ("spirv", "dxbc") else Inspect(binary)
    facts: dict[str, Any] = json.loads(service.runner.call(request, Derived).artifact.binary)
    if target == "dxbc":  # DXBC's STAT part starts with the number of instructions.
        facts["instructions"] = {"total": int.from_bytes(read_parts(binary).get("STAT", b"")[:4], "little")}
    elif target == "spirv":
        facts["instructions"] = {"total": _spirv_instructions(binary)}
    return facts


def _shader(service: Service, binary: bytes, arguments: Namespace) -> str:
    if arguments.disassemble:
        if binary.startswith(SPIRV_MAGIC):
            return _spirv_listing(binary)
        _facts(service, binary)  # This is called only for its error, which says what is wrong with a damaged container.
        return service.runner.call(request_for("llvm", Artifact(binary)), Derived).artifact.binary.decode(
            errors="replace"
        )
    if arguments.dot and target_of(binary) in ("spirv", "dxbc"):
        raise BuildError("only DXIL has a call graph here")
    facts = _facts(service, binary)
    return json.dumps(facts, indent=2) if arguments.json else "\n".join((_graph if arguments.dot else _table)(facts))


def _bundle(service: Service, kind: str, members: list[tuple[str, bytes]], arguments: Namespace) -> str:
    if arguments.disassemble or arguments.dot:
        return "\n".join(
            f"{'//' if arguments.dot else ';'} {key!a}\n{_shader(service, binary, arguments)}"
            for key, binary in members
        )
    listed = [{"key": key, "size": len(binary), "target": target_of(binary)} for key, binary in members]
    if arguments.json:
        return json.dumps({"version": 1, "kind": kind, "shaders": listed}, indent=2)
    rows = (f"{each['size']:>11,} bytes  {each['target']:6}{each['key']!a}".replace("'", "") for each in listed)
    return "\n".join([f"a {kind} of {counted(len(members), 'shader')}", *rows])


def inspect(arguments: Namespace) -> int:
    data = read_input(arguments.file)
    with Service(Settings(jobs=1, timeout=60), use_cache=False) as service:
        try:
            bundle = read_bundle(data)
            text = _bundle(service, *bundle, arguments) if bundle else _shader(service, data, arguments)
        except BuildError as error:
            raise BuildError(f"{arguments.file}: error: {error}") from None
    print(text.rstrip())
    return DONE
