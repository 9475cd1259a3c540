"""Tells how the resources of a shader have changed, from its reflection."""

from __future__ import annotations

import json

from shaderlink.diff.side import Side
from shaderlink.ir.layouts import Json
from shaderlink.ir.reflection import binding_of
from shaderlink.job import Artifact, Job, Link, Profile
from shaderlink.writers.table import WRITERS, request_for


def resources_of(side: Side, shader: Job | Link) -> dict[str, tuple[str, Json]]:
    """By name, each resource in words and as the reflection has it. Raises ShaderlinkError if there is none."""
    built = side.built[shader.id].artifact
    if Profile(shader.profile).is_root_signature or (isinstance(shader, Job) and shader.language == "llvm"):
        return {}
    artifact, reflection = Artifact(built.binary, reflection=built.reflection), built.reflection
    if WRITERS["reflection"].tool(artifact):
        reflection = side.steps(shader).derive(request_for("reflection", artifact)).binary
    resources = json.loads(reflection)["resources"]
    return {each["name"] or _place(shader, each): (_described(shader, each), each) for each in resources}


def _place(shader: Job | Link, resource: Json) -> str:
    if shader.target in ("dxil", "dxbc"):
        return binding_of(resource)
    if resource["register"] is None:
        return "no binding"
    return f"binding {resource['register']}" + ("" if resource["space"] is None else f", set {resource['space']}")


def _described(shader: Job | Link, resource: Json) -> str:
    kind = f"{'RW' if resource['class'] == 'uav' else ''}{resource['kind']}"
    count = "" if resource["count"] == 1 else f"[{resource['count'] or ''}]"
    size = resource.get("size") or resource.get("stride")
    return f"{kind}{count}{f' of {size} bytes' if size else ''} at {_place(shader, resource)}"


def changed_bindings(before: dict[str, tuple[str, Json]], after: dict[str, tuple[str, Json]]) -> list[str]:
    changes = [f"{name} removed: {words}" for name, (words, _) in before.items() if name not in after]
    for name, (words, resource) in after.items():
        if name not in before:
            changes.append(f"{name} added: {words}")
        elif before[name][0] != words:
            changes.append(f"{name} changed: {before[name][0]} -> {words}")
        elif before[name][1].get("members") != resource.get("members"):
            changes.append(f"{name} has other members")
    return changes
