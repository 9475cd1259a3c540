"""`shaderlink inspect`: a container as a table, as JSON or as a call graph."""

from __future__ import annotations

import json
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

from shaderlink.cli.inputs import read_input
from shaderlink.cli.status import DONE
from shaderlink.diagnostics import BuildError
from shaderlink.ir.reflection import binding_of
from shaderlink.job import Settings
from shaderlink.linker.requests import Derived, Inspect
from shaderlink.service.service import Service

_COLOURS = {
    "entry": "gold",
    "patch-constant": "orange",
    "export": "palegreen",
    "import": "lightblue",
    "internal": "lightgrey",
}


def _table(facts: dict[str, Any]) -> Iterator[str]:
    rows = {
        "profile": [facts["profile"]],
        "digest": [facts["digest"]],
        "pdb": [facts["pdb"]] if facts["pdb"] else [],
        "parts": [f"{part['name']} {part['size']:>9,} bytes" for part in facts["parts"]],
        "entries": [f"{entry['name']} ({entry['stage']})" for entry in facts["entries"]],
        "exports": facts["exports"],
        "imports": facts["imports"],
        "subobjects": facts["subobjects"],
        "resources": [f"{each['name']:24} {binding_of(each):12} {each['kind']}" for each in facts["resources"]],
    }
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


def inspect(arguments: Namespace) -> int:
    container = read_input(arguments.file)
    with Service(Settings(jobs=1, timeout=60), use_cache=False) as service:
        try:
            text = service.runner.call(Inspect(container), Derived).artifact.binary.decode()
        except BuildError as error:
            raise BuildError(f"{arguments.file}: error: {error}") from None
    print(text.rstrip() if arguments.json else "\n".join((_graph if arguments.dot else _table)(json.loads(text))))
    return DONE
