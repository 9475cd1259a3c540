"""Tells how the resources of a shader have changed.

For DXIL this reads the comments at the top of DXC's listing, which is many times quicker than full reflection.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from shaderlink.diff.side import Side
from shaderlink.dxil.container import read_parts
from shaderlink.ir.layouts import Json
from shaderlink.ir.reflection import binding_of
from shaderlink.job import Artifact, Job, Link, Profile
from shaderlink.writers.table import WRITERS, request_for

# A row of the table "Resource Bindings". Its columns run into each other when they are wide.
_ROW = re.compile(
    r"; (?P<name>\S*) +(?P<type>cbuffer|tbuffer|texture|sampler|UAV)(?P<kind>.*?) +(?:CB|[TUS])\d+ *"
    r"(?P<place>(?:cb|[tus])\d+(?:,space\d+)?) *(?P<count>\d+|unbounded)\n"
)
_DEFINITION = re.compile(r"; (?:cbuffer|tbuffer|Resource bind info for) (\S*)\n; \{\n((?:;(?! \}\n).*\n)*)")
_UNBOUND = str(2**32 - 1)


class Resource(NamedTuple):
    """One resource of a shader."""

    words: str
    members: object


def _in_words(kind: str, count: object, size: object, place: str) -> str:
    return f"{kind}{'' if str(count) == '1' else f'[{count}]'}{f' of {size} bytes' if size else ''} at {place}"


def _by_name(resources: Iterable[tuple[str, Resource]]) -> dict[str, Resource]:
    """Namesakes count as one resource. DXC drops a namespace from a name, and lets two cbuffers have the same."""
    found: dict[str, Resource] = {}
    for name, resource in resources:
        first = found.get(name)
        found[name] = Resource(f"{first.words} and {resource.words}", (first, resource)) if first else resource
    return found


def _from_listing(listing: str) -> Iterator[tuple[str, Resource]]:
    definitions, _, table = listing.partition("\ntarget datalayout")[0].partition("; Resource Bindings:")
    layouts: dict[str, list[str]] = {}
    for name, layout in _DEFINITION.findall(definitions):
        layouts.setdefault(name, []).append(layout)
    for row in _ROW.finditer(table):
        kind = " ".join([row["type"], *(each for each in row["kind"].split() if each != "NA")])
        has_layout = re.search("[ct]buffer|struct", kind) and layouts.get(row["name"])
        layout = layouts[row["name"]].pop(0) if has_layout else ""
        size = "".join(re.findall(r"Size: *(\d+)", layout)[-1:])
        place = "no register" if _UNBOUND in row["place"].partition(",")[0] else row["place"]
        yield row["name"] or place, Resource(_in_words(kind, row["count"], size, place), layout)


def _from_reflection(shader: Job | Link, resource: Json) -> Resource:
    if shader.target == "dxbc" or resource["register"] is None:
        place = binding_of(resource)
    else:
        place = f"binding {resource['register']}" + ("" if resource["space"] is None else f", set {resource['space']}")
    kind, size = "RW" * (resource["class"] == "uav") + resource["kind"], resource.get("size") or resource.get("stride")
    return Resource(_in_words(kind, resource["count"] or "unbounded", size, place), resource.get("members"))


def resources_of(side: Side, shader: Job | Link) -> dict[str, Resource]:
    """The resources by name. Raises ShaderlinkError if they cannot be read."""
    built, steps = side.built[shader.id].artifact, side.steps(shader)
    if Profile(shader.profile).is_root_signature or (isinstance(shader, Job) and shader.language == "llvm"):
        return {}
    if shader.target == "dxil":
        with_names = built.reflection or read_parts(built.binary).get("STAT") or built.binary
        listing = steps.derive(request_for("llvm", Artifact(with_names))).binary
        return _by_name(_from_listing(listing.decode(errors="replace")))
    artifact, reflection = Artifact(built.binary, reflection=built.reflection), built.reflection
    if WRITERS["reflection"].tool(artifact):
        reflection = steps.derive(request_for("reflection", artifact)).binary
    return _by_name((each["name"], _from_reflection(shader, each)) for each in json.loads(reflection)["resources"])


def changed_bindings(before: dict[str, Resource], after: dict[str, Resource]) -> list[str]:
    changes = [f"{name} removed: {then.words}" for name, then in before.items() if name not in after]
    for name, now in after.items():
        if (then := before.get(name)) is None:
            changes.append(f"{name} added: {now.words}")
        elif then.words != now.words:
            changes.append(f"{name} changed: {then.words} -> {now.words}")
        elif then.members != now.members:
            changes.append(f"{name} has other members")
    return changes
