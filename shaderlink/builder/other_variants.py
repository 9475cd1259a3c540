"""Finds the shaders of other variants that an output folder has from earlier builds, and that share a header.

A header of `structs` without {variant} in its path serves every variant in its folder, even if they are built in turn.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

import msgspec

from shaderlink.builder.project import Project
from shaderlink.job import Bundle, Job, Unit
from shaderlink.sources.snapshot import Snapshot


def sharing_the_header(unit: Unit, project: Project, snapshot: Snapshot) -> Iterator[Job]:
    """A shader that is out of date is left out. It is compared with the others when its own variant is next built."""
    if not (isinstance(unit, Bundle) and unit.kind == "structs" and unit.is_shared):
        return
    for name, record in list(project.ledger.records.items()):
        if name in project.units or not record.unit:
            continue
        with contextlib.suppress(msgspec.MsgspecError):  # Another version of shaderlink may have stored it.
            shader = msgspec.msgpack.decode(record.unit, type=Unit)
            if isinstance(shader, Job) and shader.keeps_reflection and not project.why_stale(shader, snapshot):
                yield shader
